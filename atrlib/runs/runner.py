"""Run a batch of jobs. Only `record` decides what is reused."""

import io
import json
import re
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import quote

from atrlib import identity, parallel, workbench
from atrlib.runs import executing, parameters, receipts
from atrlib.runs.jobs import Job


class Result(NamedTuple):
    job: Job
    runs: list[Path]
    status: str  # "done", "up to date" or "failed"
    error: str = ""
    seconds: float = 0


class Forecast(NamedTuple):
    seconds: float | None  # What the job's work last took.
    ran_before: bool = False  # Here, and with these parameters.


def run_jobs(jobs: Sequence[Job], at_once: int = 1) -> list[Result]:
    """Check every job first; then run them, carrying on past failures.

    Jobs that run `at_once` share the cores, and each one's output is shown when it ends.
    """
    if at_once < 1:
        raise ValueError(f"The number of jobs at once must be at least 1, not {at_once}.")
    at_once = max(min(at_once, len(jobs)), 1)
    threads = str(max(parallel.resources().workers // at_once, 1))
    shares = {"ATRLIB_WORKERS": threads, "OMP_NUM_THREADS": threads} if at_once > 1 else {}
    launcher = executing.Launcher(shares)
    for job in jobs:
        parameters.check_values(job.resolved())
    index = published_index()
    forecasts = [_forecast(job, index) for job in jobs]
    order = list(range(len(jobs)))
    if at_once > 1:  # The longest first, so that none is left to run alone at the end.
        order.sort(key=lambda number: -(forecasts[number].seconds or 0))
    results: dict[int, Result] = {}

    def attempt(number: int) -> None:
        job, held = jobs[number], io.StringIO() if at_once > 1 else None
        left = time_left(forecasts, results, at_once)
        _say(f"[{order.index(number) + 1}/{len(jobs)}] {job.name}{left}")
        try:
            results[number] = _run(job, launcher, held)
        except Exception as error:  # One job's failure, of any kind, must not end the batch.
            results[number] = Result(job, [], "failed", _reason(error))
        if held and held.getvalue():
            _say(f"From {job.name}:\n{held.getvalue()}")
        if results[number].error:
            print(f"{job.name} failed: {results[number].error}", file=sys.stderr, flush=True)

    with ThreadPool(at_once) as pool:  # Unlike an executor, it does not delay an interruption.
        pool.map(attempt, order, chunksize=1)
    return [results[number] for number in range(len(jobs))]


def time_left(
    forecasts: Sequence[Forecast], results: Mapping[int, Result], at_once: int = 1
) -> str:
    """What the other jobs took before, scaled by how those that did real work have compared."""
    known = [forecast.seconds for forecast in forecasts if forecast.seconds] or [1.0]
    usual, results = [forecast.seconds or median(known) for forecast in forecasts], dict(results)
    worked = [n for n, result in results.items() if result.status == "done"]
    if not worked:
        return ""
    waiting = [n for n in range(len(forecasts)) if n not in results]
    if any(result.status == "up to date" for result in results.values()):  # The code is unchanged.
        waiting = [n for n in waiting if not forecasts[n].ran_before]
    pace = sum(results[n].seconds for n in worked) / sum(usual[n] for n in worked)
    minutes = pace * sum(usual[n] for n in waiting) / at_once / 60
    return f" (about {minutes:.0f} min left)" if minutes >= 1 else ""


def _say(text: str) -> None:
    print(f"{text}\n", end="", flush=True)  # In one piece, or two jobs' lines could mingle.


def _forecast(job: Job, index: dict[str, dict[str, Any]]) -> Forecast:
    receipt = last_receipt(job)
    seconds = (receipt or index.get(job.name.partition("+")[0], {})).get("seconds")
    return Forecast(seconds, receipt.get("request") == job.request())


def published_index(results: workbench.PathLike | None = None) -> dict[str, dict[str, Any]]:
    file = workbench.published_folder(results) / "published.toml"
    return workbench.read_toml(file) if file.exists() else {}


def last_receipt(job: Job) -> dict[str, Any]:
    try:
        return json.loads(_private_file(job, "receipts", ".json").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}


def _run(job: Job, launcher: executing.Launcher, output: io.StringIO | None) -> Result:
    started, resolved = time.perf_counter(), job.resolved()
    given = {name: resolved[name] for name in job.parameters}
    results = workbench.results_folder(resolved.get("results")).resolve()
    earlier = {file.parent for file in results.glob("*/*/run.json")}
    with TemporaryDirectory() as scratch:
        executed, receipt = Path(scratch, "notebook.ipynb"), Path(scratch, "receipt")
        receipt.touch()
        described = json.dumps({"notebook": job.notebook, "parameters": given})
        variables = {receipts.RECEIPT: str(receipt), receipts.JOB: described}
        try:
            launcher.execute(job, given, executed, variables, output)
        except Exception:
            if executed.exists():
                _copy(executed, _private_file(job, "failed", ".ipynb"))
            raise
        runs = receipts.read(receipt)
        if runs and executed.exists() and not (runs[-1] / executed.name).exists():
            _copy(executed, runs[-1] / executed.name)
    reused = bool(runs) and earlier.issuperset(runs)
    seconds = time.perf_counter() - started
    if reused:  # The time worth keeping is that of the work itself.
        seconds = last_receipt(job).get("seconds", seconds)
    if runs:
        kept = {"request": job.request(), "runs": list(map(str, runs)), "seconds": seconds}
        with workbench.written_aside(_private_file(job, "receipts", ".json")) as draft:
            draft.write_text(json.dumps(kept), encoding="utf-8")
    return Result(job, runs, "up to date" if reused else "done", seconds=seconds)


def _private_file(job: Job, kind: str, suffix: str) -> Path:
    name = quote(job.name, safe="+,")
    name = name if len(name) < 150 else identity.digest(name)
    return workbench.results_folder(job.parameters.get("results")) / f".{kind}" / (name + suffix)


def _copy(source: Path, target: Path) -> None:
    with workbench.written_aside(target) as draft:
        shutil.copyfile(source, draft)


def _reason(error: Exception) -> str:
    name, text = getattr(error, "ename", type(error).__name__), getattr(error, "evalue", str(error))
    return re.sub(r"\x1b\[[\d;]*m", "", f"{name}: {text}")
