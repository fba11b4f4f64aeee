"""A text file that lists chips: a `path` column, and any others."""

import csv
import io
import os
from pathlib import Path

import charset_normalizer

from atrlib.data import statements
from atrlib.data.statements import Facts

SUFFIXES = (".csv", ".tsv", ".txt")
_EXCEL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_listing(file: Path) -> list[Facts]:
    """Return each row's facts. Paths are relative to the file; rows above the header are skipped."""
    text = charset_normalizer.from_bytes(
        file.read_bytes(), cp_isolation=_EXCEL_ENCODINGS, threshold=1
    ).best()
    if text is None:
        raise ValueError(f"{file} is not text that can be read; save it as 'CSV UTF-8'.")
    lines = io.StringIO(str(text), newline=None).readlines()
    start, delimiter = _find_header(file, lines)
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    facts = []
    try:
        header = [cell.strip() for cell in next(rows)]
        names = statements.fields([heading for heading in header if heading])
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise ValueError("the row has more cells than the header")
            if any(cells) and cells != header:
                named = {h: cell for h, cell in zip(header, cells, strict=False) if h}
                facts.append(_with_relative_path(statements.parsed(named, names), file.parent))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{file}, line {start + rows.line_num}: {error}.") from error
    return facts


def _find_header(file: Path, lines: list[str]) -> tuple[int, str]:
    """The line and the delimiter that give a path column and the most other columns that we know."""
    known = {}
    for delimiter in ",;\t| ":
        for number, line in enumerate(lines[:20]):
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter), [])
            if "path" in (names := set(map(statements.field, cells))):
                known[number, delimiter] = (
                    len(names & statements.KNOWN),
                    delimiter != " ",
                    len(cells),
                )
    if not known:
        raise ValueError(f"{file} needs a header row with a 'path' column and, usually, 'label'.")
    return max(known, key=known.__getitem__)


def _with_relative_path(facts: Facts, folder: Path) -> Facts:
    if "path" not in facts:
        raise ValueError("the row has no path")
    # Runs record these paths, and must hold no absolute one.
    relative = os.path.relpath(folder / facts["path"].replace("\\", "/"), folder)
    return facts | {"path": Path(relative).as_posix()}
