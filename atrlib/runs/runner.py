"""Run jobs through papermill, one after another, skipping those that are already done."""

import json
import logging
import os
import re
import shutil
import sys
import time
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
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


def run_jobs(jobs: Sequence[Job]) -> list[Result]:
    """Check every job first; then run each, carrying on past failures."""
    fingerprint = cache(receipts.fingerprint)
    surroundings = _surroundings()
    requests = [
        identity.digest(surroundings, job.file.read_bytes(), job.resolved()) for job in jobs
    ]
    last = [last_receipt(job) for job in jobs]
    waiting = [
        index
        for index, receipt in enumerate(last)
        if receipt.get("request") != requests[index]
        or not all(Path(run).exists() for run in receipt["runs"])
        or any(fingerprint(path) != mark for path, mark in receipt["inputs"].items())
    ]
    for index in waiting:
        parameters.check_values(jobs[index].resolved())

    usual = published_index()
    expected = [
        (receipt or usual.get(job.name.partition("+")[0], {})).get("seconds")
        for job, receipt in zip(jobs, last, strict=True)
    ]
    results: list[Result] = []
    spent: list[float] = []
    for index, job in enumerate(jobs):
        if index not in waiting:
            results.append(Result(job, [Path(run) for run in last[index]["runs"]], "up to date"))
            continue
        left = [expected[later] for later in waiting if later >= index]
        print(f"[{index + 1}/{len(jobs)}] {job.name}{_estimate(left, spent)}", flush=True)
        started = time.perf_counter()
        try:
            results.append(Result(job, _execute(job, requests[index]), "done"))
        except Exception as error:  # One job's failure, of any kind, must not end the batch.
            results.append(Result(job, [], "failed", _reason(error)))
            print(f"{job.name} failed: {results[-1].error}", file=sys.stderr, flush=True)
        spent.append(time.perf_counter() - started)
    return results


def published_index(results: workbench.PathLike | None = None) -> dict[str, dict[str, Any]]:
    file = workbench.results_folder(results) / "published.toml"
    return workbench.read_toml(file) if file.exists() else {}


def last_receipt(job: Job) -> dict[str, Any]:
    try:
        return json.loads(_private_file(job, "receipts", ".json").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}


def _execute(job: Job, request: str) -> list[Path]:
    import papermill

    logging.getLogger("papermill").setLevel(logging.ERROR)
    started, resolved = time.perf_counter(), job.resolved()
    with TemporaryDirectory() as scratch:
        executed, receipt = Path(scratch, "notebook.ipynb"), Path(scratch, "receipt")
        receipt.touch()
        os.environ[receipts.VARIABLE] = str(receipt)
        try:
            papermill.execute_notebook(
                job.file,
                executed,
                {name: resolved[name] for name in job.parameters},
                progress_bar=False,
                request_save_on_cell_execute=False,
                log_output=True,
                stdout_file=sys.stdout,
                stderr_file=sys.stderr,
                extra_arguments=["--log-level=ERROR", "--HistoryManager.enabled=False"],
            )
        except papermill.PapermillExecutionError:
            _copy(executed, _private_file(job, "failed", ".ipynb"))
            raise
        finally:
            del os.environ[receipts.VARIABLE]
        lines = receipts.read(receipt)
        runs = [Path(line["run"]) for line in lines]
        for run in runs[-1:]:
            if not (run / "notebook.ipynb").exists():
                _copy(executed, run / "notebook.ipynb")
    if runs:
        inputs = {path: mark for line in lines for path, mark in line["inputs"].items()}
        kept: dict[str, Any] = {"request": request, "runs": list(map(str, runs)), "inputs": inputs}
        kept["seconds"] = time.perf_counter() - started
        with workbench.written_aside(_private_file(job, "receipts", ".json")) as draft:
            draft.write_text(json.dumps(kept), encoding="utf-8")
    return runs


def _surroundings() -> Any:
    """Everything outside a notebook and its chips that could change its runs."""
    data = workbench.data_folder()
    companions = [path for path in sorted(data.glob("*")) if path.is_file()]
    return [
        identity.CODE_DIGEST,
        sorted(f"{package.name} {package.version}" for package in metadata.distributions()),
        [str(Path.cwd()), str(data), sorted(path.name for path in data.glob("*"))],
        [receipts.fingerprint(path) for path in (workbench.shipped("data_manifest"), *companions)],
    ]


def _private_file(job: Job, kind: str, suffix: str) -> Path:
    name = quote(job.name, safe="+,")
    name = name if len(name) < 150 else identity.digest(name)
    return workbench.results_folder(job.parameters.get("results")) / f".{kind}" / (name + suffix)


def _copy(source: Path, target: Path) -> None:
    with workbench.written_aside(target) as draft:
        shutil.copyfile(source, draft)


def _estimate(known: list[float | None], spent: list[float]) -> str:
    timed = spent or [seconds for seconds in known if seconds]
    if not timed or len(known) == 1:
        return ""
    total = sum(seconds or sum(timed) / len(timed) for seconds in known)
    return f" (about {total / 60:.0f} min left)"


def _reason(error: Exception) -> str:
    name, text = getattr(error, "ename", type(error).__name__), getattr(error, "evalue", str(error))
    return re.sub(r"\x1b\[[\d;]*m", "", f"{name}: {text}")
