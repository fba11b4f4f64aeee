"""A fitted method as arrays and JSON in one `.npz` file. Nothing is pickled."""

import dataclasses
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from atrlib import workbench
from atrlib.classifiers.base import Classifier
from atrlib.classifiers.calibration import Calibration
from atrlib.estimators.base import Recogniser, is_built_in

FORMAT_VERSION = 2
CODE_SETTINGS = ("features", "module")  # These hold a user's code, which is never saved.
_LEARNED = (
    "classes_",
    "survey_",
    "training_chips_",
    "chips_without_features_",
    "learning_seconds_",
)


def save_model(model: Recogniser, file: workbench.PathLike) -> None:
    """Save a fitted built-in method. A feature function or module of your own is not saved with it.

    Its calibration is saved too, which for most methods takes a refit if it has not been used yet.

    >>> atrlib.save_model(atrlib.method().fit(train, train.label), "model.npz")
    """
    if not is_built_in(model):
        raise ValueError(f"Only built-in methods can be saved, not {type(model).__name__}.")
    check_is_fitted(model)
    settings = model.get_params(deep=False)
    settings |= {name: "own" for name in CODE_SETTINGS if settings.get(name) is not None}
    header = {"format": FORMAT_VERSION, "estimator": type(model).__name__, "settings": settings}
    fitted = model.classifier_
    arrays = {field.name: getattr(fitted, field.name) for field in dataclasses.fields(fitted)}  # type: ignore[arg-type]
    arrays |= {name: np.asarray(getattr(model, name)).tolist() for name in _LEARNED}
    if hasattr(model, "knows"):
        arrays |= vars(model.calibration())
    arrays["classifier_"] = type(fitted).__name__
    arrays["header"] = json.dumps(header, default=np.generic.item)
    with workbench.written_aside(Path(file)) as draft, draft.open("wb") as stream:
        np.savez_compressed(stream, allow_pickle=False, **arrays)


def load_model(
    file: workbench.PathLike, features: Callable | None = None, module: Any = None
) -> Recogniser:
    """Open a saved method. Pass `features` or `module` again if it was fitted with one of your own.

    >>> labels = atrlib.load_model("model.npz").predict(chips)
    """
    with open(file, "rb") as stream:
        try:
            arrays = np.lib.npyio.NpzFile(stream, allow_pickle=False)
            values = {name: array if array.ndim else array.item() for name, array in arrays.items()}
            return _restored(values, dict(zip(CODE_SETTINGS, (features, module), strict=True)))
        except Exception as error:  # Zip, zlib and NumPy each have their own for a damaged file.
            raise ValueError(f"Cannot open {file} as a saved method: {error}.") from error


def _restored(values: dict[str, Any], code: dict[str, Any]) -> Recogniser:
    header = json.loads(values.pop("header"))
    if header["format"] > FORMAT_VERSION:
        raise ValueError(f"it has format {header['format']}, which needs a newer atrlib")
    settings = header["settings"]
    if header["format"] == 1:
        _upgrade_from_1(header["estimator"], settings, values)
    for name, given in code.items():
        if (settings.get(name) is None) != (given is None):
            raise ValueError(f"pass `{name}` if, and only if, it was fitted with your own")
        settings |= {} if given is None else {name: given}
    model = _by_name(Recogniser, header["estimator"])(**settings)
    for name in _LEARNED:
        setattr(model, name, values.pop(name))
    if "sharpness" in values:
        model.calibration_ = Calibration(values.pop("sharpness"), values.pop("familiarities"))
    model.classifier_ = _by_name(Classifier, values.pop("classifier_"))(**values)
    model.restored()
    return model


def _upgrade_from_1(estimator: str, settings: dict[str, Any], values: dict[str, Any]) -> None:
    if estimator.startswith("Keypoint"):
        settings["doubled"] = True
    elif estimator == "CornerCorrelation":
        values["survey_"] = np.sqrt(values["vectors"].shape[1:]) / 2
    elif estimator == "AConvNet":
        values["survey_"] = np.array([1, 88, 88, False])


def _by_name(base: type, name: str) -> type:
    def descendants(parent: type) -> Iterator[type]:
        children: list[type] = parent.__subclasses__()
        for child in children:
            yield from (child, *descendants(child))

    ours = (kind for kind in descendants(base) if kind.__module__.startswith("atrlib."))
    return {kind.__name__: kind for kind in ours}[name]
