"""One self-contained HTML page from the published runs."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from atrlib import workbench
from atrlib.figures import tables
from atrlib.figures.export import table_html
from atrlib.figures.plots import plot_confusion, plot_scorecard
from atrlib.figures.style import Plot, caption
from atrlib.runs.store import Run

MATRICES_PER_RUN = 6


def write_report(runs: Sequence[Run], file: Path) -> None:
    scores = tables.scores(runs)
    audits: dict[str, list[Run]] = {}
    for run in runs:
        if run.info["experiment"].startswith("audit-"):
            audits.setdefault(run.info["data"].partition(" to ")[0], []).append(run)

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    # Markup is safe here because table_html escapes every cell and heading.
    templates.filters |= {
        "table": lambda table: Markup(table_html(table)),
        "picture": _data_address,
    }
    page = templates.get_template("report.html").render(
        leaders=tables.leaders(runs),
        reproduced=scores[scores.published.notna()].drop_duplicates(tables.CASE),
        scorecards=[plot_scorecard(tables.scorecard(group)) for group in audits.values()],
        runs=[
            {
                "name": run.name,
                "info": run.info,
                "caption": caption(run.info),
                "scores": tables.beside_published(scores[scores.run == run.name]),
                "confusion": plot_confusion(run)
                if run.predictions.sizes["method"] <= MATRICES_PER_RUN
                else None,
            }
            for run in runs
        ],
    )
    with workbench.written_aside(file) as draft:
        draft.write_text(page, encoding="utf-8")


def _data_address(figure: Plot) -> str:
    return "data:image/png;base64," + base64.b64encode(figure._repr_png_()).decode()
