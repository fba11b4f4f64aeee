"""A notebook's parameters: their names, types and values. papermill itself only warns of a typo."""

import ast
import difflib
import inspect
import json
import os
import traceback
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from types import TracebackType, UnionType
from typing import Any, get_args, get_origin

from atrlib import specs, workbench

# The types of the parameters that many notebooks share. Text is read as the first of a union.
STANDARD: dict[str, Any] = {
    "data": str | os.PathLike,
    "test_data": str | os.PathLike,
    "mapping": dict | str,
    "loading": dict,
    "size": int | tuple | list,
    "protocol": str,
    "methods": list | dict,
    "settings": dict,
    "keys": dict,
    "conditions": list | dict,
    "repeats": int,
    "seed": int,
    "results": str | os.PathLike,
    "scheduler": str,
}
_LITERAL = str | int | float | list | tuple | dict | None
_EXPECTED, _BEFORE = "_expected_parameters", "_names_before_parameters"


def expect_parameters(namespace: dict[str, Any], standard: str = "", /, **own: Any) -> None:
    """Say which parameters a notebook takes, in the cell above them.

    Parameters
    ----------
    namespace
        The notebook's `globals()`.
    standard
        Names from `STANDARD`, such as data, protocol, methods and seed, with spaces between.
    **own
        The type of each other parameter.

    Examples
    --------
    >>> atrlib.expect_parameters(globals(), "data seed", sizes=list[int], epsilon=float)
    """
    _shorten_tracebacks()
    _refuse_unknown(standard.split(), STANDARD)
    namespace[_EXPECTED] = {name: STANDARD[name] for name in standard.split()} | own
    for name in namespace[_EXPECTED]:
        namespace.pop(name, None)  # A value of the last Run All must not stand in for a new one.
    namespace[_BEFORE] = dict(namespace)


def check_parameters(namespace: dict[str, Any]) -> None:
    """Refuse a misspelt, missing or mistyped parameter, in the cell below the parameters.

    Whatever was set since `expect_parameters`, by hand or by papermill, must be expected. Without
    that call just above, only the standard names and slips in spelling them can be told.

    Examples
    --------
    >>> atrlib.check_parameters(globals())
    """
    _shorten_tracebacks()
    literals = {
        name: value
        for name, value in namespace.items()
        if isinstance(value, _LITERAL) and not name.startswith("_")
    }
    present = {name: kind for name, kind in STANDARD.items() if literals.get(name) is not None}
    expected, before = namespace.get(_EXPECTED, present), namespace.pop(_BEFORE, None)
    if before is None:
        strays = [name for name in literals if _is_slip(name, expected)]
    else:
        strays = [name for name in literals if before.get(name, ...) is not literals[name]]
    strays = [name for name in strays if name not in expected]
    for name in strays:
        del namespace[name]  # Or it would be refused again after the cell has been corrected.
    _refuse_unknown(strays, expected, " A new parameter must be named in expect_parameters.")
    for name, kind in expected.items():
        if name not in namespace:
            raise ValueError(f"The parameter {name} is not set.")
        namespace[name] = _typed(name, namespace[name], kind)
    if _EXPECTED in namespace:
        check_values({name: namespace[name] for name in expected})


def check_values(values: Mapping[str, Any]) -> None:
    """Refuse a method, setting, condition, protocol or keyword of `load` that does not exist."""
    if "loading" in values:
        from atrlib.data import load

        keywords = list(inspect.signature(load).parameters)[1:]
        _refuse_unknown(list(values["loading"]), keywords)
    if "protocol" in values:
        from atrlib.data.protocols import check_protocol

        check_protocol(values["protocol"])
    if values.keys() & {"methods", "conditions"}:
        from atrlib.evaluation.naming import named_conditions, named_methods

        if "methods" in values:
            named_methods(values["methods"], values.get("settings"))
        if "conditions" in values:
            named_conditions(values["conditions"])


def defaults_of(notebook: Path) -> dict[str, Any]:
    """The values in a notebook's cell of parameters; None for one that is not a literal."""
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    tagged = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    found: dict[str, Any] = {}
    for statement in ast.parse("".join(tagged[0]["source"]) if tagged else "").body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                found[name] = None
                with suppress(ValueError):
                    found[name] = ast.literal_eval(value)
    return found


def resolve(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse an unknown name, and give each value, often text, the type of its default."""
    _refuse_unknown(list(given), defaults)
    resolved = dict(defaults)
    for name, value in given.items():
        kind = _kind_of(defaults[name])
        if isinstance(value, str) and kind in (int, object):
            value = _from_text(value)
        resolved[name] = _typed(name, value, kind)
    return resolved


def _refuse_unknown(names: list[str], known: Collection[str], advice: str = "") -> None:
    if unknown := [name for name in names if name not in known]:
        faults = [f"Unknown parameter {name!r}.{specs.suggestion(name, known)}" for name in unknown]
        raise ValueError(" ".join(faults) + advice)


def _is_slip(name: str, known: Mapping[str, Any]) -> bool:
    """`protocl` is a slip for `protocol`; `method` and `seeds` may well be variables."""
    close = difflib.get_close_matches(name, known, cutoff=0.75)
    return any(name not in other and other not in name for other in close)


def _kind_of(default: Any) -> Any:
    if isinstance(default, list) and default:
        return list[_kind_of(default[0])]  # type: ignore[misc]
    return object if default is None else type(default)


def _typed(name: str, value: Any, kind: Any) -> Any:
    """Undo what papermill's `-p` does: it makes a number of what it can, and text of the rest."""
    first = get_args(kind)[0] if isinstance(kind, UnionType) else kind
    wanted = get_origin(first) or first
    if wanted is str and type(value) in (int, float):
        return _spelling(name, value)
    if isinstance(value, str) and wanted not in (str, int, object):
        text, value = value, _from_text(value)
        if wanted is list and not isinstance(value, list | tuple | dict):
            value = specs.split_list(text)
            if get_args(first) not in ((), (str,)):
                value = [_from_text(item) for item in value]
    if wanted is float and type(value) is int:
        return float(value)
    if wanted is list and not isinstance(value, dict):
        (item_kind,) = get_args(first) or (object,)
        items = value if isinstance(value, list | tuple | range) else [value]
        return [_typed(name, item, item_kind) for item in items]
    allowed = kind if isinstance(kind, UnionType) else wanted
    if not isinstance(value, allowed) or (wanted is int and isinstance(value, bool)):
        raise ValueError(f"The parameter {name} takes {wanted.__name__} values, not {value!r}.")
    return value


def _from_text(text: str) -> Any:
    for parse in json.loads, ast.literal_eval:
        with suppress(ValueError, SyntaxError):
            return parse(text)
    return text


def _spelling(name: str, number: float) -> str:
    """The file name that papermill read as this number: 2024_01 reaches us as 202401."""
    spellings = []
    for path in Path.cwd().iterdir():
        with suppress(ValueError):
            if float(path.name) == number:
                spellings.append(path.name)
    if len(spellings) > 1:
        raise ValueError(
            f"The parameter {name} could be {' or '.join(sorted(spellings))}: "
            "put it in quotes, or give it to papermill with -r."
        )
    return spellings[0] if spellings else str(number)


def _shorten_tracebacks() -> None:
    """Have a notebook show atrlib's refusals as their message alone. `%tb` shows the rest."""
    from IPython.core.getipython import get_ipython

    def show(shell: Any, kind: type, error: Any, stack: TracebackType, tb_offset: Any) -> None:
        last = traceback.extract_tb(stack)[-1]
        if Path(last.filename).is_relative_to(workbench.PACKAGE) and "raise " in str(last.line):
            error._render_traceback_ = lambda: [f"{kind.__name__}: {error}"]
        shell.showtraceback()
        vars(error).pop("_render_traceback_", None)

    if shell := get_ipython():
        shell.set_custom_exc((ValueError, TypeError, OSError), show)
