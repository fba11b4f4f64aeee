"""Which notebook made which run: the runner needs to know, and so does `publish`."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from atrlib import workbench

# The runner names a file for the list of a job's runs, and describes the job.
RECEIPT, JOB = "ATRLIB_RECEIPT", "ATRLIB_JOB"


def report(folder: Path) -> None:
    """Note that this process has made a run, or reused it."""
    if receipt := os.environ.get(RECEIPT):
        with open(receipt, "a", encoding="utf-8") as file:
            print(folder.resolve(), file=file)
    if maker := _this_maker():
        # A finished run is no less good for lying in a folder that we cannot write to.
        with suppress(OSError), workbench.written_aside(_note(folder)) as draft:
            draft.write_text(json.dumps(maker), encoding="utf-8")


def read(receipt: Path) -> list[Path]:
    return [Path(line) for line in receipt.read_text(encoding="utf-8").splitlines()]


def maker_of(folder: Path) -> dict[str, Any]:
    """The `notebook`, `parameters` and working `folder` that last made a run, if they are known."""
    note = _note(folder)
    return json.loads(note.read_text(encoding="utf-8")) if note.exists() else {}


def _note(folder: Path) -> Path:
    return folder.parents[1] / ".receipts" / "runs" / folder.parent.name / f"{folder.name}.json"


def _this_maker() -> dict[str, Any]:
    if job := os.environ.get(JOB):
        return json.loads(job) | {"folder": os.getcwd()}
    main = vars(sys.modules["__main__"])
    file = main.get("__file__") or main.get("__vsc_ipynb_file__")  # A script, or in VS Code.
    file = file or os.environ.get("JPY_SESSION_NAME")
    return {"notebook": os.path.abspath(file), "folder": os.getcwd()} if file else {}
