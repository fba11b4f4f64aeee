"""What an estimator receives and how its answer is read, whoever wrote it.

An estimator asks for more than rows of magnitudes with an attribute `reads`, which holds any of:

- "images": the chips' own shape, with their bands and phase. scikit-learn's `three_d_array` tag
  asks the same.
- "phase": complex rows, where the chips are complex.
- "geometry": a DataArray with the coordinates `depression` and `geometry`.
- "twins": in `fit`, a DataArray whose coordinate `twin` numbers the chips that must stay together.
"""

import json
import math
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from sklearn.utils import get_tags

from atrlib.estimators.base import STAGES
from atrlib.estimators.inputs import unjudged_label

READS = {"images", "phase", "geometry", "twins"}
PROBED_SHARE = 0.05

Outcome = dict[str, np.ndarray]
PER_CHIP = ("prediction", "judged", "score", "features", "probability", "known")


def reads(estimator: Any) -> set[str]:
    """What an estimator, or any estimator inside it, asks for."""
    asked = set()
    for part in _parts(estimator):
        own = getattr(part, "reads", ())
        asked |= {own} if isinstance(own, str) else set(own)
        if hasattr(part, "__sklearn_tags__") and get_tags(part).input_tags.three_d_array:
            asked.add("images")
    if unknown := asked - READS:
        raise ValueError(f"`reads` takes {sorted(READS)}, not {sorted(unknown)}.")
    return asked | {"phase"} if "images" in asked else asked


def inputs(estimator: Any, pixels: np.ndarray, facts: dict[str, np.ndarray]) -> Any:
    """The pixels as the estimator asks for them, with any `facts` as coordinates."""
    asked, chip_shape = reads(estimator), pixels.shape[1:]
    members = [member for part in _parts(estimator) for member in _members(part)]
    # An ensemble's members all get the same array. Built-in methods can fold rows up again.
    if "images" not in asked or any("images" not in reads(member) for member in members):
        pixels = pixels.reshape(len(pixels), -1)
    if np.iscomplexobj(pixels) and not all("phase" in reads(e) for e in [estimator, *members]):
        pixels = np.abs(pixels)
    if not asked & {"geometry", "twins"}:
        return pixels
    dims = {2: ["pixel"], 3: ["row", "col"], 4: ["channel", "row", "col"]}[pixels.ndim]
    coordinates = {name: ("chip", values) for name, values in facts.items()}
    attrs = {"chip_shape": chip_shape} if pixels.ndim == 2 else {}
    return xr.DataArray(pixels, coordinates, ["chip", *dims], attrs=attrs)


def answer(model: Any, chips: Any, trained_on: np.ndarray, confidence: bool) -> Outcome:
    """A fitted model's answers: PER_CHIP values, `classes` for their columns, and facts of the fit."""
    found: dict[str, Any] = {}
    if hasattr(model, "judge"):
        labels, scores, found["features"], seconds = model.judge(chips)
        found |= {f"{stage}_seconds": seconds[:, i].mean() for i, stage in enumerate(STAGES)}
    else:
        started = time.perf_counter()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* could not be judged")  # The scores count them.
            labels, scores = _labels_and_scores(model, chips)
        found["recognition_seconds"] = (time.perf_counter() - started) / len(chips)

    classes = np.asarray(getattr(model, "classes_", trained_on))
    found["prediction"], found["classes"] = labels.astype(str), classes.astype(str)
    found["judged"] = found["prediction"] != str(unjudged_label(classes))
    # A frozen model may know more classes than these chips have.
    allowed = set(found["classes"] if set(found["classes"]) >= set(trained_on) else trained_on)
    if strange := sorted(set(found["prediction"][found["judged"]].tolist()) - allowed):
        raise ValueError(
            f"The answers {strange[:3]} are not among the training labels, {trained_on.tolist()}. "
            "An estimator must answer with the labels that it was given, not with their positions."
        )
    if scores is not None:
        found["score"] = np.where(np.ptp(scores, axis=1, keepdims=True) > 0, scores, np.nan)
    if confidence and hasattr(model, "predict_proba"):
        found["probability"] = model.predict_proba(chips)
    if confidence and hasattr(model, "knows"):
        found["known"] = model.knows(chips)
    if hasattr(model, "diagnostics"):
        found |= model.diagnostics()
    if tuned := [part.best_params_ for part in _parts(model) if hasattr(part, "best_params_")]:
        found["tuned"] = json.dumps(tuned[0], default=str)
    return {name: np.asarray(value) for name, value in found.items()}


def _labels_and_scores(model: Any, chips: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Run inference once, where `predict` shows on the closest calls that it follows the scores."""
    scores = _scores(model, chips.copy())
    if scores is not None:
        labels, top = np.asarray(model.classes_)[scores.argmax(axis=1)], np.sort(scores)[:, -2:]
        closest = np.argsort(np.nan_to_num(np.ptp(top, axis=1)), kind="stable")
        # One call in favour of each class too, since a threshold may favour any of them.
        each = closest[np.unique(labels[closest], return_index=True)[1]]
        # And the weakest best scores, on which a model may abstain.
        weakest, count = np.argsort(top[:, -1], kind="stable"), math.ceil(PROBED_SHARE * len(chips))
        probed = np.unique([*closest[:count], *each, *weakest[:count]])
        if np.array_equal(model.predict(chips[probed]), labels[probed]):
            return labels, scores
    labels = np.asarray(model.predict(chips))
    if labels.shape != (len(chips),):
        raise ValueError(f"predict gave shape {labels.shape} for {len(chips)} chips.")
    return labels, scores


def _scores(model: Any, chips: Any) -> np.ndarray | None:
    by_pairs = any(getattr(part, "decision_function_shape", "") == "ovo" for part in _parts(model))
    scorer = None if by_pairs else getattr(model, "decision_function", None)
    scorer = scorer or getattr(model, "predict_proba", None)
    if not scorer or not hasattr(model, "classes_"):
        return None
    scores = np.asarray(scorer(chips), dtype=float)
    scores = np.stack([-scores, scores], axis=1) / 2 if scores.ndim == 1 else scores
    return scores if scores.shape == (len(chips), len(model.classes_)) else None


def _parts(value: Any) -> Iterator[Any]:
    """An estimator and all those among its settings, through pipelines, searches and ensembles."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item)
    elif hasattr(value, "fit") and not isinstance(value, type):
        yield value
        if hasattr(value, "get_params"):
            yield from _parts(list(value.get_params(deep=False).values()))


def _members(estimator: Any) -> list[Any]:
    named = getattr(estimator, "estimators", [])
    return [member for _, member in named if member != "drop"] if isinstance(named, list) else []
