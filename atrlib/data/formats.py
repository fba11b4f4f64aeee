"""One file's bytes to its images, as they are stored. No format here can run code."""

import io
import re
from math import prod
from posixpath import splitext

import cv2
import numpy as np
import simplejpeg
import tifffile
from PIL import Image

from atrlib.data import stacks
from atrlib.data.phoenix import is_phoenix, read_phoenix
from atrlib.data.stacks import MAX_FILE_BYTES
from atrlib.data.statements import Facts

MAX_SIDE = 4096
_SUFFIX = re.compile(r"\.(png|jpe?g|tiff?|bmp|pgm|np[yz]|mat|h5|hdf5|\d{3,4})$", re.IGNORECASE)
_PLAIN = re.compile(r"\.(png|jpe?g|bmp|pgm|npy)$", re.IGNORECASE)


def is_hidden(path: str) -> bool:
    return "/." in f"/{path}" or "__MACOSX/" in path


def is_chip_name(path: str) -> bool:
    return _SUFFIX.search(path[-6:]) is not None and not is_hidden(path)


def has_no_header(path: str) -> bool:
    return _PLAIN.search(path[-6:]) is not None


def decode(
    path: str, content: bytes, keep_phase: bool, stated: Facts
) -> list[tuple[np.ndarray, Facts]]:
    """Return each image in a file, with any facts that the file holds of it."""
    if content.startswith(b"\xff\xd8"):
        return [(_read_jpeg(content), {})]
    if is_phoenix(content):
        return [read_phoenix(content, keep_phase)]
    suffix = splitext(path)[1].lower()
    if suffix[1:].isdigit():
        raise ValueError("it does not start with a Phoenix header")
    if not content:
        raise ValueError("it is empty")
    if suffix == ".npy":
        return [(stacks.read_npy(content), {})]
    if suffix in stacks.SUFFIXES:
        return stacks.read_chips(path, content, stated)
    if content.startswith((b"II", b"MM")):
        return [_read_tiff(content)]
    return [(_read_with_pillow(content), {})]


def check_size(shape: tuple[int, ...]) -> None:
    if max(shape, default=0) > MAX_SIDE or prod(shape) > MAX_FILE_BYTES / 16:
        raise ValueError(f"its size {shape} is past the limit of {MAX_SIDE} pixels a side")


def _read_jpeg(content: bytes) -> np.ndarray:
    rows, cols, colours, _ = simplejpeg.decode_jpeg_header(content)
    check_size((rows, cols))
    colours = "GRAY" if colours == "Gray" else "RGB"
    try:
        # Unlike Pillow and OpenCV, this decoder reports damage inside the stream.
        return simplejpeg.decode_jpeg(content, colours, strict=True)
    except ValueError as error:
        # Damage leaves bytes over as well, but not blank ones.
        spare = re.search(r"(\d+) extraneous bytes before marker 0xd9", str(error))
        stream = content.rpartition(b"\xff\xd9")[0]
        if not spare or stream[-int(spare[1]) :].strip(b"\0 \xff"):
            raise
        return simplejpeg.decode_jpeg(content, colours, strict=False)


def _read_tiff(content: bytes) -> tuple[np.ndarray, Facts]:
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        series, *others = file.series
        page = series.keyframe
        check_size(series.shape)
        # Overviews and masks are marked as such.
        if "I" in series.axes or any(not other.keyframe.subfiletype & 0b101 for other in others):
            raise ValueError("it holds several images")
        image, facts = series.asarray(), {}
        if nodata := page.tags.valueof("GDAL_NODATA"):
            facts["nodata"] = float(nodata.replace(",", "."))
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            return (page.colormap.T[image] >> 8).astype(np.uint8), facts
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and image.dtype.kind in "bu":
        image = ~image
    if series.axes in ("SYX", "CYX"):
        image = np.moveaxis(image, 0, -1)
    if image.dtype == np.uint8 and image.shape[2:] == (2,) and any(page.extrasamples):
        return image[..., 0], facts  # Grey and alpha.
    is_picture = page.photometric != tifffile.PHOTOMETRIC.MINISBLACK
    has_bands = series.axes in ("SYX", "CYX", "YXS") and not is_picture
    return image, facts | ({"bands": "last"} if has_bands else {})


def _read_with_pillow(content: bytes) -> np.ndarray:
    formats = ["PNG", "BMP", "PPM"]
    try:
        picture = Image.open(io.BytesIO(content), formats=formats)
    except Image.UnidentifiedImageError:
        raise ValueError("it is not an image in a supported format") from None
    check_size(picture.size)
    if getattr(picture, "n_frames", 1) > 1:
        raise ValueError("it holds several images")
    # Pillow would cut 16-bit colour to 8 bits.
    if picture.mode in ("RGB", "RGBA") and ";16" in str(picture.tile):
        picture.load()
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
        return np.asarray(image)[..., 2::-1]
    return np.asarray(picture.convert("RGB") if picture.mode in ("P", "LA", "1") else picture)
