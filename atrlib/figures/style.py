"""One look for every figure: journal column widths and colours that survive colour blindness."""

import textwrap
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from io import BytesIO
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

COLUMN, PAGE = 3.5, 7.2  # Inches.
# Okabe and Ito's palette. Markers and dashes differ too, for print in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "os^Dv<>"
DASHES = ("-", "--", ":", "-.")
FONT = "DejaVu Sans"
STYLE: Any = {
    "font.family": FONT,
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 8,
    "legend.fontsize": 7,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.markersize": 3.5,
    "lines.linewidth": 1.1,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # A class name with dollar signs stays text.
}

Title = str | bool | None  # Your own words, True for the plot's own, or False for none.
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def styled(draw: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Draw in our style without changing the user's own."""

    @wraps(draw)
    def wrapper(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with mpl.rc_context(STYLE):
            result = draw(*arguments, **keywords)
            for text in result.findobj(Text) if isinstance(result, Figure) else ():
                if not text.get_text().isascii():
                    fonts = dict.fromkeys(map(_font_with, text.get_text()))
                    text.set_fontfamily([*text.get_fontfamily(), *fonts])
            return result

    return wrapper


@cache
def _font_with(character: str) -> str:
    """The name of an installed font that has a character: ours, if it can."""
    if character.isascii() or _has(font_manager.findfont(FONT), character):
        return FONT
    for file in _installed_fonts():
        with suppress(RuntimeError):  # Not every font file is one that Matplotlib can use.
            if _has(file, character):
                return _registered(file)
    return FONT


def _has(file: str, character: str) -> bool:
    return font_manager.get_font(file).get_char_index(ord(character)) > 0


@cache
def _installed_fonts() -> list[str]:
    # Matplotlib's own list is a cache, which lacks any font installed after its first import.
    return sorted(font_manager.findSystemFonts())


@cache
def _registered(file: str) -> str:
    font_manager.fontManager.addfont(file)
    return font_manager.get_font(file).family_name


class Plot(Figure):
    """A figure that shows itself in a notebook, and leaves nothing behind in pyplot."""

    @styled
    def _repr_png_(self) -> bytes:
        self.savefig(stream := BytesIO(), format="png", dpi=130)
        return stream.getvalue()


class Sheet:
    """Where a plot is drawn: a new figure of `width` by `height` inches, or the caller's axes.

    `ax` is an Axes for each panel, or one Axes whose place is divided among the panels.
    """

    def __init__(
        self, width: float, height: float, title: str, ax: Any = None, rows: int = 1, cols: int = 1
    ) -> None:
        given = [] if ax is None else list(np.ravel(ax))
        self.width, self.borrowed = width, len(given) >= rows * cols or len(given) > 1
        self.area: Any
        if given:
            self.width = sum(axis.bbox.width for axis in given[:cols]) / given[0].figure.dpi
        if self.borrowed:
            self.area, self.axes = given[0].figure, given
            for axis in given:
                axis.tick_params(labelsize=STYLE["xtick.labelsize"])
                axis.xaxis.label.set_size(STYLE["font.size"])
                axis.yaxis.label.set_size(STYLE["font.size"])
            if len(given) == 1:
                given[0].set_title(wrapped(title, self.width))
            return
        title = wrapped(title, self.width)
        if given:
            self.area = given[0].figure.add_subfigure(given[0].get_subplotspec())
            given[0].remove()
        else:
            height += 0.15 * len(title.splitlines())
            self.area = Plot(figsize=(width, height), layout="constrained")
        if title:
            self.area.suptitle(title)
        self.axes = list(self.area.subplots(rows, cols, squeeze=False).flat)

    @property
    def figure(self) -> Figure:
        return self.area.figure

    def take(self, count: int) -> list[Any]:
        """The first `count` panels. Any others of our own are hidden."""
        if len(self.axes) < count:
            raise ValueError(f"This plot has {count} panels: give as many axes as that, or one.")
        for axis in [] if self.borrowed else self.axes[count:]:
            axis.set_axis_off()
        return self.axes[:count]

    def legend(self, handles: list[Any], place: str = "lower") -> None:
        """A key outside our own panels, which makes the figure taller, or inside the caller's."""
        if not handles:
            return
        labels = [wrapped(handle.get_label(), self.width - 0.5, 7) for handle in handles]
        if self.borrowed:
            self.axes[0].legend(handles, labels)
            return
        widest = 0.5 + max(text_inches(line, 7) for label in labels for line in label.split("\n"))
        ncols = max(int(self.width / widest), 1)
        self.area.legend(handles, labels, loc=f"outside {place} center", ncols=ncols)
        self.grow(0.1 + 0.15 * np.ceil(len("\n".join(labels).split("\n")) / ncols))

    def grow(self, inches: float) -> None:
        if isinstance(self.area, Plot) and not self.borrowed:
            self.area.set_figheight(self.area.get_figheight() + inches)


def chosen_title(title: Title, usual: str) -> str:
    return usual if title is True else title or ""


def text_inches(text: str, points: float = 8) -> float:
    """Roughly how wide one line of text is."""
    wide = sum(unicodedata.east_asian_width(character) == "W" for character in text)
    capitals = sum(character.isupper() or character.isdigit() for character in text)
    return (0.56 * len(text) + 0.44 * wide + 0.14 * capitals) * points / 72


def wrapped(text: str, inches: float, points: float = 8, lines: int | None = None) -> str:
    """Break text into lines no wider than `inches`, and cut it short after `lines` of them."""
    if text_inches(text, points) <= inches:
        return text
    characters = max(int(0.93 * len(text) * inches / text_inches(text, points)), 8)
    return textwrap.fill(text, characters, max_lines=lines, placeholder=" ...")


def look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def caption(about: Any) -> str:
    """Say what data a result is on, from a run's attributes or a summary's row."""
    return f"{about['data']} ({about['origin']}), {about['protocol']}"
