"""Training and test sets: a manifest's protocols, a copy's own folders, and drawn splits."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from atrlib import identity, workbench
from atrlib.data import manifests
from atrlib.data.chips import coordinate
from atrlib.data.drawing import draw_folds, draw_training, groups

DRAWN = ("random", "aspect-blocks", "five-fold")
# What a train or test folder of an MSTAR copy holds when no folder names the angle.
_USUAL_DEPRESSION = {"train": 17, "test": 15}

Row = dict[str, Any]


def protocols() -> dict[str, dict[str, Any]]:
    found = workbench.manifest("protocols")
    for name in manifests.names():
        found |= manifests.read(name).get("protocols", {})
    return found


def check_protocol(name: str) -> None:
    known = [*protocols(), "folders", *DRAWN, "auto"]
    if name not in known:
        raise ValueError(f"Unknown protocol {name!r}; choose from {', '.join(known)}.")


def split(
    chips: xr.DataArray, protocol: str = "auto", train_size: int | None = None, seed: int = 0
) -> tuple[xr.DataArray, xr.DataArray]:
    """Return the training and test chips of a protocol, and warn if their counts are not its own."""
    check_protocol(protocol)
    if protocol == "auto":
        protocol = _suited_protocol(chips)
    rules = protocols().get(protocol, {})
    if "labels" in rules:
        chips = chips[np.isin(coordinate(chips, "label"), rules["labels"])]
    kind = rules.get("draw", protocol)
    if train_size is not None and kind not in ("random", "aspect-blocks"):
        raise ValueError(f"train_size applies to random and aspect-blocks, not to {protocol}.")
    chips = chips.drop_vars(["twin", "fold"], errors="ignore")
    if kind in DRAWN:
        chips, rng = chips.assign_coords(twin=("chip", groups(chips))), identity.seeded(seed, kind)
        if kind == "five-fold":
            chips = chips.assign_coords(fold=("chip", draw_folds(chips, 5, rng)))
            training = chips.fold.values != 0
        else:
            training = draw_training(chips, kind, train_size, rng)
        sides = [training, ~training]
    elif protocol == "folders":
        sides = [_in_subset(chips, "train"), _in_subset(chips, "test")]
    else:
        sides = select(chips, protocol)

    for side, chosen in zip(("training", "test"), sides, strict=True):
        if not chosen.any():
            raise ValueError(
                f"These chips hold no {side} set for {protocol}. `atrlib data` shows what was "
                "found and which protocols it can serve."
            )
    train, test = (chips.isel(chip=chosen).assign_attrs(protocol=protocol) for chosen in sides)
    if found := deviations(train, test, protocol):
        warnings.warn(f"This is not the standard {protocol}: {'; '.join(found)}.", stacklevel=2)
    return train, test


def select(chips: xr.DataArray, protocol: str) -> list[np.ndarray]:
    """Mark the chips that serve as an MSTAR protocol's training and test sets."""
    rows = protocols()[protocol]
    labels, serials = coordinate(chips, "label"), coordinate(chips, "serial")
    sides = []
    for side in ("train", "test"):
        chosen = np.zeros(len(chips), dtype=bool)
        for row in rows.get(side, ()):
            # A copy that holds just one other serial of a class is usable, though not standard.
            named = {
                r.get("serial") for r in rows["train"] + rows["test"] if r["label"] == row["label"]
            }
            held = set(serials[labels == row["label"]])
            stand_in = {"serial": held.pop()} if len(named) == len(held) == 1 else {}
            chosen |= _matches(chips, row | stand_in, side)
        sides.append(chosen)
    return [sides[0], sides[1] & ~sides[0]]


def deviations(train: xr.DataArray, test: xr.DataArray, protocol: str) -> list[str]:
    """Say what is missing or extra against an MSTAR protocol's counts. Empty means standard."""
    found = []
    for side, chips in ("train", train), ("test", test):
        if not (rows := protocols().get(protocol, {}).get(side)):
            continue
        labels, untold = coordinate(chips, "label"), coordinate(chips, "serial") == ""
        counted: dict[str, tuple[int, np.ndarray]] = {}
        for row in rows:
            # Serials that the copy does not tell apart can only be counted together.
            serial = "" if untold[labels == row["label"]].any() else row.get("serial", "")
            name = f"{row['label']} {serial}".strip() + f" at {row['depression']}\N{DEGREE SIGN}"
            expected, members = counted.get(name, (0, np.zeros(len(chips), dtype=bool)))
            counted[name] = expected + row["chips"], members | _matches(chips, row, side)
        for name, (expected, members) in counted.items():
            if excess := members.sum() - expected:
                kind = "extra" if excess > 0 else "missing"
                found.append(
                    f"{side} {name} has {members.sum()} of {expected} ({abs(excess)} {kind})"
                )
        others = ~np.any([members for _, members in counted.values()], axis=0)
        names = np.char.add(np.char.add(labels.astype(str), " "), coordinate(chips, "serial"))
        for name, count in zip(*np.unique(names[others], return_counts=True), strict=True):
            found.append(f"{side} has {count} extra chips of {name.strip()}")
    return found


def _suited_protocol(chips: xr.DataArray) -> str:
    if usual := manifests.of(chips).get("protocol"):
        return usual
    labels = coordinate(chips, "label")
    if all(len(set(labels[side])) == 10 for side in select(chips, "soc")):
        return "soc"
    has_folders = _in_subset(chips, "train").any() and _in_subset(chips, "test").any()
    return "folders" if has_folders else "random"


def _in_subset(chips: xr.DataArray, side: str) -> np.ndarray:
    subsets = coordinate(chips, "subset")
    return subsets == ("val" if side == "test" and "test" not in subsets else side)


def _matches(chips: xr.DataArray, row: Row, side: str) -> np.ndarray:
    serials, scenes, angles = (
        coordinate(chips, name) for name in ("serial", "scene", "depression")
    )
    at_angle = angles == row["depression"]
    if row["depression"] == _USUAL_DEPRESSION[side]:
        at_angle |= np.isnan(angles) & _in_subset(chips, side)
    return (
        (coordinate(chips, "label") == row["label"])
        & at_angle
        & ((serials == "") | (serials == row.get("serial", serials)))
        & (np.isnan(scenes) | (scenes == row.get("scene", scenes)))
    )
