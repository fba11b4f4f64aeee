"""How two runs differ."""

import json
from typing import Any

import pandas as pd

from atrlib.runs.store import Run

_COMPARED = ("data", "protocol", "parameters", "chips", "environment", "packages")
_LOADING = ("loading", "test_loading")  # JSON text, which the first format lacks.
_CASE = ["method", "condition", "repeat"]


def changed_inputs(first: Run, second: Run) -> pd.DataFrame:
    """The parameters, data, ways of loading, code and versions that differ."""

    def flat(run: Run) -> dict[str, Any]:
        info = {key: run.info[key] for key in _COMPARED}
        info |= {key: json.loads(run.info.get(key) or "{}") for key in _LOADING}
        return pd.json_normalize(info).iloc[0].to_dict()

    one, two = flat(first), flat(second)
    rows = [
        (key, str(one.get(key, "(absent)")), str(two.get(key, "(absent)")))
        for key in one | two
        if str(one.get(key, "(absent)")) != str(two.get(key, "(absent)"))
    ]
    return pd.DataFrame(rows, columns=["what", "first", "second"])


def changed_predictions(first: Run, second: Run, shared_only: bool = True) -> pd.DataFrame:
    """The chips labelled differently, matched by path; one method is matched to one whatever its name."""

    def tested(run: Run, side: str) -> pd.DataFrame:
        table = run.predictions.prediction.assign_coords(truth=run.predictions.truth).to_dataframe(
            side
        )
        table = table[table[side] != ""].reset_index()
        table["copy"] = table.groupby([*_CASE, "path"]).cumcount()
        return table[[*_CASE, "path", "copy", "truth", side]]

    one, two = tested(first, "first"), tested(second, "second")
    if shared_only and one.method.nunique() == two.method.nunique() == 1:
        two["method"] = one.method.iloc[0]
    both = one.merge(two, how="inner" if shared_only else "outer").fillna("(not tested)")
    return both[both["first"] != both["second"]].drop(columns="copy").reset_index(drop=True)
