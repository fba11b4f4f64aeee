"""An audit's scorecard, drawn on one page."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from atrlib.evaluation.scorecard import Scorecard
from atrlib.figures import words
from atrlib.figures.plots import dots_height, draw_dots, draw_lines
from atrlib.figures.style import (
    DASHES,
    PAGE,
    Sheet,
    Title,
    chosen_title,
    look,
    styled,
    text_inches,
    wrapped,
)
from atrlib.figures.tables import scores

PANEL_HEIGHT = 1.7  # Inches.
FOOTNOTES = 6


@styled
def plot_scorecard(
    card: Scorecard, *, width: float = PAGE, title: Title = True, ax: Any = None
) -> Figure:
    """An audit on one page: accuracy in each test, a panel for each curve, and any flaws found.

    Each row and panel says how many chips it covers. `width` is in inches, `title` may be your own
    words or False, and `ax` is one Axes whose place the page takes.

    >>> plot_scorecard(atrlib.audit("fractal-ssm", chips))
    """
    if not card.parts:
        raise ValueError("This audit has no parts: the chips could serve none of those asked for.")
    order = list(dict.fromkeys(m for part in card.parts.values() for m in part.method.values))
    tests = card.table()
    if len(tests):
        tests = tests[tests.part != "learning"]
        rows = [f"{words.condition_words(row.test)} ({row.chips:,})" for row in tests.itertuples()]
        tests = tests.assign(row=[wrapped(row, 0.4 * width, 7) for row in rows])
    curves = {
        _draw_learning: scores(card.parts["learning"]) if "learning" in card.parts else [],
        _draw_aspect: card.by_aspect(),
        _draw_rejection: card.rejection(),
        _draw_reliability: card.reliability(),
        _draw_coverage: card.coverage(),
    }
    curves = {draw: table for draw, table in curves.items() if len(table)}
    cols = max(int(width / 2.3), 1)
    heights = [max(0.5 + 0.75 * dots_height(tests), PANEL_HEIGHT)] if len(tests) else []
    heights += [PANEL_HEIGHT * math.ceil(len(curves) / cols)] if curves else []
    if not heights:
        raise ValueError("This audit has nothing to draw: its methods gave no class scores.")

    about = next(iter(card.parts.values())).attrs
    usual = f"Audit on {about['data']} ({about['origin']})"
    sheet = Sheet(width, sum(heights), chosen_title(title, usual), ax, rows=len(heights) + 1)
    top, *places = sheet.take(len(heights) + 1)
    keys = [
        Line2D([], [], label=words.method_words(name), **look(index))
        for index, name in enumerate(order)
    ]
    if len(tests):
        keys += _draw_tests(_divided(places[0], 1, 1)[0], tests, order)
    axes = _divided(places[-1], len(curves), cols) if curves else []
    for axis, (draw, table) in zip(axes, curves.items(), strict=True):
        draw(axis, table, card, order)

    # The key has a place of its own, as one outside the panels would run into the title.
    ncols = max(
        int(sheet.width / (0.55 + max(text_inches(str(k.get_label()), 7) for k in keys))), 1
    )
    key_height = 0.15 * math.ceil(len(keys) / ncols)
    if not sheet.borrowed:
        top.get_gridspec().set_height_ratios([key_height, *heights])
    (top,) = _divided(top, 1, 1)
    top.legend(handles=keys, loc="center", ncols=ncols).set_in_layout(False)
    top.set_axis_off()
    notes = _footnotes(card.flaws(), sheet.width)
    sheet.area.supxlabel(notes, size=6.5, x=0.01, ha="left")
    sheet.grow(key_height + 0.2 + 0.115 * len(notes.splitlines()))
    return sheet.figure


def _divided(axis: Any, count: int, cols: int) -> list[Any]:
    """Put `count` panels in an axes' place, with margins of their own."""
    area, place = axis.figure, axis.get_subplotspec()
    axis.remove()
    grid = place.subgridspec(math.ceil(count / cols), cols)
    return [area.add_subplot(grid[index]) for index in range(count)]


def _footnotes(flaws: list[str], width: float) -> str:
    lines = flaws[:FOOTNOTES] or [
        "No flaw was found: no chip is in both a training and a test set."
    ]
    if len(flaws) > FOOTNOTES:
        lines.append(f"And {len(flaws) - FOOTNOTES} more: see flaws().")
    return "\n".join(wrapped(line, width - 0.3, 6.5, lines=3) for line in lines)


def _draw_tests(axis: Any, tests: pd.DataFrame, order: list[str]) -> list[Any]:
    _, marks = draw_dots(axis, tests, order)
    rows = tests.groupby("row", sort=False)
    y = np.arange(rows.ngroups)
    chance = axis.vlines(rows.chance.first(), y - 0.5, y + 0.5, "0.3", ":", lw=0.9, label="chance")
    axis.set(xlim=(-2, 102), ylabel="Test (chips)")
    if tests.unjudged.any():
        counts = [
            " / ".join(f"{count:.0f}" for count in row.unjudged) if row.unjudged.any() else ""
            for _, row in rows
        ]
        side = axis.secondary_yaxis("right", ylabel="Unjudged")
        side.set_yticks(y, counts)
        side.tick_params(length=0)
    return [*marks, chance]


def _draw_learning(axis: Any, table: pd.DataFrame, card: Scorecard, order: list[str]) -> None:
    draw_lines(axis, table, "training_chips", log="x", order=order)
    axis.set(xlabel="Training chips", ylabel="Accuracy, %")
    axis.set_title(f"Learning ({table.chips.max():,} test chips)")


def _draw_aspect(axis: Any, table: pd.DataFrame, card: Scorecard, order: list[str]) -> None:
    draw_lines(axis, table, "azimuth", order=order)
    covered, total = table.groupby("method").chips.sum().max(), _chips(card, "robustness")
    axis.set(xlabel="Azimuth, degrees", ylabel="Accuracy, %", xticks=range(0, 360, 90))
    axis.set_title(f"Aspect ({covered:,} of {total:,} chips)")


def _draw_rejection(axis: Any, table: pd.DataFrame, card: Scorecard, order: list[str]) -> None:
    keys = []
    for index, (confuser, rows) in enumerate(table.groupby("confuser", sort=False)):
        dashes = DASHES[index % len(DASHES)]
        for row in rows.itertuples():
            colour = look(order.index(row.method))["color"]
            axis.plot(100 * row.false_alarms, 100 * row.detections, dashes, color=colour)
        areas = " / ".join(f"{area:.2f}" for area in rows.auc)
        keys.append(Line2D([], [], ls=dashes, color="0.3", label=f"{confuser} ({areas})"))
    key = axis.legend(
        handles=keys, loc="lower right", fontsize=5.5, title="Unknown (area)", title_fontsize=6
    )
    key.set_in_layout(False)
    axis.set(xlabel="Unknown targets accepted, %", ylabel="Known accepted, %")
    axis.set_title(f"Rejection ({_chips(card, 'rejection'):,} chips)")


def _draw_reliability(axis: Any, table: pd.DataFrame, card: Scorecard, order: list[str]) -> None:
    axis.plot([0, 100], [0, 100], ":", color="0.3", lw=0.9)
    for method, bins in table.groupby("method", sort=False):
        style = look(order.index(method))
        axis.plot(bins.confidence, bins.accuracy, color=style["color"], lw=0.7)
        # A bin of three chips must not look as sure as one of a thousand.
        sizes = 2 + 40 * np.sqrt(bins.chips / bins.chips.sum())
        axis.scatter(bins.confidence, bins.accuracy, sizes, lw=0, **style)
    axis.set(xlabel="Stated confidence, %", ylabel="Accuracy, %")
    axis.set_title(f"Reliability ({_confident_chips(table)} chips)")


def _draw_coverage(axis: Any, table: pd.DataFrame, card: Scorecard, order: list[str]) -> None:
    for method, curve in table.groupby("method", sort=False):
        axis.plot(curve.answered, curve.accuracy, color=look(order.index(method))["color"])
    axis.set(xlabel="Surest chips answered, %", ylabel="Accuracy, %")
    axis.set_title(f"Abstaining ({_confident_chips(card.reliability())} chips)")


def _chips(card: Scorecard, part: str) -> int:
    return card.parts[part].sizes["chip"]


def _confident_chips(bins: pd.DataFrame) -> str:
    return f"{bins.groupby('method').chips.sum().max():,.0f}"
