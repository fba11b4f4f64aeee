"""Facts about MSTAR chips that are published apart from them: azimuths and SARBake masks."""

import re

import numpy as np
import pandas as pd
import xarray as xr

from atrlib import workbench
from atrlib.data import names
from atrlib.data.chips import centred, coordinate


def with_azimuths(chips: xr.DataArray, file: workbench.PathLike | None = None) -> xr.DataArray:
    """Fill in missing azimuths from a CSV file with the columns label, chip and azimuth.

    The default, `mstar-azimuth.csv` in the data folder, is skipped if it is absent.
    """
    if file is None and not (file := workbench.data_folder() / "mstar-azimuth.csv").exists():
        return chips
    table = pd.read_csv(file, dtype={"label": str, "chip": str})
    known = dict(zip(map(_key, table.label, table.chip), table.azimuth, strict=True))
    found = np.array([known.get(key, np.nan) for key in _keys(chips)])
    own = coordinate(chips, "azimuth")
    return chips.assign_coords(azimuth=("chip", np.where(np.isnan(own), found, own)))


def sarbake_masks(
    chips: xr.DataArray, file: workbench.PathLike | None = None
) -> dict[int, np.ndarray]:
    """Map the position of each chip that has one to its mask: 0 clutter, 1 target, 2 shadow.

    The masks are the work of Malmgren-Hansen and Nobel-Jørgensen. The file holds one array for
    each chip, under keys like `T72/HB03787.015`. The default, `mstar-masks.npz` in the data
    folder, is skipped if it is absent.
    """
    if file is None and not (file := workbench.data_folder() / "mstar-masks.npz").exists():
        return {}
    with np.load(str(file)) as masks:
        known = {_key(*name.split("/")[-2:]): name for name in masks.files}
        shape = chips.shape[1], chips.shape[2]
        return {
            i: centred(masks[known[key]], shape)
            for i, key in enumerate(_keys(chips))
            if key in known
        }


def _keys(chips: xr.DataArray) -> list[tuple[str, str]]:
    return list(map(_key, coordinate(chips, "label"), coordinate(chips, "path")))


def _key(label: str, path: str) -> tuple[str, str]:
    name = re.search(r"HB\d{5}\.\d{3}", path.upper())
    return names.vehicle(label).get("label", label), name[0] if name else path
