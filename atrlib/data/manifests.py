"""A TOML file in `data_manifest/` names a data set, and says what is known of it."""

from typing import Any

import xarray as xr

from atrlib import workbench

_NOT_DATA_SETS = {"protocols", "papers"}


def names() -> list[str]:
    """The data sets that the workbench's own manifests, or those that atrlib ships, name."""
    homes = workbench.root(), workbench.TEMPLATE
    files = [file for home in homes for file in (home / "data_manifest").glob("[!.]*.toml")]
    return sorted({file.stem for file in files} - _NOT_DATA_SETS)


def read(name: str) -> dict[str, Any]:
    return workbench.manifest(name)


def of(chips: xr.DataArray) -> dict[str, Any]:
    """The manifest by which these chips were loaded, or an empty one."""
    name = chips.attrs.get("manifest")
    return read(name) if name in names() else {}
