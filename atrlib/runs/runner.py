"""Run jobs through papermill, one after another. Only `record` decides what is reused."""

import json
import logging
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import quote

from atrlib import identity, workbench
from atrlib.runs import parameters, receipts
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


def run_jobs(jobs: Sequence[Job]) -> list[Result]:
    """Check every job first; then run each, carrying on past failures."""
    launching = _start_launcher()
    for job in jobs:
        parameters.check_values(job.resolved())
    index = published_index()
    forecasts = [_forecast(job, index) for job in jobs]
    results: list[Result] = []
    for number, job in enumerate(jobs, 1):
        print(f"[{number}/{len(jobs)}] {job.name}{time_left(forecasts, results)}", flush=True)
        try:
            results.append(_run(job, launching))
        except Exception as error:  # One job's failure, of any kind, must not end the batch.
            results.append(Result(job, [], "failed", _reason(error)))
            print(f"{job.name} failed: {results[-1].error}", file=sys.stderr, flush=True)
    return results


def time_left(forecasts: Sequence[Forecast], results: Sequence[Result]) -> str:
    """What the other jobs took before, scaled by how those that did real work have compared."""
    known = [forecast.seconds for forecast in forecasts if forecast.seconds] or [1.0]
    usual = [forecast.seconds or median(known) for forecast in forecasts]
    worked = [n for n, result in enumerate(results) if result.status == "done"]
    if not worked:
        return ""
    waiting = list(range(len(results), len(forecasts)))
    if any(result.status == "up to date" for result in results):  # Then the code is unchanged.
        waiting = [n for n in waiting if not forecasts[n].ran_before]
    pace = sum(results[n].seconds for n in worked) / sum(usual[n] for n in worked)
    minutes = pace * sum(usual[n] for n in waiting) / 60
    return f" (about {minutes:.0f} min left)" if minutes >= 1 else ""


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


def _start_launcher() -> dict[str, Any]:
    """papermill's options for starting kernels quickly."""
    # jsonschema would spend two seconds building a parser for a format that notebooks never use.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    if sys.platform != "linux":
        return {}
    from atrlib.runs import forking

    try:
        forking.start_server()
    except OSError:  # Its socket's path is too long for this temporary folder.
        return {}
    return {"kernel_manager_class": forking.ForkingManager}


def _run(job: Job, launching: dict[str, Any]) -> Result:
    started, resolved = time.perf_counter(), job.resolved()
    given = {name: resolved[name] for name in job.parameters}
    results = workbench.results_folder(resolved.get("results")).resolve()
    earlier = {file.parent for file in results.glob("*/*/run.json")}
    with TemporaryDirectory() as scratch:
        executed, receipt = Path(scratch, "notebook.ipynb"), Path(scratch, "receipt")
        receipt.touch()
        described = json.dumps({"notebook": job.notebook, "parameters": given})
        with workbench.environment({receipts.RECEIPT: str(receipt), receipts.JOB: described}):
            if job.file.suffix == ".py":
                subprocess.run([sys.executable, job.file], cwd=job.working_folder, check=True)
            else:
                _execute(job, given, executed, launching)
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


def _execute(job: Job, given: dict[str, Any], executed: Path, launching: dict[str, Any]) -> None:
    import papermill

    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        papermill.execute_notebook(
            _unformatted(job.file),
            _unformatted(executed),
            given,
            cwd=job.working_folder,
            progress_bar=False,
            request_save_on_cell_execute=False,
            log_output=True,
            stdout_file=sys.stdout,
            stderr_file=sys.stderr,
            extra_arguments=["--log-level=ERROR", "--HistoryManager.enabled=False"],
            **launching,
        )
    except papermill.PapermillExecutionError:
        _copy(executed, _private_file(job, "failed", ".ipynb"))
        raise


def _unformatted(path: Path) -> str:
    """papermill fills in any {name} in a path."""
    return str(path).replace("{", "{{").replace("}", "}}")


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
