"""A `Driver` as a static C library that goes on learning, with its header, an example and a CMake file."""

import math
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from srfgp.agents.driver.driver import LEAST_CAP, Driver
from srfgp.agents.driver.pilot import STATUSES
from srfgp.agents.export.interface import Interface, Ports, interface
from srfgp.agents.export.machine import object_code, own_target, static_library
from srfgp.support.binding import Bound
from srfgp.support.files import PathLike, atomic_path, check_writable

MARK = b"Written by `srfgp export`"


def export_library(driver: Driver, folder: PathLike, target: str | None = None) -> list[Path]:
    """See `Driver.export`."""
    image, target = driver._image(), target or own_target()
    ports = Ports(**{name: image.offset(view) for name, view in driver._ports().items()})
    settings, names = driver._settings, [*STATUSES, "fault"]
    functions = interface(
        image, driver.task.pilot.table, ports, LEAST_CAP, -1.0 * (settings["control"] == "pedal")
    )
    x, y = driver.track.points(0.0)
    values = {
        "target": target,
        "size": len(image.data),
        "dt": settings["dt"],
        "speed_control": int(settings["control"] == "speed"),
        "cap": "no speed cap" if driver.max_speed is None else f"a speed cap of {driver.max_speed:g} m/s",
        "least_cap": LEAST_CAP,
        "statuses": ",\n".join(
            f"    SRFGP_DRIVER_{name.upper().replace(' ', '_')} = {code}" for code, name in enumerate(names)
        ),
        "names": ", ".join(f'"{name}"' for name in names),
        "x": float(x),
        "y": float(y),
        "yaw": math.remainder(driver.track.heading(0.0), math.tau),
    }
    return write_library("driver", folder, functions, [driver._bound], values)


def write_library(
    kind: str, folder: PathLike, functions: Interface, calls: list[Bound], values: dict[str, Any]
) -> list[Path]:
    """Write libsrfgp_KIND.a and its header, and an example and a CMake file unless they are there."""
    header, library = f"srfgp_{kind}.h", f"libsrfgp_{kind}.a"
    starters = {"example.c": f"{kind}_example.c", "CMakeLists.txt": "library_CMakeLists.txt"}
    templates = {header: header} | {
        name: text for name, text in starters.items() if not Path(folder, name).exists()
    }
    for name in (library, *templates):
        check_writable(Path(folder, name))
    for name, mark in (header, MARK), (library, f"srfgp_{kind}_step".encode()):  # near the top of each
        if (path := Path(folder, name)).exists() and mark not in path.read_bytes()[:1000]:
            raise ValueError(f"{path} was not written by srfgp, so it is left alone; choose another folder")
    code = object_code(calls, functions.module, functions.names, values["target"])
    contents = {library: static_library(f"{kind}.o", code, functions.names)}
    for name, template in templates.items():
        text = (files(__package__) / "templates" / template).read_text("utf-8")
        contents[name] = Template(text).substitute(values, kind=kind).encode()
    for name, content in contents.items():
        with atomic_path(Path(folder, name)) as scratch:
            scratch.write_bytes(content)
    return [Path(folder, name) for name in contents]
