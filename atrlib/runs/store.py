"""A run on disk: `results/<experiment>/<id>/`, written aside and renamed when whole."""

import json
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from atrlib import identity, parallel, workbench
from atrlib.cache import Cache
from atrlib.data.chips import MISSING, coordinate
from atrlib.evaluation import evaluate, summarise
from atrlib.evaluation.evaluating import named_conditions, named_methods
from atrlib.runs import provenance, receipts

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    folder: Path
    info: dict[str, Any]  # run.json

    @property
    def name(self) -> str:
        return f"{self.info['experiment']}/{self.info['id']}"

    @cached_property
    def predictions(self) -> xr.Dataset:
        stored = xr.load_dataset(self.folder / "predictions.nc", engine="h5netcdf")
        text = [name for name, variable in stored.variables.items() if variable.dtype == object]
        stored = stored.assign(
            {name: stored[name].variable.astype(str) for name in text if name not in stored.dims}
        )
        if _content_digest(stored) != self.info["predictions"]:
            raise ValueError(
                f"The predictions in {self.folder} have changed since they were written."
            )
        return stored

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summarise(self.predictions)

    def __repr__(self) -> str:
        return f"<Run {self.name}>"


def open_run(folder: workbench.PathLike) -> Run:
    """Open a run by its folder, or by `experiment/id` within the results folder."""
    for place in Path(folder), workbench.root() / folder, workbench.results_folder() / folder:
        if (place / "run.json").is_file():
            info = json.loads((place / "run.json").read_text(encoding="utf-8"))
            if info["format"] > FORMAT_VERSION:
                raise ValueError(
                    f"{place} has format {info['format']}, which needs a newer atrlib."
                )
            return Run(place, info)
    raise FileNotFoundError(f"{folder} is not a run: it has no run.json.")


def record(
    experiment: str,
    methods: Any,
    train: xr.DataArray,
    test: xr.DataArray,
    conditions: Any = ("clean",),
    repeats: int = 1,
    seed: int = 0,
    *,
    settings: Mapping[str, Any] | None = None,
    measure: Callable[[xr.DataArray], xr.Dataset] | None = None,
    results: workbench.PathLike | None = None,
    scheduler: str | None = None,
) -> Run:
    """Evaluate and save the run, or open it if exactly this work has been done before.

    `measure(test)` adds measurements of the test chips to the predictions. Work in progress is
    cached in the results folder, so an interrupted run resumes.
    """
    if not re.fullmatch(r"\w[\w.-]*", experiment):
        raise ValueError(f"An experiment's name takes letters, digits and -_. only: {experiment!r}")
    methods, conditions = named_methods(methods, settings), named_conditions(conditions)
    inputs = {
        "parameters": identity.describe(
            {"methods": methods, "conditions": {c.name: c.apply for c in conditions}}
            | {"repeats": repeats, "seed": seed, "measure": measure}
        ),
        "chips": {"train": _chips_digest(train), "test": _chips_digest(test)},
        "environment": identity.environment(),
    }
    base = workbench.results_folder(results)
    order = list(methods), [chosen.name for chosen in conditions]
    folder = base / experiment / identity.digest(FORMAT_VERSION, inputs, order)[:12]
    if not folder.exists():
        started = time.perf_counter()
        with parallel.computing(scheduler, cache=Cache(base / ".cache" / "work.db"), progress=True):
            predictions = evaluate(methods, train, test, conditions, repeats, seed)
            if measure:
                predictions = predictions.assign(measure(test))
        info = {"format": FORMAT_VERSION, "experiment": experiment, "id": folder.name}
        info |= predictions.attrs | inputs | {"seconds": round(time.perf_counter() - started, 1)}
        _write(folder, predictions, info)
    receipts.report(folder)
    return open_run(folder)


def gather(runs: Iterable[Run]) -> xr.Dataset:
    """The summaries of many runs, over (run, method, condition)."""
    table = pd.concat({run.name: run.summary for run in runs}, names=["run"]).reset_index("run")
    about = ["data", "origin", "protocol"]
    scores = table.set_index(["run", "method", "condition"]).drop(columns=about).to_xarray()
    return scores.assign_coords(table.groupby("run")[about].first().to_xarray())


def _write(folder: Path, predictions: xr.Dataset, info: dict[str, Any]) -> None:
    info |= {
        "predictions": _content_digest(predictions),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": provenance.commit(),
        "packages": provenance.package_versions(),
        "hardware": provenance.hardware(),
    }
    # Text compresses only when it is stored as characters.
    encoding = {
        name: {"zlib": True} | ({"dtype": "S1"} if variable.dtype.kind == "U" else {})
        for name, variable in predictions.variables.items()
        if "chip" in variable.dims
    }
    try:
        with workbench.written_aside(folder) as draft:
            draft.mkdir()
            # Made in memory, since HDF5 does not recover from a full disk.
            content = predictions.to_netcdf(engine="h5netcdf", encoding=encoding)
            (draft / "predictions.nc").write_bytes(content)
            as_cells(summarise(predictions).round(2)).to_csv(draft / "summary.csv", index=False)
            text = json.dumps(info, indent=1, ensure_ascii=False, default=np.generic.item)
            (draft / "run.json").write_text(text + "\n", encoding="utf-8")
    except OSError:
        if not (folder / "run.json").exists():  # Otherwise a twin run has just finished first.
            raise


def as_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Guard text that a spreadsheet would run as a formula, with the usual leading apostrophe."""

    def guarded(cell: Any) -> Any:
        return (
            f"'{cell}"
            if isinstance(cell, str) and re.match(r"[=+@\t\r]|-(?![\d.]+$)", cell)
            else cell
        )

    return table.map(guarded).rename(index=guarded, columns=guarded)


def _chips_digest(chips: xr.DataArray) -> str:
    about = {name: value for name, value in chips.attrs.items() if name != "location"}
    facts = [coordinate(chips, name).astype(str).tolist() for name in MISSING]
    return identity.digest(np.asarray(chips), facts, identity.describe(about))


def _content_digest(predictions: xr.Dataset) -> str:
    text = [predictions[name].values.astype(str).tolist() for name in ("truth", "prediction")]
    return identity.digest(text, predictions.tested.values, np.nan_to_num(predictions.score.values))
