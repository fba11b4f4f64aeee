"""What an audit tests."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from atrlib.data import protocols
from atrlib.data.chips import coordinate

CONTROLS = ("corners-control", "size-control")
TEST_CONDITIONS = (
    "clean", "target-only", "target-and-shadow", "clutter-swapped", "clutter-swapped('donor')",
    "clutter-only", "shift(10)", "gaussian(22)", "speckle(4)", "impulse(0.1)", "occlusion(0.3)",
    "power(0.5)",
)  # fmt: skip
TRAINING_AMOUNTS = (1, 2, 5, 10, 0.1, 0.3)
DRAWS = 3
FEW_CHIPS = 5  # A class, to test probabilities where they are hardest to calibrate.
PROTOCOLS = (
    "serial-variants",
    "version-variants",
    "depression-30",
    "depression-45",
    "depression-30-four",
)
PARTS = ("robustness", "rendering", "confidence", *PROTOCOLS, "learning", "rejection")
CONFUSERS = ("2S1", "ZIL131", "SLICY")
REJECTION_WINDOW = 52  # Inside SLICY's 54 x 54, so that padding cannot give it away.


class Part(NamedTuple):
    name: str
    train: xr.DataArray
    test: xr.DataArray
    conditions: Sequence[str] = ("clean",)
    repeats: int = 1
    confidence: bool = False
    refits: bool = True  # Whether it trains on other chips than the protocol's own.


def plan(
    chips: xr.DataArray, other: xr.DataArray | None, protocol: str, parts: Sequence[str], seed: int
) -> Iterator[Part]:
    """Yield each wanted part that these chips can serve."""
    if unknown := sorted(set(parts) - set(PARTS)):
        raise ValueError(f"Unknown audit parts {unknown}; choose from {', '.join(PARTS)}.")
    yield from _on_own_protocol(chips, other, protocol, parts, seed)
    for name in PROTOCOLS:
        if name in parts and all(side.any() for side in protocols.select(chips, name)):
            yield Part(name, *protocols.split(chips, name))


def _on_own_protocol(
    chips: xr.DataArray, other: xr.DataArray | None, protocol: str, parts: Sequence[str], seed: int
) -> Iterator[Part]:
    train, test = protocols.split(chips, protocol, seed=seed)
    if "robustness" in parts:
        yield Part("robustness", train, test, TEST_CONDITIONS, refits=False)
    if "rendering" in parts and other is not None:
        yield Part(
            "rendering", train, protocols.split(other, train.protocol, seed=seed)[1], refits=False
        )
    smallest = np.unique(train.label, return_counts=True)[1].min()
    if "confidence" in parts:
        few = [f"training({FEW_CHIPS})"] if smallest > FEW_CHIPS else []
        yield Part("confidence", train, test, ["clean", *few], confidence=True, refits=False)
    if "learning" in parts:
        amounts = [f"training({amount})" for amount in TRAINING_AMOUNTS if amount < smallest]
        yield Part("learning", train, test, [*amounts, "clean"], DRAWS)
    if "rejection" in parts and (sets := _rejection_sets(chips, train, test)):
        yield Part("rejection", sets[0], sets[1], confidence=True)


def _rejection_sets(
    chips: xr.DataArray, train: xr.DataArray, test: xr.DataArray
) -> list[xr.DataArray]:
    if train.protocol == "soc":
        known, tested = protocols.select(chips, "three-class")
        confusers = chips.label.isin(CONFUSERS).values & (coordinate(chips, "depression") == 15)
        confusers |= chips.label.isin(CONFUSERS).values & (coordinate(chips, "subset") == "test")
        top, left = ((side - REJECTION_WINDOW) // 2 for side in chips.shape[-2:])
        window = chips[..., top : top + REJECTION_WINDOW, left : left + REJECTION_WINDOW]
        sets = [window[known], window[tested | confusers]]
    elif len(classes := np.unique(train.label)) > 2:
        sets = [train[train.label.isin(classes[: len(classes) * 2 // 3]).values], test]
    else:
        return []
    return [chosen.assign_attrs(protocol="rejection") for chosen in sets]
