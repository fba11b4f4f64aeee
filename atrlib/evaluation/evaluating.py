"""`evaluate`: every method under every condition, gathered into one data set of predictions."""

import warnings
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from atrlib import identity, parallel, specs
from atrlib.data.chips import MISSING, coordinate
from atrlib.data.protocols import deviations
from atrlib.evaluation import flaws
from atrlib.evaluation.conditions import Condition, condition
from atrlib.evaluation.trial import Blinded, Outcome, Trials
from atrlib.methods import METHODS, method

CELL = ("method", "condition", "repeat")


def evaluate(
    methods: Any,
    train: xr.DataArray,
    test: xr.DataArray,
    conditions: Any = ("clean",),
    repeats: int = 1,
    seed: int = 0,
) -> xr.Dataset:
    """Fit and test each method under each condition, `repeats` times.

    `methods` holds names or scikit-learn estimators, or maps labels to them. Estimators see the
    chips shuffled and stripped of every coordinate but the depression angle; one that is not ours
    gets NumPy arrays, one row for each chip unless its tags declare 3-D input.
    """
    trials = [Trials(name, estimator) for name, estimator in named_methods(methods).items()]
    conditions = named_conditions(conditions)
    if not (isinstance(repeats, int | np.integer) and repeats >= 1):
        raise ValueError(f"repeats must be a whole number of at least 1, not {repeats!r}.")
    train, test = _numbered(train, "training", len(test)), _numbered(test, "test", 0)
    if train.shape[1:] != test.shape[1:]:
        raise ValueError(f"Training chips are {train.shape[1:]} and test chips {test.shape[1:]}.")

    pool = [test, train] if any(chosen.changes == "split" for chosen in conditions) else [test]
    result = _empty(trials, conditions, repeats, pool, np.unique(train.label))
    whole = Blinded(train, seed), Blinded(test, seed)
    with parallel.progress_bar("Trials", len(trials) * len(conditions) * repeats, "trial") as bar:
        for repeat, (column, chosen) in product(range(repeats), enumerate(conditions)):
            changed = chosen.apply(train, test, identity.seeded(seed, chosen.name, repeat))
            fit_on, judged = (
                same if chips is same.chips else Blinded(chips, seed)
                for chips, same in zip(changed, whole, strict=True)
            )
            for row, trial in enumerate(trials):
                outcome = trial.run(fit_on, judged, (seed, repeat), keep=fit_on is whole[0])
                outcome["training_chips"] = np.array(len(fit_on.chips))
                _fill(result, (row, column, repeat), judged.chips.position.values, outcome)
                bar.update()
            del changed, fit_on, judged  # Before the next condition makes its own copies.

    result["prediction"] = result.prediction.astype(str)
    result.coords.update(flaws.familiarity(train, pool))
    result.attrs = _attributes(train, test, flaws.found_in(*whole), seed)
    return result


def named_methods(methods: Any, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Label and make each estimator.

    A key of `settings` is a method's label, with a dict for it alone, or a setting of every
    method that has it.
    """
    if isinstance(methods, Mapping):
        labelled = list(methods.items())
    else:
        methods = specs.split_list(methods) if isinstance(methods, str) else methods
        labelled = [(_label(entry), entry) for entry in _as_list(methods)]
    named: dict[str, Any] = {}
    for label, entry in labelled:
        estimator = method(entry) if isinstance(entry, str) else entry
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")) or isinstance(
            entry, type
        ):
            raise ValueError(f"{entry!r} is not an estimator object with fit and predict.")
        if label in named:
            raise ValueError(f"Two methods are both called {label!r}; pass a dict to name them.")
        named[str(label)] = estimator
    if not named:
        raise ValueError("There is no method to evaluate.")
    return _with_settings(named, settings) if settings else named


def named_conditions(conditions: Any) -> list[Condition]:
    conditions = specs.split_list(conditions) if isinstance(conditions, str) else conditions
    made = [
        c if isinstance(c, Condition) else condition(c) for c in _as_list(conditions or "clean")
    ]
    if len({chosen.name for chosen in made}) < len(made):
        raise ValueError("Each condition needs a name of its own.")
    return made


def _with_settings(named: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    from sklearn.base import clone

    changed, known = {}, set(named)
    for label, estimator in named.items():
        known |= (own := estimator.get_params().keys())
        mine = {key: value for key, value in settings.items() if key in own} | settings.get(
            label, {}
        )
        estimator = clone(estimator).set_params(**mine)
        getattr(estimator, "check_settings", lambda: None)()
        # Changed settings show in every table, so that they never pass as the defaults.
        shown = ", ".join(f"{key}={value!r}" for key, value in mine.items())
        changed[f"{label}({shown})".replace(")(", ", ") if mine else label] = estimator
    if unknown := sorted(settings.keys() - known):
        raise ValueError(
            f"No method has the setting {unknown[0]!r}.{specs.suggestion(unknown[0], known)}"
        )
    return changed


def _as_list(values: Any) -> list:
    single = isinstance(values, str) or hasattr(values, "fit") or not isinstance(values, Iterable)
    return [values] if single else list(values)


def _label(entry: Any) -> str:
    if isinstance(entry, str):
        return entry
    # One of ours is called by the name that leaves the fewest settings to spell out.
    labels = []
    for name, make in METHODS.items():
        if type(entry) is type(default := make()):
            changed = [
                f"{key}={getattr(value, '__name__', None) or repr(value)}"
                for key, value in entry.get_params().items()
                if value != getattr(default, key)
            ]
            labels.append((len(changed), f"{name}({', '.join(changed)})" if changed else name))
    return min(labels)[1] if labels else type(entry).__name__


def _numbered(chips: xr.DataArray, side: str, first: int) -> xr.DataArray:
    if not isinstance(chips, xr.DataArray) or chips.ndim != 3 or "label" not in chips.coords:
        raise ValueError(f"The {side} set must be chips from atrlib.load, with their labels.")
    labels = chips.label.values.astype(str)
    if len(chips) == 0 or (labels == "").any():
        lacking = coordinate(chips, "path")[labels == ""]
        raise ValueError(
            f"The {side} set is empty or has chips with no label: {lacking[:3].tolist()}"
        )
    chips = abs(chips).assign_attrs(chips.attrs) if chips.dtype.kind == "c" else chips
    return chips.assign_coords(
        label=("chip", labels), position=("chip", first + np.arange(len(chips)))
    )


def _empty(
    trials: list[Trials],
    conditions: list[Condition],
    repeats: int,
    pool: list[xr.DataArray],
    classes: np.ndarray,
) -> xr.Dataset:
    facts = {name: np.concatenate([coordinate(chips, name) for chips in pool]) for name in MISSING}
    if len(pool) > 1:
        classes = np.unique(facts["label"])
    shape = (len(trials), len(conditions), repeats, len(truth := facts.pop("label")))
    per_chip = (*CELL, "chip")
    return xr.Dataset(
        {
            "tested": (per_chip, np.zeros(shape, dtype=bool)),
            "truth": ("chip", truth),
            "prediction": (per_chip, np.full(shape, "", dtype=object)),
            "score": ((*per_chip, "class"), np.full((*shape, len(classes)), np.nan, np.float32)),
            "features": (per_chip, np.full(shape, np.nan, np.float32)),
        },
        {
            "method": [trial.name for trial in trials],
            "condition": [chosen.name for chosen in conditions],
            "changes": ("condition", [chosen.changes for chosen in conditions]),
            "repeat": np.arange(repeats),
            "class": classes,
            **{name: ("chip", values) for name, values in facts.items()},
        },
    )


def _fill(
    result: xr.Dataset, cell: tuple[int, int, int], chips: np.ndarray, outcome: Outcome
) -> None:
    result.tested.values[cell][chips] = True
    if "score" in outcome:
        columns = result.indexes["class"].get_indexer(outcome.pop("classes"))
        result.score.values[cell][np.ix_(chips, columns)] = outcome.pop("score")
    for name, value in outcome.items():
        if name not in result:
            result[name] = CELL, np.full(result.tested.shape[:3], np.nan)
        result[name].values[(*cell, chips) if value.ndim else cell] = value


def _attributes(
    train: xr.DataArray, test: xr.DataArray, found: list[str], seed: int
) -> dict[str, Any]:
    for flaw in found:
        warnings.warn(flaw, stacklevel=3)

    def told(name: str, default: str) -> list[str]:
        return list(dict.fromkeys(chips.attrs.get(name, default) for chips in (train, test)))

    protocol = " to ".join(told("protocol", "custom"))
    # Counted again here, since the sets may have been cut down after the split.
    differences = deviations(train, test, protocol)
    return {
        "data": " to ".join(told("data", "unnamed")),
        "origin": "simulated" if "simulated" in told("origin", "") else "measured",
        "protocol": protocol + " (non-standard)" * bool(differences),
        "deviations": "; ".join(differences),
        "notes": "\n".join(filter(None, [*told("notes", ""), *found])),
        "depression_known": int(np.isfinite(coordinate(test, "depression")).all()),
        "seed": seed,
    }
