"""Figures as PDF and PNG, and tables as LaTeX, CSV and Markdown. Users' text stays text in each."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from atrlib import workbench
from atrlib.figures.style import styled
from atrlib.runs.store import as_cells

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


@styled
def save_figure(figure: Figure, stem: workbench.PathLike) -> None:
    for suffix, metadata in ("pdf", {"CreationDate": None}), ("png", {}):
        with workbench.written_aside(Path(f"{stem}.{suffix}")) as draft:
            figure.savefig(draft, dpi=300, metadata=metadata)


def save_table(table: pd.DataFrame, stem: workbench.PathLike) -> None:
    """Write `stem` with the suffixes .tex (booktabs), .md and .csv. A named index becomes columns."""
    table = table.reset_index(drop=not any(table.index.names))
    rows = [[str(name) for name in table.columns], *table.map(cell_text).to_numpy().tolist()]
    numeric = [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]

    latex = [
        " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in rows
    ]
    columns = "".join("lr"[right] for right in numeric)
    latex = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", latex[0], r"\midrule", *latex[1:]]
    markdown = [
        [re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(cell.split())) for cell in row]
        for row in rows
    ]
    markdown.insert(1, ["--:" if right else "---" for right in numeric])
    texts = {
        "tex": "\n".join([*latex, r"\bottomrule", r"\end{tabular}", ""]),
        "md": "".join(f"| {' | '.join(row)} |\n" for row in markdown),
        "csv": as_cells(table).to_csv(index=False, float_format="%.6g", lineterminator="\n"),
    }
    for suffix, text in texts.items():
        with workbench.written_aside(Path(f"{stem}.{suffix}")) as draft:
            draft.write_text(text, encoding="utf-8")


def cell_text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.2f}" if value == 0 or 0.1 <= abs(value) < 1e6 else f"{value:.2g}"
    return str(value)


def table_html(table: pd.DataFrame) -> str:
    return table.map(cell_text).to_html(index=any(table.index.names), border=0, escape=True)


@dataclass
class Exporter:
    """Shows each figure or table in the notebook, and saves it in the `figures` folder of `results`."""

    results: workbench.PathLike | None = None

    def __call__(self, name: str, item: Figure | pd.DataFrame) -> None:
        stem = workbench.results_folder(self.results) / "figures" / name
        if isinstance(item, Figure):
            save_figure(item, stem)
            display(item)
        else:
            save_table(item, stem)
            display({"text/html": table_html(item)}, raw=True)
