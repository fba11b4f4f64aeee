"""What a copy holds, and which protocols it can serve."""

import numpy as np
import pandas as pd
import xarray as xr

from atrlib.data import protocols
from atrlib.data.chips import coordinate


def inventory(*sets: xr.DataArray) -> pd.DataFrame:
    """Count chips by class and serial (rows) and by depression angle or else folder (columns)."""
    labels, serials, angles, subsets = (
        np.concatenate([coordinate(chips, name) for chips in sets])
        for name in ("label", "serial", "depression", "subset")
    )
    columns = [
        (subset or "chips") if np.isnan(angle) else f"{angle:g}\N{DEGREE SIGN}"
        for angle, subset in zip(angles, subsets, strict=True)
    ]
    table = pd.crosstab([labels, serials], columns, rownames=["class", "serial"], margins=True)
    return table.rename_axis(columns=None)


def protocol_report(chips: xr.DataArray) -> list[str]:
    """One line for each protocol that these chips can serve, in full or in part."""
    facts = chips[:, :0, :0]
    lines = []
    for name in protocols.protocols():
        train, test = (facts[chosen] for chosen in protocols.select(facts, name))
        if len(train) and len(test):
            found = protocols.deviations(train, test, name)
            verdict = f"NOT STANDARD: {'; '.join(found)}" if found else "standard"
            lines.append(f"{name:<23} {len(train):>5} / {len(test):<5} {verdict}")
    for name in ("folders", *protocols.DRAWN):
        try:
            train, test = protocols.split(facts.assign_attrs(twin_free=1), name)
        except ValueError:
            continue
        lines.append(f"{name:<23} {len(train):>5} / {len(test)}")
    return lines
