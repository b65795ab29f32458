"""A `Driver` as a static C library that goes on learning, with its header, an example and a CMake file."""

import math
from importlib.resources import files
from pathlib import Path
from string import Template

from srfgp.agents.driver.driver import LEAST_CAP, Driver
from srfgp.agents.driver.pilot import STATUSES
from srfgp.agents.export.interface import Ports, interface
from srfgp.agents.export.machine import object_code, own_target, static_library
from srfgp.support.files import PathLike, atomic_path, check_writable

HEADER, LIBRARY, MEMBER = "srfgp_driver.h", "libsrfgp_driver.a", "srfgp_driver.o"
STARTERS = {"example.c": "driver_example.c", "CMakeLists.txt": "driver_CMakeLists.txt"}  # and their templates
MARKS = {HEADER: b"Written by `srfgp export`", LIBRARY: b"srfgp_driver_step"}  # near the top of each


def export_library(driver: Driver, folder: PathLike, target: str | None = None) -> list[Path]:
    """See `Driver.export`."""
    starters = [name for name in STARTERS if not Path(folder, name).exists()]
    for name in (*MARKS, *starters):
        check_writable(Path(folder, name))
    for name, mark in MARKS.items():
        if (path := Path(folder, name)).exists() and mark not in path.read_bytes()[:1000]:
            raise ValueError(f"{path} was not written by srfgp, so it is left alone; choose another folder")
    image, target = driver._image(), target or own_target()
    ports = Ports(**{name: image.offset(view) for name, view in driver._ports().items()})
    settings, names = driver._settings, [*STATUSES, "fault"]
    module, symbols = interface(image, ports, LEAST_CAP, -1.0 * (settings["control"] == "pedal"))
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
    contents = {LIBRARY: static_library(MEMBER, object_code(driver._bound, module, symbols, target), symbols)}
    for name in (HEADER, *starters):
        text = (files(__package__) / "templates" / STARTERS.get(name, name)).read_text("utf-8")
        contents[name] = Template(text).substitute(values).encode()
    for name, content in contents.items():
        with atomic_path(Path(folder, name)) as scratch:
            scratch.write_bytes(content)
    return [Path(folder, name) for name in contents]
