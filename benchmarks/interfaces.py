"""Whole commands, each in a new process and with an empty results folder."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from atrlib import workbench

BIN = Path(sys.executable).parent
FIRST_CALL = "import atrlib; atrlib.sparse_code([[1.0, 2]], [[1.0, 0], [0, 1]])"


def measured(name, command, **variables):
    """Wall time, and the peak of the memory that the command and its children hold together."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=os.environ | variables, **quiet)
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"{command} failed.")
    return {"command": name, "seconds": time.perf_counter() - started, "peak GB": peak / 1e9}


def command_times():
    python, atrlib = [sys.executable, "-c"], BIN / "atrlib"
    with TemporaryDirectory() as scratch:

        def run(*arguments, folder):
            return [atrlib, "run", *arguments, "-p", "results", f"{scratch}/{folder}"]

        yield measured("import atrlib", [*python, "import atrlib"])
        yield measured("atrlib --help", [atrlib, "--help"])
        for state in "compiling its kernels", "kernels compiled":
            name = f"first sparse_code, {state}"
            yield measured(name, [*python, FIRST_CALL], NUMBA_CACHE_DIR=f"{scratch}/first")
        yield measured("import and load all chips", [*python, "import atrlib; atrlib.load('auto')"])

        one = ["-p", "methods", "mskd-msrc"]
        cold = {"NUMBA_CACHE_DIR": f"{scratch}/cold"}
        yield measured(
            "atrlib run, mskd-msrc, compiling its kernels", run(*one, folder="a"), **cold
        )
        yield measured("the same, already done", run(*one, folder="a"))
        notebook = workbench.shipped("notebooks/experiments/recognition.ipynb")
        plain = [BIN / "papermill", notebook, f"{scratch}/out.ipynb", *one]
        yield measured("papermill, mskd-msrc", [*plain, "-p", "results", f"{scratch}/b"])
        yield measured("the main job", run(folder="c"))
        cold = {"NUMBA_CACHE_DIR": f"{scratch}/colder", "ATRLIB_DATA": scratch}
        yield measured("the main job with no data, compiling its kernels", run(folder="d"), **cold)
        shutil.copytree(
            workbench.results_folder(), f"{scratch}/e", ignore=shutil.ignore_patterns(".*")
        )
        yield measured("make figures", run("figures", folder="e"))
        yield measured("atrlib report", [atrlib, "report", "-o", f"{scratch}/report.html"])
