"""The chips behind a saved run: found again, and changed as each of its conditions changed them."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd
import xarray as xr

from atrlib import data, identity, workbench
from atrlib.data.chips import coordinate
from atrlib.evaluation import condition
from atrlib.figures.words import CONDITIONS
from atrlib.runs.store import Run, open_run

Sets = tuple[xr.DataArray, xr.DataArray]


class Replay:
    """`pool` holds a chip for each of the predictions'. Sets that are not given are loaded again."""

    def __init__(
        self, predictions: xr.Dataset, train: xr.DataArray | None, test: xr.DataArray | None
    ) -> None:
        if train is None or test is None:
            train, test = loaded_again(predictions)
        self.predictions, self.train, self.test = predictions, train, test
        self.pooled = predictions.sizes["chip"] > len(test)
        self.pool = xr.concat([test, train], "chip") if self.pooled else test
        for theirs, ours in ("truth", "label"), ("path", "path"):
            if not np.array_equal(predictions[theirs], coordinate(self.pool, ours).astype(str)):
                raise ValueError(f"These are not the run's chips: their {ours}s differ.")
        self._sets = lru_cache(2)(self._changed)

    def trial(self, name: str, repeat: int, index: int) -> tuple[xr.DataArray, xr.DataArray, str]:
        """The training set and the chip `index` under a condition, and how they differ from the run's."""
        folded = self.pooled and "fold" in self.predictions.coords
        fold = (int(self.predictions.fold[index]),) if folded else ()
        train, test, positions, note = self._sets(name, repeat, fold)
        return train, test[np.searchsorted(positions, index)], note

    def _changed(self, name: str, repeat: int, fold: tuple[int, ...]) -> tuple:
        case = self.predictions.sel(condition=name, repeat=repeat)
        held = case.fold.values == fold[0] if fold else case.tested.any("method").values
        train, test = (
            (self.pool[~held], self.pool[held]) if self.pooled else (self.train, self.test)
        )
        note = ""
        if case.changes.item() not in ("nothing", "split"):
            note = "The condition cannot be replayed, so these chips are shown unchanged."
            # Only ours, since a run must not import code; and as they are now, not as in format 1.
            if name.partition("(")[0] in CONDITIONS and "training_path" in case.coords:
                with suppress(ValueError):  # A user's function under one of our names.
                    rng = identity.seeded(int(case.attrs["seed"]), name, repeat, *fold)
                    (train, test), note = condition(name).apply(train, test, rng), ""
        return train, test, np.flatnonzero(held), note


def loaded_again(predictions: xr.Dataset) -> Sets:
    """The training and test chips of a run, from the files that it names."""
    about = predictions.attrs
    try:
        if "training_path" not in predictions.coords:  # Format 1 names its data and no more.
            protocol = about["protocol"].removesuffix(" (non-standard)")
            return data.split(
                data.load(about["data"], protocol=protocol), protocol, seed=int(about["seed"])
            )
        if not about["loading"]:
            raise ValueError("they were not read from files")
        standard = None if about["deviations"] else about["protocol"]  # Only its chips are read.
        chips = data.reload(about["loading"], standard)
        others = data.reload(about["test_loading"]) if about.get("test_loading") else chips
        trained, paths = predictions.training_path.values, predictions.path.values
        if len(paths) > len(trained) and np.array_equal(paths[-len(trained) :], trained):
            paths = paths[: -len(trained)]  # Folds and new splits test the training chips too.
        return _at(chips, trained), _at(others, paths)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"The run's chips ({about['data']}) cannot be loaded again: {str(error).rstrip('.')}. "
            "Pass them, as in Explorer(run, train, test)."
        ) from error


def latest_run(results: workbench.PathLike | None = None) -> Run | None:
    """The newest saved run whose chips are on this machine, if there is one."""
    runs, absent = [], set()
    for file in workbench.results_folder(results).glob("[!.]*/[!.]*/run.json"):
        with suppress(ValueError):  # A damaged run must not hide the others.
            runs.append(open_run(file.parent))
    for run in sorted(runs, key=lambda run: run.info["created"], reverse=True):
        if (chips := (run.info["data"], run.info.get("loading"))) not in absent:
            with suppress(ValueError):
                Replay(run.predictions, None, None)
                return run
            absent.add(chips)
    return None


def _at(chips: xr.DataArray, paths: np.ndarray) -> xr.DataArray:
    positions = pd.Index(chips.path.values).get_indexer(paths)
    if (positions < 0).any():
        raise ValueError(f"{paths[positions < 0][0]} is no longer among them")
    return chips[positions]
