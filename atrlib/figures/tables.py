"""Tables of scores, ours beside the published ones."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.metrics import precision_recall_fscore_support

from atrlib.estimators.inputs import best_labels, unjudged_label
from atrlib.evaluation import confusion, paired_test, select, settings_table, summarise
from atrlib.evaluation.masks import MEASURES
from atrlib.evaluation.scorecard import Scorecard
from atrlib.figures import words
from atrlib.figures.papers import papers, published_accuracy
from atrlib.figures.style import caption
from atrlib.runs.store import Run

Results = Run | xr.Dataset


def predictions_of(results: Results) -> xr.Dataset:
    return results.predictions if isinstance(results, Run) else results


def listed(results: Results | Iterable[Results]) -> list[Results]:
    return [results] if isinstance(results, Results) else list(results)


def scores(results: Results | Iterable[Results]) -> pd.DataFrame:
    """The summaries of some runs, with any published accuracy, diagnostics and settings."""
    tables = []
    for one in listed(results):
        predictions = predictions_of(one)
        table = summarise(predictions).round({"spread": 9})  # Equal scores leave rounding noise.
        table = table.join(published_accuracy(predictions), on=["method", "condition"])
        fits = [name for name, values in predictions.items() if values.dims[-1:] == ("repeat",)]
        fits = [name for name in fits if name != "tuned"]
        means = predictions[[*fits, "features"]].mean(["repeat", "chip"]).astype(float)
        means = means.reset_coords(drop=True).to_dataframe(["method", "condition"])
        table = table.join(means, on=["method", "condition"])
        table = table.merge(settings_table(predictions), on="method", suffixes=("", "_setting"))
        tables.append(table.assign(run=one.name if isinstance(one, Run) else ""))
    return pd.concat(tables, ignore_index=True)


def with_interval(table: pd.DataFrame) -> pd.Series:
    cells = [
        f"{row.accuracy:.2f} ({row.low:.1f}\N{EN DASH}{row.high:.1f})" for row in table.itertuples()
    ]
    return pd.Series(cells, table.index)


def beside_published(table: pd.DataFrame, *more: str) -> pd.DataFrame:
    """Lay out rows of `scores` for reading, with the columns in `more` at the end."""
    shown = pd.DataFrame({"data": table.data + " (" + table.origin + ")"})
    shown["protocol"], shown["method"] = table.protocol, table.method.map(words.method_words)
    if set(table.condition) != {"clean"}:
        shown["condition"] = table.condition.map(words.condition_words)
    shown["ours, % (95% interval)"] = with_interval(table)
    if table.twinned.any():
        shown["without twins, %"] = table.twin_free.where(table.twinned > 0)
    if table.published.notna().any():
        shown["published, %"] = table.published
    if table.unjudged.any():
        shown["unjudged"] = table.unjudged.map("{:g}".format)
    return shown.join(table[list(more)].rename(columns=lambda name: name.replace("_", " ")))


def confusion_beside_published(run: Run, methods: Sequence[str]) -> pd.DataFrame:
    printed = papers()["confusion"].get(run.info["protocol"], {})
    reproduced = published_accuracy(run.predictions).index.get_level_values("method")
    tables = {}
    for method in methods:
        tables[method] = confusion(run.predictions, method).add_prefix("ours ")
        if method in printed and method in reproduced:
            theirs = pd.DataFrame(
                printed[method], printed["classes"], printed["classes"], dtype=float
            )
            tables[method] = tables[method].join(theirs.sort_index(axis=1).add_prefix("published "))
    table = pd.concat(tables, names=["method", "true"]).rename_axis(columns=None).reset_index()
    table.insert(0, "data", caption(run.info))
    return table


def comparisons(
    runs: Results | Iterable[Results], pairs: Sequence[tuple[str, str]]
) -> pd.DataFrame:
    """A paired test of each pair of methods, under each condition of each run that tested both.

    >>> comparisons(run, [("mine", "mskd-msrc")])
    """
    rows = []
    for predictions in map(predictions_of, listed(runs)):
        for condition, pair in product(predictions.condition.values, pairs):
            sides = [select(predictions, m, condition) for m in pair if m in predictions.method]
            if len(sides) == 2 and all(side.tested.any() for side in sides):
                about = {"data": caption(predictions.attrs), "condition": condition}
                names = {"first": pair[0], "second": pair[1]}
                rows.append(about | names | paired_test(*sides)._asdict())
    return pd.DataFrame(rows)


def class_table(
    results: Results, method: str | None = None, condition: str | None = None
) -> pd.DataFrame:
    """Precision, recall and F1 in per cent for each true class, and their mean over the classes.

    The method and the condition are by default the first. Repeats are pooled, and `chips` is the
    mean number tested in one. An unjudged chip lowers its class's recall, and no precision.

    >>> save_table(class_table(run, "mskd-msrc"), "paper/classes")
    """
    case = select(predictions_of(results), method, condition)
    tested = case.tested.values
    truth, guesses = (
        np.broadcast_to(case.truth, tested.shape)[tested],
        case.prediction.values[tested],
    )
    classes = np.unique(truth)
    *rates, chips = precision_recall_fscore_support(truth, guesses, labels=classes, zero_division=0)
    rates = 100 * np.transpose(rates)
    return pd.DataFrame(
        np.vstack([rates, rates.mean(axis=0)]),
        pd.Index([*classes, "mean of the classes"], name="class"),
        ["precision, %", "recall, %", "F1, %"],
    ).assign(chips=np.rint(np.append(chips, chips.sum()) / len(tested)).astype(int))


def scorecard(runs: Iterable[Run]) -> Scorecard:
    """Gather the saved parts of one or more audits of the same chips."""
    parts: dict[str, list[xr.Dataset]] = {}
    for run in runs:
        parts.setdefault(run.info["experiment"].removeprefix("audit-"), []).append(run.predictions)
    return Scorecard({name: side_by_side(group) for name, group in parts.items()})


def side_by_side(results: Iterable[Results]) -> xr.Dataset:
    """Join the predictions of different methods on the same chips, over the repeats they share."""
    kept = [predictions_of(one).drop_vars("tuned", errors="ignore") for one in results]
    joined = xr.concat(kept, "method", "minimal", "minimal", compat="equals", join="inner")
    return joined.drop_duplicates("method")


def mask_agreement(run: Run) -> pd.DataFrame:
    """The means of a `MaskAgreement` measurement, in per cent, over the chips that have one."""
    measured = run.predictions.reset_coords(drop=True)[[f"mask_{name}" for name in MEASURES]]
    table = measured.to_dataframe().dropna().groupby("mask", sort=False)
    return table.mean().astype(float).set_axis(MEASURES, axis=1).assign(chips=table.size())


def report_scores(results: Results) -> None:
    """Print the scores, anything that qualifies them, and where they are kept."""
    about = predictions_of(results).attrs
    table = scores(results)
    shown = beside_published(table).drop(columns=["data", "protocol"])
    shown.update(table[["method", "condition"]])  # As they are typed, so that they can be copied.
    print(f"\n{caption(about)}")
    print(shown.to_string(index=False, na_rep="", float_format="{:.2f}".format))
    for name in table.method[table.unjudged == table.chips].unique():
        print(f"{name} could tell no chip's class, so it gave no answers.")
    if about["deviations"]:
        print(f"Not the standard protocol: {about['deviations']}.")
    if about["notes"]:
        print(about["notes"])
    if about["data"] == "isar-sim":
        print(
            "These data are simulated. For real ones, fetch MSTAR: `make data` or `atrlib fetch mstar`."
        )
    if isinstance(results, Run):
        print(f"The run is in {results.folder}")


def label_table(model: Any, chips: xr.DataArray, keep: float = 0.95) -> pd.DataFrame:
    """Each chip's path, label, best guess, probability and class scores, from a method of ours.

    The label is "unknown" where `model.knows(chips, keep)` is not. A model with no calibration
    refuses only what it cannot judge, and has no probabilities.
    """
    (scores, familiarity), classes = model.assess(chips), model.classes_.astype(str)
    guesses = pd.Series(best_labels(scores, classes))
    table = pd.DataFrame({"path": chips.path.values, "label": guesses, "best guess": guesses})
    table["probability"] = np.nan
    if hasattr(model, "knows") and (calibration := model.calibration()).familiarities.size:
        table["label"] = guesses.where(
            familiarity >= calibration.threshold(keep), unjudged_label(classes)
        )
        table["probability"] = calibration.probabilities(scores).max(axis=1)
    return table.join(pd.DataFrame(scores, columns=[f"score {name}" for name in classes]))
