"""How a notebook tells the runner which runs it made: one folder a line, in a file."""

import os
from pathlib import Path

VARIABLE = "ATRLIB_RECEIPT"


def report(folder: Path) -> None:
    if receipt := os.environ.get(VARIABLE):
        with open(receipt, "a", encoding="utf-8") as file:
            print(folder.resolve(), file=file)


def read(receipt: Path) -> list[Path]:
    return [Path(line) for line in receipt.read_text(encoding="utf-8").splitlines()]
