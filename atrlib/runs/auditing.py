"""`audit`: tell recognition from leakage, for any method."""

import warnings
from collections.abc import Sequence
from typing import Any

import xarray as xr

from atrlib.evaluation import evaluate
from atrlib.evaluation.audit import CONTROL, PARTS, Scorecard, plan
from atrlib.evaluation.evaluating import named_methods
from atrlib.runs.store import record


def audit(
    methods: Any,
    chips: xr.DataArray,
    other_rendering: xr.DataArray | None = None,
    protocol: str = "auto",
    parts: Sequence[str] = PARTS,
    seed: int = 0,
    save: bool = False,
    **where: Any,
) -> Scorecard:
    """Run a method, or several, through every part of the audit that the chips can serve.

    `other_rendering` holds the same chips saved another way. With `save`, each part is written as
    a run, and `results` and `scheduler` are as in `record`.
    """
    named, found = named_methods(methods), {}
    for name, train, test, conditions, repeats in plan(
        chips, other_rendering, protocol, parts, seed
    ):
        chosen = named | ({CONTROL: CONTROL} if name == "robustness" else {})
        arguments = chosen, train, test, conditions, repeats, seed
        with warnings.catch_warnings():
            if name == "rejection":
                warnings.filterwarnings("ignore", "Test classes never trained on")
            if save:
                found[name] = record(f"audit-{name}", *arguments, **where).predictions
            else:
                found[name] = evaluate(*arguments)
    return Scorecard(found)
