"""Kernel ridge regression on several views of a chip, with held-out scores at little cost."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
from sklearn.utils.extmath import randomized_svd

from atrlib import parallel, progress
from atrlib.classifiers import ridge
from atrlib.classifiers.calibration import Calibration, has_peers
from atrlib.classifiers.mixture import Mixture, Trials

HELD_OUT_VECTORS = 3000
TRIAL_CHIPS, TRIAL_CHIPS_A_CLASS, TRIAL_TWINS = (1000, 2500), 100, 3
GATE_WIDTH = 0.03  # In the log of nearness, from one regression's answer to the other's.
RARE_CLASSES_COST = 0.005  # The share of held-out chips that raising their scores may lose.
DIMENSIONS = 224  # Of each part of a vector, the kept and the negated.


@dataclass(eq=False)
class MultiviewRidge(ridge.MirroredKernelRidge):
    """A feature array is (copies, length), with the views side by side in each row.

    An outline is the part that mirroring keeps and then the part that it negates. Any other view
    is standardised. Each becomes a unit vector, and their principal components feed the kernel.

    Partly hidden copies have a regression of their own, which answers only for chips nearer to
    them than to whole targets. In one regression they would match any unfamiliar target.
    """

    names: np.ndarray  # Of the views.
    ends: np.ndarray  # Where each view's columns end.
    shares: np.ndarray  # Of each view in the kernel.
    scale: np.ndarray  # For each column, as is `mean`.
    kept_basis: np.ndarray
    negated_basis: np.ndarray
    hidden_vectors: np.ndarray
    hidden_weights: np.ndarray

    @classmethod
    def standardising(
        cls, rows: np.ndarray, labels: np.ndarray, views: dict[str, int]
    ) -> "MultiviewRidge":
        """An unfitted model that knows the views' means and spreads, from a sample of chips."""
        names, ends, none = np.array(list(views)), np.cumsum(list(views.values())), np.empty(0)
        mean, scale = rows.mean(axis=0), np.ones(rows.shape[1], np.float32)
        model = cls(none, none, none, mean, 0.0, False, names, ends, none, scale, *[none] * 4)
        pairs = [view.reshape(len(rows), 1, 2, -1) for view in model._split(rows, outlines=True)]
        model.mirror = not ridge.mirroring_confuses(list(np.concatenate(pairs, axis=3)), labels)
        if model.mirror:  # The part that mirroring negates then has a mean of zero.
            for view in model._split(mean, outlines=True):
                view[len(view) // 2 :] = 0
        spreads = model._split(rows.std(axis=0), outlines=False)
        for view, spread in zip(model._split(scale, outlines=False), spreads, strict=True):
            view[:] = 1 / ((spread + 0.1 * spread.mean() + 1e-3) * np.sqrt(len(spread)))
        return model

    @property
    def is_outline(self) -> np.ndarray:
        return np.char.startswith(self.names, "outline")

    @property
    def outline_alone(self) -> Mixture:
        return Mixture(tuple(self.is_outline.astype(float)))

    def trials(self, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Trials:
        return Trials(*self._unit_views(rows), labels, groups, self.mirror)

    def fit_mixture(
        self,
        features: list[np.ndarray],
        hidden: int,
        labels: np.ndarray,
        groups: np.ndarray,
        mixture: Mixture,
    ) -> Calibration:
        """Fit on chips whose last `hidden` copies are partly hidden, and calibrate on the scores
        of chips that are left out with their twins and copies."""
        self.gamma, self.shares = mixture.gamma, np.divide(mixture.shares, sum(mixture.shares))
        whole, partial = np.split(self._embed(features), [len(features[0]) - hidden], axis=1)
        self.source = np.repeat(np.arange(len(whole)), whole.shape[1])
        self.vectors, self.hidden_vectors = (v.reshape(-1, 2, DIMENSIONS) for v in (whole, partial))
        # An image counts once, however many twins it has.
        twins = np.bincount(groups)[groups]
        ridges = mixture.ridge * twins
        held = _whole_groups(groups, HELD_OUT_VECTORS // whole.shape[1])
        weights, scores = self._regression(whole, labels, groups, ridges, held)
        gains = rare_class_gains(np.bincount(labels, 1 / twins), scores, labels[held])
        self.weights = _less_row_means(gains * weights)
        if hidden:
            weights, _ = self._regression(partial, labels, groups, ridges, held[:0])
            self.hidden_weights = _less_row_means(gains * weights)
        return self._calibration(_less_row_means(gains * scores), held, labels, groups)

    def assess(self, features: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        vectors = self.embedded(np.concatenate(features))
        likeness = self.kernel(vectors, self.vectors)
        scores = likeness @ self.weights
        familiarity = self.familiarity(scores, likeness)
        if len(self.hidden_vectors):
            to_hidden = self.kernel(vectors, self.hidden_vectors)
            lead = np.log(ridge.nearness(to_hidden, 10) / ridge.nearness(likeness, 10))
            share = special.expit(1 + lead / GATE_WIDTH)
            scores += share[:, None] * (to_hidden @ self.hidden_weights - scores)
        return scores, familiarity

    def embedded(self, features: np.ndarray) -> np.ndarray:
        kept, negated = self._weighted(features)
        return np.stack([kept @ self.kept_basis, negated @ self.negated_basis], axis=1)

    def without(self, features: np.ndarray, view: int) -> np.ndarray:
        """The features with one view made that of an average chip."""
        start, end = np.r_[0, self.ends][view : view + 2]
        features = features.copy()
        features[:, start:end] = self.mean[start:end]
        return features

    def diagnostics(self) -> dict[str, float]:
        return {"views": int(np.count_nonzero(self.shares))}

    def _regression(
        self,
        vectors: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray,
        ridges: np.ndarray,
        held: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Weights for (chips, copies, 2, length) vectors, and held-out scores of the chips `held`."""
        copies, targets = vectors.shape[1], np.eye(labels.max() + 1, dtype=np.float32)[labels]
        weights = np.zeros((len(vectors), copies, targets.shape[1]), np.float32)
        scores = np.zeros((len(held), targets.shape[1]))
        by_group = np.argsort(groups, kind="stable")
        systems = ridge.deal(labels[by_group], ridge.MAX_VECTORS // copies)
        with progress.task("systems", len(systems)) as task:
            for system in systems:
                inside = np.isin(held, by_group[system])
                chips = np.r_[np.setdiff1d(by_group[system], held), held[inside]]
                rows, own = chips.repeat(copies), np.concatenate(vectors[chips])
                factor = ridge.cholesky(self.gram(own), copies * ridges[rows])
                solved = ridge.solve(factor, targets[rows])
                weights[chips] += solved.reshape(len(chips), copies, -1)
                if inside.any():
                    errors = ridge.held_out_errors(
                        factor, solved, groups[held[inside]].repeat(copies)
                    )
                    scores[inside] += targets[held[inside]] - errors[::copies]
                del factor
                scores[~inside] += self.kernel(vectors[held[~inside], 0], own) @ solved
                task.done += 1
        return np.concatenate(weights) / len(systems), scores / len(systems)

    def _calibration(
        self, scores: np.ndarray, held: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> Calibration:
        vectors = self.vectors[np.searchsorted(self.source, held)]

        def familiarity(block: np.ndarray) -> np.ndarray:
            likeness = self.kernel(vectors[block], self.vectors)
            likeness[groups[held[block], None] == groups[self.source]] = 0
            return self.familiarity(scores[block], likeness)

        found = np.concatenate(
            list(parallel.map_blocks(familiarity, np.arange(len(held)), 64, True))
        )
        fair = has_peers(labels, groups)[held]
        return Calibration.fit(scores[fair], found[fair], labels[held][fair])

    def _embed(self, features: list[np.ndarray]) -> np.ndarray:
        sample = np.concatenate(features[: HELD_OUT_VECTORS // len(features[0])])
        self.kept_basis, self.negated_basis = map(_principal_axes, self._weighted(sample))
        blocks = parallel.map_blocks(
            lambda b: self.embedded(np.concatenate(b)), features, 128, True
        )
        return np.concatenate(list(blocks)).reshape(len(features), -1, 2, DIMENSIONS)

    def _weighted(self, rows: np.ndarray) -> list[np.ndarray]:
        roots = np.sqrt(self.shares, dtype=np.float32)
        return [
            np.hstack([root * view for root, view in zip(roots, part, strict=True) if root])
            for part in self._unit_views(rows)
        ]

    def _unit_views(self, rows: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        kept, negated = [], []
        rows = rows - self.mean
        rows *= self.scale
        views = np.split(rows, self.ends[:-1], axis=1)
        for view, is_outline in zip(views, self.is_outline, strict=True):
            # With a constant beside it, a unit vector still tells how far from the mean it lay.
            view = ridge.unit_rows(
                view if is_outline else np.pad(view, [(0, 0), (1, 0)], constant_values=1)
            )
            middle = view.shape[1] // 2 if is_outline else view.shape[1]
            kept.append(view[:, :middle])
            negated.append(view[:, middle:])
        return kept, negated

    def _split(self, columns: np.ndarray, outlines: bool) -> list[np.ndarray]:
        views = np.split(columns, self.ends[:-1], axis=-1)
        return [views[index] for index in np.flatnonzero(self.is_outline == outlines)]


def trial_sample(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The first chips of each class in turn, with few twins of any image."""
    chips = np.flatnonzero(_places(groups) < TRIAL_TWINS)
    count = np.clip(TRIAL_CHIPS_A_CLASS * (labels.max() + 1), *TRIAL_CHIPS)
    return np.sort(chips[np.argsort(_places(labels[chips]), kind="stable")[:count]])


def rare_class_gains(counts: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Factors on the scores of classes under half the size of the largest.

    Regression shrinks a class's scores as others crowd it, and the root of the ratio undoes that.
    Where classes overlap it would cost accuracy, which these held-out scores show.
    """
    ratios = np.maximum(counts.max() / (2 * counts), 1).astype(np.float32)
    choices = np.array([ratios**power for power in (0.5, 0.25, 0)])
    right = np.array([np.mean((gains * scores).argmax(axis=1) == labels) for gains in choices])
    return choices[right >= right.max() - RARE_CLASSES_COST][0]


def _less_row_means(by_class: np.ndarray) -> np.ndarray:
    return by_class - by_class.mean(axis=1, keepdims=True)


def _places(keys: np.ndarray) -> np.ndarray:
    """How many earlier items share each one's key."""
    return pd.Series(keys).groupby(keys).cumcount().to_numpy()


def _whole_groups(groups: np.ndarray, count: int) -> np.ndarray:
    """The chips of the first groups, until there are at least `count`."""
    return np.flatnonzero(groups <= np.sort(groups)[:count][-1])


@parallel.serial_libraries()
def _principal_axes(rows: np.ndarray) -> np.ndarray:
    """(length, DIMENSIONS) orthonormal columns, and columns of zeros past the rows' rank."""
    axes = np.zeros((rows.shape[1], DIMENSIONS), np.float32)
    if rank := min(DIMENSIONS, *rows.shape):
        axes[:, :rank] = randomized_svd(rows, rank, n_iter=1, random_state=0)[2].T
    return axes
