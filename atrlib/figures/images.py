"""Pictures of chips and of each stage that a method takes them through."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from atrlib import features
from atrlib.estimators.fractal import FractalImage
from atrlib.figures.style import COLOURS, COLUMN, PAGE, Plot, panels, styled


def draw_image(
    axis: Any, image: np.ndarray, title: str = "", points: np.ndarray | None = None
) -> None:
    axis.imshow(image, cmap="gray", interpolation="nearest")
    if points is not None:
        axis.scatter(points[:, 1], points[:, 0], s=7, facecolor="none", color=COLOURS[4], lw=0.6)
    axis.set_title(title)
    axis.set_axis_off()


def chip_name(chip: xr.DataArray) -> str:
    return f"{chip.label.item()} ({chip.origin})"


def first_of_each_class(chips: xr.DataArray, skip: int = 0) -> xr.DataArray:
    labels = chips.label.values
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return chips[[chosen[skip % len(chosen)] for chosen in members]]


@styled
def plot_images(images: Mapping[str, np.ndarray], title: str = "", cols: int = 6) -> Plot:
    cols = min(cols, len(images))
    rows = -(-len(images) // cols)
    figure, axes = panels(PAGE, rows * (PAGE / cols + 0.2) + 0.25, rows, cols, title)
    for axis in axes:
        axis.set_axis_off()
    for axis, (name, image) in zip(axes, images.items(), strict=False):
        draw_image(axis, image, name)
    return figure


def plot_samples(chips: xr.DataArray, skip: int = 0, window: int | None = None) -> Plot:
    """One chip of each class, cut to `window` pixels round the target if that is given."""
    greys = {
        chip.label.item(): features.grey_levels(chip.values)
        for chip in first_of_each_class(chips, skip)
    }
    images = {
        label: features.localise(grey, window) if window else grey for label, grey in greys.items()
    }
    return plot_images(
        images, f"{chips.attrs['data']} ({chips.origin})", cols=5 if len(images) == 10 else 6
    )


@styled
def plot_saliency(*chips: xr.DataArray) -> Plot:
    """Each chip with its saliency map, its segmented image, and all and only its salient keypoints."""
    figure, axes = panels(PAGE, 1.7 * len(chips), len(chips), 5)
    for row, chip in zip(axes.reshape(-1, 5), chips, strict=True):
        grey = features.grey_levels(chip.values)
        mask = features.salient_mask(saliency := features.saliency_map(grey))
        everywhere, inside = (features.sift_keypoints(grey, m).frames for m in (None, mask))
        draw_image(row[0], grey, chip_name(chip))
        draw_image(row[1], saliency, "Saliency")
        draw_image(row[2], grey * mask, "Segmented")
        draw_image(row[3], grey, f"{len(everywhere)} keypoints", everywhere)
        draw_image(row[4], grey, f"{len(inside)} salient", inside)
    return figure


@styled
def plot_partition(chip: xr.DataArray, blocks: int = 8) -> Plot:
    """A window cut into domain and range blocks, with the domain that one range block chose."""
    window = FractalImage().prepare(chip.values, np.nan)
    side, middle = len(window) // blocks, blocks // 2
    domain = divmod(int(features.fractal_encode(window, blocks).domain[middle, middle]), middle)
    figure, axes = panels(COLUMN, 2.1, 1, 2, chip_name(chip))
    for axis, name, step, (row, col) in zip(
        axes, ("Domain", "Range"), (2 * side, side), (domain, (middle, middle)), strict=True
    ):
        draw_image(axis, window, f"{name} blocks")
        for line in np.arange(step, len(window), step) - 0.5:
            axis.axhline(line, color=COLOURS[5], linewidth=0.5)
            axis.axvline(line, color=COLOURS[5], linewidth=0.5)
        axis.bar(
            col * step - 0.5,
            step,
            step,
            row * step - 0.5,
            align="edge",
            fill=False,
            ec=COLOURS[4],
            lw=1.5,
            zorder=3,
        )
    return figure


@styled
def plot_fractal_images(*chips: xr.DataArray) -> Plot:
    """Each chip with its window, its fractal image, the plain block means and a full-size decoding."""
    figure, axes = panels(PAGE, 1.7 * len(chips), len(chips), 5)
    for row, chip in zip(axes.reshape(-1, 5), chips, strict=True):
        code = features.fractal_encode(window := FractalImage().prepare(chip.values, np.nan))
        draw_image(row[0], features.grey_levels(chip.values), chip_name(chip))
        draw_image(row[1], window, "Window, 64 pixels")
        draw_image(row[2], features.fractal_decode(code), "Attractor, 32 pixels")
        draw_image(row[3], features.block_means(window, 32), "Block means")
        draw_image(row[4], features.fractal_decode(code, 64), "Attractor, 64 pixels")
    return figure


@styled
def plot_isar(image: xr.DataArray, title: str, decibels: float = 40) -> Plot:
    """An image from `isar_image`, in dB below its peak."""
    level = 20 * np.log10(np.maximum(abs(image) / abs(image).max(), 1e-12))
    figure, (axis,) = panels(COLUMN, 3, title=title)
    across = image.dims[1]
    mesh = axis.pcolormesh(
        image[across], image.range, level, vmin=-decibels, vmax=0, rasterized=True
    )
    figure.colorbar(mesh, label="dB")
    axis.set(ylabel="Range, m", xlabel="Doppler, cycles per pulse")
    if across == "cross_range":
        axis.set(xlabel="Cross-range, m", aspect="equal")
    return figure
