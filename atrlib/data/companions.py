"""Facts about MSTAR chips that are published apart from them: azimuths and SARBake masks."""

import re
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from atrlib import workbench
from atrlib.data import names
from atrlib.data.chips import centred, coordinate


def with_azimuths(chips: xr.DataArray, file: workbench.PathLike | None = None) -> xr.DataArray:
    """Fill in missing azimuths from a CSV file with the columns label, chip and azimuth.

    `chip` is a file's name, with or without its suffix, and a `serial` column tells like names
    apart. The default, `mstar-azimuth.csv` in the data folder, is skipped if it is absent.
    """
    own, source = (
        coordinate(chips, "azimuth"),
        file or workbench.data_folder() / "mstar-azimuth.csv",
    )
    if not np.isnan(own).any() or not (file or Path(source).exists()):
        return chips
    table = pd.read_csv(source, dtype=str, keep_default_na=False)
    if absent := {"label", "chip", "azimuth"} - set(table):
        raise ValueError(f"{source} lacks the columns {', '.join(sorted(absent))}.")
    known = defaultdict(set)
    for row in table[table.azimuth != ""].to_dict("records"):
        for serial in {"", names.serial_number(row.get("serial", ""))}:
            for key in _keys(row["label"], row["chip"]):
                known[key, serial].add(float(row["azimuth"]))

    def azimuth(label: str, path: str, serial: str) -> float:
        serial = serial if "serial" in table else ""
        found = (known[key, serial] for key in _keys(label, path))
        return next((min(angles) for angles in found if len(angles) == 1), np.nan)

    labels, paths, serials = (coordinate(chips, name) for name in ("label", "path", "serial"))
    found = np.array(list(map(azimuth, labels, paths, serials)))
    if np.isnan(found).all():
        fault = f"{Path(source).name} names none of these chips, such as {paths[0]} ({labels[0]})."
        if file:
            raise ValueError(fault)
        warnings.warn(fault, stacklevel=2)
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
        known = {_keys(*name.split("/")[-2:])[0]: name for name in masks.files}
        keys = map(_keys, coordinate(chips, "label"), coordinate(chips, "path"))
        return {
            i: centred(masks[known[key]], chips.shape[-2:])
            for i, (key, *_) in enumerate(keys)
            if key in known
        }


def _keys(label: str, path: str) -> list[tuple[str, str]]:
    """The names that a chip may go by, fullest first."""
    file = path.upper().rpartition("/")[2]
    mstar = re.search(r"(HB\d{5})(?:\.\d{3})?", file)
    label = names.vehicle(label).get("label", label)
    spellings = (mstar[0], mstar[1]) if mstar else (path.upper(), file, file.partition(".")[0])
    return [(label, name) for name in spellings]
