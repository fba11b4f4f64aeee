"""Which views of a chip to use, and how smooth a kernel, by held-out loss on training chips."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from atrlib import parallel
from atrlib.classifiers import ridge
from atrlib.classifiers.calibration import best_sharpness

CLEAR_GAIN = 0.9  # The mixture's loss must be under this share of the outline's own.
SOME_GAIN = 0.985


class Mixture(NamedTuple):
    """The kernel is exp(gamma * sum(share * (inner product - 1))) over the views."""

    shares: tuple[float, ...]
    gamma: float = 2.0
    ridge: float = ridge.RIDGE


@dataclass(frozen=True, eq=False)
class Trials:
    """Training chips on which to try mixtures, leaving out each group of twins in turn.

    kept, negated: for each view, the parts of its unit vectors that mirroring keeps and negates.
    """

    kept: list[np.ndarray]
    negated: list[np.ndarray]
    labels: np.ndarray
    groups: np.ndarray
    mirror: bool

    @parallel.serial_libraries()
    def scores(self, mixture: Mixture) -> np.ndarray:
        weights = np.sqrt(mixture.gamma * np.divide(mixture.shares, sum(mixture.shares)))
        kept, negated = (
            np.hstack([np.float32(w) * view for w, view in zip(weights, part, strict=True) if w])
            for part in (self.kept, self.negated)
        )
        gram = ridge.exponential(kept @ kept.T - mixture.gamma, negated @ negated.T, self.mirror)
        factor = ridge.cholesky(gram, mixture.ridge * np.bincount(self.groups)[self.groups])
        targets = ridge.class_targets(self.labels)
        return targets - ridge.held_out_errors(factor, ridge.solve(factor, targets), self.groups)

    def error(self, mixture: Mixture) -> float:
        return float(np.mean(self.scores(mixture).argmax(axis=1) != self.labels))

    def best(self, outline: Mixture, doubtful: np.ndarray) -> Mixture:
        """Start from equal shares, since few chips cannot tell fine weights apart, and leave that
        only for a gain. An outline has half a share, as its distances are twice the others'.
        `doubtful` views, and the mixture itself, must earn their place."""

        @cache
        def loss(mixture: Mixture) -> float:
            return best_sharpness(self.scores(mixture), self.labels)[1]

        def smoothest(mixture: Mixture, gammas: tuple[float, ...]) -> Mixture:
            grid = product(gammas, (ridge.RIDGE, 0.05, 0.3))
            return min((Mixture(mixture.shares, *point) for point in grid), key=loss)

        def changed(mixture: Mixture, view: int, share: float) -> Mixture:
            shares = (*mixture.shares[:view], share, *mixture.shares[view + 1 :])
            return mixture._replace(shares=shares) if any(shares) else mixture

        best = smoothest(Mixture(tuple(1 - np.array(outline.shares) / 2)), (5.0,))
        for view, unproven in enumerate(doubtful):
            without = changed(best, view, 0)
            if loss(without) < loss(best) * (1 / SOME_GAIN if unproven else SOME_GAIN):
                best = without
            elif loss(without) * SOME_GAIN > loss(best):
                best = min(best, changed(best, view, 2.5 * best.shares[view]), key=loss)
        best = smoothest(best, (2.5, 5.0, 8.0))
        return best if loss(best) < CLEAR_GAIN * loss(outline) else outline
