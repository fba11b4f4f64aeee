import time
from functools import cache

import atrlib


def timed(function, *arguments, repeats=1):
    """The least wall time of some calls, and the last result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - started)
    return min(times), result


@cache
def chips():
    train, test = atrlib.split(atrlib.load("auto"))
    print(f"On {train.attrs['data']} ({train.origin}), {train.protocol}.\n")
    return train, test
