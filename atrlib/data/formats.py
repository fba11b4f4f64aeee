"""One file's bytes to one image. No format here can run code."""

import io
import re
from math import prod
from posixpath import splitext
from typing import Any

import cv2
import numpy as np
import simplejpeg
import tifffile
from PIL import Image
from scipy.io import loadmat, whosmat

from atrlib.data import names
from atrlib.data.phoenix import is_phoenix, read_phoenix

MAX_SIDE = 4096
MAX_FILE_BYTES = 512 * 1024**2
_SUFFIX = re.compile(r"\.(png|jpe?g|tiff?|bmp|pgm|npy|mat|\d{3,4})", re.IGNORECASE)
_NUMERIC = re.compile(r"double|single|u?int\d+")


def is_hidden(path: str) -> bool:
    return "/." in f"/{path}" or "__MACOSX/" in path


def is_chip_name(path: str) -> bool:
    return not is_hidden(path) and _SUFFIX.fullmatch(splitext(path)[1]) is not None


def decode(path: str, content: bytes, keep_phase: bool) -> tuple[np.ndarray, dict[str, Any]]:
    """Return a 2-D image with its own range, and any facts that the file holds."""
    suffix = splitext(path)[1].lower()
    facts: dict[str, Any] = {}
    if is_phoenix(content):
        image, facts = read_phoenix(content, keep_phase)
    elif suffix[1:].isdigit():
        raise ValueError("it does not start with a Phoenix header")
    elif suffix == ".npy":
        image = read_npy(content)
    elif suffix == ".mat":
        image, variables = read_mat(content, preferred="complex_img")
        facts = _sample_facts(variables)
    elif content.startswith(b"\xff\xd8"):
        # Unlike Pillow and OpenCV, this decoder reports damage inside the stream.
        rows, cols, colours, _ = simplejpeg.decode_jpeg_header(content)
        _check_size((rows, cols))
        image = simplejpeg.decode_jpeg(content, "GRAY" if colours == "Gray" else "RGB", strict=True)
    elif content.startswith((b"II", b"MM")):
        image = _read_tiff(content)
    else:
        image = _read_with_pillow(content)
    return _as_magnitudes(image, keep_phase), facts


def read_npy(content: bytes) -> np.ndarray:
    return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)


def read_mat(
    content: bytes, preferred: str | None, required: bool = False
) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the matrix named `preferred`, or else the only one, and the file's other variables."""
    if content.startswith(b"MATLAB 7.3"):
        raise ValueError("it is a MATLAB v7.3 file; save it with the option '-v7'")
    listed = whosmat(io.BytesIO(content))
    if sum(prod(shape) for _, shape, _ in listed) > MAX_FILE_BYTES / 8:
        raise ValueError(f"it unpacks past the limit of {MAX_FILE_BYTES >> 20} MB for one file")
    matrices = [
        name for name, shape, kind in listed if _NUMERIC.fullmatch(kind) and min(shape[:2]) > 1
    ]
    if required and preferred and preferred not in matrices:
        raise ValueError(f"it holds no matrix named {preferred!r}, only {matrices}")
    if preferred not in matrices and len(matrices) != 1:
        raise ValueError(f"it holds {len(matrices)} matrices where one is needed: {matrices}")
    variables = loadmat(io.BytesIO(content), squeeze_me=True)
    return variables.pop(preferred if preferred in matrices else matrices[0]), variables


def _sample_facts(variables: dict[str, Any]) -> dict[str, Any]:
    if "target_name" not in variables:
        return {}
    angles = {"azimuth": "azimuth", "depression": "elevation"}
    facts = {name: float(variables[key]) for name, key in angles.items() if key in variables}
    return facts | names.vehicle(str(variables["target_name"]))


def _read_tiff(content: bytes) -> np.ndarray:
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        _check_size(file.series[0].shape)
        if len(file.series) > 1 or file.series[0].size > page.size:
            raise ValueError("it holds several images")
        if page.dtype is not None and page.dtype.kind == "c":
            return page.asarray()
    return _read_with_opencv(content)


def _read_with_opencv(content: bytes) -> np.ndarray:
    image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise ValueError("its pixels are cut short or damaged")
    return image


def _read_with_pillow(content: bytes) -> np.ndarray:
    formats = ["PNG", "BMP", "PPM"]
    try:
        picture = Image.open(io.BytesIO(content), formats=formats)
    except Image.UnidentifiedImageError:
        raise ValueError("it is not an image in a supported format") from None
    _check_size(picture.size)
    if getattr(picture, "n_frames", 1) > 1:
        raise ValueError("it holds several images")
    # Pillow would cut 16-bit colour to 8 bits.
    if picture.mode in ("RGB", "RGBA") and ";16" in str(picture.tile):
        picture.load()
        return _read_with_opencv(content)
    return np.asarray(picture.convert("RGB") if picture.mode in ("P", "LA", "1") else picture)


def _check_size(shape: tuple[int, ...]) -> None:
    if max(shape, default=0) > MAX_SIDE or prod(shape) > 4 * MAX_SIDE**2:
        raise ValueError(f"its size {shape} is past the limit of {MAX_SIDE} pixels a side")


def _as_magnitudes(image: np.ndarray, keep_phase: bool) -> np.ndarray:
    _check_size(image.shape)
    image = np.squeeze(image)
    if image.ndim == 3 and image.shape[2] in (3, 4):
        if np.ptp(image[..., :3], axis=2).max() > 0:
            raise ValueError("it is in colour, and a colour map cannot be undone; save it in grey")
        image = image[..., 0]
    if image.ndim != 2 or image.size == 0 or image.dtype.kind not in "biufc":
        raise ValueError(f"it holds {image.dtype} of shape {image.shape}, not one 2-D image")
    if image.dtype.kind in "fc":
        if not np.abs(image).max() <= np.finfo(np.float32).max:
            raise ValueError("it has NaN or infinite pixels")
        if image.dtype.kind == "c" and not keep_phase:
            return np.abs(image)
    return image
