"""Predictions that were made elsewhere, as a method."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from atrlib import workbench
from atrlib.data.listing import read_listing
from atrlib.evaluation.trial import pixel_digests


def read_predictions(file: workbench.PathLike, chips: xr.DataArray) -> FrozenEstimator:
    """Read a CSV file of predictions as a frozen method, for `evaluate` or `record`.

    file: has the columns `path` and `label`, the predicted one, and perhaps `score <class>` for
        each class. A path ends with the chip's own.
    chips: those that the paths name.

    >>> atrlib.evaluate({"theirs": atrlib.read_predictions("theirs.csv", test)}, train, test)
    """
    table = pd.DataFrame(read_listing(Path(file)))
    if "label" not in table or table.label.isna().any():
        raise ValueError(f"{file} needs a predicted `label` for every path.")
    digests = dict(zip(chips.path.values.tolist(), pixel_digests(chips).tolist(), strict=True))
    table.index = pd.Index([_ending(path, digests) for path in table.path])
    table = table[table.index != ""]
    if table.empty or table.index.has_duplicates:
        fault = f"names {table.index[table.index.duplicated()][0]} twice" if len(table) else ""
        fault = fault or f"names none of these chips, whose paths are like {next(iter(digests))!r}"
        raise ValueError(f"{file} {fault}.")
    table = table.rename(index=digests).groupby(level=0).first()
    scores = table.filter(regex="^score[ _]").rename(columns=lambda name: name[len("score ") :])
    try:
        return FrozenEstimator(Answers(table.label, scores.astype(float)))
    except ValueError as error:
        raise ValueError(f"A score in {file} is not a number: {error}.") from error


@dataclass(eq=False, repr=False)
class Answers(ClassifierMixin, BaseEstimator):
    """Labels and scores by the digest of a chip's pixels, which is all that a method gets."""

    reads = ("images",)
    labels: pd.Series
    scores: pd.DataFrame

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.scores.columns if self.scores.size else self.labels.unique(), str)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any) -> Self:
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return self.scores.loc[self._listed(X)].to_numpy()

    def predict(self, X: Any) -> np.ndarray:
        return self.labels[self._listed(X)].to_numpy(str)

    def _listed(self, X: Any) -> np.ndarray:
        digests = pixel_digests(X)
        if absent := (~np.isin(digests, self.labels.index)).sum():
            raise ValueError(
                f"The file of predictions lacks {absent} of the test chips. It must list them all, "
                "and it cannot serve a condition that changes their pixels."
            )
        return digests


def _ending(path: str, known: dict[str, str]) -> str:
    """The longest end of a path that is a chip's, or "" if none is."""
    parts = path.split("/")
    ends = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((end for end in ends if end in known), "")
