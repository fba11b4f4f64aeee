"""Predictions that were made elsewhere, as a method."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from atrlib import workbench
from atrlib.data.listing import read_listing
from atrlib.estimators.base import STAGES, Judgement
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
    paths = [normalize("NFC", path) for path in chips.path.values.tolist()]
    digests = dict(zip(paths, pixel_digests(chips).tolist(), strict=True))
    table.index = pd.Index([_ending(normalize("NFC", path), digests) for path in table.path])
    table = table[table.index != ""]
    if table.empty or table.index.has_duplicates:
        fault = f"names {table.index[table.index.duplicated()][0]} twice" if len(table) else ""
        fault = fault or f"names none of these chips, whose paths are like {next(iter(digests))!r}"
        raise ValueError(f"{file} {fault}.")
    table = table.rename(index=digests).groupby(level=0).first()
    classes = {*table.label, *chips.label.values.tolist()}
    scores = table.filter(regex="(?i)^score[ _]").replace(",", ".", regex=True)
    scores = scores.rename(columns=lambda heading: _class_named(heading[len("score ") :], classes))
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

    def predict(self, X: Any) -> np.ndarray:
        return self.judge(X).labels

    def judge(self, X: Any) -> Judgement:
        """The file's labels stand, whatever its scores say."""
        digests = pixel_digests(X)
        if absent := (~np.isin(digests, self.labels.index)).sum():
            raise ValueError(
                f"The file of predictions lacks {absent} of the test chips. It must list them all, "
                "and it cannot serve a condition that changes their pixels."
            )
        scores = self.scores.reindex(digests, columns=self.classes_).to_numpy()
        unknown = np.full((len(digests), len(STAGES)), np.nan)
        return Judgement(self.labels[digests].to_numpy(str), scores, unknown[:, 0], unknown)


def _class_named(heading: str, classes: set[str]) -> str:
    """The class that a heading names, in any letter case."""
    heading = normalize("NFC", heading)
    alike = [name for name in classes if name.casefold() == heading.casefold()]
    return alike[0] if len(alike) == 1 else heading


def _ending(path: str, known: dict[str, str]) -> str:
    """The longest end of a path that is a chip's, or "" if none is."""
    parts = path.split("/")
    ends = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((end for end in ends if end in known), "")
