"""Methods set against each other: a table for a paper, and the leaderboard of many runs."""

import json
from collections.abc import Iterable

import numpy as np
import pandas as pd

from atrlib import specs
from atrlib.evaluation import paired_test, select
from atrlib.figures import words
from atrlib.figures.export import Best, PaperTable
from atrlib.figures.tables import Results, listed, predictions_of, scores
from atrlib.runs.store import Run

TEST = ["data", "origin", "protocol", "condition"]
SIGNIFICANT = 0.05
MOST_COLUMNS = 4  # Of numbers, in a journal's column.
UNSHOWN_LOADING = ("source", "left_out", "complex")  # Shown otherwise, or the same magnitudes.
# These serve to tune or to probe a method, and their accuracy ranks nothing.
UNRANKED_PROTOCOLS = ("validation", "unseen-serials", "rejection")
UNRANKED_EXPERIMENTS = ("audit-learning/", "audit-confidence/")


def paper_table(
    results: Results | Iterable[Results],
    against: str | None = None,
    *,
    best: bool = True,
    intervals: bool | None = None,
    digits: int = 1,
) -> PaperTable:
    """Accuracy in per cent by method and test, laid out for a journal's column.

    results: one or more runs or predictions. A method may come from a run of its own.
    against: a method to which each other is compared, by a paired test on the same chips.
    best: set the highest accuracy of each test in bold.
    intervals: show the 95% intervals; by default, where there is a single test.
    digits: decimal places.

    Where test chips have twins in training, the accuracy without them stands beside the full one.

    >>> save_table(paper_table([mine, ours], against="mine"), "paper/accuracy")
    """
    results = listed(results)
    table = told_apart(gathered(results))
    shared, tests = words.about(table)
    table["test"] = _joined(tests, table.variant)
    table["p"] = _paired(table, results, against) if against else np.nan
    single = table.test.nunique() == 1
    intervals = single if intervals is None else intervals

    columns: dict[str, dict[str, str]] = {}
    for test, rows in table.groupby("test", sort=False):
        for row in rows.itertuples():
            interval = f"{row.low:.{digits}f}\N{EN DASH}{row.high:.{digits}f}" if intervals else ""
            accuracy = f"{row.accuracy:.{digits}f}"
            if single:
                cells = {"Accuracy, %": accuracy, "95% interval": interval, "p": _p_text(row.p)}
            else:
                accuracy += "*" if row.p < SIGNIFICANT else ""
                cells = {test: f"{accuracy} ({interval})" if intervals else accuracy}
            if best and np.isclose(row.accuracy, rows.accuracy.max(), rtol=0):
                first = next(iter(cells))
                cells[first] = Best(cells[first])
            if row.twinned > 0:
                twin_free = "" if np.isnan(row.twin_free) else f"{row.twin_free:.{digits}f}"
                cells["Without twins" if single else f"{test}, without twins"] = twin_free
            for heading, cell in cells.items():
                if cell:
                    columns.setdefault(heading, {})[row.entry] = cell

    entries = table.drop_duplicates("entry").set_index("entry")
    grid = [[column.get(entry, "") for column in columns.values()] for entry in entries.index]
    names = (entries.method.map(words.method_words) + entries.suffix).rename("Method")
    laid_out = PaperTable(grid, names, list(columns), dtype=object)
    if not single and len(columns) > max(MOST_COLUMNS, len(names)):
        laid_out = laid_out.T.rename_axis(index="Test", columns=None)
    notes = [f"Accuracy, %: {shared}." if shared else "Accuracy, %."]
    if best:
        notes.append("Bold: the best.")
    if against:
        other = words.method_words(against)
        notes.append(
            f"p: paired test against {other}."
            if single
            else f"*: differs from {other} (paired test, p < {SIGNIFICANT})."
        )
    if table.twinned.any():
        notes.append("Without twins: on the test chips that have no copy in training.")
    laid_out.attrs["note"] = " ".join(notes)
    return laid_out


def leaderboard(runs: Iterable[Run]) -> pd.DataFrame:
    """Accuracy in per cent by method (rows) and protocol (columns), for each data set.

    Runs that differ on one protocol are all shown, each marked with what sets it apart.

    >>> leaderboard(atrlib.published())
    """
    table = leaders(gathered(runs))
    twin_free = table[table.twinned > 0]
    twin_free = twin_free.assign(
        accuracy=twin_free.twin_free, test=twin_free.test + ", without twins"
    )
    table = pd.concat([table, twin_free]).assign(method=lambda table: table.entry)
    return table.pivot_table("accuracy", ["data", "origin", "method"], "test", sort=False)


def gathered(results: Results | Iterable[Results]) -> pd.DataFrame:
    """The `scores` of some runs, with each one's position, seed and way of loading its chips."""
    tables = []
    for position, one in enumerate(listed(results)):
        predictions = predictions_of(one)
        about = predictions.attrs
        loading = json.loads(about.get("loading") or "{}")
        given = [f"{k} = {v}" for k, v in loading.items() if k not in UNSHOWN_LOADING]
        # Unknown targets cannot be named rightly, so a test of refusing them has no accuracy.
        unknown = not np.isin(predictions.truth, predictions["class"]).all()
        rejects = unknown and ("known" in predictions or about["protocol"] == "rejection")
        table = scores(one).assign(rejects=rejects)
        tables.append(table.assign(position=position, seed=about["seed"], loaded=", ".join(given)))
    if not tables:
        raise ValueError("There are no runs to make a table of.")
    return pd.concat(tables, ignore_index=True)


def leaders(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `gathered` for methods at their defaults on unchanged chips, with a `test`."""
    table = table[
        ~table.rejects
        & ~table.protocol.isin(UNRANKED_PROTOCOLS)
        & ~table.run.str.startswith(UNRANKED_EXPERIMENTS)
    ]
    # Of a learning curve over new splits, its end.
    resplit = table[table.condition.str.match("random-split|aspect-blocks")]
    kinds = resplit.groupby([resplit.data, resplit.condition.str.split("(").str[0]])
    largest = resplit.index[resplit.training_chips == kinds.training_chips.transform("max")]
    table = table[(table.condition == "clean") | table.index.isin(largest)]
    # A name with settings is left out where the same method ran on those data without them.
    plain = set(zip(table.data, table.method, strict=True))
    varied = [
        "(" in row.method and (row.data, row.method.partition("(")[0]) in plain
        for row in table.itertuples()
    ]
    table = told_apart(table[~np.array(varied, dtype=bool)])
    test = table.protocol.where(table.condition == "clean", table.condition)
    return table.assign(test=_joined(test, table.variant))


def told_apart(table: pd.DataFrame) -> pd.DataFrame:
    """Give rows of `gathered` that would share a cell a `variant` of the test, or a `suffix`.

    Other numbers of chips make another test. Another way to load them, seed or run marks the method.
    `entry` is the method with its suffix. Only a repetition of the very same result is dropped.
    """
    table = table.assign(training_chips=table.training_chips.round())
    same = [*TEST, "method", "loaded", "chips", "training_chips", "accuracy", "class_mean"]
    table = table.drop_duplicates(same).reset_index(drop=True)
    # Answers made elsewhere have no count of training chips, and join the others.
    counts = table.groupby(TEST).training_chips
    trained = table.training_chips.fillna(counts.transform("first")).fillna(0)
    sizes = [trained.map("{:.0f} training chips".format), table.chips.map("{} test chips".format)]
    table["variant"] = _differences(table, TEST, sizes)
    table["prepared"] = _differences(table, [*TEST, "variant"], [table.loaded])
    runs = table.run.str.split("/").str[-1].map("run {}".format)
    runs = runs.where(table.run != "", (table.position + 1).map("result {}".format))
    facts = [table.seed.map("seed {}".format), table.repeats.map("{} repeats".format), runs]
    rest = _differences(table, [*TEST, "variant", "prepared", "method"], facts)
    suffix = _joined(table.prepared, rest)
    table["suffix"] = suffix.where(suffix == "", " [" + suffix + "]")
    return table.assign(entry=table.method + table.suffix)


def _differences(table: pd.DataFrame, shared: list[str], facts: list[pd.Series]) -> pd.Series:
    """For each row, the facts that it takes to tell it from others with the same `shared` columns."""
    found = pd.Series("", table.index, dtype=str)
    for fact in facts:
        varies = fact.groupby([*(table[name] for name in shared), found]).transform("nunique") > 1
        found = found.mask(varies, _joined(found, fact))
    return found


def _joined(first: pd.Series, second: pd.Series) -> pd.Series:
    return (first.astype(str) + ", " + second.astype(str)).str.strip(", ")


def _paired(table: pd.DataFrame, results: list[Results], against: str) -> pd.Series:
    if against not in (known := {*table.method, *table.entry}):
        raise ValueError(f"There is no method {against!r}.{specs.suggestion(against, known)}")
    p = pd.Series(np.nan, table.index)
    for _, rows in table.groupby("test"):
        cases = {
            row.Index: select(predictions_of(results[row.position]), row.method, row.condition)
            for row in rows.itertuples()
        }
        reference = rows.index[(rows.method == against) | (rows.entry == against)]
        if len(reference) > 1:
            raise ValueError(
                f"{against} ran twice: test against one of {[*rows.entry[reference]]}."
            )
        for index in rows.index.difference(reference) if len(reference) else ():
            p[index] = paired_test(cases[index], cases[reference[0]]).p
    return p


def _p_text(p: float) -> str:
    return "" if np.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"
