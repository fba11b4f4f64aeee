"""A run on disk: `results/<experiment>/<id>/`, written aside and renamed when whole."""

import json
import re
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xxhash import xxh3_128

from atrlib import identity, parallel, workbench
from atrlib.cache import Cache
from atrlib.evaluation import evaluate, summarise
from atrlib.evaluation.naming import named_conditions, named_methods
from atrlib.evaluation.predictions import attributes, method_coordinates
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
        with _naming(self.folder):
            stored = xr.load_dataset(self.folder / "predictions.nc", engine="h5netcdf")
            text = [name for name, variable in stored.variables.items() if variable.dtype == object]
            stored = stored.assign(
                {n: stored[n].variable.astype(str) for n in text if n not in stored.dims}
            )
            if _content_digest(stored) != self.info["predictions"]:
                raise ValueError("its predictions have changed since they were written")
        return stored if "settings" in stored.coords else _upgraded(stored, self.info)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summarise(self.predictions)

    def __repr__(self) -> str:
        return f"<Run {self.name}>"


def open_run(folder: workbench.PathLike) -> Run:
    """Open a run by its folder, or by `experiment/id` within the results folder.

    >>> run = atrlib.open_run("recognition/eba49501e3dd")
    >>> run.summary, run.info, run.predictions
    """
    for place in Path(folder), workbench.root() / folder, workbench.results_folder() / folder:
        if (place / "run.json").is_file():
            with _naming(place):
                info = json.loads((place / "run.json").read_text(encoding="utf-8"))
                if info["format"] > FORMAT_VERSION:
                    raise ValueError(f"it has format {info['format']}, which needs a newer atrlib")
                if absent := {"experiment", "id", "predictions"} - info.keys():
                    raise ValueError(f"its run.json lacks {sorted(absent)}")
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
    keys: Mapping[str, str] | None = None,
    confidence: bool = False,
    measure: Callable[[xr.DataArray], xr.Dataset] | None = None,
    results: workbench.PathLike | None = None,
    scheduler: str | None = None,
) -> Run:
    """`evaluate`, and save the run in `results/<experiment>/<id>/`.

    Finished trials and runs are reused if everything that made them can be named. Your own code is
    run every time, and the id then covers its predictions.

    settings: changes to the methods, as in {"epsilon": 0.2} or {"mskd-msrc": {"epsilon": 0.2}}.
    keys: lets your own methods be reused, as in {"mine": "v3"}. Change the text whenever the code,
        or anything that it reads, changes.
    measure: a function of the test chips, whose variables join the predictions.
    results, scheduler: another results folder; a dask scheduler's address.

    >>> run = atrlib.record("demo", ["mskd-msrc", SVC()], *atrlib.split(chips, "three-class"))
    """
    if not re.fullmatch(r"\w[\w.-]*", experiment):
        raise ValueError(f"An experiment's name takes letters, digits and -_. only: {experiment!r}")
    contestants, conditions = named_methods(methods, settings, keys), named_conditions(conditions)
    rest = identity.Description(
        {"conditions": {chosen.name: chosen.apply for chosen in conditions}}
        | {"repeats": repeats, "seed": seed, "confidence": confidence, "measure": measure}
    )
    inputs = {
        "parameters": {"methods": {each.name: each.description for each in contestants}}
        | rest.json,
        "chips": {"train": _chips_digest(train), "test": _chips_digest(test)},
        "environment": identity.environment(),
    }
    order = [each.name for each in contestants], [chosen.name for chosen in conditions]
    request = identity.digest(FORMAT_VERSION, inputs, order, attributes(train, test, []))
    base = workbench.results_folder(results)
    known = rest.complete and all(each.reusable for each in contestants)
    if not (known and (run := _whole(base / experiment / request[:12]))):
        started, cache = time.perf_counter(), Cache(base / ".cache")
        cache.trim()
        with parallel.computing(scheduler):
            arguments = contestants, train, test, conditions, repeats, seed
            predictions = evaluate(*arguments, confidence=confidence, cache=cache)
            predictions = predictions.assign(measure(test) if measure else {})
        if not known:
            timeless = [name for name in predictions if not str(name).endswith("_seconds")]
            request = identity.digest(request, *(predictions[name].values for name in timeless))
        folder = base / experiment / request[:12]
        if not (run := _whole(folder)):
            info = {"format": FORMAT_VERSION, "experiment": experiment, "id": folder.name}
            info |= predictions.attrs | inputs
            _write(folder, predictions, info | {"seconds": round(time.perf_counter() - started, 1)})
            run = open_run(folder)
    receipts.report(run.folder)
    return run


def gather(runs: Iterable[Run]) -> xr.Dataset:
    """The summaries of many runs, over (run, method, condition).

    >>> atrlib.gather(atrlib.published("karine-mstar")).accuracy
    """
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
        if {"chip", "training_chip"} & set(variable.dims)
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


def _whole(folder: Path) -> Run | None:
    """The run in a folder, if there is one. A damaged one is moved to `.damaged`."""
    if not folder.exists():
        return None
    try:
        run = open_run(folder)
        _ = run.predictions, (folder / "summary.csv").stat()
        return run
    except (ValueError, OSError) as error:
        aside = folder.parents[1] / ".damaged" / f"{folder.name}-{time.time_ns()}"
        aside.parent.mkdir(exist_ok=True)
        folder.rename(aside)
        warnings.warn(f"{error} It was moved to {aside}, and is made again.", stacklevel=3)
        return None


@contextmanager
def _naming(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # JSON, HDF5 and xarray each have their own for a damaged file.
        raise ValueError(f"Cannot open the run {folder}: {error}.") from error


def _upgraded(stored: xr.Dataset, info: dict[str, Any]) -> xr.Dataset:
    """Runs of atrlib 0.1 keep their settings in run.json alone, and doubled every image for SIFT."""
    listed = info["parameters"]["methods"]
    described = [listed.get(name, {"class": name}) for name in stored.method.values]
    doubled = [d | {"doubled": True} if "atrlib.Keypoint" in d["class"] else d for d in described]
    return stored.assign_coords(method_coordinates(doubled))


def _chips_digest(chips: xr.DataArray) -> str:
    about = {name: value for name, value in chips.attrs.items() if name != "location"}
    facts = {
        str(name): np.asarray(values, dtype=str).tolist() for name, values in chips.coords.items()
    }
    told = identity.Description(about).json
    return identity.digest(np.asarray(chips), chips.dims, facts, told, algorithm=xxh3_128)


def _content_digest(predictions: xr.Dataset) -> str:
    text = [predictions[name].values.astype(str).tolist() for name in ("truth", "prediction")]
    return identity.digest(text, predictions.tested.values, np.nan_to_num(predictions.score.values))
