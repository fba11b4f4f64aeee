"""Splits that we draw. Each keeps twins, and the user's own groups, on one side."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.cluster.hierarchy import DisjointSet

from atrlib.data.chips import coordinate
from atrlib.features.twins import twins

TRAINING_SHARE = 780 / 1944  # Karine et al.'s, on their ISAR set.
BLOCKS_PER_CLASS = 4


def twins_of(chips: xr.DataArray) -> np.ndarray:
    """`twins`, without the search where a manifest states that there are none."""
    paths = coordinate(chips, "path")
    # A manifest vouches for its files, but not for copies that were added to them since.
    vouched = chips.attrs.get("twin_free") and len(set(paths)) == len(chips)
    return np.arange(len(chips)) if vouched else twins(chips)


def groups(chips: xr.DataArray, known_twins: np.ndarray | None = None) -> np.ndarray:
    """Number the sets of chips that must stay together: twins, and chips with one `group`."""
    numbers = twins_of(chips) if known_twins is None else known_twins
    if "group" not in chips.coords:
        return numbers
    joined = DisjointSet(numbers)
    first: dict[object, object] = {}
    for number, name in zip(numbers, coordinate(chips, "group"), strict=True):
        if name != "" and not pd.isna(name):
            joined.merge(number, first.setdefault(name, number))
    return pd.factorize(np.array([joined[number] for number in numbers]))[0]


def draw_training(
    chips: xr.DataArray, kind: str, size: int | None, rng: np.random.Generator
) -> np.ndarray:
    """Mark `size` chips, shared among the classes in proportion, scattered or in runs of aspect.

    Groups are taken whole, so the count can miss `size` by a little.
    """
    size = round(TRAINING_SHARE * len(chips)) if size is None else size
    group = _group_of_each(chips)
    _, firsts, sizes = np.unique(group, return_index=True, return_counts=True)
    classes = np.unique(coordinate(chips, "label")[firsts], return_inverse=True)[1]
    counts = np.bincount(classes[group])
    if not len(counts) <= size < len(chips):
        raise ValueError(f"train_size must be from {len(counts)} to {len(chips) - 1}, not {size}.")
    azimuths = coordinate(chips, "azimuth")[firsts]
    if kind == "aspect-blocks" and np.isnan(azimuths).any():
        raise ValueError("aspect-blocks needs the azimuth of every chip, which these files lack.")

    shares = (size - len(counts)) * (counts - 1) / (counts - 1).sum()
    quotas = 1 + shares.astype(int)
    quotas[np.lexsort((rng.random(len(counts)), -(shares % 1)))[: size - quotas.sum()]] += 1
    training, turn = np.zeros(len(firsts), dtype=bool), rng.random()
    for index, quota in enumerate(quotas):
        members = np.flatnonzero(classes == index)
        if kind == "random":
            queue = rng.choice(members, min(quota, len(members)), replace=False)
        else:
            # All classes train on the same aspects, so that the aspect tells nothing of the class.
            members = np.roll(members[np.argsort(azimuths[members])], int(turn * len(members)))
            phase = np.arange(len(members)) * BLOCKS_PER_CLASS % len(members)
            queue = members[np.argsort(phase, kind="stable")]
        for member in queue:
            if sizes[member] <= quota:
                training[member], quota = True, quota - sizes[member]
        if not training[members].any():
            training[members[sizes[members].argmin()]] = True
    return training[group]


def draw_folds(chips: xr.DataArray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Give each chip a fold. The largest groups go first, each where its classes are scarcest."""
    members = pd.crosstab(_group_of_each(chips), coordinate(chips, "label")).to_numpy()
    if len(members) < count:
        raise ValueError(
            f"{count} folds need {count} groups of chips, and twins and groups leave {len(members)}."
        )
    held, folds = np.zeros((count, members.shape[1])), np.empty(len(members), int)
    shares = members / members.sum(axis=0)
    for group in np.lexsort((rng.random(len(members)), -members.sum(axis=1))):
        folds[group] = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        held[folds[group]] += members[group]
    return rng.permutation(count)[folds][_group_of_each(chips)]


def _group_of_each(chips: xr.DataArray) -> np.ndarray:
    return pd.factorize(chips.twin.values)[0] if "twin" in chips.coords else groups(chips)
