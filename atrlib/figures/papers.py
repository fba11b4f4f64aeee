"""The papers' own numbers, and which runs they may stand beside."""

import json
from itertools import product
from typing import Any

import pandas as pd
import xarray as xr

from atrlib import workbench
from atrlib.methods import METHODS

USUAL_SIZE = "128 x 128"


def papers() -> dict[str, Any]:
    """Everything in `data_manifest/papers.toml`."""
    return workbench.manifest("papers")


def published_accuracy(predictions: xr.Dataset) -> pd.DataFrame:
    """The `published` accuracy and its `source`, by method and condition, where a run reproduces one.

    That takes the standard protocol on one copy of the chips, at their usual size, and the method
    at its defaults. Noise must also be measured from the peak of a linear chip.
    """
    about, printed, rows = predictions.attrs, papers(), []
    loading = json.loads(about.get("loading") or "{}")
    as_usual = (
        about.get("chip_size", USUAL_SIZE) == USUAL_SIZE
        and not loading.get("resize")
        and not about.get("test_loading")
        and " to " not in about["data"]
    )
    for source, values in printed["accuracy"].items() if as_usual else ():
        for method, condition in product(predictions.method, predictions.condition.values):
            key = about["protocol"] if condition == "clean" else f"{about['protocol']} {condition}"
            accuracy = values.get(key, {}).get(method.family.item())
            # Only 0.1 kept no chip size, and its noise had another peak.
            linear = about["data"] in printed["linear_copies"] and "chip_size" in about
            if accuracy and _at_defaults(method) and (condition == "clean" or linear):
                rows.append((method.item(), condition, accuracy, printed["sources"][source]))
    table = pd.DataFrame(rows, columns=["method", "condition", "published", "source"])
    return table.astype({"published": float}).set_index(["method", "condition"])


def _at_defaults(method: xr.DataArray) -> bool:
    usual = METHODS[method.family.item()]().get_params()
    return json.loads(method.settings.item()).items() <= usual.items()
