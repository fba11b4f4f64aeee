"""Time and memory, of a call or of a command."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path

import psutil

ATRLIB = Path(sys.executable).with_name("atrlib")


def timed(function, *arguments, repeats=1, clock=time.perf_counter):
    """The least time of some calls, and the last result."""
    times = []
    for _ in range(repeats):
        started = clock()
        result = function(*arguments)
        times.append(clock() - started)
    return min(times), result


def with_peak(function, processes):
    """The wall time and result of a call, and the most GB that `processes()` held together."""
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(copy_context().run, timed, function)
        while wait([call], timeout=0.25).not_done:
            with suppress(psutil.Error):
                memories = [process.memory_full_info() for process in processes()]
                # Linux can count once the pages that forked processes share.
                peak = max(peak, sum(getattr(memory, "pss", memory.rss) for memory in memories))
    return *call.result(), peak / 1e9


def command(name, arguments, folder=None, **variables):
    """A table's row for a command in a new process."""

    def run():
        environment = os.environ | variables
        return subprocess.run(
            arguments, cwd=folder, env=environment, capture_output=True, text=True
        )

    seconds, done, peak = with_peak(run, lambda: psutil.Process().children(recursive=True))
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    return {"command": name, "seconds": seconds, "peak GB": peak or ""}
