"""How numba compiles our loops, and the memory that suits them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
import numpy as np

CACHE_LINE = 64


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a serial function that releases the GIL, cached on disk where that is possible.

    It may call only compiled functions of its own file: numba's cache misses edits to any other.
    """
    compiled = numba.njit(
        nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy", **options
    )(function)
    with suppress(RuntimeError):  # A read-only installation with no writable home.
        compiled.enable_caching()
    return compiled


# For short functions that allocate nothing: counting references to their arrays would dominate.
inner_jit = partial(jit, _nrt=False)


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype | type = float) -> np.ndarray:
    """Wide vector loads take twice as long when they straddle cache lines."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)
