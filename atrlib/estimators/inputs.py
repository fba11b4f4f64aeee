"""Chips as a built-in method takes them, and the label of one that it cannot judge."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from atrlib.data.drawing import groups
from atrlib.features.scaling import SMALLEST_SIDE, valid_area
from atrlib.features.twins import twins

UNKNOWN = "unknown"

# The ([channel,] row, col) pixels inside any padding, and the depression angle or NaN.
Chip = tuple[np.ndarray, float]


def unjudged_label(classes: Any) -> Any:
    """What stands for no answer, in the labels' own type: "unknown" or -1, unless that is a class."""
    taken = np.asarray(classes).tolist()
    label, step = (UNKNOWN, "?") if any(isinstance(name, str) for name in taken) else (-1, -1)
    while label in taken:
        label += step  # type: ignore[operator]
    return label


def best_labels(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each row's best class, or no answer where its scores are NaN or its best classes tie."""
    labels = classes[scores.argmax(axis=1)]
    decided = (scores == scores.max(axis=1, keepdims=True)).sum(axis=1) == 1
    return labels if decided.all() else np.where(decided, labels, np.array(unjudged_label(classes)))


def lent(pixels: np.ndarray, order: np.ndarray, facts: dict[str, np.ndarray]) -> xr.DataArray:
    """Chips in another order at no cost in memory: an array whose items are views of `pixels`."""
    views = np.fromiter((pixels[index] for index in order), object, len(order))
    return xr.DataArray(views, {name: ("chip", values) for name, values in facts.items()}, "chip")


def is_lent(X: Any) -> bool:
    return getattr(X, "dims", ()) == ("chip",) and X.dtype == object


def checked_chips(X: Any, trim: bool = True) -> list[Chip]:
    pixels, chips = _images(X), []
    like = pixels[0][None] if is_lent(X) else pixels
    if (
        like.ndim not in (3, 4)
        or min(like.shape[-2:]) < SMALLEST_SIDE
        or like.dtype.kind not in "biufc"
    ):
        raise ValueError(
            "Chips must be a numeric (chips, rows, cols) or (chips, channels, rows, cols) array "
            f"with sides of at least {SMALLEST_SIDE}, not {like.dtype} {like.shape}. "
            "For one chip, pass chips[[i]]."
        )
    for index, angle in enumerate(np.broadcast_to(_slant_depression(X), len(pixels)).tolist()):
        chip = pixels[index]
        chip = chip.astype(np.complex64 if np.iscomplexobj(chip) else np.float32, copy=False)
        if not np.isfinite(chip).all():
            raise ValueError(f"Chip {index} has NaN or infinite pixels.")
        chips.append((chip[valid_area(chip)] if trim else chip, angle))
    return chips


def twin_groups(X: Any) -> np.ndarray:
    """Number the chips that must be held out together. Rows of features are each on their own."""
    if "twin" in getattr(X, "coords", {}):
        return pd.factorize(X.twin.values)[0]
    if is_lent(X) or (hasattr(X, "coords") and X.ndim > 2):
        return groups(X)
    pixels = _images(X)
    return twins(pixels) if pixels.ndim in (3, 4) else np.arange(np.shape(X)[0])


def _images(X: Any) -> np.ndarray:
    pixels = np.asarray(X)
    if pixels.ndim == 2 and "chip_shape" in getattr(X, "attrs", {}):  # Rows from `evaluate`.
        return pixels.reshape(-1, *X.attrs["chip_shape"])
    return pixels


def _slant_depression(X: Any) -> np.ndarray:
    """The depression tells how a chip is foreshortened only if its rows are slant range."""
    told = getattr(X, "coords", {})
    turned = getattr(X, "dims", ())[-2:] == ("col", "row")
    slant = (np.asarray(told.get("geometry", "slant")) == "slant") & (not turned)
    return np.where(slant, np.asarray(told.get("depression", np.nan), dtype=float), np.nan)
