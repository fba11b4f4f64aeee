"""Which files of a source are chips, and what is known of each before it is opened."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from atrlib.data import layouts, listing, opensarship, patterns, sample, sources, statements
from atrlib.data.formats import is_chip_name
from atrlib.data.statements import Facts


class Entry(NamedTuple):
    """One file. Its header outranks what its folders imply, but not what someone has stated."""

    path: str
    implied: Facts
    stated: Facts


def catalogue(
    files: sources.Files,
    location: Path,
    pattern: str | None,
    leave_out: list[str],
    mapping: Mapping[Any, Any],
    of_all: Facts,
) -> tuple[list[Entry], set[str], list[str]]:
    """Return a source's entries, the paths that `leave_out` names, and notes on other files.

    Later statements outrank earlier ones: a known set's reader, `of_all`, the pattern, the list,
    and the mapping.
    """
    above, notes = location.resolve().as_posix(), []
    is_file = location.is_file() and location.suffix.lower() != ".zip"
    is_list = is_file and location.suffix.lower() in listing.SUFFIXES
    if is_list:
        rows = [(row.pop("path"), row) for row in listing.read_listing(location)]
    else:
        rows = [(path, {}) for path in files.entries if is_file or is_chip_name(path)]
    if pattern:
        fitting = patterns.match(pattern, [path for path, _ in rows])
        rows = [(path, fitting[path] | row) for path, row in rows if path in fitting]
    if not is_file:
        paths = sources.without_extras([path for path, _ in rows])
        notes = [] if pattern else sources.notes_on_the_rest(files.entries, paths)
        kept = set(paths) - sample.other_renderings(paths, above)
        kept -= opensarship.other_renderings(paths)
        rows = [(path, row) for path, row in rows if path in kept]

    left_out = _matching([path for path, _ in rows], leave_out)
    rows = [(path, row) for path, row in rows if path not in left_out]
    paths = [path for path, _ in rows]
    ships = opensarship.facts(paths, files.entries, files.read)
    known = [sample.facts(path, above) or ships.get(path, {}) for path in paths]
    stated = [told | of_all | row for told, (_, row) in zip(known, rows, strict=True)]
    for folder, told in mapping.items():
        meaning = _meaning(folder, told)
        if not (inside := [n for n, path in enumerate(paths) if f"/{folder}/" in f"/{path}"]):
            raise ValueError(f"The mapping names {folder!r}, but no chip is in such a folder.")
        for index in inside:
            stated[index] |= meaning

    if is_list:
        implied = [{"path": path} for path in paths]
    else:
        name = "" if is_file else Path(above).name.removesuffix(".zip")
        implied = layouts.path_facts(paths, name, all("label" in told for told in stated))
    return list(map(Entry, paths, implied, stated)), left_out, notes


def _matching(paths: list[str], wanted: list[str]) -> set[str]:
    globs = [text for text in wanted if "*" in text]
    found = {path for glob in globs for path in paths if fnmatchcase(path, glob)}
    return found | set(wanted).intersection(paths)


def _meaning(folder: Any, told: Any) -> Facts:
    told = told if isinstance(told, Mapping) else {"label": told}
    if unknown := told.keys() - statements.KNOWN:
        raise ValueError(f"The mapping for {folder!r} names no coordinate: {sorted(unknown)}.")
    try:
        return statements.parsed(told)
    except ValueError as error:
        raise ValueError(f"In the mapping for {folder!r}, {error}.") from error
