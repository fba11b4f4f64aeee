"""Whole commands, each in a new process. The scale does not apply to them."""

import shutil
import sys
from tempfile import TemporaryDirectory

import nbformat

from atrlib import workbench
from benchmarks.timing import ATRLIB, command

PYTHON = [sys.executable, "-c"]
FIRST_CALL = "import atrlib; atrlib.sparse_code([[1.0, 2]], [[1.0, 0], [0, 1]])"
FURTHER_JOBS = 4
AS_MAKE_DOES = "--jobs", "2"


def run(*arguments, results):
    return [ATRLIB, "run", *arguments, "-p", "results", results]


def job_times(scale):
    """The main notebook up to the check of its parameters, and then up to its loading of chips."""
    notebook = nbformat.read(workbench.shipped("notebooks/experiments/recognition.ipynb"), 4)
    check = next(n for n, cell in enumerate(notebook.cells) if "check_parameters" in cell.source)
    cells = notebook.cells[:check]
    starts = {"kernel and imports": "", "with loading": "atrlib.load(data);"}
    for name, source in starts.items():
        last = nbformat.v4.new_code_cell(f"atrlib.check_parameters(globals())\n{source}")
        notebook.cells = [*cells, last]
        with TemporaryDirectory() as scratch:
            nbformat.write(notebook, file := f"{scratch}/start.ipynb")
            seeds = ",".join(map(str, range(1 + FURTHER_JOBS)))
            one = command(f"one job, {name}", run(file, results=scratch))
            many = command(
                f"each further job, {name}", run(file, "-g", "seed", seeds, results=scratch)
            )
            yield one
            yield many | {"seconds": (many["seconds"] - one["seconds"]) / FURTHER_JOBS}


def command_times(scale):
    yield command("import atrlib", [*PYTHON, "import atrlib"])
    yield command("atrlib --help", [ATRLIB, "--help"])
    yield command("first sparse_code", [*PYTHON, FIRST_CALL])
    yield command("import and load all chips", [*PYTHON, "import atrlib; atrlib.load('auto')"])
    with TemporaryDirectory() as scratch:
        yield command("the main job", run(results=f"{scratch}/main"))
        yield command("the same, already done", run(results=f"{scratch}/main"))
        no_data = run(results=f"{scratch}/simulated")
        yield command("the main job with no data", no_data, ATRLIB_DATA=scratch)
        hidden = shutil.ignore_patterns(".*", "figures")
        shutil.copytree(workbench.results_folder(), f"{scratch}/published", ignore=hidden)
        yield command("make figures", run("figures", *AS_MAKE_DOES, results=f"{scratch}/published"))
        yield command("atrlib report", [ATRLIB, "report", "-o", f"{scratch}/report.html"])


def compiling_times(scale):
    """The first use after installing, when numba compiles our loops."""
    with TemporaryDirectory() as scratch:
        yield command("first sparse_code", [*PYTHON, FIRST_CALL], NUMBA_CACHE_DIR=f"{scratch}/a")
        yield command("the main job", run(results=f"{scratch}/b"), NUMBA_CACHE_DIR=f"{scratch}/c")


def audit_times(scale):
    with TemporaryDirectory() as scratch:
        yield command("the audit of the recommended method", run("audit", results=scratch))


def cold_reproduction(scale):
    with TemporaryDirectory() as scratch:
        for name in "make reproduce", "the same, with nothing changed":
            yield command(name, run("reproduce", *AS_MAKE_DOES, results=scratch))


def warm_reproduction(scale):
    """In the workbench's own results. The first row includes any work that is still to do."""
    for name in "make reproduce", "the same, with nothing changed":
        yield command(name, [ATRLIB, "run", "reproduce", *AS_MAKE_DOES])
