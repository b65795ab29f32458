"""A model as a record of its name, settings and state, which is what saved models and agents hold."""

from typing import Any, TypeVar

import numpy as np

from srfgp.agents import models
from srfgp.agents.models.base import Columns, Model
from srfgp.support.files import PathLike, read_archive, write_archive

M = TypeVar("M", bound=Model)

BUILT_IN = ("SRFGP", "ExactGP", "Ensemble")


class RecordedModel(Model):
    """Copies and pickles through its record, so that aligned and shared arrays are made anew."""

    def __reduce__(self) -> tuple[Any, ...]:
        return from_record, (to_record(self), type(self))


def to_record(model: Model) -> dict[str, Any]:
    record = {"name": type(model).__name__, "settings": model.settings(), "state": model.state()}
    return record | {"columns": model.columns}


def from_record(record: dict[str, Any], cls: type[Model] | None = None) -> Model:
    """Rebuild a built-in model, or one of the class `cls`."""
    try:
        if cls is None and record["name"] not in BUILT_IN:
            raise ValueError(f"its class, {record['name']}, is not built in; load it through that class")
        model = (cls or getattr(models, record["name"]))(**record["settings"])
        model.restore(record["state"])
        if record.get("columns"):
            model.columns = Columns(*map(tuple, record["columns"]))
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cannot rebuild the saved model: {error}") from error
    return model


def save_model(model: Model, path: PathLike) -> None:
    write_archive(path, "model", to_record(model))


def load_model(cls: type[M], path: PathLike) -> M:
    kind, content = read_archive(path, "model", "agent")
    record = content.get("model", {}) if kind == "agent" else content
    if cls is not Model and record.get("name") != cls.__name__:
        raise ValueError(f"{path} holds a model of class {record.get('name')}, not {cls.__name__}")
    model = from_record(record, None if cls is Model else cls)
    assert isinstance(model, cls)
    return model


def copy_into(targets: dict[str, np.ndarray], saved: dict[str, Any]) -> None:
    """Overwrite each target with the saved array of its name, or none of them if one does not fit."""
    for name, target in targets.items():
        if np.shape(saved[name]) != target.shape:
            raise ValueError(f"{name} has shape {np.shape(saved[name])} where {target.shape} is needed")
    for name, target in targets.items():
        target[...] = saved[name]
