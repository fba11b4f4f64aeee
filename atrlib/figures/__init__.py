"""Predictions to plots and tables. Only the explorer fits a method."""

from atrlib.figures.export import Exporter, save_figure, save_table
from atrlib.figures.papers import papers
from atrlib.figures.plots import (
    plot_confusion,
    plot_lines,
    plot_roc,
    plot_scorecard,
    plot_scores,
    show_run,
)
from atrlib.figures.tables import (
    beside_published,
    comparisons,
    confusion_beside_published,
    leaderboard,
    mask_agreement,
    report_scores,
    scorecard,
    scores,
    side_by_side,
    with_interval,
)

__all__ = [
    "Exporter",
    "beside_published",
    "comparisons",
    "confusion_beside_published",
    "leaderboard",
    "mask_agreement",
    "papers",
    "plot_confusion",
    "plot_lines",
    "plot_roc",
    "plot_scorecard",
    "plot_scores",
    "report_scores",
    "save_figure",
    "save_table",
    "scorecard",
    "scores",
    "show_run",
    "side_by_side",
    "with_interval",
]
