"""A TOML file in `data_manifest/` names a data set, and says what is known of it."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import xarray as xr

from atrlib import workbench

# A manifest's other keys are arguments of `load`.
KEYS = {
    "description", "source", "terms", "origin", "path", "generated", "twin_free",
    "url", "download", "folder_in_archive", "masks", "folders", "protocol", "protocols",
}  # fmt: skip
_NOT_DATA_SETS = {"protocols", "papers"}


def names() -> list[str]:
    """The data sets that the workbench's own manifests, or those that atrlib ships, name."""
    return sorted({file.stem for file in _files("[!.]*")} - _NOT_DATA_SETS)


def read(name: str) -> dict[str, Any]:
    return workbench.manifest(name, _parsed)


def of(chips: xr.DataArray) -> dict[str, Any]:
    """The manifest by which these chips were loaded, or an empty one."""
    name = chips.attrs.get("manifest")
    return read(name) if name in names() else {}


def location(name: str) -> Path:
    """Where a data set's files belong."""
    return workbench.data_folder() / Path(read(name).get("path", name)).expanduser()


def mstar_protocols() -> dict[str, Any]:
    """Those of `protocols.toml`, where the workbench's own add to the shipped ones."""
    return {name: rules for file in _files("protocols") for name, rules in _parsed(file).items()}


def _files(stem: str) -> list[Path]:
    homes = workbench.TEMPLATE, workbench.root()
    return [file for home in homes for file in (home / "data_manifest").glob(f"{stem}.toml")]


def _parsed(file: Path) -> dict[str, Any]:
    return _parsed_once(file, file.read_bytes())


@lru_cache(maxsize=64)
def _parsed_once(file: Path, content: bytes) -> dict[str, Any]:
    return workbench.read_toml(file)
