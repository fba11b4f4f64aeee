"""One look for every figure: journal column widths and colours that survive colour blindness."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
from matplotlib.figure import Figure

COLUMN, PAGE = 3.5, 7.2  # Inches.
# Okabe and Ito's palette. Markers differ too, for print in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "os^Dv<>X"
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 8.5,
    "legend.fontsize": 7,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.markersize": 3.5,
    "lines.linewidth": 1.1,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # A class name with dollar signs stays text.
}

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def styled(draw: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Draw in our style without changing the user's own."""

    @wraps(draw)
    def wrapper(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with mpl.rc_context(STYLE):
            return draw(*arguments, **keywords)

    return wrapper


class Plot(Figure):
    """A figure that shows itself in a notebook, and leaves nothing behind in pyplot."""

    @styled
    def _repr_png_(self) -> bytes:
        from io import BytesIO

        self.savefig(stream := BytesIO(), format="png", dpi=130)
        return stream.getvalue()


def panels(
    width: float, height: float, rows: int = 1, cols: int = 1, title: str = "", **options: Any
) -> tuple[Plot, Any]:
    figure = Plot(figsize=(width, height), layout="constrained")
    if title:
        figure.suptitle(title)
    return figure, figure.subplots(rows, cols, squeeze=False, **options).ravel()


def look(index: int) -> dict[str, str]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def caption(about: Any) -> str:
    """Say what data a result is on, from a run's attributes or a summary's row."""
    return f"{about['data']} ({about['origin']}), {about['protocol']}"
