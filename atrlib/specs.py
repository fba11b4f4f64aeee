"""Methods and conditions written as text, so that a notebook's parameters stay literal."""

import ast
import difflib
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from atrlib import workbench


def parse(spec: str) -> tuple[str, list[Any], dict[str, Any]]:
    """Split `name(1, key=value)` into its parts. A value is a literal; nothing is evaluated."""
    try:
        name, arguments = re.fullmatch(r"\s*([\w.:-]+)\s*(\(.*\))?\s*", spec, re.DOTALL).groups()  # type: ignore[union-attr]
        call: Any = ast.parse(f"call{arguments or '()'}", mode="eval").body
        keywords = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        return name, [ast.literal_eval(argument) for argument in call.args], keywords
    except (AttributeError, SyntaxError, ValueError) as error:
        raise ValueError(
            f"Cannot read {spec!r}: write a name, with any settings as literals in brackets, "
            "as in \"mskd-msrc(epsilon=0.2, mask='background')\"."
        ) from error


def split_list(text: str) -> list[str]:
    """Split at the commas that are outside brackets, and outside quotes within them."""
    items, depth = [""], 0
    for piece in re.findall(r"""(?<=[(\[{=,:\s])(?:'[^']*'|"[^"]*")|.""", text, re.DOTALL):
        depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
        if piece == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += piece
    return [item.strip() for item in items if item.strip()]


def look_up(name: str, registry: Mapping[str, Callable], kind: str) -> Callable:
    """Find a registered name, or import a user's `module:object`."""
    if ":" in name:
        return import_object(name)
    if name not in registry:
        raise ValueError(f"Unknown {kind} {name!r}.{suggestion(name, registry)}")
    return registry[name]


def import_object(path: str) -> Any:
    # A notebook's working directory varies with how it is run; the workbench's root does not.
    sys.path += [
        folder for folder in (str(Path.cwd()), str(workbench.root())) if folder not in sys.path
    ]
    try:
        return resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"Cannot import {path!r}: {error}.") from error


def suggestion(name: str, known: Any) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else f" Choose from: {', '.join(known)}."
