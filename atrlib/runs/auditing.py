"""`audit`: tell recognition from leakage, for any method."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr

from atrlib import parallel, progress, workbench
from atrlib.estimators.trained import is_frozen
from atrlib.evaluation import evaluate
from atrlib.evaluation.audit import CONTROLS, PARTS, plan
from atrlib.evaluation.naming import named_methods
from atrlib.evaluation.scorecard import Scorecard
from atrlib.runs.store import record


def audit(
    methods: Any,
    chips: xr.DataArray,
    other_rendering: xr.DataArray | None = None,
    protocol: str = "auto",
    parts: Sequence[str] = PARTS,
    seed: int = 0,
    save: bool = False,
    *,
    keys: Mapping[str, str] | None = None,
    results: workbench.PathLike | None = None,
    scheduler: str | None = None,
) -> Scorecard:
    """Run a method, or several, through every part of the audit that the chips can serve.

    other_rendering: the same chips saved another way.
    parts: some of PARTS. A frozen model takes part in those that need no new fit.
    save: write each part as a run. `keys`, `results` and `scheduler` are as in `record`.

    >>> print(atrlib.audit(SVC(), atrlib.load("mstar"), parts=["robustness"]))
    """
    contestants, found = named_methods(methods, keys=keys), {}
    controls = named_methods(CONTROLS)
    for part in plan(chips, other_rendering, protocol, parts, seed):
        chosen = [each for each in contestants if not (part.refits and is_frozen(each.estimator))]
        if not chosen:
            continue
        if part.name == "robustness":
            chosen += [each for each in controls if each.name not in [c.name for c in chosen]]
        arguments = chosen, part.train, part.test, part.conditions, part.repeats, seed
        with warnings.catch_warnings(), progress.task(part.name), parallel.computing(scheduler):
            if part.name == "rejection":
                warnings.filterwarnings("ignore", "Test classes never trained on")
            if save:
                name = f"audit-{part.name}"
                run = record(name, *arguments, confidence=part.confidence, results=results)
                found[part.name] = run.predictions
            else:
                found[part.name] = evaluate(*arguments, confidence=part.confidence)
        del part, arguments  # Before the next part makes its own copies.
    return Scorecard(found)
