"""Predictions to plots and tables."""

from atrlib.figures.audit_page import plot_scorecard
from atrlib.figures.export import Exporter, save_figure, save_table
from atrlib.figures.papers import papers
from atrlib.figures.plots import (
    plot_confusion,
    plot_lines,
    plot_roc,
    plot_scores,
    show_run,
)
from atrlib.figures.rankings import leaderboard, paper_table
from atrlib.figures.style import COLUMN, PAGE
from atrlib.figures.tables import (
    beside_published,
    class_table,
    comparisons,
    confusion_beside_published,
    mask_agreement,
    report_scores,
    scorecard,
    scores,
    side_by_side,
    with_interval,
)
from atrlib.figures.words import condition_words, method_words

__all__ = [
    "COLUMN",
    "PAGE",
    "Exporter",
    "beside_published",
    "class_table",
    "comparisons",
    "condition_words",
    "confusion_beside_published",
    "leaderboard",
    "mask_agreement",
    "method_words",
    "paper_table",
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
