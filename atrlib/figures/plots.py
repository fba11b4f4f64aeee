"""Plots of results. Each names its data, and says if they are simulated.

Every plot takes `width` in inches (`COLUMN` and `PAGE` are a journal's), `title` (your own words,
or False for none) and `ax` (Matplotlib axes to draw in), and returns the figure.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator
from sklearn.metrics import auc, roc_curve

from atrlib import specs
from atrlib.evaluation import confusion, select
from atrlib.figures import words
from atrlib.figures.export import save_figure, save_table, show_saved
from atrlib.figures.style import (
    COLUMN,
    DASHES,
    PAGE,
    Sheet,
    Title,
    caption,
    chosen_title,
    look,
    styled,
    text_inches,
    wrapped,
)
from atrlib.figures.tables import (
    Results,
    beside_published,
    listed,
    predictions_of,
    report_scores,
    scores,
)
from atrlib.runs.store import Run

Methods = str | Sequence[str] | Mapping[str, str] | None  # A mapping gives each its label.
MATRICES_SHOWN = 6
ACCURACY = "Accuracy, % (95% interval)"
# The other columns of `scores` that are marked beside an accuracy: their labels and markers.
MARKS: dict[str, tuple[str, dict[str, Any]]] = {
    "published": ("published", {"marker": "x", "markersize": 5}),
    "twin_free": ("without twins", {"marker": "o", "markersize": 5, "fillstyle": "none"}),
    "folds": ("each fold", {"marker": "|", "markersize": 4, "markeredgewidth": 0.7}),
}


def show_run(run: Run) -> None:
    """Print a run's scores, and show its plots. Both are saved in its `figures` folder."""
    report_scores(run)
    folder, predictions = run.folder / "figures", run.predictions
    if not (folder / "confusion.png").exists():  # Written last. A run never changes.
        methods = list(predictions.method.values[:MATRICES_SHOWN])
        conditions = list(predictions.condition.values[: MATRICES_SHOWN // len(methods)])
        save_table(beside_published(scores(run)), folder / "scores")
        save_figure(plot_scores(run), folder / "scores")
        save_figure(plot_confusion(run, methods, conditions), folder / "confusion")
    for name in "scores", "confusion":
        show_saved(folder / name)


@styled
def plot_scores(
    table: pd.DataFrame | Results | Iterable[Results],
    rows: str | None = None,
    *,
    width: float | None = None,
    title: Title = True,
    ax: Any = None,
) -> Figure:
    """Accuracy with its 95% interval, beside any published and twin-free accuracy.

    table: rows of `scores`, or runs or predictions, whose folds are then marked too.
    rows: the column that names the rows; by default, whichever of the data, protocol and
        condition vary, or else the method.

    >>> plot_scores(run, width=COLUMN, title=False)
    """
    if not isinstance(table, pd.DataFrame):
        table = pd.concat(map(_scores_with_folds, listed(table)), ignore_index=True)
    shared, tests = words.about(table)
    if rows is None:
        labels = tests if tests.nunique() > 1 else _labels(table, "method")
    else:
        labels = _labels(table, rows)
    by_method = labels.equals(_labels(table, "method"))
    width = width or (COLUMN if by_method else PAGE)
    table = table.assign(row=[wrapped(label, 0.42 * width, 7) for label in labels])
    sheet = Sheet(width, 0.55 + dots_height(table), chosen_title(title, shared), ax)
    methods, marks = draw_dots(sheet.axes[0], table)
    sheet.legend(marks if by_method else methods + marks)
    return sheet.figure


@styled
def plot_lines(
    table: pd.DataFrame,
    x: str,
    y: str = "accuracy",
    by: str = "method",
    band: tuple[str, str] | None = ("low", "high"),
    log: str = "",
    ylabel: str = ACCURACY,
    *,
    xlabel: str | None = None,
    width: float = COLUMN,
    title: Title = True,
    ax: Any = None,
) -> Figure:
    """The column `y` of `scores` against the column `x`, with one line for each value of `by`.

    band: the two columns to shade between, or None.
    log: the logarithmic axes: "x", "y" or "xy".

    Where a line has several rows at one `x`, such as folds, each is a small dot, the line runs
    through their mean and the band covers them all.

    >>> plot_lines(scores(run), "training_chips", log="x")
    """
    named = {"data", "origin", "protocol", "condition"} <= set(table)
    usual = words.about(table)[0] if named else ""
    sheet = Sheet(width, min(0.68 * width, 3.2), chosen_title(title, usual), ax)
    lines = draw_lines(sheet.axes[0], table, x, y, by, band, log)
    sheet.axes[0].set(ylabel=ylabel, xlabel=xlabel or x.replace("_", " ").capitalize())
    sheet.legend(lines if len(lines) > 1 else [])
    return sheet.figure


@styled
def plot_confusion(
    results: Results,
    methods: Methods = None,
    condition: str | Sequence[str] | None = None,
    *,
    width: float | None = None,
    title: Title = True,
    ax: Any = None,
) -> Figure:
    """Confusion matrices in per cent of each true class, over all repeats and folds.

    methods: names, or a dict from name to label; by default, all.
    condition: one or several; by default, the first.

    >>> plot_confusion(run, "mskd-msrc", "gaussian(18)", width=COLUMN)
    """
    predictions = predictions_of(results)
    labels = _chosen(predictions, "method", methods)
    conditions = _chosen(predictions, "condition", condition or predictions.condition.values[:1])
    # A frozen method has no answers where the training chips change.
    cases = [
        (c, m) for c, m in product(conditions, labels) if select(predictions, m, c).tested.any()
    ]
    if not cases:
        raise ValueError(f"None of {list(labels)} was tested under {list(conditions)}.")
    width = width or (PAGE if len(cases) > 1 else COLUMN)
    cols = min(len(cases), max(int(width / 3), 1))
    rows, names = math.ceil(len(cases) / cols), np.unique(predictions.truth)
    longest = max(text_inches(name, 7) for name in names)
    upright = longest * len(names) > width / cols - longest - 0.4
    height = min(0.3 + 0.19 * len(names), 0.75 * width / cols) + 0.8 + (longest if upright else 0)
    usual = chosen_title(title, caption(predictions.attrs))
    sheet = Sheet(width, rows * height, usual, ax, rows, cols)
    for axis, (chosen, method) in zip(sheet.take(len(cases)), cases, strict=True):
        _draw_matrix(axis, confusion(predictions, method, chosen), upright)
        axis.set_xlabel(wrapped("Predicted, % of each true class", 0.8 * sheet.width / cols))
        if title or len(cases) > 1:
            heading = wrapped(f"{labels[method]}: {conditions[chosen]}", 0.8 * sheet.width / cols)
            axis.set_title(f"{axis.get_title()}\n{heading}".strip())
    return sheet.figure


@styled
def plot_roc(
    results: Results,
    methods: Methods = None,
    condition: str | None = None,
    *,
    positive: str | int | None = None,
    width: float = COLUMN,
    title: Title = True,
    ax: Any = None,
) -> Figure:
    """The ROC of one class's lead in score, over the tested chips of all repeats.

    methods: names, or a dict from name to label; by default, all that give scores.
    condition: by default, the first.
    positive: the class to tell from the rest; of two, by default the second.

    Chips that a method gave no score are left out, and counted in the key. The axes close in on
    the corner when all the curves are near it.

    >>> plot_roc(run, {"fractal-ssm": "Subspaces"}, "gaussian(18)")
    """
    predictions = predictions_of(results)
    classes = [str(name) for name in predictions["class"].values]
    if positive is None and len(classes) == 2:
        positive = classes[1]
    if (positive := str(positive)) not in classes:
        raise ValueError(f"Name the class to tell from the rest: positive= one of {classes}.")
    ((condition, condition_label),) = _chosen(
        predictions, "condition", condition or predictions.condition.values[:1]
    ).items()
    scored = predictions.score.notnull().any(["condition", "repeat", "chip", "class"]).values
    if methods is None and scored.any():
        methods = predictions.method.values[scored]

    usual = f"{caption(predictions.attrs)}, {condition_label}"
    sheet = Sheet(width, min(0.8 * width, 3.5), chosen_title(title, usual), ax)
    axis, curves, worst = sheet.axes[0], [], 0.0
    for index, (method, label) in enumerate(_chosen(predictions, "method", methods).items()):
        wanted, lead = _leads(select(predictions, method, condition), classes.index(positive))
        known = ~np.isnan(lead)
        if len(set(wanted[known])) < 2:
            raise ValueError(f"{method} has no scores for both {positive} and another class.")
        false, true, _ = roc_curve(wanted[known], lead[known], drop_intermediate=False)
        worst = max(worst, 100 * np.maximum(false, 1 - true).min())
        left_out = "" if known.all() else f", {(~known).sum()} unscored left out"
        label = f"{label} (area {auc(false, true):.4f}{left_out})"
        dashes, colour = DASHES[index % len(DASHES)], look(index)["color"]
        curves += axis.plot(100 * false, 100 * true, dashes, color=colour, label=label)
    reach = next((span for span in (5, 10, 20, 50) if 5 * worst <= span), 100)
    others = next(name for name in classes if name != positive) if len(classes) == 2 else "Others"
    axis.set(xlabel=f"{others} taken for {positive}, %", ylabel=f"{positive} recognised, %")
    axis.set(xlim=(-0.02 * reach, reach), ylim=(100 - reach, 100 + 0.02 * reach))
    sheet.legend(curves)
    return sheet.figure


def dots_height(table: pd.DataFrame) -> float:
    """The inches that `draw_dots` needs."""
    lines = max(len(label.split("\n")) for label in table.row)
    slots = table.groupby("row").size().max()
    return table.row.nunique() * max(0.08 + 0.12 * lines, 0.07 + 0.065 * slots)


def draw_dots(axis: Any, table: pd.DataFrame, order: Sequence[str] = ()) -> tuple[list, list]:
    """Draw each accuracy in its `row`. Returns the keys of the methods, and of the other marks."""
    table = table.reset_index(drop=True)
    names, methods = list(table.row.unique()), list(order or table.method.unique())
    # Whatever shares a row, methods or folds, gets a line of its own within it.
    within = table.method.map(methods.index).groupby(table.row)
    slots = within.transform("size")
    y = table.row.map(names.index) + 0.85 * ((within.rank(method="first") - 0.5) / slots - 0.5)
    keys, marks = [], {}
    for method, mine in table.groupby("method", sort=False):
        style, at = look(methods.index(method)), y[mine.index]
        axis.hlines(at, mine.low, mine.high, color=style["color"])
        keys += axis.plot(mine.accuracy, at, ls="", label=words.method_words(method), **style)
        for column in MARKS.keys() & set(table):
            values = mine[column].explode().dropna()
            if column == "twin_free":
                values = values[mine.twinned > 0]
            if len(values):
                label, marker = MARKS[column]
                below = 0.25 / slots[values.index] if column == "folds" else 0
                axis.plot(values, y[values.index] + below, ls="", color=style["color"], **marker)
                marks[label] = Line2D([], [], ls="", color="black", label=label, **marker)
    for row in range(0, len(names), 2):
        axis.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    axis.set_yticks(range(len(names)), names)
    axis.set(ylim=(len(names) - 0.5, -0.5), xlabel=ACCURACY)
    axis.tick_params(axis="y", length=0)
    axis.grid(axis="x", color="0.85", linewidth=0.5)
    return keys, [marks[label] for label in sorted(marks)]


def draw_lines(
    axis: Any,
    table: pd.DataFrame,
    x: str,
    y: str = "accuracy",
    by: str = "method",
    band: tuple[str, str] | None = ("low", "high"),
    log: str = "",
    order: Sequence[str] = (),
) -> list:
    """Draw as `plot_lines` does, and return the lines."""
    order, lines = list(order or table[by].unique()), []
    labels = dict(zip(table[by], _labels(table, by), strict=True))
    for name, rows in table.groupby(by, sort=False):
        style, at_each = look(order.index(name)), rows.groupby(x)
        mean = at_each[y].mean()
        lines += axis.plot(mean.index, mean, label=labels[name], **style)
        if len(rows) > len(mean):
            axis.plot(rows[x], rows[y], ".", color=style["color"], markersize=2)
        if band:
            low, high = at_each[band[0]].min(), at_each[band[1]].max()
            axis.fill_between(mean.index, low, high, color=style["color"], alpha=0.15, lw=0)
    for letter in log:
        axis.set(**{f"{letter}scale": "log"})
        # The usual labels are mathematical text, which the style turns off.
        getattr(axis, f"{letter}axis").set_major_formatter(lambda value, _: f"{value:g}")
        getattr(axis, f"{letter}axis").set_minor_locator(NullLocator())
    if "x" in log and table[x].nunique() <= 6:
        axis.set_xticks(sorted(table[x].unique()))
    return lines


def _draw_matrix(axis: Any, table: pd.DataFrame, upright: bool) -> None:
    rates, (rows, cols) = table.to_numpy(), table.shape
    axis.pcolormesh(range(cols), range(rows), rates, vmin=0, vmax=100, cmap="Blues")
    for row, col in np.argwhere(rates >= 0.5) if cols <= 16 else ():
        rate = rates[row, col]
        axis.text(
            col,
            row,
            ">99" if 99.5 <= rate < 100 else f"{rate:.0f}",  # Only a perfect class shows 100.
            size=6.5 if cols <= 11 else 5,
            color="white" if rate > 55 else "black",
            ha="center",
            va="center",
            in_layout=False,
        )
    axis.set_xticks(range(cols), table.columns, rotation=90 if upright else 0)
    axis.set_yticks(range(rows), table.index)
    axis.tick_params(length=0, labelsize=min(7, 160 / cols))
    axis.set(ylim=(rows - 0.5, -0.5), ylabel="True")
    axis.spines[:].set_visible(False)


def _leads(case: Any, positive: int) -> tuple[np.ndarray, np.ndarray]:
    """For each tested chip, whether it is of the class, and that class's score less the next best."""
    tested = case.tested.values
    score, truth = case.score.values[tested], np.broadcast_to(case.truth, tested.shape)[tested]
    rival = np.fmax.reduce(np.delete(score, positive, axis=1), axis=1)
    return truth == case["class"].values[positive], score[:, positive] - rival


def _scores_with_folds(results: Results) -> pd.DataFrame:
    table, predictions = scores(results), predictions_of(results)
    if "fold" not in predictions.coords:
        return table
    right = (predictions.prediction == predictions.truth).where(predictions.tested)
    each = 100 * right.groupby("fold").mean(["repeat", "chip"])
    folds = [
        each.sel({"method": row.method, "condition": row.condition}).values.tolist()
        for row in table.itertuples()
    ]
    return table.assign(folds=folds)


def _labels(table: pd.DataFrame, column: str) -> pd.Series:
    if column == "condition":
        return table.condition.map(words.condition_labels(table.condition.unique()))
    return table[column].map(words.method_words if column == "method" else str)


def _chosen(predictions: Any, dim: str, wanted: Any) -> dict[str, str]:
    """The wanted methods or conditions, each with its label."""
    known = [str(name) for name in predictions[dim].values]
    names = known if wanted is None else [wanted] if isinstance(wanted, str) else list(wanted)
    for name in map(str, names):
        if name not in known:
            raise ValueError(f"There is no {dim} {name!r} here.{specs.suggestion(name, known)}")
    in_words = words.method_words if dim == "method" else words.condition_words
    return dict(wanted) if isinstance(wanted, Mapping) else {n: in_words(n) for n in names}
