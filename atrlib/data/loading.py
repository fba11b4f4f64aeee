"""`load`: a name, folder, pattern, archive, list or file to one array of chips."""

import inspect
import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from atrlib import workbench
from atrlib.data import locating, manifests, names, protocols, reading, sample, statements
from atrlib.data.catalogue import Entry, catalogue
from atrlib.data.chips import make_chips, with_origin
from atrlib.data.formats import MAX_SIDE, has_no_header
from atrlib.data.sources import Files


def load(
    source: workbench.PathLike,
    size: int | tuple[int, int] | None = None,
    complex: bool = False,
    mapping: Mapping[str, str | Mapping[str, Any]] | None = None,
    *,
    pattern: str | None = None,
    resize: bool = False,
    scale: str | None = None,
    shadows: str | None = None,
    geometry: str | None = None,
    nodata: float | None = None,
    bands: str | None = None,
    iq: bool = False,
    variable: str | None = None,
    leave_out: Sequence[str] = (),
    skip_unreadable: bool = False,
    protocol: str | None = None,
) -> xr.DataArray:
    """Read a data set into float32 magnitudes over (chip, row, col) or (chip, channel, row, col).

    Parameters
    ----------
    source : a data set's name, a folder, a zip file, a list, a stack or one chip. "auto" is MSTAR
        where it is present, and "isar-sim" elsewhere. A folder's path may end in a pattern.
    size : crop, or pad with zeros, about the centre. By default MSTAR's chips are cropped to 128,
        and others are padded to the largest.
    complex : keep the phase.
    mapping : what folders' names do not tell, such as `{"0": "2S1", "val": {"depression": 15}}`.
    pattern : which files are chips and what their paths mean, such as "{subset}/{label}/*.npy".
    resize : stretch each chip to `size`, which suits tight crops.
    scale : what the files hold: "linear", "power", "root", "db" or, for each grey level, "0.25 db".
    shadows : where they fall in the files: "up", "down", "left" or "right". They load as up.
    geometry : "slant" or "ground". Only slant-plane chips are projected by their depression angle.
    nodata : a value that is no pixel. It loads as zero, as NaN and a GeoTIFF's own value do.
    bands : "first" or "last", the axis of the bands where it is not plain.
    iq : the bands are pairs of real and imaginary parts.
    variable : the array to read, in a `.mat`, `.npz` or HDF5 file that has several.
    leave_out : paths not to read, which may hold `*`.
    skip_unreadable : leave out the files that cannot be read, and record them.
    protocol : save time by reading only the chips that `split` needs for this protocol, where
        their paths tell.

    Examples
    --------
    >>> ships = load("ships/{label}_#.tif", iq=True, complex=True)  # doctest: +SKIP
    """
    given = {name: value for name, value in locals().items() if _is_given(name, value)}
    given.pop("protocol", None)
    source = locating.default_data() if source == "auto" else source
    manifest = manifests.read(str(source)) if locating.is_name(source) else {}
    if unknown := manifest.keys() - manifests.KEYS - _DEFAULTS.keys():
        raise ValueError(
            f"The manifest of {source} has unknown keys: {', '.join(sorted(unknown))}."
        )
    options = _DEFAULTS | {key: manifest[key] for key in manifest.keys() & _DEFAULTS} | given
    options["size"] = _checked_shape(options["size"])
    if options["resize"] and (not options["size"] or options["complex"]):
        raise ValueError("resize=True needs a size to stretch to, and cannot keep the phase.")

    about: dict[str, Any] = {"origin": manifest.get("origin", "measured")}
    if locating.is_name(source):
        about |= {"data": source, "manifest": source}
    if manifest.get("twin_free"):
        about["twin_free"] = 1
    if manifest.get("generated"):
        from atrlib.data.simulation import simulate

        if unused := given.keys() - {"size", "complex"}:
            raise ValueError(f"{source} is generated, so {', '.join(unused)} cannot apply.")
        chips = simulate(shape=options["size"], keep_phase=complex)
        left_out: list[str] = []
    else:
        location, inline = locating.locate(source)
        if inline:
            given["pattern"] = options["pattern"] = inline
        options["leave_out"] = [*_listed(manifest.get("leave_out", ())), *_listed(leave_out)]
        chips, left_out = _read(location, options, protocol, about)
        source = source if locating.is_name(source) else locating.from_the_workbench(location)

    given.pop("leave_out", None)
    record = {"source": source} | given | ({"left_out": left_out} if left_out else {})
    text = json.dumps(record, ensure_ascii=False, default=_for_json)
    for note in chips.attrs.get("notes", "").splitlines():
        warnings.warn(note, stacklevel=2)
    return with_origin(chips.assign_attrs(about, loading=text))


_DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(load).parameters.items()
    if name not in ("source", "protocol")
}


def reload(loading: str, protocol: str | None = None) -> xr.DataArray:
    """Load chips again, from the text that they and their runs carry as `loading`."""
    arguments = json.loads(loading)
    source, left_out = arguments.pop("source"), arguments.pop("left_out", ())
    source = source if source in manifests.names() else workbench.root() / source
    return load(source, leave_out=left_out, protocol=protocol, **arguments)


def _read(
    location: Path, options: dict[str, Any], protocol: str | None, about: dict[str, Any]
) -> tuple[xr.DataArray, list[str]]:
    """Return the chips, and the files that were left out on request."""
    stated = (*statements.READING, "geometry")
    of_all = statements.parsed(
        {key: options[key] for key in stated if _is_given(key, options[key])}
    )
    with Files(location) as files:
        entries, left_out, notes = catalogue(
            files,
            location,
            options["pattern"],
            options["leave_out"],
            options["mapping"] or {},
            of_all,
        )
        if sample.give_subsets(entries):
            about.setdefault("manifest", "sample")
        if protocol:
            entries = _needed(entries, protocol, about)
        images, facts, faults = reading.read_files(files, entries, options["complex"])
    if faults and not (options["skip_unreadable"] and images):
        listed = "".join(f"\n  {path}: {fault}" for path, fault in faults.items())
        raise ValueError(
            f"Cannot read {len(faults)} of the {len(entries)} files in {location}:{listed}\n"
            "skip_unreadable=True leaves such files out, and runs record which they were."
        )
    if not images:
        raise ValueError(" ".join([f"{location} holds no chips that can be read.", *notes[:1]]))
    notes += [f"{path} was left out: {fault}." for path, fault in faults.items()]
    chips = reading.assemble(
        images, facts, options["size"], options["resize"], options["complex"], notes
    )
    chips.attrs |= {"data": location.resolve().name, "location": str(location.resolve())}
    return chips, sorted({*left_out, *faults})


def _needed(entries: list[Entry], protocol: str, about: dict[str, Any]) -> list[Entry]:
    if not all(has_no_header(entry.path) for entry in entries):
        return entries
    names.respell(facts := [entry.implied | entry.stated for entry in entries])
    used = protocols.needed(make_chips(np.empty((len(facts), 0, 0)), facts, **about), protocol)
    return [entry for entry, is_used in zip(entries, used, strict=True) if is_used]


def _is_given(name: str, value: Any) -> bool:
    is_empty = value is None or value is False or (hasattr(value, "__len__") and not len(value))
    return name != "source" and not is_empty


def _listed(paths: str | Sequence[str]) -> list[str]:
    return [paths] if isinstance(paths, str) else list(map(str, paths))


def _for_json(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else np.asarray(value).tolist()


def _checked_shape(size: Any) -> tuple[int, int] | None:
    if size is None:
        return None
    sides = [size, size] if np.ndim(size) == 0 else list(size)
    if len(sides) != 2 or not all(
        isinstance(n, int | np.integer) and 0 < n <= MAX_SIDE for n in sides
    ):
        raise ValueError(
            f"size must be one or two whole numbers from 1 to {MAX_SIDE}, not {size!r}."
        )
    return sides[0], sides[1]
