"""Pictures of chips and of each stage that a method takes them through.

As in `plots`, each takes `width` in inches, `title` (your own words, or False) and `ax`.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from atrlib import features
from atrlib.estimators.fractal import FractalImage
from atrlib.figures.style import COLOURS, COLUMN, PAGE, Sheet, Title, chosen_title, styled, wrapped

OVERLAY, GRID = COLOURS[4], COLOURS[5]


def draw_image(
    axis: Any, image: np.ndarray, title: str = "", points: np.ndarray | None = None
) -> None:
    """Show a (rows, cols) image in grey, with a ring at each (row, col) of `points`."""
    axis.imshow(image, cmap="gray", interpolation="nearest")
    if points is not None:
        axis.scatter(points[:, 1], points[:, 0], s=9, facecolor="none", color=OVERLAY, lw=0.7)
    axis.set_title(title)
    axis.set_axis_off()


def chip_name(chip: xr.DataArray) -> str:
    return f"{chip.label.item()} ({chip.origin})"


def first_of_each_class(chips: xr.DataArray, skip: int = 0) -> xr.DataArray:
    labels = chips.label.values
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return chips[[chosen[skip % len(chosen)] for chosen in members]]


@styled
def plot_images(
    images: Mapping[str, np.ndarray],
    title: Title = "",
    cols: int = 6,
    *,
    points: Mapping[str, np.ndarray] | None = None,
    width: float | None = None,
    ax: Any = None,
) -> Figure:
    """Some (rows, cols) images under their names, with rings at the `points` of the same name.

    >>> plot_images({"Chip": grey, "Saliency": atrlib.saliency_map(grey)})
    """
    cols = min(cols, len(images))
    rows, width = math.ceil(len(images) / cols), width or min(PAGE, 2.0 * cols)
    sheet = Sheet(width, rows * (width / cols + 0.2), chosen_title(title, ""), ax, rows, cols)
    for axis, (name, image) in zip(sheet.take(len(images)), images.items(), strict=True):
        draw_image(axis, image, wrapped(name, width / cols), (points or {}).get(name))
    return sheet.figure


def plot_samples(
    chips: xr.DataArray,
    skip: int = 0,
    window: int | None = None,
    *,
    width: float = PAGE,
    title: Title = True,
    ax: Any = None,
) -> Figure:
    """One chip of each class, cut to `window` pixels round the target if that is given.

    >>> plot_samples(train, window=64)
    """
    images = {}
    for chip in first_of_each_class(chips, skip):
        grey = features.grey_levels(features.magnitudes(chip.values))
        images[str(chip.label.item())] = features.localise(grey, window) if window else grey
    rows = math.ceil(len(images) / max(int(width / 1.1), 1))
    title = chosen_title(title, f"{chips.attrs['data']} ({chips.origin})")
    return plot_images(images, title, math.ceil(len(images) / rows), width=width, ax=ax)


@styled
def plot_saliency(
    *chips: xr.DataArray, width: float = PAGE, title: Title = False, ax: Any = None
) -> Figure:
    """Each chip with its saliency map, its segmented image, and all and only its salient keypoints."""
    figure, rows = _stages(chips, width, title, ax)
    for row, chip in zip(rows, chips, strict=True):
        grey = features.grey_levels(features.magnitudes(chip.values))
        mask = features.salient_mask(saliency := features.saliency_map(grey))
        everywhere, inside = (features.sift_keypoints(grey, m).frames for m in (None, mask))
        draw_image(row[0], grey, chip_name(chip))
        draw_image(row[1], saliency, "Saliency")
        draw_image(row[2], grey * mask, "Segmented")
        draw_image(row[3], grey, f"{len(everywhere)} keypoints", everywhere)
        draw_image(row[4], grey, f"{len(inside)} salient", inside)
    return figure


@styled
def plot_fractal_images(
    *chips: xr.DataArray, width: float = PAGE, title: Title = False, ax: Any = None
) -> Figure:
    """Each chip with its window, its fractal image, the plain block means and a full-size decoding."""
    figure, rows = _stages(chips, width, title, ax)
    for row, chip in zip(rows, chips, strict=True):
        code = features.fractal_encode(
            window := FractalImage().prepare(features.magnitudes(chip.values), np.nan)
        )
        draw_image(row[0], features.grey_levels(features.magnitudes(chip.values)), chip_name(chip))
        draw_image(row[1], window, "Window, 64 pixels")
        draw_image(row[2], features.fractal_decode(code), "Attractor, 32 pixels")
        draw_image(row[3], features.block_means(window, 32), "Block means")
        draw_image(row[4], features.fractal_decode(code, 64), "Attractor, 64 pixels")
    return figure


@styled
def plot_partition(
    chip: xr.DataArray,
    blocks: int = 8,
    *,
    width: float = COLUMN,
    title: Title = True,
    ax: Any = None,
) -> Figure:
    """A window cut into domain and range blocks, with the domain that one range block chose."""
    window = FractalImage().prepare(features.magnitudes(chip.values), np.nan)
    side, middle = len(window) // blocks, blocks // 2
    domain = divmod(int(features.fractal_encode(window, blocks).domain[middle, middle]), middle)
    sheet = Sheet(width, width / 2 + 0.2, chosen_title(title, chip_name(chip)), ax, cols=2)
    for axis, name, step, (row, col) in zip(
        sheet.take(2), ("Domain", "Range"), (2 * side, side), (domain, (middle,) * 2), strict=True
    ):
        draw_image(axis, window, f"{name} blocks")
        for line in np.arange(step, len(window), step) - 0.5:
            axis.axhline(line, color=GRID, linewidth=0.5)
            axis.axvline(line, color=GRID, linewidth=0.5)
        corner = col * step - 0.5, row * step - 0.5
        axis.add_patch(Rectangle(corner, step, step, fill=False, ec=OVERLAY, lw=1.5, zorder=3))
    return sheet.figure


@styled
def plot_isar(
    image: xr.DataArray,
    title: Title = False,
    decibels: float = 40,
    *,
    width: float = COLUMN,
    ax: Any = None,
) -> Figure:
    """An image from `isar_image`, down to `decibels` below its peak.

    >>> plot_isar(atrlib.isar_image(returns, frequencies, angles), "Yak-42")
    """
    level = 20 * np.log10(np.maximum(abs(image) / abs(image).max(), 1e-12))
    sheet = Sheet(width, 0.82 * width, chosen_title(title, ""), ax)
    axis, across = sheet.axes[0], image.dims[1]
    mesh = axis.pcolormesh(
        image[across], image.range, level, vmin=-decibels, vmax=0, rasterized=True
    )
    axis.figure.colorbar(mesh, label="dB")
    axis.set(ylabel="Range, m", xlabel="Doppler, cycles per pulse")
    if across == "cross_range":
        axis.set(xlabel="Cross-range, m", aspect="equal")
    return sheet.figure


def _stages(chips: tuple, width: float, title: Title, ax: Any) -> tuple[Figure, np.ndarray]:
    """A figure with a row of five panels for each chip."""
    height = len(chips) * (width / 5 + 0.25)
    sheet = Sheet(width, height, chosen_title(title, ""), ax, len(chips), 5)
    return sheet.figure, np.reshape(sheet.take(5 * len(chips)), (-1, 5))
