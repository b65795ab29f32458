"""An SRFGP as one C++17 header that predicts and goes on learning."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from srfgp.agents.models import SRFGP, Model
from srfgp.agents.models.gp.adaptation import TUNING
from srfgp.agents.models.gp.features import BEND
from srfgp.agents.models.gp.posterior import MIN_RATIO, MIN_VARIANCE
from srfgp.agents.models.gp.region import FAR_VARIANCE
from srfgp.agents.models.learning.assembly import CALM, CAUTION
from srfgp.support.files import PathLike, atomic_path
from srfgp.support.lanes import COSINE, SINE, TURN

MAX_FEATURES = 2048  # each covariance is then 17 MB in memory, and 50 MB of source
OUTPUTS = ("srfgp_model.hpp", "example.cpp", "CMakeLists.txt")
MARK = "Written by `srfgp export`"


def export_cpp(model: Model, folder: PathLike, name: str = "model") -> list[Path]:
    """Write the header, an example and a CMake file. The class is `srfgp_NAME::Model`.

    The header is replaced. An example or CMake file that is already there is kept, since users edit those.
    """
    if not isinstance(model, SRFGP):
        raise ValueError(f"only an SRFGP can be exported, and this is a {type(model).__name__}")
    if model.n_features > MAX_FEATURES:
        raise ValueError(
            f"{model.n_features:,} features are too many to export; the limit is {MAX_FEATURES:,}"
        )
    if not re.fullmatch(r"[A-Za-z0-9]+(_[A-Za-z0-9]+)*", name):
        raise ValueError(f"the name must be letters and digits, joined by single underscores, not {name!r}")
    header = Path(folder, f"srfgp_{name}.hpp")
    if header.is_file() and MARK.encode() not in header.read_bytes()[:200]:
        raise ValueError(
            f"{header} was not written by srfgp, so it is left alone; choose another folder or name"
        )
    values, written = _values(model) | {"name": name, "mark": MARK}, []
    for template in OUTPUTS:
        path = header if template.endswith(".hpp") else Path(folder, template)
        if path == header or not path.exists():
            text = Template((files(__package__) / "templates" / template).read_text("utf-8")).substitute(
                values
            )
            with atomic_path(path) as scratch:
                scratch.write_text(text, "utf-8")
            written.append(path)
    return written


def _values(model: SRFGP) -> dict[str, Any]:
    basis, posterior, learned = model.basis, model.posterior, not model.given.complete
    belief = model.learner.belief if learned else None
    used, width = np.flatnonzero(posterior.shares), int(basis.width[0])
    arrays = basis._asdict() | posterior._asdict() | model.watch._asdict() | posterior.region._asdict()
    arrays |= {
        name: getattr(belief, name, np.empty(0)) for name in ("anchor", "known", "doubt", "usual", "age")
    }
    arrays |= {
        "reach": np.minimum(basis.reach, 1e300),
        "layer": basis.layer[:, :width],
        "frequencies": basis.frequencies[: model.input_dim + width],
        "covariances": posterior.covariances[used],
        "group": np.searchsorted(used, posterior.group),
        "cosine": COSINE,
        "sine": SINE,
    }
    scalars = TUNING._asdict() | CAUTION._asdict()
    scalars |= {
        "calm_drift_threshold": CALM.drift_threshold,
        "update_scale": model.update_scale,
        "turn": TURN,
        "bend": BEND,
        "far_variance": FAR_VARIANCE,
        "min_ratio": MIN_RATIO,
        "min_variance": MIN_VARIANCE,
    }
    return {name: _literals(values) for name, values in arrays.items() if name != "region"} | {
        "input_dim": model.input_dim,
        "output_dim": model.output_dim,
        "units": width,
        "pairs": basis.frequencies.shape[1],
        "features": len(basis.prior),
        "groups": len(used),
        "box_count": len(posterior.region.distances),
        "buffer": model.buffer,
        "adapt": str(model.adapt).lower(),
        "scalars": "\n".join(
            f"inline constexpr double {name} = {value!r};" for name, value in scalars.items()
        ),
    }


def _literals(values: np.ndarray) -> str:
    """Python's repr gives the shortest digits that read back exactly."""
    texts = list(map(repr, values.ravel().tolist()))
    return ",\n".join(",".join(texts[first : first + 8]) for first in range(0, len(texts), 8))
