"""Files of named arrays (`.mat`, `.npz` and HDF5): one chip, or a stack of them with vectors."""

import io
import re
import zipfile
from collections.abc import Iterator
from math import prod
from posixpath import splitext
from typing import Any

import numpy as np

from atrlib.data import names, statements
from atrlib.data.statements import Facts

SUFFIXES = (".mat", ".npz", ".h5", ".hdf5")
MAX_FILE_BYTES = 2 * 1024**3
FEWEST_UNLABELLED = 16

Arrays = dict[str, np.ndarray]


def read_npy(content: bytes) -> np.ndarray:
    return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)


def read_arrays(path: str, content: bytes) -> Arrays:
    """Every array in a file, without its axes of length 1."""
    suffix, stream = splitext(path)[1].lower(), io.BytesIO(content)
    if suffix == ".npz":
        with zipfile.ZipFile(stream) as archive:
            _check_unpacked(sum(member.file_size for member in archive.infolist()))
            arrays = {n.removesuffix(".npy"): read_npy(archive.read(n)) for n in archive.namelist()}
    elif suffix == ".mat" and b"\x89HDF" not in (content[:4], content[512:516]):
        from scipy.io import loadmat, whosmat

        _check_unpacked(8 * sum(prod(shape) for _, shape, _ in whosmat(stream)))
        arrays = dict(_flattened(loadmat(io.BytesIO(content), simplify_cells=True)))
    else:
        arrays = _read_hdf5(stream, is_matlab=suffix == ".mat")
    return {name: np.squeeze(array) for name, array in arrays.items()}


def only_image(arrays: Arrays, variable: str | None) -> str:
    """The name of the array that `variable` asks for, or else of the only one that could be meant."""
    images = [name for name, a in arrays.items() if a.ndim > 1 and a.dtype.kind in "biufc"]
    if variable and variable not in images:
        raise ValueError(f"it holds no matrix named {variable!r}, only {images}")
    deep = [name for name in images if arrays[name].ndim > 2]
    choices = [variable] if variable else deep or images
    if len(choices) != 1:
        raise ValueError(f"it holds {len(choices)} matrices, {choices}; name one with variable=")
    return choices[0]


def read_chips(path: str, content: bytes, stated: Facts) -> list[tuple[np.ndarray, Facts]]:
    """Each chip of a file, with its facts. The chips of a stack have paths like `all.npz[7]`."""
    arrays, variable = read_arrays(path, content), stated.get("variable")
    if not variable and "complex_img" in arrays:
        return [(arrays["complex_img"], _sample_facts(arrays))]
    # Names such as `x_train` and `test/labels` divide a file into subsets.
    parts: dict[str | None, Arrays] = {}
    for name, array in arrays.items():
        parts.setdefault(statements.subset_in(name), {})[name] = array
    parts = {key: part for key, part in parts.items() if any(a.ndim > 2 for a in part.values())}
    if variable or not any(parts):
        parts = {statements.subset_in(variable or ""): arrays}
    chips = []
    for subset, part in parts.items():
        found = _unstacked(part, stated, is_matlab=path.lower().endswith(".mat"))
        if len(found) > 1 and (subset := subset or statements.subset_in(path.rpartition("/")[2])):
            found = [(image, {"subset": subset} | facts) for image, facts in found]
        chips += found
    if len(chips) == 1:
        return chips
    return [(image, facts | {"path": f"{path}[{n}]"}) for n, (image, facts) in enumerate(chips)]


def _unstacked(arrays: Arrays, stated: Facts, is_matlab: bool) -> list[tuple[np.ndarray, Facts]]:
    stack = arrays[only_image(arrays, stated.get("variable"))]
    if stack.ndim == 2 or (stack.ndim == 3 and "bands" in stated):
        return [(stack, {})]
    ends = (-1, 0) if is_matlab else (0, -1)  # Where both would fit, each tool has its habit.
    for axis in ends:
        vectors = _vectors(arrays, stack.shape[axis])
        headings = statements.fields(list(vectors))
        if statements.KNOWN.intersection(headings.values()):
            rows = zip(*vectors.values(), strict=True)
            facts = [statements.parsed(dict(zip(vectors, r, strict=True)), headings) for r in rows]
            return list(zip(np.moveaxis(stack, axis, 0), facts, strict=True))
    if any(_heading(name) == "label" and array.ndim for name, array in arrays.items()):
        raise ValueError(f"its labels do not fit its stack of chips, of shape {stack.shape}")
    # With no vector to count them by, only many square chips are plainly a stack.
    for axis in ends:
        count, *sides = (chips := np.moveaxis(stack, axis, 0)).shape
        if count >= FEWEST_UNLABELLED and len(sides) == 2 and sides[0] == sides[1]:
            return [(chip, {}) for chip in chips]
    return [(stack, {})]


def _vectors(arrays: Arrays, count: int) -> dict[str, list[Any]]:
    """The values that go with each of `count` chips, by their headings."""
    found = {}
    for name, array in arrays.items():
        heading = _heading(name)
        if heading == "label" and array.ndim == 2 and count in array.shape:
            one_hot = array if len(array) == count else array.T
            if np.isin(one_hot, (0, 1)).all() and (one_hot.sum(axis=1) == 1).all():
                array = one_hot.argmax(axis=1)
        if array.shape == (count,) and array.dtype.kind != "c":
            if heading in found:
                raise ValueError(f"it has two vectors for {heading}")
            found[heading] = list(map(_plain, array.tolist()))
    return found


def _heading(name: str) -> str:
    words = re.findall(r"[A-Z]?[a-z\d]+|[A-Z]+(?![a-z])", name.rpartition("/")[2])
    heading = "_".join(word for word in words if not statements.subset_in(word)) or name
    if re.fullmatch(r"y|arr_1|class(es)?|targets?|gt|truth|labels?", heading, re.IGNORECASE):
        return "label"
    # A chip's path is its place in the stack.
    return {"path": "source_file", "label": f"{heading}_"}.get(statements.field(heading), heading)


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _sample_facts(arrays: Arrays) -> Facts:
    if not {"target_name", "azimuth", "elevation"} <= arrays.keys():
        return {}
    angles = {"azimuth": float(arrays["azimuth"]), "depression": np.round(arrays["elevation"])}
    geometry = {"geometry": "slant", "shadows": "left"}
    return angles | geometry | names.vehicle(str(arrays["target_name"]))


def _check_unpacked(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"it unpacks past the limit of {MAX_FILE_BYTES >> 30} GB for one file")


def _flattened(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}/")
        elif not name.startswith("__"):
            yield prefix + name, np.asarray(value, object if isinstance(value, list) else None)


def _read_hdf5(stream: io.BytesIO, is_matlab: bool) -> Arrays:
    import h5py

    def read(dataset: h5py.Dataset) -> np.ndarray:
        if dataset.external or dataset.is_virtual:
            raise ValueError(f"its array {dataset.name} lies in another file")
        array = np.asarray(dataset[()])
        if array.dtype.names == ("real", "imag"):
            array = array["real"] + 1j * array["imag"]
        if not is_matlab:
            return array
        if h5py.check_ref_dtype(array.dtype):  # A cell array, of which we take single values.
            cells = [read(dataset.file[reference]) for reference in array.ravel()]
            return np.array([cell.item() if cell.size == 1 else "" for cell in cells], object)
        if dataset.attrs.get("MATLAB_class") in (b"char", "char"):
            return np.array(["".join(map(chr, row)) for row in np.atleast_2d(array.T)])
        return array.T

    with h5py.File(stream) as file:
        found: list[str] = []
        file.visit(found.append)
        datasets = {name: file[name] for name in found if isinstance(file[name], h5py.Dataset)}
        _check_unpacked(sum(dataset.nbytes for dataset in datasets.values()))
        return {name: read(dataset) for name, dataset in datasets.items() if name[0] != "#"}
