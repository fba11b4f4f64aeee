"""Plots of results. Each names its data, and says if they are simulated."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import NullFormatter
from sklearn.metrics import auc, roc_curve

from atrlib.evaluation import confusion, select
from atrlib.evaluation.scorecard import Scorecard
from atrlib.figures.export import Exporter
from atrlib.figures.style import COLUMN, PAGE, Plot, caption, look, panels, styled
from atrlib.figures.tables import Results, beside_published, predictions_of, report_scores, scores
from atrlib.runs.store import Run


def show_run(run: Run) -> None:
    """Print a run's scores, and show its plots and save them in its `figures` folder."""
    report_scores(run)
    export, table = Exporter(run.folder), scores(run)
    export("scores", plot_scores(table))
    export("scores", beside_published(table))
    export("confusion", plot_confusion(run, list(run.predictions.method.values[:6])))


@styled
def plot_confusion(
    results: Results, methods: Sequence[str] | None = None, condition: str | None = None
) -> Plot:
    """Confusion matrices in per cent of each true class, by default of every method."""
    import seaborn

    predictions = predictions_of(results)
    methods = list(predictions.method.values if methods is None else methods)
    condition = condition or str(predictions.condition.values[0])
    cols = min(len(methods), 2)
    rows, classes = -(-len(methods) // cols), len(set(predictions.truth.values))
    title = caption(predictions.attrs) + f", {condition}" * (condition != "clean")
    height = rows * min(1.3 + 0.2 * classes, 3.4) + 0.2
    figure, axes = panels(PAGE if cols > 1 else COLUMN, height, rows, cols, title)
    for axis, method in zip(axes, methods, strict=False):
        table = confusion(predictions, method, condition)
        labels = (
            table.map(lambda rate: f"{rate:.0f}" if rate >= 0.5 else "") if classes <= 16 else False
        )
        seaborn.heatmap(
            table, ax=axis, vmin=0, vmax=100, cmap="Blues", cbar=False, annot=labels, fmt="",
            annot_kws={"size": 6.5}, xticklabels=True, yticklabels=True,
        )  # fmt: skip
        axis.tick_params(axis="x", rotation=90 if classes > 5 else 0, length=0)
        axis.tick_params(axis="y", rotation=0, length=0)
        axis.set_title(method)
    for axis in axes[len(methods) :]:
        axis.set_axis_off()
    return figure


@styled
def plot_scores(table: pd.DataFrame, rows: str | None = None) -> Plot:
    """Accuracy with its interval, from `scores`, and a cross for each published value."""
    rows = rows or next(
        (name for name in ("protocol", "condition") if table[name].nunique() > 1), "method"
    )
    height = 0.9 + 0.2 * table[rows].nunique() + 0.05 * len(table)
    figure, (axis,) = panels(
        PAGE if rows != "method" else COLUMN * 1.3, height, title=_title(table)
    )
    _draw_dots(axis, table, rows)
    if axis.get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=3)
    return figure


@styled
def plot_lines(
    table: pd.DataFrame,
    x: str,
    y: str = "accuracy",
    by: str = "method",
    band: tuple[str, str] | None = ("low", "high"),
    log: str = "",
    ylabel: str = "Accuracy, % (95% interval)",
) -> Plot:
    """One line for each value of `by`. `log` names the logarithmic axes: "x", "y" or "xy"."""
    figure, (axis,) = panels(COLUMN, 2.5 + 0.13 * table[by].nunique(), title=_title(table))
    _draw_lines(axis, table, x, y, by, band, log)
    axis.set_ylabel(ylabel)
    if table[by].nunique() > 1:
        figure.legend(loc="outside lower center", ncols=1 + (table[by].str.len().max() < 28))
    return figure


@styled
def plot_roc(results: Results, methods: Mapping[str, str]) -> Plot:
    """The ROC of the difference of the two classes' scores. `methods` maps each to its legend."""
    predictions = predictions_of(results)
    figure, (axis,) = panels(COLUMN, 3, title=caption(predictions.attrs))
    negative, positive = predictions["class"].values
    for index, (method, label) in enumerate(methods.items()):
        case = select(predictions, method).isel(repeat=0)
        margin = np.nan_to_num(case.score.values[:, 1] - case.score.values[:, 0])
        false, true, _ = roc_curve(case.truth.values == positive, margin)
        line = {"color": look(index)["color"], "linestyle": ("-", "--", ":")[index % 3]}
        axis.plot(100 * false, 100 * true, label=f"{label} (area {auc(false, true):.4f})", **line)
    axis.set(xlabel=f"{negative} taken for {positive}, %", ylabel=f"{positive} recognised, %")
    axis.set(xlim=(-0.5, 20), ylim=(80, 100.5))
    axis.legend(loc="lower right")
    return figure


@styled
def plot_scorecard(card: Scorecard) -> Plot:
    """An audit on one page."""
    table = card.table()
    figure = Plot(figsize=(PAGE, 9.3), layout="constrained")
    about = next(iter(card.parts.values())).attrs
    figure.suptitle(f"Audit on {about['data']} ({about['origin']})")
    axes: Any = figure.subfigures(2, height_ratios=[2.7, 1])
    tests, (learning, aspect, rejection) = axes[0].subplots(), axes[1].subplots(1, 3)
    order = list(dict.fromkeys(table.method)) if len(table) else []

    if len(table):
        _draw_dots(tests, table[table.part != "learning"], "test", order)
        axes[0].legend(loc="outside upper center", ncols=4)
    if "learning" in card.parts:
        _draw_lines(
            learning, scores(card.parts["learning"]), "training_chips", log="x", order=order
        )
        learning.set_ylabel("Accuracy, %")
    if len(by_aspect := card.by_aspect()):
        _draw_lines(aspect, by_aspect, "azimuth", order=order)
        aspect.set(xlabel="Azimuth, degrees", ylabel="Accuracy, %", xticks=range(0, 360, 90))
    curves = card.rejection()
    for index, row in enumerate(curves.itertuples()):
        colour = look(order.index(row.method) if row.method in order else 0)["color"]
        dashes = ("-", "--", ":", "-.")[index % curves.confuser.nunique() % 4]
        label = f"{row.confuser} ({row.auc:.2f})"
        rejection.plot(
            100 * row.false_alarms, 100 * row.detections, dashes, color=colour, label=label
        )
    if len(curves):
        rejection.set(xlabel="Confusers accepted, %", ylabel="Known targets accepted, %")
        rejection.legend(loc="lower right", fontsize=5.5, title="Confuser (area)", title_fontsize=6)
    for axis, title in (
        (learning, "Fewer training chips"),
        (aspect, "Aspect"),
        (rejection, "Rejection"),
    ):
        axis.set_title(title if axis.has_data() else f"{title}: not tested")
        axis.axis("on" if axis.has_data() else "off")
    found = [flaw[:140] for flaw in card.flaws()[:4]]
    figure.supxlabel("\n".join(found) or "No chip is in both a training and a test set.", size=7)
    return figure


def _title(table: pd.DataFrame) -> str:
    protocols = table.protocol.unique()
    data = ", ".join(dict.fromkeys(table.data + " (" + table.origin + ")"))
    return f"{data}, {protocols[0]}" if len(protocols) == 1 else data


def _draw_dots(axis: Any, table: pd.DataFrame, rows: str, order: Sequence[str] = ()) -> None:
    names, methods = list(dict.fromkeys(table[rows])), list(order or dict.fromkeys(table.method))
    for index, method in enumerate(methods):
        mine = table[table.method == method]
        offset = 0 if rows == "method" else 0.7 * ((index + 0.5) / len(methods) - 0.5)
        y = np.array([names.index(name) for name in mine[rows]]) + offset
        errors = (mine.accuracy - mine.low).clip(0), (mine.high - mine.accuracy).clip(0)
        label = None if rows == "method" else method
        axis.errorbar(mine.accuracy, y, xerr=errors, linestyle="", label=label, **look(index))
        if "published" in mine:
            axis.plot(mine.published, y, "x", color=look(index)["color"], markersize=5)
    if "published" in table and table.published.notna().any():
        axis.plot([], [], "kx", label="published")
    for row in range(0, len(names), 2):
        axis.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    axis.set_yticks(range(len(names)), names)
    axis.set(ylim=(len(names) - 0.5, -0.5), xlabel="Accuracy, % (95% interval)")
    axis.grid(axis="x", color="0.85", linewidth=0.5)


def _draw_lines(
    axis: Any,
    table: pd.DataFrame,
    x: str,
    y: str = "accuracy",
    by: str = "method",
    band: tuple[str, str] | None = ("low", "high"),
    log: str = "",
    order: Sequence[str] = (),
) -> None:
    for index, name in enumerate(order or dict.fromkeys(table[by])):
        line = table[table[by] == name].sort_values(x)
        axis.plot(line[x], line[y], label=name, **look(index))
        if band:
            colour = look(index)["color"]
            axis.fill_between(line[x], line[band[0]], line[band[1]], color=colour, alpha=0.15, lw=0)
    axis.set_xlabel(x.replace("_", " ").capitalize())
    for letter in log:
        axis.set(**{f"{letter}scale": "log"})
        # The usual labels are mathematical text, which the style turns off.
        getattr(axis, f"{letter}axis").set_major_formatter(lambda value, _: f"{value:g}")
        getattr(axis, f"{letter}axis").set_minor_formatter(NullFormatter())
    if table[x].nunique() <= 6:
        axis.set_xticks(sorted(table[x].unique()))
        axis.tick_params(axis="x", which="minor", length=0)
