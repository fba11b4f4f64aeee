"""An image as it is stored, to a chip: linear in magnitude, shadows up, and zero where no data is."""

import cv2
import numpy as np

from atrlib.data.formats import check_size
from atrlib.data.statements import Facts
from atrlib.features.scaling import valid_area

MOST_BANDS = 4  # A longer third axis is not taken for bands unless someone says so.


def as_chip(image: np.ndarray, facts: Facts, keep_phase: bool) -> np.ndarray:
    """Return (row, col) or (channel, row, col), by what `facts` state of the pixels."""
    image = _bands_first(image, facts.get("bands"))
    scale, iq = facts.get("scale", "linear"), facts.get("iq", "false")
    absent = np.isnan(image) if image.dtype.kind in "fc" else np.False_
    if "nodata" in facts:
        absent = absent | (image == facts["nodata"])
    if scale != "linear":
        image = _linear(image, scale)
    if absent.any():
        if absent.all():
            raise ValueError("all its pixels are NaN or no-data")
        image = np.where(absent, 0, image)
    if iq == "true" or (iq == "if signed" and image.min() < 0):
        if image.ndim != 3 or len(image) % 2 or np.iscomplexobj(image):
            raise ValueError(f"its {image.dtype} of shape {image.shape} are not pairs of I and Q")
        image = np.squeeze(image[::2] + np.complex64(1j) * image[1::2])
    if image.dtype.kind in "fc":
        magnitudes = np.abs(image)
        if magnitudes.max() > np.finfo(np.float32).max:
            raise ValueError("it has infinite pixels")
        if image.dtype.kind == "c" and not keep_phase:
            image = magnitudes
    if facts.get("shadows") in ("left", "right"):
        image = image.swapaxes(-1, -2)
    return image[..., ::-1, :] if facts.get("shadows") in ("down", "right") else image


def resized(chip: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Stretch what lies inside a chip's zero borders to `shape`."""
    if chip.ndim == 2:
        return resized(chip[None], shape)[0]
    chip = chip[valid_area(chip)].astype(np.float32)
    _, rows, cols = chip.shape
    way = cv2.INTER_AREA if rows >= shape[0] and cols >= shape[1] else cv2.INTER_LINEAR
    return np.array([cv2.resize(band, shape[::-1], interpolation=way) for band in chip])


def _bands_first(image: np.ndarray, bands: str | None) -> np.ndarray:
    check_size(image.shape)
    image = image.squeeze()
    if image.ndim not in (2, 3) or image.size == 0 or image.dtype.kind not in "biufc":
        raise ValueError(f"it holds {image.dtype} of shape {image.shape}, not one image")
    if image.ndim == 2:
        return image
    if bands is None and image.shape[2] in (3, 4):
        if (image[..., 1:3] == image[..., :1]).all():
            return image[..., 0]
        if image.dtype == np.uint8:
            raise ValueError(
                "it is in colour, and a colour map cannot be undone; save it in grey or, if the "
                "colours are bands, give bands='last'"
            )
    if bands is None:
        fitting = [end for end, n in (("first", 0), ("last", 2)) if image.shape[n] <= MOST_BANDS]
        if len(fitting) != 1:
            raise ValueError(
                f"its shape {image.shape} is not one 2-D image; give bands='first' or 'last' if it "
                "has bands, or save a stack of chips with its labels in one .npz file"
            )
        bands = fitting[0]
    return image if bands == "first" else np.moveaxis(image, 2, 0)


def _linear(image: np.ndarray, scale: str) -> np.ndarray:
    if image.dtype.kind == "c":
        raise ValueError(f"it is complex, so its scale cannot be {scale}")
    values = image.astype(float)
    if scale in ("power", "root"):
        return values.clip(0) ** (0.5 if scale == "power" else 2)
    is_picture = image.dtype.kind == "u"
    if is_picture and scale == "db":
        raise ValueError("it holds grey levels; say how many dB each is, as in scale='0.25 db'")
    with np.errstate(over="ignore"):
        magnitudes = 10 ** (values * float(scale.removesuffix("db") or 1) / 20)
    # A picture's black is whatever lay below its range, and a border of zeros is padding.
    is_inside = np.zeros(image.shape, dtype=bool)
    is_inside[valid_area(image)] = True
    return np.where(image > 0 if is_picture else is_inside, magnitudes, 0)
