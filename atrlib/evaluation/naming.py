"""Methods and conditions, however a user lists them, to labelled objects."""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import clone

from atrlib import specs
from atrlib.evaluation.conditions import Condition, condition
from atrlib.evaluation.trial import Contestant
from atrlib.methods import family, method


def named_methods(
    methods: Any,
    settings: Mapping[str, Any] | None = None,
    keys: Mapping[str, str] | None = None,
) -> list[Contestant]:
    """Label and make each estimator.

    A key of `settings` is a method's label, with a dict for it alone, or a setting of every
    method that has it. `keys` maps labels to the text that vouches for their results.
    """
    if isinstance(methods, Mapping):
        labelled = [(str(label), entry) for label, entry in methods.items()]
    else:
        labelled = [(_label(entry), entry) for entry in _as_list(methods)]
    labels, settings, keys = [label for label, _ in labelled], settings or {}, keys or {}
    if not labels:
        raise ValueError("There is no method to evaluate.")
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise ValueError(f"Two methods are both called {twice[0]!r}; pass a dict to name them.")
    if unknown := sorted(keys.keys() - labels):
        raise ValueError(
            f"No method is called {unknown[0]!r}.{specs.suggestion(unknown[0], labels)}"
        )

    made, known = [], set(labels)
    for label, entry in labelled:
        if isinstance(entry, Contestant):
            made.append(entry)
            continue
        estimator, key = _estimator(entry), str(keys.get(label, "")) or None
        own = estimator.get_params() if settings and hasattr(estimator, "get_params") else {}
        known |= own.keys()
        if mine := {k: v for k, v in settings.items() if k in own} | settings.get(label, {}):
            estimator = clone(estimator).set_params(**mine)
            # Changed settings show in every table, so that they never pass as the defaults.
            label = _with_settings(label, mine).replace(")(", ", ")
        if hasattr(estimator, "check_settings"):
            estimator.check_settings()
        made.append(Contestant(label, estimator, key))
    if unknown := sorted(settings.keys() - known):
        raise ValueError(
            f"No method has the setting {unknown[0]!r}.{specs.suggestion(unknown[0], known)}"
        )
    return made


def named_conditions(conditions: Any) -> list[Condition]:
    listed = _as_list(conditions or "clean")
    made = [entry if isinstance(entry, Condition) else condition(entry) for entry in listed]
    if len({chosen.name for chosen in made}) < len(made):
        raise ValueError("Each condition needs a name of its own.")
    return made


def family_and_settings(description: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """From an estimator's description: its plain name, and its settings."""
    package, _, name = description["class"].partition(" ")[0].partition(".")
    settings = {k: v for k, v in description.items() if k not in ("class", "key", "libraries")}
    return family(name, settings)[0] if package == "atrlib" else name, settings


def _estimator(entry: Any) -> Any:
    estimator = method(entry) if isinstance(entry, str) else entry
    if isinstance(entry, type):
        raise ValueError(f"{entry.__name__} is a class: write {entry.__name__}() for an estimator.")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise ValueError(f"{entry!r} is not an estimator object with fit and predict.")
    return estimator


def _as_list(values: Any) -> list:
    if isinstance(values, str):
        return specs.split_list(values)
    return [values] if hasattr(values, "fit") or not isinstance(values, Iterable) else list(values)


def _label(entry: Any) -> str:
    if isinstance(entry, str):
        return entry
    if isinstance(entry, Contestant):
        return entry.name
    if type(entry).__module__.startswith("atrlib.") and hasattr(entry, "get_params"):
        return _with_settings(*family(type(entry).__name__, entry.get_params(deep=False)))
    return type(entry).__name__


def _with_settings(name: str, settings: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        is_code = callable(value) or hasattr(value, "fit")
        return getattr(value, "__name__", type(value).__name__) if is_code else repr(value)

    listed = ", ".join(f"{key}={shown(value)}" for key, value in settings.items())
    return f"{name}({listed})" if listed else name
