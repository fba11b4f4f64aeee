"""Jobs: a notebook with one set of parameters. `notebooks/runs.toml` names them."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from atrlib import specs, workbench
from atrlib.runs import parameters

MAIN_JOB = "main"
OWN_SUFFIXES = (".ipynb", ".py")
PLACES = {"results", "scheduler"}  # Parameters that say where a job runs, and change no result.


@dataclass(frozen=True)
class Job:
    name: str
    notebook: str  # A notebook's or script's path, or a name under notebooks/ without the suffix.
    parameters: dict[str, Any] = field(default_factory=dict)  # Those that are given, not defaults.
    supports: list[str] = field(default_factory=list)  # The tables and figures that rest on it.
    folder: str | None = None  # Where it runs. Paths are from the workbench's root.

    @property
    def file(self) -> Path:
        if self.notebook.endswith(OWN_SUFFIXES):
            return workbench.root() / self.notebook
        return workbench.shipped(f"notebooks/{self.notebook}.ipynb")

    @property
    def working_folder(self) -> Path:
        return workbench.root() / self.folder if self.folder else Path.cwd()

    def resolved(self) -> dict[str, Any]:
        try:
            defaults = parameters.defaults_of(self.file) if self.file.suffix == ".ipynb" else {}
            return parameters.resolve(defaults, self.parameters)
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from error

    def request(self) -> str:
        """The notebook and every parameter that bears on its runs, as text to compare."""
        bearing = {name: value for name, value in self.resolved().items() if name not in PLACES}
        return json.dumps([str(self.file), bearing], sort_keys=True, default=str)


def catalogue() -> dict[str, dict[str, Any]]:
    """The workbench's `groups` and `sets`, and the shipped ones of other names."""
    own = workbench.read_toml(workbench.shipped("notebooks/runs.toml"))
    shipped = workbench.read_toml(workbench.TEMPLATE / "notebooks" / "runs.toml")
    taken = {*own.get("groups", {}), *own.get("sets", {})}
    return {
        kind: {name: entry for name, entry in shipped[kind].items() if name not in taken}
        | own.get(kind, {})
        for kind in ("groups", "sets")
    }


def find_jobs(
    names: Sequence[str],
    given: Mapping[str, Any] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    without: Sequence[str] = (),
) -> list[Job]:
    """Expand sets, groups of sets and notebooks into jobs, and refuse any bad parameter."""
    names = without_groups(names or [MAIN_JOB])
    jobs = [job for name in names for job in _expand(name, given or {}, grid or {})]
    if not without:
        return jobs
    listed = [job.resolved().get("methods", []) for job in jobs]
    if idle := set(without) - {specs.parse(method)[0] for methods in listed for method in methods}:
        raise ValueError(f"None of these jobs runs {', '.join(sorted(idle))}.")
    kept = []
    for job, methods in zip(jobs, listed, strict=True):
        left = [method for method in methods if specs.parse(method)[0] not in without]
        if left == methods:
            kept.append(job)
        elif left:
            kept.append(
                replace(
                    job, name=f"{job.name}+reduced", parameters=job.parameters | {"methods": left}
                )
            )
    return kept


def without_groups(names: Sequence[str]) -> list[str]:
    """Put its members in the place of each group, and of each group within one."""
    groups = catalogue()["groups"]
    nested = (without_groups(groups[name]) if name in groups else [name] for name in names)
    return [name for members in nested for name in members]


def _expand(name: str, given: Mapping[str, Any], grid: Mapping[str, Any]) -> list[Job]:
    groups, sets = catalogue().values()
    base, _, point = name.partition("/")
    notebook = os.path.abspath(name) if name.endswith(OWN_SUFFIXES) else name
    if base in sets and not name.endswith(OWN_SUFFIXES):
        entry = sets[base]
    elif Job(name, notebook).file.is_file():
        base, point, entry = Path(name).stem, "", {"notebook": notebook}
    else:
        raise ValueError(f"Unknown run {name!r}.{specs.suggestion(name, [*sets, *groups])}")
    if unknown := entry.keys() - {"notebook", "parameters", "grid", "supports"}:
        raise ValueError(f"The set {base} in runs.toml has unknown keys: {sorted(unknown)}.")

    axes = {
        key: values for key, values in entry.get("grid", {}).items() if key not in given
    } | dict(grid)
    jobs = []
    for values in product(*axes.values()):
        label = ",".join(re.sub(r"[^\w.=()-]+", "_", str(value)) for value in values)
        # A changed job takes another name, so that it is never published as the named one.
        changed = "+changed" if given.keys() - PLACES or grid else ""
        chosen = entry.get("parameters", {}) | dict(given) | dict(zip(axes, values, strict=True))
        job = Job(
            f"{base}/{label}".rstrip("/") + changed,
            entry["notebook"],
            chosen,
            entry.get("supports", []),
        )
        job.resolved()
        if point in ("", label):
            jobs.append(job)
    if not jobs:
        raise ValueError(f"The set {base} has no job {point!r}.")
    return jobs
