"""A notebook's parameters, checked against its defaults. papermill itself only warns."""

import ast
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from atrlib import specs

_INJECTED = "# Parameters\n"  # How papermill begins the cell that it adds.


def defaults_of(notebook: Path) -> dict[str, Any]:
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    tagged = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    return _assignments("".join(tagged[0]["source"])) if tagged else {}


def resolve(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse an unknown name, and give each value, often text, the type of its default."""
    for name in given:
        if name not in defaults:
            raise ValueError(f"Unknown parameter {name!r}.{specs.suggestion(name, defaults)}")
    return {
        **defaults,
        **{name: _typed(name, value, defaults[name]) for name, value in given.items()},
    }


def check_parameters(namespace: dict[str, Any]) -> None:
    """Check a notebook's parameters before any work: pass `globals()` from the cell below them."""
    cells = namespace.get("In", [])
    if len(cells) > 2 and cells[-2].startswith(_INJECTED):
        given = {name: namespace[name] for name in _assignments(cells[-2])}
        namespace |= resolve(_assignments(cells[-3]), given)
    check_values(namespace)


def check_values(values: Mapping[str, Any]) -> None:
    """Refuse a method, setting, condition or protocol that does not exist."""
    from atrlib.data.protocols import check_protocol
    from atrlib.evaluation.evaluating import named_conditions, named_methods

    if "methods" in values:
        named_methods(values["methods"], values.get("settings"))
    if "conditions" in values:
        named_conditions(values["conditions"])
    if "protocol" in values:
        check_protocol(values["protocol"])


def _assignments(source: str) -> dict[str, Any]:
    found = {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                try:
                    found[name] = ast.literal_eval(value)
                except ValueError:
                    found[name] = None  # Not a literal, so there is no type to hold a value to.
    return found


def _typed(name: str, value: Any, default: Any) -> Any:
    if isinstance(default, str) and type(value) in (int, float):
        return str(value)  # papermill reads a folder called 2024 as a number.
    if isinstance(value, str) and not isinstance(default, str):
        value = _from_text(value, default)
    if isinstance(default, list):
        values = value if isinstance(value, list | tuple) else [value]
        return [_typed(name, item, default[0]) if default else item for item in values]
    if isinstance(default, float) and type(value) is int:
        return float(value)
    if default is not None and type(value) is not type(default):
        raise ValueError(
            f"The parameter {name} takes {type(default).__name__} values, not {value!r}."
        )
    return value


def _from_text(text: str, default: Any) -> Any:
    for parse in json.loads, ast.literal_eval:
        try:
            return parse(text)
        except (ValueError, SyntaxError):
            continue
    return specs.split_list(text) if isinstance(default, list) else text
