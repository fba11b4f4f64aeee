"""Probabilities and a threshold for rejection, from the scores of held-out chips."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special


@dataclass(frozen=True, eq=False)
class Calibration:
    """Probabilities are softmax(sharpness * scores), so the best class stays the best."""

    sharpness: float
    familiarities: np.ndarray  # Of the held-out chips. Empty if none could be held out.

    @classmethod
    def fit(cls, scores: np.ndarray, familiarity: np.ndarray, labels: np.ndarray) -> "Calibration":
        if not len(labels):
            return cls(np.nan, np.empty(0))
        return cls(best_sharpness(scores, labels)[0], np.sort(familiarity))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """A chip that could not be judged, and has NaN scores, gets the same for every class."""
        self._check()
        return special.softmax(self.sharpness * np.nan_to_num(scores), axis=1)

    def threshold(self, keep: float) -> float:
        """The familiarity that a share `keep` of new chips of the known classes should reach."""
        self._check()
        if not 0 < keep <= 1:
            raise ValueError(f"keep is a share, over 0 and at most 1, not {keep!r}.")
        if keep == 1:
            return -np.inf
        # Weibull's positions are unbiased for the next chip, however few were held out.
        return float(np.quantile(self.familiarities, 1 - keep, method="weibull"))

    def _check(self) -> None:
        if not self.familiarities.size:
            raise ValueError(
                "Probabilities and rejection need a training chip that can be held out: one whose "
                "class has another chip that is not its twin."
            )


def has_peers(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Whether each chip's class is still known once the chip's group is left out."""
    return np.bincount(np.unique([labels, groups], axis=1)[0])[labels] > 1


def best_sharpness(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The factor on the scores that gives the least log loss, and that loss.

    As in Platt's scaling, one chip in n + 2 is taken to be wrong, so that a perfect record on few
    chips does not become certainty.
    """
    scores = np.asarray(scores, float) - scores.max(axis=1, keepdims=True)
    spread, doubt = np.abs(scores).mean() or 1, 1 / (len(labels) + 2)
    own = scores[np.arange(len(labels)), labels]
    others = (scores.sum(axis=1) - own) / (scores.shape[1] - 1)
    expected = np.mean((1 - doubt) * own + doubt * others)

    def loss(exponent: float) -> float:
        factor = np.exp(exponent) / spread
        return np.log(np.exp(factor * scores).sum(axis=1)).mean() - factor * expected

    best = optimize.minimize_scalar(loss, bounds=(-5, 8), method="bounded")
    return float(np.exp(best.x) / spread), float(best.fun)
