"""`results/published.toml`: the runs behind each table and figure, and their verification."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import tomli_w

from atrlib import specs, workbench
from atrlib.runs.jobs import PLACES, Job
from atrlib.runs.runner import last_receipt, published_index, run_jobs

if TYPE_CHECKING:
    from atrlib.runs.store import Run


def published(*names: str, results: workbench.PathLike | None = None) -> list["Run"]:
    """Open the published runs of some jobs, "karine-mstar/soc", or sets; by default, all."""
    from atrlib.runs.store import open_run

    base = workbench.results_folder(results)
    folders = [run for entry in _entries(names, results).values() for run in entry["runs"]]
    return [open_run(base / folder) for folder in dict.fromkeys(folders)]


def publish(jobs: Sequence[Job], results: workbench.PathLike | None = None) -> list[str]:
    """Record the latest runs of those jobs that have any, and let git see those runs alone."""
    base, entries, names = workbench.results_folder(results), published_index(results), []
    for job in jobs:
        receipt = last_receipt(job)
        runs = [Path(run) for run in receipt.get("runs", [])]
        if runs and all((run / "run.json").exists() for run in runs):
            if receipt["request"] != job.request():
                raise ValueError(
                    f"The parameters of {job.name} have changed since it ran: "
                    f"`atrlib run {job.name}`, then publish."
                )
            given = {name: value for name, value in job.parameters.items() if name not in PLACES}
            entries[job.name] = {
                "runs": ["/".join(run.parts[-2:]) for run in runs],
                "supports": job.supports,
                "seconds": round(receipt["seconds"]),  # For the time estimate of a first run.
                "notebook": job.notebook,
                "parameters": given,
            }
            names.append(job.name)
    if not names:
        raise ValueError("There is nothing to publish: make the runs with `atrlib run` first.")
    kept = sorted({run for entry in entries.values() for run in entry["runs"]})
    ignored = [
        "/*/*",
        "/.*/",
        "/*.html",
        *(f"!/{run}/" for run in kept),
        "notebook.ipynb",
        "figures/",
    ]
    for name, text in (
        ("published.toml", tomli_w.dumps(entries)),
        (".gitignore", "\n".join(ignored) + "\n"),
    ):
        with workbench.written_aside(base / name) as draft:
            draft.write_text("# Written by `atrlib publish`.\n" + text, encoding="utf-8")
    return names


def verify(
    names: Sequence[str] = (), results: workbench.PathLike | None = None
) -> dict[str, list[str]]:
    """Rerun published jobs with an empty cache; map each to what changed, if anything did."""
    from atrlib.runs.comparing import changed_predictions
    from atrlib.runs.store import open_run

    entries, found = _entries(names, results), {}
    with TemporaryDirectory() as fresh:
        jobs = [
            Job(n, e["notebook"], e["parameters"] | {"results": fresh}) for n, e in entries.items()
        ]
        for result in run_jobs(jobs):
            before = published(result.job.name, results=results)
            if len(before) != len(result.runs):
                found[result.job.name] = [result.error or "it made another number of runs"]
                continue
            found[result.job.name] = [
                f"{row.method}, {row.condition}, repeat {row.repeat}, {row.path}: "
                f"{row.first} is now {row.second}"
                for old, new in zip(before, result.runs, strict=True)
                for row in changed_predictions(old, open_run(new), shared_only=False).itertuples()
            ]
    return found


def _entries(names: Sequence[str], results: workbench.PathLike | None) -> dict[str, dict[str, Any]]:
    everything = published_index(results)
    if not everything:
        raise ValueError("No run is published here: use `atrlib run`, then `atrlib publish`.")
    chosen = {} if names else everything
    for name in names:
        matching = {
            job: entry for job, entry in everything.items() if name in (job, job.partition("/")[0])
        }
        if not matching:
            raise ValueError(f"{name!r} is not published.{specs.suggestion(name, everything)}")
        chosen |= matching
    return chosen
