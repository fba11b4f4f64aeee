"""What a copy holds, what is suspect in it, and which protocols it can serve."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from atrlib.data import fetching, loading, manifests, protocols
from atrlib.data.chips import coordinate
from atrlib.data.drawing import groups, twins_of

SHOWN = 5


def inventory(*sets: xr.DataArray) -> pd.DataFrame:
    """Count chips by class and serial (rows) and by depression angle or else folder (columns)."""
    labels, serials, angles, subsets = (
        np.concatenate([coordinate(chips, name) for chips in sets])
        for name in ("label", "serial", "depression", "subset")
    )
    # Measured angles can differ from chip to chip.
    angles = angles if len(np.unique(angles)) <= 12 else np.full(len(angles), np.nan)
    columns = [
        (subset or "chips") if np.isnan(angle) else f"{angle:g}\N{DEGREE SIGN}"
        for angle, subset in zip(angles, subsets, strict=True)
    ]
    table = pd.crosstab([labels, serials], columns, rownames=["class", "serial"], margins=True)
    return table.rename_axis(columns=None)


def report(source: str | None, **options: Any) -> Iterator[str]:
    """The lines of `atrlib data`. With no source, they list the data sets, and survey MSTAR."""
    if source is None:
        yield from map(_status, manifests.names())
        if manifests.location("mstar").exists():
            yield ""
            yield from report("mstar", **options)
        return
    chips = loading.load(source, **options)
    sides = " x ".join(map(str, chips.shape[-2:]))
    bands = f", in {chips.sizes['channel']} bands" if "channel" in chips.dims else ""
    yield f"{source}: {len(chips):,} {chips.origin} chips of {sides}{bands}\n"
    yield inventory(chips).to_string() + "\n"
    twins = twins_of(chips)
    yield from _twins_and_labels(chips, twins)
    yield ""
    yield from _protocols(chips, twins)
    if folders := manifests.of(chips).get("folders"):
        wrong = fetching.differences(manifests.location(source), manifests.of(chips))
        total, absent = len(folders), list(wrong.values()).count("absent")
        yield f"\n{total - len(wrong)} of the public copy's {total} folders match; {absent} are absent."
        yield from (f"{name}: {fault}" for name, fault in wrong.items() if fault != "absent")


def _status(name: str) -> str:
    manifest = manifests.read(name)
    is_here = manifest.get("generated") or manifests.location(name).exists()
    state = "here" if is_here else "to fetch" if "url" in manifest else "absent"
    return f"{name:<16} {state:<9} {manifest.get('description', '')}"


def _twins_and_labels(chips: xr.DataArray, twins: np.ndarray) -> Iterator[str]:
    table = pd.DataFrame({name: coordinate(chips, name) for name in ("path", "label", "subset")})
    if twinned := int((np.bincount(twins)[twins] > 1).sum()):
        yield (
            f"Twins: {twinned:,} chips ({twinned / len(chips):.0%}) have a copy, which leaves "
            f"{len(set(twins)):,} distinct images. Drawn splits keep copies on one side."
        )
    else:
        yield "Twins: none."
    in_training = np.isin(twins, twins[table.subset == "train"])
    if leaked := int((in_training & table.subset.isin(["test", "val"])).sum()):
        yield f"{leaked:,} test or validation chips have a twin among the training chips."

    labelled = table.assign(twin=twins)[table.label != ""]
    kinds = labelled.drop_duplicates(["twin", "label"])
    conflicts = kinds[kinds.duplicated("twin", keep=False)].groupby("twin")
    if conflicts.ngroups:
        yield f"Conflicting labels: {conflicts.ngroups} images have copies in several classes."
        for _, copies in list(conflicts)[:SHOWN]:
            yield "  " + ", ".join(copies.path + " (" + copies.label + ")")
    for label, count in labelled.label.value_counts().items():
        if count <= 2:
            yield f"The class {label!r} has only {count} of the chips. Is it a typo?"


def _protocols(chips: xr.DataArray, twins: np.ndarray) -> Iterator[str]:
    """One line for each protocol that these chips can serve, in full or in part."""
    # The twins stand in for the pixels, so that no split looks for them again.
    facts = chips[..., :0, :0].assign_coords(group=("chip", groups(chips, twins)))
    named = manifests.of(chips).get("protocols") or protocols.protocols(chips)
    for name in [*named, "folders", *protocols.DRAWN]:
        try:
            with warnings.catch_warnings(action="ignore"):
                train, test = protocols.split(facts, name)
        except ValueError as error:
            if name == "folders" and "blank subset" in str(error) and not manifests.of(chips):
                yield f"{name:<23} {error}"
            continue
        found = protocols.deviations(train, test, name)
        verdict = "standard" if name in named else ""
        verdict = f"NOT STANDARD: {'; '.join(found)}" if found else verdict
        yield f"{name:<23} {len(train):>5} / {len(test):<5} {verdict}".rstrip()
