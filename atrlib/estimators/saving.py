"""A fitted method as arrays and JSON in one `.npz` file. Nothing is pickled."""

import dataclasses
import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
from sklearn.utils.validation import check_is_fitted

from atrlib import workbench
from atrlib.classifiers.base import Classifier
from atrlib.estimators.base import Recogniser

FORMAT_VERSION = 1
_LEARNED = (
    "classes_",
    "survey_",
    "training_chips_",
    "chips_without_features_",
    "learning_seconds_",
)


def learned_arrays(model: Recogniser) -> dict[str, np.ndarray]:
    """Everything that `fit` gave a model."""
    check_is_fitted(model)
    fitted = model.classifier_
    fields = {field.name: getattr(fitted, field.name) for field in dataclasses.fields(fitted)}  # type: ignore[arg-type]
    own = {name: np.array(np.asarray(getattr(model, name)).tolist()) for name in _LEARNED}
    return (
        {name: np.asarray(value) for name, value in fields.items()}
        | own
        | {"classifier_": np.array(type(fitted).__name__)}
    )


def restore(model: Recogniser, arrays: Mapping[str, np.ndarray]) -> Recogniser:
    values = {name: array if array.ndim else array.item() for name, array in arrays.items()}
    for name in _LEARNED:
        setattr(model, name, values.pop(name))
    model.classifier_ = _by_name(Classifier, str(values.pop("classifier_")))(**values)
    return model


def save_model(model: Recogniser, file: workbench.PathLike) -> None:
    """Save a fitted method of ours. A feature function of your own is not saved with it."""
    if not type(model).__module__.startswith("atrlib."):
        raise ValueError(f"Only atrlib's own methods can be saved, not {type(model).__name__}.")
    settings = model.get_params()
    if settings.get("features"):
        settings["features"] = "own"
    header = {"format": FORMAT_VERSION, "estimator": type(model).__name__, "settings": settings}
    arrays = learned_arrays(model) | {
        "header": np.array(json.dumps(header, default=np.generic.item))
    }
    with workbench.written_aside(Path(file)) as draft, draft.open("wb") as stream:
        np.savez_compressed(stream, allow_pickle=False, **arrays)


def load_model(file: workbench.PathLike, features: Callable | None = None) -> Recogniser:
    """Open a saved method. Pass `features` again if it was fitted with a function of your own."""
    try:
        with open(file, "rb") as stream:
            arrays = dict(np.lib.npyio.NpzFile(stream, allow_pickle=False))
        header = json.loads(arrays.pop("header").item())
        if header["format"] > FORMAT_VERSION:
            raise ValueError(f"it has format {header['format']}, which needs a newer atrlib")
        settings = header["settings"]
        if bool(settings.get("features")) != bool(features):
            raise ValueError("pass `features` if, and only if, it was fitted with a function")
        settings |= {"features": features} if features else {}
        return restore(_by_name(Recogniser, header["estimator"])(**settings), arrays)
    except (ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise ValueError(f"Cannot open {file} as a saved method: {error}.") from error


def _by_name(base: type, name: str) -> type:
    def descendants(parent: type) -> Iterator[type]:
        children: list[type] = parent.__subclasses__()
        for child in children:
            yield from (child, *descendants(child))

    return {kind.__name__: kind for kind in descendants(base)}[name]
