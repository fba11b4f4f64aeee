"""Training and test sets: a manifest's protocols, a copy's own folders, and drawn splits."""

import warnings
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from atrlib import identity
from atrlib.data import manifests
from atrlib.data.chips import coordinate, with_origin
from atrlib.data.drawing import draw_folds, draw_training, groups

DRAWN = ("random", "aspect-blocks", "five-fold")
SIDES = ("train", "test")
# What a train or test folder of an MSTAR copy holds when no folder names the angle.
_USUAL_DEPRESSION = {"train": 17, "test": 15}

Row = dict[str, Any]


def protocols(chips: xr.DataArray | None = None) -> dict[str, dict[str, Any]]:
    """Every manifest's protocols. Where two have one name, that of the chips' own set counts."""
    found = {name: rules | {"mstar": True} for name, rules in manifests.mstar_protocols().items()}
    for name in manifests.names():
        found = manifests.read(name).get("protocols", {}) | found
    return found | ({} if chips is None else manifests.of(chips).get("protocols", {}))


def check_protocol(name: str) -> None:
    known = [*sorted(protocols()), "folders", *DRAWN, "auto"]
    if name not in known:
        raise ValueError(f"Unknown protocol {name!r}; choose from {', '.join(known)}.")


def split(
    chips: xr.DataArray,
    protocol: str = "auto",
    train_size: int | None = None,
    seed: int = 0,
    test: xr.DataArray | None = None,
) -> tuple[xr.DataArray, xr.DataArray]:
    """Return the training and test chips of a protocol, and warn if their counts are not its own.

    Parameters
    ----------
    protocol : one that a manifest defines, "folders", or a drawn one: "random", "aspect-blocks" or
        "five-fold". "auto" is the data set's own, else "soc" for a whole MSTAR copy, else
        "folders" if there are any, else "random".
    train_size : the number of training chips, for "random" and "aspect-blocks".
    seed : for the drawn splits. They keep twins and the chips of one `group` on one side, and
        number those sets in the coordinate `twin`. "five-fold" adds the coordinate `fold` and
        returns fold 0 as the test set; `evaluate` then tests on each fold in turn.
    test : another copy to take the test chips from. "auto" then draws nothing: a copy with no
        subsets of its own is used whole.

    Examples
    --------
    >>> train, test = split(atrlib.load("sar-acd"), "five-fold")  # doctest: +SKIP
    """
    protocol = _resolved(chips, protocol, test)
    kind = protocols(chips).get(protocol, {}).get("draw", protocol)
    if train_size is not None and kind not in ("random", "aspect-blocks"):
        raise ValueError(f"train_size applies to random and aspect-blocks, not to {protocol}.")
    if test is None:
        sides = _sides(chips, protocol, train_size, seed)
    elif kind == "five-fold":
        raise ValueError(f"{protocol} tests on every chip of one set, so it takes no other.")
    else:
        sides = [
            copy
            if protocol == "folders" and not _has_subsets(copy)
            else _sides(copy, protocol, train_size, seed)[side]
            for side, copy in enumerate((chips, test))
        ]
    for name, side in zip(("training", "test"), sides, strict=True):
        if not len(side):
            raise ValueError(
                f"These chips hold no {name} set for {protocol}. `atrlib data` shows what was "
                "found, any twins, and which protocols it can serve."
            )
    train, test = (with_origin(side.assign_attrs(protocol=protocol)) for side in sides)
    if found := deviations(train, test, protocol):
        warnings.warn(f"This is not the standard {protocol}: {'; '.join(found)}.", stacklevel=2)
    return train, test


def _sides(
    chips: xr.DataArray, protocol: str, train_size: int | None, seed: int
) -> list[xr.DataArray]:
    rules = protocols(chips).get(protocol, {})
    chips = chips.drop_vars(["twin", "fold"], errors="ignore")
    if "labels" in rules:
        if absent := set(rules["labels"]) - set(coordinate(chips, "label")):
            raise ValueError(f"These chips hold no {', '.join(sorted(absent))} for {protocol}.")
        chips = chips[np.isin(coordinate(chips, "label"), rules["labels"])]
    if (kind := rules.get("draw", protocol)) not in DRAWN:
        masks = _given_sides(chips) if kind == "folders" else select(chips, protocol)
        return [chips[mask] for mask in masks]
    chips, rng = chips.assign_coords(twin=("chip", groups(chips))), identity.seeded(seed, kind)
    if kind == "five-fold":
        chips = chips.assign_coords(fold=("chip", draw_folds(chips, 5, rng)))
        training = chips.fold.values != 0
    else:
        training = draw_training(chips, kind, train_size, rng)
    return [chips[training], chips[~training]]


def needed(chips: xr.DataArray, protocol: str) -> np.ndarray:
    """Mark the chips that are enough for `split`, from their coordinates alone."""
    train, test = select(chips, _resolved(chips, protocol))
    return train | test if train.any() and test.any() else np.ones(len(chips), dtype=bool)


def select(chips: xr.DataArray, protocol: str) -> list[np.ndarray]:
    """Mark the chips that a protocol's rows take for training and for testing."""
    rules = protocols(chips).get(protocol, {})
    sides = []
    for side in SIDES:
        chosen = np.zeros(len(chips), dtype=bool)
        for row in rules.get(side, ()):
            chosen |= _matches(chips, row | _stand_in(chips, row, rules), side, rules)
        sides.append(chosen)
    return [sides[0], sides[1] & ~sides[0]]


def deviations(train: xr.DataArray, test: xr.DataArray, protocol: str) -> list[str]:
    """Say what is missing or extra against a protocol's counts. Empty means standard."""
    found, rules = [], protocols(train).get(protocol, {})
    for side, chips in zip(SIDES, (train, test), strict=True):
        rows = rules.get(side, ())
        if not rows or not all("chips" in row for row in rows):
            continue
        labels, serials = coordinate(chips, "label").astype(str), coordinate(chips, "serial")
        counted: dict[str, tuple[int, np.ndarray]] = {}
        for row in rows:
            # Serials that the copy does not tell apart can only be counted together.
            is_untold = (serials[np.isin(labels, row.get("label", labels))] == "").any()
            name = _name(row | {"serial": ""} if is_untold else row)
            expected, members = counted.get(name, (0, np.zeros(len(chips), dtype=bool)))
            counted[name] = expected + row["chips"], members | _matches(chips, row, side, rules)
        for name, (expected, members) in counted.items():
            if excess := members.sum() - expected:
                kind = "extra" if excess > 0 else "missing"
                found.append(
                    f"{side} {name} has {members.sum()} of {expected} ({abs(excess)} {kind})"
                )
        others = ~np.any([members for _, members in counted.values()], axis=0)
        names = np.char.add(np.char.add(labels, " "), serials.astype(str))
        for name, count in zip(*np.unique(names[others], return_counts=True), strict=True):
            found.append(f"{side} has {count} extra chips of {name.strip()}")
    return found


def _resolved(chips: xr.DataArray, protocol: str, test: xr.DataArray | None = None) -> str:
    check_protocol(protocol)
    if protocol != "auto":
        return protocol
    own = manifests.of(chips).get("protocol", [])
    for name in [own] if isinstance(own, str) else own or ["soc"]:
        check_protocol(name)
        if "train" not in protocols(chips).get(name, {}):
            return name if test is None else "folders"
        copies = chips, chips if test is None else test
        labels = [coordinate(c, "label")[select(c, name)[n]] for n, c in enumerate(copies)]
        if all(len(set(side)) >= (1 if own else 10) for side in labels):
            return name
    return "folders" if test is not None or _has_subsets(chips) else "random"


def _has_subsets(chips: xr.DataArray) -> bool:
    subsets = set(coordinate(chips, "subset")[coordinate(chips, "label") != ""])
    has_both = all(_in_subset(chips, side).any() for side in SIDES)
    return has_both or ("" in subsets and len(subsets) > 1)


def _given_sides(chips: xr.DataArray) -> list[np.ndarray]:
    is_blank = coordinate(chips, "subset") == ""
    unplaced = coordinate(chips, "path")[is_blank & (coordinate(chips, "label") != "")]
    if len(unplaced) and not is_blank.all():
        raise ValueError(
            f"{len(unplaced)} chips, such as {unplaced[0]}, have a blank subset where others have "
            "train or test. Give them one, leave them out, or choose a drawn protocol."
        )
    return [_in_subset(chips, side) for side in SIDES]


def _in_subset(chips: xr.DataArray, side: str) -> np.ndarray:
    subsets = coordinate(chips, "subset")
    return subsets == ("val" if side == "test" and "test" not in subsets else side)


def _stand_in(chips: xr.DataArray, row: Row, rules: dict[str, Any]) -> Row:
    """An MSTAR copy that holds just one other serial of a class is usable, though not standard."""
    if not rules.get("mstar") or not {"label", "serial"} <= row.keys():
        return {}
    rows = [other for side in SIDES for other in rules[side] if other.get("label") == row["label"]]
    held = set(coordinate(chips, "serial")[np.isin(coordinate(chips, "label"), row["label"])])
    is_only_one = len({str(other.get("serial")) for other in rows}) == len(held) == 1
    return {"serial": held.pop()} if is_only_one else {}


def _matches(chips: xr.DataArray, row: Row, side: str, rules: dict[str, Any]) -> np.ndarray:
    """Mark the chips that have, for each coordinate in a row, its value or one of its values."""
    chosen = np.ones(len(chips), dtype=bool)
    for name in row.keys() - {"chips"}:
        values, wanted = coordinate(chips, name), np.atleast_1d(row[name])
        if name == "path":
            fits = np.array([any(fnmatchcase(path, glob) for glob in wanted) for path in values])
        else:
            fits = np.isin(values, wanted if values.dtype.kind in "fiu" else wanted.astype(str))
        # Copies of MSTAR often leave out what its protocols take for granted.
        if rules.get("mstar") and name in ("serial", "scene"):
            fits |= pd.isna(values) | (values == "")
        elif rules.get("mstar") and name == "depression" and row[name] == _USUAL_DEPRESSION[side]:
            fits |= np.isnan(values) & _in_subset(chips, side)
        chosen &= fits
    return chosen


def _name(row: Row) -> str:
    words = [
        str(value) for name, value in row.items() if name not in ("chips", "depression", "scene")
    ]
    if "depression" in row:
        words.append(f"at {', '.join(map(str, np.atleast_1d(row['depression'])))}\N{DEGREE SIGN}")
    return " ".join(filter(None, words))
