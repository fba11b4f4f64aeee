"""A CSV file that lists chips: a `path` column, and any of the other coordinates."""

import csv
import math
import os
import re
import unicodedata
from pathlib import Path
from typing import Any

from atrlib.data import names
from atrlib.data.chips import MISSING

_SYNONYMS = {
    "file": "path",
    "filename": "path",
    "filepath": "path",
    "image": "path",
    "class": "label",
    "target": "label",
    "split": "subset",
}


def read_listing(file: Path) -> list[dict[str, Any]]:
    """Return each row's facts. Paths are relative to the file; rows above the header are skipped."""
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError as error:
        raise ValueError(f"{file} is not UTF-8 text; save it as 'CSV UTF-8'.") from error
    start, delimiter, columns = _find_header(file, lines)
    rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    facts = []
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells[len(columns) :]):
                raise ValueError("the row has more cells than the header")
            if any(cells):
                facts.append(_row_facts(dict(zip(columns, cells, strict=False)), file.parent))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{file}, line {start + 1 + rows.line_num}: {error}.") from error
    return facts


def _find_header(file: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:20]):
        for delimiter in ",;\t|":
            cells = [
                re.sub(r"[\W_]", "", cell).lower()
                for cell in next(csv.reader([line], delimiter=delimiter), [])
            ]
            columns = [_SYNONYMS.get(cell, cell) for cell in cells]
            if "path" in columns:
                if twice := [name for name in MISSING if columns.count(name) > 1]:
                    raise ValueError(f"{file} has two columns for {twice[0]}.")
                return number, delimiter, columns
    raise ValueError(f"{file} needs a header row with a 'path' column and, usually, a 'label' one.")


def _row_facts(cells: dict[str, str], folder: Path) -> dict[str, Any]:
    facts: dict[str, Any] = {name: cell for name, cell in cells.items() if cell and name in MISSING}
    if "path" not in facts:
        raise ValueError("the row has no path")
    # Runs record these paths, and must hold no absolute one.
    facts["path"] = Path(
        os.path.relpath(folder / facts["path"].replace("\\", "/"), folder)
    ).as_posix()
    if "label" in facts:  # Labels that look alike must be one class.
        facts["label"] = " ".join(unicodedata.normalize("NFC", facts["label"]).split())
    for name in facts.keys() & {"depression", "azimuth", "scene"}:
        if facts[name].lower() in ("nan", "na", "n/a", "#n/a"):
            del facts[name]
            continue
        number = (
            facts[name].replace(",", ".").replace("\N{MINUS SIGN}", "-").rstrip("\N{DEGREE SIGN}")
        )
        if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", number) or math.isinf(
            float(number)
        ):
            raise ValueError(f"{name} is {facts[name]!r}, not a number")
        facts[name] = float(number)
    if "subset" in facts:
        facts["subset"] = names.subset_name(facts["subset"])
    if "serial" in facts and names.vehicle(facts.get("label", "")):
        facts["serial"] = names.serial_number(facts["serial"])
    return facts | names.vehicle(facts.get("label", ""))
