"""One self-contained HTML page from the published runs."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from atrlib import workbench
from atrlib.evaluation import confusion, paired_test, select
from atrlib.evaluation.scorecard import Scorecard
from atrlib.figures import rankings, tables, words
from atrlib.figures.audit_page import plot_scorecard
from atrlib.figures.style import caption
from atrlib.runs.store import Run

HEADLINE_METHODS = 6
CONTROLS = {"corners-control": "The background", "size-control": "The size of a chip"}
# Where test chips had a say in a method's design: how "data protocol" starts.
STEERED: dict[str, str | tuple[str, ...]] = {
    "outline-kernel": ("mstar depression-", "mstar-linear depression-"),
    "multiview-kernel": ("mstar", "sar-acd", "opensarship-slc", "s1-land"),
    "mskd-matching": "mstar",
    "mskd-msrc": "mstar",
    "sift-matching": "mstar",
    "sift-msrc": "mstar",
}


def write_report(runs: Sequence[Run], file: Path) -> None:
    """Write the scores of some runs as one page that needs no network, script or other file.

    >>> write_report(atrlib.published(), Path("report.html"))
    """
    scores = rankings.gathered(runs)
    scores["anchor"] = [f"{run}-{index}" for index, run in enumerate(scores.run)]
    boards = [
        _board(rows, runs)
        for _, rows in rankings.leaders(scores).groupby(["data", "origin", "test"], sort=False)
    ]
    renderings = scores.data[scores.run.str.startswith("audit-rendering/")]
    main = _main_boards(boards, {data.partition(" to ")[2] for data in renderings})
    # These are at their defaults, however their settings were spelt out.
    reproduced = scores[scores.published.notna()].assign(method=lambda table: table.family)
    reproduced = rankings.told_apart(reproduced)
    linked = {anchor for board in boards for anchor in board["rows"].anchor} | {*reproduced.anchor}

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    templates.filters |= {"method": words.method_words, "condition": words.condition_words}
    page = templates.get_template("report.html").render(
        main=main,
        others=[board for board in boards if not any(board is chosen for chosen in main)],
        methods=_headline_methods(main),
        reproduced=reproduced,
        audits=[_audit(group) for group in _audits(runs)],
        runs=[_run(run, scores[scores.position == at], linked) for at, run in enumerate(runs)],
    )
    with workbench.written_aside(file) as draft:
        draft.write_text(page, encoding="utf-8")


def _board(rows: pd.DataFrame, runs: Sequence[Run]) -> dict[str, Any]:
    """The methods on one test, best first, and why their scores may be optimistic."""
    rows = rows.sort_values("accuracy", ascending=False, kind="stable")
    first, ranked = rows.iloc[0], rows[~rows.method.isin(CONTROLS)]
    leaks = rows[rows.method.isin(CONTROLS) & (rows.low > rows.chance)]
    steered = [
        row.method
        for row in rows.itertuples()
        if f"{row.data} {row.protocol}".startswith(STEERED.get(row.family, ()))
    ]
    at_random = first.test.startswith("random")
    cautions = {
        "The chips are simulated, and cleaner than a radar's.": first.origin == "simulated",
        "The split is at random, so near-identical views can fall on both sides.": at_random,
        f"{rows.twinned.max():.0f} test chips have a twin in training.": rows.twinned.any(),
        **{
            f"{CONTROLS[row.method]} leaks the class: {row.method} beats chance.": True
            for row in leaks.itertuples()
        },
        f"Test chips had a say in the settings of {', '.join(dict.fromkeys(steered))}.": steered,
    }
    test = first.protocol if first.condition == "clean" else words.condition_words(first.condition)
    return {
        "about": first,
        "test": ", ".join(filter(None, [test, first.variant])),
        "rows": rows,
        "ranked": ranked,
        "p": _lead_p(ranked, runs),
        "at_random": at_random,
        "cautions": [text for text, holds in cautions.items() if holds],
    }


def _lead_p(ranked: pd.DataFrame, runs: Sequence[Run]) -> float | None:
    """The paired test of the best method against the next, if they met the same chips."""
    sides = [
        select(runs[row.position].predictions, row.method, row.condition)
        for row in ranked[:2].itertuples()
    ]
    try:
        return paired_test(*sides).p if len(sides) == 2 else None
    except ValueError:
        return None


def _main_boards(boards: list[dict[str, Any]], renderings: set[str]) -> list[dict[str, Any]]:
    """For each data set, the test that most methods took; of equals, one not split at random."""
    by_data: dict[str, list[dict[str, Any]]] = {}
    for board in boards:
        by_data.setdefault(board["about"].data, []).append(board)
    return [
        max(group, key=lambda board: (len(board["ranked"]), not board["at_random"]))
        for data, group in by_data.items()
        # Another rendering of a set, or a test across from it, is no further sensor.
        if data not in renderings and data.partition(" to ")[0] not in by_data.keys() - {data}
    ]


def _headline_methods(main: list[dict[str, Any]]) -> list[str]:
    """Those that rank highest over the data sets: a first place counts 1, a second 1/2 and so on."""
    places = pd.DataFrame(
        [
            b["ranked"].groupby("method", sort=False).accuracy.max().rank(ascending=False)
            for b in main
        ]
    )
    order = (1 / places).sum().sort_values(ascending=False, kind="stable")
    return list(order.index[:HEADLINE_METHODS])


def _audits(runs: Sequence[Run]) -> list[list[Run]]:
    """The runs of each audit. Those of one part are joined only if they tested the same chips."""
    groups: list[list[Run]] = []
    for run in runs:
        if run.info["experiment"].startswith("audit-"):
            group = next((g for g in groups if all(_joins(run, other) for other in g)), None)
            if group is None:
                groups.append(group := [])
            group.append(run)
    return groups


def _joins(run: Run, other: Run) -> bool:
    if run.info["experiment"] == other.info["experiment"]:
        return run.info["chips"] == other.info["chips"]
    return run.info["data"].partition(" to ")[0] == other.info["data"].partition(" to ")[0]


def _audit(runs: list[Run]) -> dict[str, Any]:
    card = tables.scorecard(runs)
    tests = card.table()
    families = dict.fromkeys(test.partition("(")[0] for test in tests.get("test", []))
    picture = b""
    with suppress(ValueError):  # Parts that need class scores draw nothing for a method with none.
        picture = plot_scorecard(card)._repr_png_()  # type: ignore[attr-defined]
    return {
        "about": runs[0].info,
        "tests": tests[tests.part != "learning"] if len(tests) else tests,
        "rejection": card.rejection(),
        "flaws": card.flaws(),
        "meanings": [words.CONDITIONS[name][1] for name in families if name in words.CONDITIONS],
        "picture": base64.b64encode(picture).decode(),
    }


def _run(run: Run, scores: pd.DataFrame, linked: set[str]) -> dict[str, Any]:
    rejects = scores.rejects.any()
    return {
        "name": run.name,
        "info": run.info,
        "caption": caption(run.info),
        "scores": scores,
        "rejection": Scorecard({"rejection": run.predictions}).rejection() if rejects else None,
        "matrices": {
            row.anchor: confusion(run.predictions, row.method, row.condition)
            for row in scores.itertuples()
            if row.anchor in linked
        },
    }
