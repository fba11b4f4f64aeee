"""Blocks of work on a dask cluster whose workers run this very code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from atrlib import identity

Result = TypeVar("Result")
TIMEOUT_SECONDS = 10


@contextmanager
def connect(scheduler: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("A scheduler needs the dask extra: pip install '.[dask]'") from error
    try:
        client = Client(scheduler, timeout=TIMEOUT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"No dask scheduler answers at {scheduler}.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=3 * TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise ConnectionError(f"The dask scheduler at {scheduler} has no workers.") from error
        try:
            client.run(on_worker, identity.environment(), len, [])
        except (ImportError, AttributeError) as error:
            raise RuntimeError(f"A dask worker lacks this version of atrlib: {error}") from error
        yield client


def map_blocks(client: Any, function: Callable[[Any], Result], blocks: list) -> Iterator[Result]:
    # As a task's result, the function and its dictionary reach each worker once, and the
    # scheduler can rebuild them if the workers that hold them die.
    shared = client.submit(_unwrap, _Sealed(function), pure=False)
    futures = [
        client.submit(on_worker, identity.environment(), shared, block, pure=False)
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


def on_worker(expected: dict[str, str], function: Callable[[Any], Result], block: Any) -> Result:
    if differing := [
        name for name in expected if identity.environment().get(name) != expected[name]
    ]:
        raise RuntimeError(
            f"A worker differs from this process in: {', '.join(differing)}. "
            "Install the same atrlib and constraints everywhere, and restart both."
        )
    return function(block)
