"""Faults of a data set that bear on a score. They are reported, and do not stop the work."""

from collections import defaultdict

import numpy as np
import xarray as xr

from atrlib.data.chips import coordinate
from atrlib.evaluation.trial import Blinded


def found_in(train: Blinded, test: Blinded) -> list[str]:
    copies = defaultdict(list)
    for side, blinded in ("train", train), ("test", test):
        labels, paths = (coordinate(blinded.chips, name) for name in ("label", "path"))
        for digest, label, path in zip(blinded.digests, labels, paths, strict=True):
            copies[digest].append((side, label, str(path or label)))

    def differing(field: int) -> list[str]:
        groups = [group for group in copies.values() if len({copy[field] for copy in group}) > 1]
        return [" = ".join(path for _, _, path in group) for group in groups]

    findings = {
        "Chips in both the training and the test set": differing(0),
        "Chips under two labels": differing(1),
        "Test classes never trained on": sorted(
            set(test.labels.tolist()) - set(train.labels.tolist())
        ),
    }
    return [
        f"{title} ({len(names)}): {'; '.join(names[:20])}{'; ...' * (len(names) > 20)}."
        for title, names in findings.items()
        if names
    ]


def familiarity(train: xr.DataArray, pool: list[xr.DataArray]) -> dict[str, tuple[str, np.ndarray]]:
    """For each chip, whether its class was trained on with that serial, and in that scene."""

    def pairs(chips: xr.DataArray, name: str) -> list[tuple[str, str]]:
        return list(
            zip(coordinate(chips, "label"), coordinate(chips, name).astype(str), strict=True)
        )

    seen = {name: set(pairs(train, name)) for name in ("serial", "scene")}
    return {
        f"seen_{name}": (
            "chip",
            np.array([pair in known for chips in pool for pair in pairs(chips, name)]),
        )
        for name, known in seen.items()
    }
