"""The one place where work is split: over blocks, on threads or on a dask cluster."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm import tqdm
from xxhash import xxh3_128

from atrlib import identity
from atrlib.cache import Cache, Entry

Result = TypeVar("Result")
CLUSTER_TIMEOUT_SECONDS = 10


def _default_workers() -> int:
    return int(os.environ.get("ATRLIB_WORKERS") or joblib.cpu_count())


@dataclass(frozen=True)
class Resources:
    workers: int = field(default_factory=_default_workers)
    block_size: int = 32
    client: Any = None
    cache: Cache | None = None
    progress: bool = False


_resources: ContextVar[Resources | None] = ContextVar("resources", default=None)
_thread = threading.local()


def resources() -> Resources:
    return _resources.get() or Resources()


@contextmanager
def computing(scheduler: str | None = None, **changes: Any) -> Iterator[None]:
    """Set `workers`, `block_size`, `progress`, `cache` or a dask `scheduler` for a block of code.

    None of them changes a prediction.
    """
    with ExitStack() as stack:
        if scheduler:
            changes["client"] = stack.enter_context(_connect(scheduler))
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
    size = max(1, min(block_size or chosen.block_size, -(-len(items) // chosen.workers)))
    blocks = [items[start : start + size] for start in range(0, len(items), size)]
    if getattr(_thread, "is_worker", False):
        yield from map(function, blocks)
    elif chosen.client is not None and not local:
        yield from _map_on_cluster(chosen.client, function, blocks)
    else:
        with _serial_libraries():
            if len(blocks) == 1:
                yield function(blocks[0])
                return
            pool = ThreadPoolExecutor(chosen.workers, initializer=_become_worker)
            try:
                yield from pool.map(function, blocks)
            finally:
                pool.shutdown(cancel_futures=True)


def map_chips(
    function: Callable[[list[tuple]], list[Entry]],
    items: Sequence[tuple],
    title: str,
    recipe: Callable[[], Any],
) -> list[Entry]:
    """Compute an entry for each chip's tuple of arrays, except those that the cache already holds.

    `recipe()` returns everything else that the entries depend on.
    """
    chosen = resources()
    keys: Sequence[Any] = range(len(items))
    entries: dict[Any, Entry] = {}
    if chosen.cache:
        prefix = identity.digest(identity.environment(), recipe())
        # Every trial hashes every chip, which would take SHA-256 fifteen times as long.
        keys = [identity.digest(prefix, *item, algorithm=xxh3_128) for item in items]
        entries = chosen.cache.get(keys)
    missing = {key: item for key, item in zip(keys, items, strict=True) if key not in entries}
    waiting = iter(missing)
    with progress_bar(title, len(missing)) as bar:
        for block in map_blocks(function, list(missing.values())):
            done = {next(waiting): entry for entry in block}
            if chosen.cache:
                chosen.cache.put(done)
            entries |= done
            bar.update(len(done))
    return [entries[key] for key in keys]


def progress_bar(title: str, total: int, unit: str = "chip") -> tqdm:
    # Bars take turns on one line, since notebooks cannot move the cursor up.
    look = {"delay": 2, "mininterval": 1, "position": 0, "leave": False, "ncols": 80}
    return tqdm(desc=title, total=total, unit=unit, disable=not resources().progress, **look)


def _become_worker() -> None:
    _thread.is_worker = True


@cache
def _native_pools() -> ThreadpoolController:
    # Freeing one large block stops glibc from returning SIFT's buffers to the system after every
    # chip, which would cost as much as SIFT itself.
    np.empty(30 << 20, dtype=np.uint8)
    return ThreadpoolController()


@contextmanager
def _serial_libraries() -> Iterator[None]:
    import cv2

    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with _native_pools().limit(limits=1):
            yield
    finally:
        cv2.setNumThreads(before)


@contextmanager
def _connect(scheduler: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("A scheduler needs the dask extra: pip install '.[dask]'") from error
    try:
        client = Client(scheduler, timeout=CLUSTER_TIMEOUT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"No dask scheduler answers at {scheduler}.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=3 * CLUSTER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise ConnectionError(f"The dask scheduler at {scheduler} has no workers.") from error
        try:
            client.run(_on_worker, identity.environment(), len, [])
        except (ImportError, AttributeError) as error:
            raise RuntimeError(f"A dask worker lacks this version of atrlib: {error}") from error
        yield client


def _map_on_cluster(
    client: Any, function: Callable[[Any], Result], blocks: list
) -> Iterator[Result]:
    # As a task's result, the function and its dictionary reach each worker once, and the
    # scheduler can rebuild them if the workers that hold them die.
    shared = client.submit(_unwrap, _Sealed(function), pure=False)
    futures = [
        client.submit(_on_worker, identity.environment(), shared, block, pure=False)
        for block in blocks
    ]
    try:
        for future in futures:
            yield future.result()
    finally:
        client.cancel([shared, *futures])


@dataclass
class _Sealed:
    """Keeps dask from taking a function in a task's arguments for a task."""

    function: Callable[[Any], Any]


def _unwrap(sealed: _Sealed) -> Callable[[Any], Any]:
    return sealed.function


def _on_worker(expected: dict[str, str], function: Callable[[Any], Result], block: Any) -> Result:
    if differing := [
        name for name in expected if identity.environment().get(name) != expected[name]
    ]:
        raise RuntimeError(
            f"A dask worker differs from this machine in: {', '.join(differing)}. "
            "Install the same atrlib and constraints on every worker, and restart it."
        )
    _become_worker()
    with _serial_libraries():
        return function(block)
