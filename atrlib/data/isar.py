"""ISAR image formation from stepped-frequency returns.

A scatterer at range x and cross-range y from the turntable's axis, seen at angle t from the middle
of the aperture, returns exp(-i 4 pi f (x cos t + y sin t) / c).
"""

from pathlib import Path

import cv2
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import fft
from scipy.constants import speed_of_light

from atrlib.data import stacks
from atrlib.data.focusing import focused
from atrlib.workbench import PathLike


def read_returns(file: PathLike, variable: str | None = None) -> np.ndarray:
    """Read a matrix of returns from a NumPy, MATLAB or HDF5 file; name it if there are several."""
    content = Path(file).read_bytes()
    try:
        if Path(file).suffix.lower() == ".npy":
            return stacks.read_npy(content)
        arrays = stacks.read_arrays(str(file), content)
        return arrays[stacks.only_image(arrays, variable)]
    except Exception as error:  # SciPy raises several kinds for a damaged file.
        raise ValueError(f"Cannot read {file}: {error}.") from error


def isar_image(
    returns: ArrayLike,
    frequencies: ArrayLike,
    angles: ArrayLike | None = None,
    window: str | tuple = "hamming",
    padding: int = 2,
    polar: bool = True,
    range_compressed: bool = False,
    focus: bool = False,
) -> xr.DataArray:
    """Form a complex image from (frequency, angle) returns, with axes in metres.

    `frequencies` (Hz) and `angles` (degrees) are evenly spaced: give every value, or the first
    and last. Without angles the cross-range axis is Doppler, in cycles per pulse. `window` is any
    of `scipy.signal.get_window`; the image has `padding` pixels for each sample. `polar` resamples
    the returns onto a square grid of wavenumbers, without which wide apertures blur.
    `range_compressed` says that the rows are range cells, with the target near the middle one.
    `focus` is for a moving target: it takes out a smooth drift in range and any phase on each
    pulse, and centres the target. A point scatterer of unit amplitude has a peak of 1.
    """
    samples = np.asarray(returns)
    if samples.ndim != 2 or min(samples.shape) < 2 or samples.dtype.kind != "c":
        raise ValueError(f"Returns must be a complex matrix, not {samples.dtype} {samples.shape}.")
    if not np.isfinite(samples).all():
        raise ValueError("The returns hold NaN or infinite values.")
    if range_compressed:
        samples = fft.fftshift(fft.fft(fft.ifftshift(samples, axes=0), axis=0), axes=0)
    imager = Imager(samples.shape, frequencies, angles, window, padding, polar)
    if focus:
        plain = Imager(samples.shape, frequencies, angles, padding=1, polar=polar)
        samples = focused(samples, plain, plain.back)
    return xr.DataArray(imager(samples), imager.axes, dims=tuple(imager.axes))


class Imager:
    """The part of image formation that all the images of one geometry share."""

    def __init__(
        self,
        shape: tuple[int, ...],
        frequencies: ArrayLike,
        angles: ArrayLike | None,
        window: str | tuple = "hamming",
        padding: int = 2,
        polar: bool = True,
    ) -> None:
        from scipy.ndimage import find_objects
        from scipy.signal import get_window

        if not isinstance(padding, int) or not 1 <= padding <= 16:
            raise ValueError(f"padding must be a whole number from 1 to 16, not {padding!r}.")
        self.shape = rows, cols = padding * shape[0], padding * shape[1]
        self.taper = np.outer(*(get_window(window, n, fftbins=False) for n in shape)).astype("f4")
        middle, step = _middle_and_step(frequencies, shape[0], "frequencies")
        if middle < 1e6:
            raise ValueError(f"Frequencies are in hertz, and {middle:g} is too low for a radar.")
        self.axes = {"range": fft.fftshift(fft.fftfreq(rows, 2 * step / speed_of_light))}
        self.lookup = self.way_back = None
        if angles is None:
            self.axes["doppler"] = fft.fftshift(fft.fftfreq(cols))
        else:
            turn = np.deg2rad(_middle_and_step(angles, shape[1], "angles")[1])
            if abs(turn) * shape[1] > np.pi / 2:
                raise ValueError("The aperture is over 90 degrees; image a part of it at a time.")
            spacing = 2 * middle * turn / speed_of_light
            self.axes["cross_range"] = fft.fftshift(fft.fftfreq(cols, spacing))
            if polar:
                along = middle + step * (np.arange(rows) - (rows - 1) / 2)[:, None]
                across = middle * turn * (np.arange(cols) - (cols - 1) / 2)
                pulse = np.arctan2(across, along) / turn + (shape[1] - 1) / 2
                sample = (np.hypot(across, along) - middle) / step + (shape[0] - 1) / 2
                # Most of a padded grid is out of the interpolation's reach of any return.
                reached = (abs(pulse - shape[1] / 2) < shape[1] / 2 + 5) & (
                    abs(sample - shape[0] / 2) < shape[0] / 2 + 5
                )
                self.box = find_objects(reached.astype(int))[0]
                self.lookup = pulse[self.box].astype("f4"), sample[self.box].astype("f4")
                radii = middle + step * (np.arange(shape[0]) - (shape[0] - 1) / 2)[:, None]
                looks = turn * (np.arange(shape[1]) - (shape[1] - 1) / 2)
                self.way_back = (
                    (radii * np.sin(looks) / (middle * turn) + (cols - 1) / 2).astype("f4"),
                    ((radii * np.cos(looks) - middle) / step + (rows - 1) / 2).astype("f4"),
                )
        self.gain = np.float32(1 / self._on_grid(self.taper).sum())

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        tapered = np.multiply(samples, self.taper, dtype=np.complex64, order="C")
        grid = self._on_grid(tapered.view(np.float32).reshape(*tapered.shape, 2))
        image = fft.ifft2(grid.view(np.complex64)[..., 0], self.shape, norm="forward")
        image *= self.gain
        return fft.fftshift(image)

    def _on_grid(self, samples: np.ndarray) -> np.ndarray:
        if self.lookup is None:
            return samples
        grid = np.zeros(self.shape + samples.shape[2:], np.float32)
        grid[self.box] = cv2.remap(samples, *self.lookup, cv2.INTER_LANCZOS4)
        return grid

    def back(self, image: np.ndarray) -> np.ndarray:
        """The share that each return has in an image: nearly the adjoint of forming it."""
        grid = fft.fft2(fft.ifftshift(image))
        if self.way_back is not None:
            pairs = grid.view(np.float32).reshape(*grid.shape, 2)
            grid = np.asarray(cv2.remap(pairs, *self.way_back, cv2.INTER_CUBIC)).view(np.complex64)[
                ..., 0
            ]
        return grid[: len(self.taper), : self.taper.shape[1]] * self.taper


def _middle_and_step(values: ArrayLike, count: int, name: str) -> tuple[float, float]:
    axis = np.asarray(values, dtype=float).ravel()
    if len(axis) not in (2, count):
        raise ValueError(
            f"The returns need {count} {name} (or the first and last), not {len(axis)}."
        )
    step = (axis[-1] - axis[0]) / (count - 1)
    if not np.abs(axis - np.linspace(axis[0], axis[-1], len(axis))).max() < 0.05 * abs(step):
        raise ValueError(f"The {name} must be evenly spaced.")
    return (axis[0] + axis[-1]) / 2, step
