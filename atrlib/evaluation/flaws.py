"""Faults of a data set that bear on a score. They are reported, and do not stop the work."""

from collections import defaultdict

import numpy as np
import xarray as xr

from atrlib.data.chips import centred, coordinate
from atrlib.data.drawing import groups
from atrlib.evaluation import adapter
from atrlib.evaluation.trial import Blinded, Contestant
from atrlib.features import magnitudes


def found_in(train: Blinded, test: Blinded) -> list[str]:
    copies = defaultdict(list)
    for side, blinded in ("train", train), ("test", test):
        labels, paths = (coordinate(blinded.chips, name) for name in ("label", "path"))
        for digest, label, path in zip(blinded.digests, labels, paths, strict=True):
            copies[digest].append((side, label, str(path or label)))

    def differing(field: int) -> list[str]:
        groups = [group for group in copies.values() if len({copy[field] for copy in group}) > 1]
        # Sorted, so that every fold words the same fault alike.
        return sorted(" = ".join(sorted(path for _, _, path in group)) for group in groups)

    findings = {
        "Chips in both the training and the test set": differing(0),
        "Chips under two labels": differing(1),
        "Test classes never trained on": sorted(
            set(test.labels.tolist()) - set(train.labels.tolist())
        ),
    }
    return [line for title, names in findings.items() for line in _listed(title, names)]


def of_one_split(train: xr.DataArray, test: xr.DataArray) -> bool:
    """Whether one drawn split numbered the twins, and any folds, of both sets."""
    same = all(train.attrs.get(name) == test.attrs.get(name) for name in ("data", "location"))
    return same and "twin" in train.coords and "twin" in test.coords


def twinned(train: xr.DataArray, test: xr.DataArray) -> np.ndarray:
    """Mark the test chips with a twin, or a chip of their `group`, in training."""
    sides = train, test
    if all(chips.attrs.get("twin_free") for chips in sides) and not any(
        "group" in c.coords for c in sides
    ):
        return np.zeros(len(test), dtype=bool)
    if of_one_split(train, test):
        return np.isin(test.twin, train.twin)
    shape = tuple(np.maximum(train.shape[-2:], test.shape[-2:]))
    pixels = np.array(
        [centred(magnitudes(chip), shape) for chips in sides for chip in chips.values]
    )
    both = xr.DataArray(pixels, dims=("chip", "row", "col"))
    if all("group" in chips.coords for chips in sides):
        both = both.assign_coords(group=("chip", np.r_[train.group, test.group]))
    numbers = groups(both)
    return np.isin(numbers[len(train) :], numbers[: len(train)])


def twins_across(test: xr.DataArray, marked: np.ndarray) -> list[str]:
    paths = coordinate(test, "path")[marked].tolist()
    return _listed("Test chips with a twin in training, left out of the twin-free score", paths, 3)


def unread_phase(contestants: list[Contestant], chips: xr.DataArray) -> list[str]:
    deaf = [each.name for each in contestants if "phase" not in adapter.reads(each.estimator)]
    title = "Methods that got magnitudes alone, since `reads` does not ask for 'phase' or 'images'"
    return _listed(title, deaf if np.iscomplexobj(chips) else [])


def _listed(title: str, names: list[str], most: int = 20) -> list[str]:
    shown = "; ".join([*names[:most], "..."] if len(names) > most else names)
    return [f"{title} ({len(names)}): {shown}."] if names else []


def familiarity(train: xr.DataArray, pool: list[xr.DataArray]) -> dict[str, tuple[str, np.ndarray]]:
    """For each chip, whether its class was trained on with that serial, and in that scene."""

    def pairs(chips: xr.DataArray, name: str) -> list[tuple[str, str]]:
        return list(
            zip(coordinate(chips, "label"), coordinate(chips, name).astype(str), strict=True)
        )

    seen = {name: set(pairs(train, name)) for name in ("serial", "scene")}
    return {
        f"seen_{name}": (
            "chip",
            np.array([pair in known for chips in pool for pair in pairs(chips, name)]),
        )
        for name, known in seen.items()
    }
