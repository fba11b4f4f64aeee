"""What lies behind one label."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Explanation(NamedTuple):
    label: object
    neighbours: np.ndarray  # Positions in the training set of the chips most like this one.
    window: np.ndarray  # What the method looked at.
    relevance: np.ndarray  # For each pixel of it, how far blanking it cuts the label's lead.


class ViewExplanation(Explanation):
    """An Explanation with two more attributes, each a dict over the views that `fit` chose."""

    views: dict[str, float]  # Each one's share of the kernel.
    evidence: dict[str, float]  # How far the lead falls if that view is an average chip's.


def as_batch(chip: Any) -> Any:
    return chip.expand_dims("chip") if hasattr(chip, "expand_dims") else np.asarray(chip)[None]


def lost_leads(scores: np.ndarray) -> np.ndarray:
    """How far the first row's best class loses its lead on the runner-up in each later row."""
    runner_up, best = np.argsort(scores[0])[-2:]
    leads = np.nan_to_num(scores[:, best] - scores[:, runner_up])
    return leads[0] - leads[1:]


def relevance(
    image: np.ndarray, score: Callable[[list[np.ndarray]], np.ndarray], patch: int
) -> np.ndarray:
    """Blank overlapping squares of a (..., rows, cols) image in turn, and map the lead lost."""
    rows, cols = (range(0, max(side - patch // 2, 1), patch // 2) for side in image.shape[-2:])
    squares = [np.s_[..., row : row + patch, col : col + patch] for row in rows for col in cols]
    blanked, clutter = [image.copy() for _ in squares], np.median(image, (-2, -1), keepdims=True)
    for copy, square in zip(blanked, squares, strict=True):
        copy[square] = clutter
    total, count = np.zeros((2, *image.shape[-2:]))
    for square, loss in zip(squares, lost_leads(score([image, *blanked])), strict=True):
        total[square] += loss
        count[square] += 1
    return total / count
