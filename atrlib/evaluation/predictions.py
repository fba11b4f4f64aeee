"""The data set that an evaluation fills, and what it says of the chips."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr

from atrlib.data.chips import MISSING, coordinate
from atrlib.data.protocols import deviations, protocols
from atrlib.estimators.inputs import unjudged_label
from atrlib.evaluation import flaws
from atrlib.evaluation.adapter import Outcome
from atrlib.evaluation.conditions import Condition
from atrlib.evaluation.naming import family_and_settings
from atrlib.evaluation.trial import Contestant

CELL = ("method", "condition", "repeat")
Cell = tuple[int, int, int]


class Predictions:
    """Gathers trials' outcomes. `pool` holds the chips that any of them tests."""

    def __init__(
        self,
        contestants: list[Contestant],
        conditions: list[Condition],
        repeats: int,
        train: xr.DataArray,
        pool: list[xr.DataArray],
    ) -> None:
        drawn = ["twin"] if all("twin" in chips.coords for chips in pool) else []
        drawn += ["fold"] if is_pooled(train, pool[0]) else []
        facts = {
            name: np.concatenate([coordinate(chips, name) for chips in pool])
            for name in (*MISSING, *drawn)
        }
        truth = facts.pop("label")
        shape = (len(contestants), len(conditions), repeats, len(truth))
        self.unjudged = unjudged_label(np.union1d(truth, train.label))
        self.fits: dict[str, dict[Cell, list]] = defaultdict(lambda: defaultdict(list))
        self.data = xr.Dataset(
            {
                "tested": ((*CELL, "chip"), np.zeros(shape, dtype=bool)),
                "truth": ("chip", truth),
                "prediction": ((*CELL, "chip"), np.full(shape, "", dtype=object)),
            },
            {
                "method": [contestant.name for contestant in contestants],
                **method_coordinates([contestant.description for contestant in contestants]),
                "condition": [chosen.name for chosen in conditions],
                "changes": ("condition", [chosen.changes for chosen in conditions]),
                "repeat": np.arange(repeats),
                "class": np.unique(truth if len(pool) > 1 else train.label),
                **{name: ("chip", values) for name, values in facts.items()},
                **flaws.familiarity(train, pool),
                "training_path": ("training_chip", coordinate(train, "path").copy()),
            },
        )
        self._values("score", "chip", "class")
        self._values("features", "chip")

    def add(self, cell: Cell, chips: np.ndarray, outcome: Outcome) -> None:
        labels = np.where(outcome.pop("judged"), outcome.pop("prediction"), self.unjudged)
        self.data.tested.values[cell][chips] = True
        self.data.prediction.values[cell][chips] = labels
        columns = self.data.indexes["class"].get_indexer(outcome.pop("classes"))
        for name, value in outcome.items():
            if value.ndim == 2:
                places = np.ix_(chips, columns[columns >= 0])
                self._values(name, "chip", "class")[cell][places] = value[:, columns >= 0]
            elif value.ndim == 1:
                self._values(name, "chip")[cell][chips] = value
            else:
                self.fits[name][cell].append(value.item())

    def finished(self, twinned: np.ndarray) -> xr.Dataset:
        """Facts of the fits are averaged over folds, but `tuned` lists each fold's settings."""
        data, shape = self.data, self.data.tested.shape[:3]
        for name, cells in self.fits.items():
            values = np.full(shape, "[]", object) if name == "tuned" else np.full(shape, np.nan)
            for cell, folds in cells.items():
                values[cell] = f"[{', '.join(folds)}]" if name == "tuned" else np.mean(folds)
            data[name] = CELL, values.astype(str) if name == "tuned" else values
        data["prediction"] = data.prediction.astype(str)
        twinned = np.pad(twinned, (0, data.sizes["chip"] - len(twinned)))
        return data.assign_coords(twinned=("chip", twinned)).assign_attrs(unjudged=self.unjudged)

    def _values(self, name: str, *dims: str) -> np.ndarray:
        if name not in self.data:
            shape = [self.data.sizes[dim] for dim in (*CELL, *dims)]
            self.data[name] = (*CELL, *dims), np.full(shape, np.nan, np.float32)
        return self.data[name].values


def method_coordinates(descriptions: list[dict[str, Any]]) -> dict[str, tuple[str, list[str]]]:
    families, settings = zip(*map(family_and_settings, descriptions), strict=True)
    return {
        "family": ("method", list(families)),
        "settings": ("method", [json.dumps(own, sort_keys=True) for own in settings]),
    }


def is_pooled(train: xr.DataArray, test: xr.DataArray) -> bool:
    """Whether two sets are the sides of one five-fold split."""
    return _in_folds(train) and _in_folds(test) and flaws.of_one_split(train, test)


def _in_folds(chips: xr.DataArray) -> bool:
    protocol = chips.attrs.get("protocol", "")
    return (
        "fold" in chips.coords
        and protocols(chips).get(protocol, {}).get("draw", protocol) == "five-fold"
    )


def attributes(train: xr.DataArray, test: xr.DataArray, found: list[str]) -> dict[str, Any]:
    def told(name: str, default: str) -> list[str]:
        return list(dict.fromkeys(chips.attrs.get(name, default) for chips in (train, test)))

    protocol = " to ".join(told("protocol", "custom"))
    # Counted again here, since the sets may have been cut down after the split.
    differences = deviations(train, test, protocol)
    if _in_folds(test) and not is_pooled(train, test):
        differences.append("only one fold is tested")
    return {
        "data": " to ".join(told("data", "unnamed")),
        "origin": " to ".join(told("origin", "measured")),
        "protocol": f"{protocol} (non-standard)" if differences else protocol,
        "deviations": "; ".join(differences),
        "notes": "\n".join(filter(None, [*told("notes", ""), *found])),
        "chip_size": " x ".join(map(str, test.shape[1:])),
        **dict(zip(("loading", "test_loading"), told("loading", ""), strict=False)),
        "depression_known": int(np.isfinite(coordinate(test, "depression")).all()),
    }
