"""What a notebook tells the runner: the runs it made, and the files that they came from.

With a receipt whose files have not changed, the runner need not start the notebook again.
"""

import json
import os
import stat
import sys
from pathlib import Path
from typing import Any

from atrlib import identity, workbench

VARIABLE = "ATRLIB_RECEIPT"


def report(folder: Path, *sets: Any) -> None:
    if not (receipt := os.environ.get(VARIABLE)):
        return
    inputs = {getattr(module, "__file__", None) or "" for module in list(sys.modules.values())}
    inputs = {file for file in inputs if identity.is_users(file)}
    for chips in sets:
        if location := chips.attrs.get("location"):
            inputs.add(location)
            if location.lower().endswith((".csv", ".tsv")):
                inputs |= {str(Path(location).parent / path) for path in chips.path.values}
    line = {"run": str(folder.resolve()), "inputs": {path: fingerprint(path) for path in inputs}}
    with open(receipt, "a", encoding="utf-8") as file:
        file.write(json.dumps(line) + "\n")


def read(receipt: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in receipt.read_text(encoding="utf-8").splitlines()]


def fingerprint(path: workbench.PathLike) -> str:
    """A digest of the names, sizes and times of a file or of everything in a folder."""
    entries, waiting, visited = [], [os.fspath(path)], set()
    for entry in waiting:
        try:
            status = os.stat(entry)
        except OSError:
            continue
        entries.append((entry, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        if stat.S_ISDIR(status.st_mode) and status.st_ino not in visited:
            visited.add(status.st_ino)
            waiting += [os.path.join(entry, name) for name in sorted(os.listdir(entry))]
    return identity.digest(entries)
