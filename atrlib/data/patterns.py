"""Path patterns such as `{subset}/{label}/*.npy`, by which users say what their paths mean."""

import re

from atrlib.data import statements
from atrlib.data.statements import Facts

_TOKEN = re.compile(r"(\{\w+\}|\*\*/|\*|#)")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*", "#": r"\d+"}


def is_pattern(text: str) -> bool:
    return re.search(r"\{[^\W\d]\w*\}|\*", text) is not None


def match(pattern: str, paths: list[str]) -> dict[str, Facts]:
    """Map each path that fits to what its fields state."""
    shortest, longest = _compiled(pattern, "[^/]+?"), _compiled(pattern, "[^/]+")
    names = statements.fields(list(shortest.groupindex))
    found = {}
    for path in paths:
        if not (short := shortest.fullmatch(path)):
            continue
        for name, long in (longest.fullmatch(path) or short).groupdict().items():
            # What follows a name is usually a number. More words could belong to either.
            if long != short[name] and not re.search(r"\d", long.removeprefix(short[name])):
                raise ValueError(
                    f"In {path}, {{{name}}} could be {short[name]!r} or {long!r}. Spell more of the "
                    "name out in the pattern; # stands for a number."
                )
        try:
            found[path] = statements.parsed(short.groupdict(), names)
        except ValueError as error:
            raise ValueError(f"{path}: {error}.") from error
    if paths and not found:
        raise ValueError(f"No file fits the pattern {pattern}. One of them is {paths[0]}.")
    return found


def _compiled(pattern: str, field: str) -> re.Pattern[str]:
    expression = ""
    for token in _TOKEN.split(pattern.replace("\\", "/").removeprefix("./")):
        if re.fullmatch(r"\{[^\W\d]\w*\}", token):
            name = token[1:-1]
            expression += f"(?P={name})" if f"<{name}>" in expression else f"(?P<{name}>{field})"
        else:
            expression += _WILDCARDS.get(token, re.escape(token))
    return re.compile(expression, re.IGNORECASE)
