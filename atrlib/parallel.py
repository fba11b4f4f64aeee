"""The one place where work is split: over blocks, on threads, processes or a dask cluster."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from atrlib import cluster, identity

Result = TypeVar("Result")
WORTH_PROCESSES = 5000  # Items, whose work repays the seconds that new processes take to start.


def _default_workers() -> int:
    return int(os.environ.get("ATRLIB_WORKERS") or joblib.cpu_count())


@dataclass(frozen=True)
class Resources:
    workers: int = field(default_factory=_default_workers)
    block_size: int = 32
    client: Any = None
    progress: bool = True


_resources: ContextVar[Resources | None] = ContextVar("resources", default=None)
_thread = threading.local()


def resources() -> Resources:
    return _resources.get() or Resources()


@contextmanager
def computing(scheduler: str | None = None, **changes: Any) -> Iterator[None]:
    """Say where and how the work inside a `with` block runs. Nothing here changes a prediction.

    scheduler: a dask scheduler's address; by default, this machine.
    workers: threads or processes; by default $ATRLIB_WORKERS, or one for each core.
    block_size: chips in one piece of work.
    progress: False hides the line that long work shows.

    >>> with atrlib.computing(workers=1):
    ...     model.fit(train, train.label)
    """
    with ExitStack() as stack:
        if scheduler:
            changes["client"] = stack.enter_context(cluster.connect(scheduler))
        token = _resources.set(Resources(**vars(resources()) | changes))
        stack.callback(_resources.reset, token)
        yield


def map_blocks(
    function: Callable[[Any], Result],
    items: Any,
    block_size: int | None = None,
    local: bool = False,
) -> Iterator[Result]:
    """Yield `function(block)` for successive blocks of a list or array, in order.

    `local` keeps the work off the cluster, for functions that read or fill this machine's memory.
    """
    chosen = resources()
    size = max(1, min(block_size or chosen.block_size, math.ceil(len(items) / chosen.workers)))
    blocks = _blocks(items, size)
    if getattr(_thread, "is_worker", False):
        yield from map(function, blocks)
    elif chosen.client is not None and not local:
        yield from cluster.map_blocks(chosen.client, partial(_as_worker, function), blocks)
    else:
        with serial_libraries():
            if len(blocks) == 1:
                yield function(blocks[0])
                return
            pool = ThreadPoolExecutor(chosen.workers, initializer=_become_worker)
            try:
                yield from pool.map(function, blocks)
            finally:
                pool.shutdown(cancel_futures=True)


def map_small_steps(function: Callable[[Any], Result], items: Any) -> Iterator[Result]:
    """`map_blocks` for work in steps so short that threads would only queue for Python's lock."""
    chosen = resources()
    if chosen.client is not None or getattr(_thread, "is_worker", False):
        return map_blocks(function, items)
    work, blocks = partial(_serially, function), _blocks(items, chosen.block_size)
    if len(items) < WORTH_PROCESSES:
        return map(work, blocks)
    tasks = (joblib.delayed(cluster.on_worker)(identity.environment(), work, b) for b in blocks)
    return joblib.Parallel(chosen.workers, return_as="generator", max_nbytes=None)(tasks)


def _blocks(items: Any, size: int) -> list[Any]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _serially(function: Callable[[Any], Result], block: Any) -> Result:
    with serial_libraries():
        return function(block)


def _as_worker(function: Callable[[Any], Result], block: Any) -> Result:
    _become_worker()
    return _serially(function, block)


def _become_worker() -> None:
    _thread.is_worker = True


@cache
def _native_pools() -> ThreadpoolController:
    # Freeing one large block stops glibc from returning SIFT's buffers to the system after every
    # chip, which would cost as much as SIFT itself.
    np.empty(30 << 20, dtype=np.uint8)
    return ThreadpoolController()


@contextmanager
def serial_libraries() -> Iterator[None]:
    """BLAS and OpenCV on one thread: on small arrays their others would only spin."""
    import cv2

    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with _native_pools().limit(limits=1):
            yield
    finally:
        cv2.setNumThreads(before)
