"""`results/published.toml`: the runs behind each table and figure, and their verification."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import tomli_w

import atrlib
from atrlib import specs, workbench
from atrlib.runs import receipts
from atrlib.runs.jobs import OWN_SUFFIXES, PLACES, Job
from atrlib.runs.runner import last_receipt, published_index, run_jobs

if TYPE_CHECKING:
    from atrlib.runs.store import Run

Entries = dict[str, dict[str, Any]]


def published(*names: str, results: workbench.PathLike | None = None) -> list["Run"]:
    """Open published runs, to cite them in a table or a figure.

    Parameters
    ----------
    *names
        Jobs ("karine-mstar/soc"), sets, or names given to `publish`. By default, all.
    results
        The results folder; by default the workbench's.

    Examples
    --------
    >>> figures.paper_table(atrlib.published("main", "my-method"))
    """
    base = workbench.published_folder(results)
    folders = [run for entry in _entries(names, results).values() for run in entry["runs"]]
    return [atrlib.open_run(base / folder) for folder in dict.fromkeys(folders)]


def publish(*runs: "Run", name: str = "", notebook: workbench.PathLike = "") -> str:
    """Publish runs that `record` made in a notebook or script, which `verify` will run again.

    Parameters
    ----------
    *runs
        Runs of one notebook. They replace whatever was published under the name.
    name
        What `published` and `verify` call them; by default their experiment's name.
    notebook
        The notebook or script that makes them; by default the one that last did.

    Returns
    -------
    The name.

    Examples
    --------
    >>> atrlib.publish(atrlib.record("my-method", SVC(), train, test))
    'my-method'
    """
    if not runs:
        raise ValueError("Give publish the runs to publish.")
    name = name or runs[0].info["experiment"]
    if workbench.VERIFYING in os.environ:
        return name
    folders = [run.folder.resolve() for run in runs]
    makers: list[dict[str, Any]]
    if notebook:
        makers = [{"notebook": os.path.abspath(notebook), "folder": os.getcwd()}]
    else:
        makers = [receipts.maker_of(folder) for folder in folders]
    if not makers[0] or any(maker != makers[0] for maker in makers):
        raise ValueError(
            f"No one notebook or script is known to make {name}, so it could not be verified. "
            "Name it with notebook=, or --notebook."
        )
    job = Job(name, **makers[0])
    _update(folders[0].parents[1], {name: _entry(job, folders)})
    return name


def publish_jobs(jobs: Sequence[Job]) -> list[str]:
    """Publish the latest runs of those jobs that have any."""
    entries = {}
    for job in jobs:
        receipt = last_receipt(job)
        runs = [Path(run) for run in receipt.get("runs", [])]
        if runs and all((run / "run.json").exists() for run in runs):
            if receipt["request"] != job.request():
                raise ValueError(
                    f"The parameters of {job.name} have changed since it ran: "
                    "run it again, then publish."
                )
            # The seconds serve the time estimate of a first run.
            entries[job.name] = _entry(job, runs) | {"seconds": round(receipt["seconds"])}
    if not entries:
        raise ValueError(
            "There is nothing to publish: use `atrlib run` first, or name a run's folder."
        )
    _update(workbench.published_folder(), entries)
    return list(entries)


def verify(names: Sequence[str] = (), at_once: int = 1) -> dict[str, list[str]]:
    """Rerun published jobs with an empty cache; map each to what changed, if anything did."""
    jobs = [
        Job(name, entry["notebook"], entry["parameters"], folder=entry.get("folder", "."))
        for name, entry in _entries(names, None).items()
    ]
    found = {}
    with TemporaryDirectory() as fresh, workbench.environment({workbench.VERIFYING: fresh}):
        for job, folders, _, error, _ in run_jobs(jobs, at_once):
            again = [atrlib.open_run(folder) for folder in folders]
            before = published(job.name)
            changes = (change for old in before for change in _changes(old, again))
            found[job.name] = [error] if error else list(changes)
    return found


def _changes(old: "Run", again: list["Run"]) -> list[str]:
    """Against the closest of the new runs, since a notebook may make more than are published."""
    from atrlib.runs.comparing import changed_predictions

    tables = [
        changed_predictions(old, new, shared_only=False)
        for new in again
        if new.info["experiment"] == old.info["experiment"]
    ]
    if not tables:
        return [f"it no longer makes a run of {old.info['experiment']}"]
    return [
        f"{row.method}, {row.condition}, repeat {row.repeat}, {row.path}: "
        f"{row.first} is now {row.second}"
        for row in min(tables, key=len).itertuples()
    ]


def _entry(job: Job, runs: list[Path]) -> dict[str, Any]:
    entry = {
        "runs": ["/".join(run.parts[-2:]) for run in runs],
        "supports": job.supports,
        "notebook": job.notebook,
        "parameters": {name: value for name, value in job.parameters.items() if name not in PLACES},
    }
    if not job.file.is_file():
        raise ValueError(f"{job.file} is gone. Name its new path with notebook=, or --notebook.")
    if job.notebook.endswith(OWN_SUFFIXES):
        entry["notebook"] = _within_workbench(job.file)
    if (folder := _within_workbench(job.working_folder)) != ".":
        entry["folder"] = folder
    return entry


def _within_workbench(path: Path) -> str:
    if not path.resolve().is_relative_to(root := workbench.root().resolve()):
        raise ValueError(f"{path} is outside the workbench {root}, so a clone could not rerun it.")
    return path.resolve().relative_to(root).as_posix()


def _update(base: Path, new: Entries) -> None:
    """Add to the index, and let git see the published runs alone."""
    for run in (run for entry in new.values() for run in entry["runs"]):
        if not (base / run / "run.json").is_file():
            raise ValueError(f"The run {run} is not in {base}, where it would be published.")
    entries = published_index(base) | new
    kept = sorted({f"!/{run}/" for entry in entries.values() for run in entry["runs"]})
    ignored = ["/*/*", "/.*/", "/*.html", *kept, "notebook.ipynb", "figures/", ""]
    texts = {"published.toml": tomli_w.dumps(entries), ".gitignore": "\n".join(ignored)}
    for name, text in texts.items():
        with workbench.written_aside(base / name) as draft:
            draft.write_text("# Written by `atrlib publish`.\n" + text, encoding="utf-8")


def _entries(names: Sequence[str], results: workbench.PathLike | None) -> Entries:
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
