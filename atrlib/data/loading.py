"""`load`: a name, folder, zip file or CSV list to one array of chips."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from atrlib import parallel, workbench
from atrlib.data import manifests, names
from atrlib.data.chips import MISSING, centred, make_chips
from atrlib.data.formats import MAX_SIDE, decode
from atrlib.data.sources import Source, open_source

SIMULATED = "isar-sim"
MSTAR_SIDE = 128
MAX_PIXELS = 16 * 1024**3 // 4  # 16 GB of float32.


def locate(source: workbench.PathLike) -> Path:
    """The folder or file that a data set's name, or a path, stands for."""
    named = source in manifests.names()
    location = workbench.data_folder() / source if named else Path(source).expanduser()
    if location.exists():
        return location
    if named:
        raise FileNotFoundError(
            f"There is no {source} data in {location.parent}. Fetch the public copy with "
            f"`make data` (or `atrlib fetch {source}`), or set ATRLIB_DATA to the folder above yours."
        )
    known = ", ".join(manifests.names())
    raise FileNotFoundError(f"{source} is neither a file, a folder nor a data set ({known}).")


def default_data() -> str:
    """MSTAR where it is present, and otherwise the simulated set."""
    return "mstar" if (workbench.data_folder() / "mstar").exists() else SIMULATED


def load(
    source: workbench.PathLike,
    size: int | tuple[int, int] | None = None,
    complex: bool = False,
    mapping: Mapping[str, str | Mapping[str, Any]] | None = None,
) -> xr.DataArray:
    """Read every chip of a data set into a float32 array over (chip, row, col).

    The source is a folder, a zip file, a CSV list, one chip, a data set's name, or "auto" for
    MSTAR where it is present and "isar-sim" elsewhere.
    `size` crops or pads about the centre. By default MSTAR is cropped to 128 x 128, and other data
    keep their size, with smaller chips padded to the largest. `complex` keeps the phase.
    `mapping` tells what folders' names do not: `{"0": "2S1", "val": {"depression": 15}}`.
    """
    shape = None if size is None else _checked_shape(size)
    source = default_data() if source == "auto" else source
    manifest = manifests.read(str(source)) if source in manifests.names() else {}
    stated: dict[str, Any] = {"manifest": source} if manifest else {}
    if manifest.get("twin_free"):
        stated["twin_free"] = 1
    if manifest.get("generated"):
        from atrlib.data.simulation import simulate

        return simulate(shape=shape, keep_phase=complex).assign_attrs(stated)

    location = locate(source)
    with open_source(location) as files:
        files.facts[:] = [
            fact
            for fact in files.facts
            if fact["path"] not in manifest.get("leave_out", ())
            and fact["path"].endswith(manifest.get("pattern", "").rpartition("*")[2])
        ]
        if not files.facts:
            raise ValueError(
                " ".join([f"{location} holds no chips that can be read.", *files.notes[:1]])
            )
        images = _read_images(files, location, complex)
    _apply_mapping(files.facts, mapping or {})
    notes = files.notes

    sizes = {image.shape for image in images}
    if shape is None:
        rows, cols = (max(sides) for sides in zip(*sizes, strict=True))
        is_mstar = all(names.is_mstar(fact) for fact in files.facts)
        shape = (min(rows, MSTAR_SIDE), min(cols, MSTAR_SIDE)) if is_mstar else (rows, cols)
    padded = {
        fact.get("label", "unlabelled")
        for fact, image in zip(files.facts, images, strict=True)
        if image.shape[0] < shape[0] or image.shape[1] < shape[1]
    }
    if len(sizes) > 1 and padded - {"SLICY"}:  # SLICY is in no protocol, and the audit crops it.
        notes.append(
            f"Chips of {', '.join(sorted(padded))} were padded to {shape[0]} x {shape[1]}, so their "
            f"size can give the class away; size={min(map(min, sizes))} crops all alike."
        )
    for note in notes:
        warnings.warn(note, stacklevel=2)
    name = source if source in manifests.names() else location.resolve().name
    pixels = _stack(images, shape, np.complex64 if complex else np.float32)
    about = {"data": name, "origin": "measured", "location": str(location.resolve())}
    if any(fact.get("simulated") for fact in files.facts):
        about["origin"] = "simulated"
    return make_chips(pixels, files.facts, notes="\n".join(notes), **about | stated)


def _checked_shape(size: Any) -> tuple[int, int]:
    sides = [size, size] if np.ndim(size) == 0 else list(size)
    if len(sides) != 2 or not all(
        isinstance(n, int | np.integer) and 0 < n <= MAX_SIDE for n in sides
    ):
        raise ValueError(
            f"size must be one or two whole numbers from 1 to {MAX_SIDE}, not {size!r}."
        )
    return sides[0], sides[1]


def _check_total(pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise ValueError(f"The chips are past the limit of {4 * MAX_PIXELS >> 30} GB in memory.")


def _read_images(files: Source, location: Path, keep_phase: bool) -> list[np.ndarray]:
    def read(block: list[dict[str, Any]]) -> list[np.ndarray]:
        images = []
        for fact in block:
            try:
                image, told = decode(fact["path"], files.read(fact["path"]), keep_phase)
            except Exception as error:  # Each decoder has exceptions of its own for a bad file.
                raise ValueError(f"Cannot read {fact['path']} in {location}: {error}.") from error
            fact |= told if files.headers_rule else told | fact
            images.append(image)
        return images

    images, pixels = [], 0
    for block in parallel.map_blocks(read, files.facts, 128, local=True):
        images += block
        _check_total(pixels := pixels + sum(image.size for image in block))
    return images


def _stack(images: list[np.ndarray], shape: tuple[int, int], dtype: type) -> np.ndarray:
    _check_total(len(images) * shape[0] * shape[1])
    pixels: np.ndarray = np.empty((len(images), *shape), dtype)

    def fill(block: range) -> None:
        for index in block:
            pixels[index], images[index] = centred(images[index], shape), np.empty(0)

    list(parallel.map_blocks(fill, range(len(images)), 256, local=True))
    return pixels


def _apply_mapping(facts: list[dict[str, Any]], mapping: Mapping[str, Any]) -> None:
    for folder, meaning in mapping.items():
        told = dict(meaning) if isinstance(meaning, Mapping) else {"label": meaning}
        if unknown := told.keys() - MISSING.keys():
            raise ValueError(f"The mapping for {folder!r} names no coordinate: {sorted(unknown)}.")
        told |= names.vehicle(str(told.get("label", "")))
        inside = [fact for fact in facts if f"/{folder}/" in f"/{fact['path']}"]
        if not inside:
            raise ValueError(f"The mapping names {folder!r}, but no chip is in such a folder.")
        for fact in inside:
            fact |= told
