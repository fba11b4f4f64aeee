"""Figures as PDF and PNG, and tables as LaTeX, CSV and Markdown. Users' text stays text in each."""

import html
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure

from atrlib import workbench
from atrlib.figures.style import styled
from atrlib.runs.store import as_cells

# pandas' own escaping leaves out the brackets and <>|, which then print wrongly or not at all.
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{bracket: f"{{{bracket}}}" for bracket in "[]*"},  # Or a row would pass for an option of \\.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
}
_FITTED = r"""{\providecommand{\resizebox}[3]{#3}%% Shrinks to fit, where graphicx is loaded.
\small\setlength{\tabcolsep}{4pt}%%
\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
%s}\par\smallskip
\footnotesize\noindent %s\par}"""


class Best(str):
    """A cell that is set in bold."""


class PaperTable(pd.DataFrame):
    """A DataFrame of finished cells, with a footnote in `attrs["note"]`."""

    @property
    def _constructor(self) -> type:
        return PaperTable

    def _repr_html_(self) -> str:
        return table_html(self)

    def __repr__(self) -> str:
        marked = _cells(self, str, "[{}]").to_string(index=False)
        return f"{marked}\n{self.attrs.get('note', '').replace('Bold', 'In brackets')}"


@styled
def save_figure(figure: Figure, stem: workbench.PathLike) -> None:
    """Write `stem` with the suffixes .pdf (fonts embedded) and .png (300 dots an inch).

    >>> save_figure(plot_scores(run, width=COLUMN, title=False), "paper/accuracy")
    """
    # Laying out is most of the work, so it is done once for both files.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    try:
        for suffix, metadata in ("pdf", {"CreationDate": None}), ("png", {}):
            with workbench.written_aside(Path(f"{stem}.{suffix}")) as draft:
                figure.savefig(draft, dpi=300, metadata=metadata)
    finally:
        figure.set_layout_engine(engine)


def show_saved(stem: workbench.PathLike) -> None:
    """Show a figure from `save_figure` in the notebook, without drawing it again."""
    display(Image(filename=f"{stem}.png", retina=True))


def save_table(table: pd.DataFrame, stem: workbench.PathLike) -> None:
    """Write `stem` with the suffixes .tex (booktabs), .md and .csv. A named index becomes columns.

    >>> save_table(paper_table(run), "paper/accuracy")
    """
    numbers = as_cells(_flat(table)).to_csv(index=False, float_format="%.6g", lineterminator="\n")
    for suffix, text in ("tex", _latex(table)), ("md", _markdown(table)), ("csv", numbers):
        with workbench.written_aside(Path(f"{stem}.{suffix}")) as draft:
            draft.write_text(text, encoding="utf-8")


def _cell_text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.2f}" if value == 0 or 0.1 <= abs(value) < 1e6 else f"{value:.2g}"
    return str(value)


def table_html(table: pd.DataFrame) -> str:
    with pd.option_context("display.max_colwidth", None):
        page = _cells(table, html.escape, "<b>{}</b>").to_html(index=False, border=0, escape=False)
    note = table.attrs.get("note")
    return f"{page}<p><small>{html.escape(note)}</small></p>" if note else page


@dataclass
class Exporter:
    """Shows each figure or table in the notebook, and saves it in the `figures` folder of `results`."""

    results: workbench.PathLike | None = None

    def __call__(self, name: str, item: Figure | pd.DataFrame) -> None:
        stem = workbench.results_folder(self.results) / "figures" / name
        if isinstance(item, Figure):
            save_figure(item, stem)
            show_saved(stem)
        else:
            save_table(item, stem)
            display({"text/html": table_html(item)}, raw=True)


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index(drop=not any(table.index.names))


def _cells(table: pd.DataFrame, escape: Callable[[str], str], bold: str) -> pd.DataFrame:
    """Every cell and heading as escaped text."""

    def text(value: Any) -> str:
        escaped = escape(_cell_text(value))
        return bold.format(escaped) if isinstance(value, Best) else escaped

    table = _flat(table)
    rows = [list(map(text, row)) for row in table.astype(object).to_numpy()]
    return pd.DataFrame(rows, columns=[escape(str(name)) for name in table.columns], dtype=object)


def _right_aligned(table: pd.DataFrame) -> list[bool]:
    kinds = _flat(table).dtypes
    if isinstance(table, PaperTable):
        return [position > 0 for position in range(len(kinds))]
    return [pd.api.types.is_numeric_dtype(kind) for kind in kinds]


def _latex(table: pd.DataFrame) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    def stacked(heading: Any) -> str:
        lines = textwrap.wrap(str(heading), 11, break_long_words=False)
        return r"\shortstack[r]{" + r"\\".join(rf"\strut {escape(line)}" for line in lines) + "}"

    cells, for_paper = _cells(table, escape, r"\textbf{{{}}}"), isinstance(table, PaperTable)
    headings = map(stacked, _flat(table).columns) if for_paper else cells.columns
    head, *body = (" & ".join(row) + r" \\" for row in [headings, *cells.to_numpy()])
    columns = "".join("r" if right else "l" for right in _right_aligned(table))
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body]
    tabular = "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])
    return (
        _FITTED % (tabular, escape(table.attrs.get("note", ""))) if for_paper else tabular
    ) + "\n"


def _markdown(table: pd.DataFrame) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(text.split()))

    cells = _cells(table, escape, "**{}**")
    rule = ["--:" if right else "---" for right in _right_aligned(table)]
    text = "".join(f"| {' | '.join(row)} |\n" for row in [cells.columns, rule, *cells.to_numpy()])
    note = table.attrs.get("note")
    return f"{text}\n{escape(note)}\n" if note else text
