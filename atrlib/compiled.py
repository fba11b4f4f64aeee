"""How every numba kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial kernel that releases the GIL, cached on disk where that is possible.

    A kernel may call only kernels of its own file: numba's cache misses edits to any other.
    """
    compiled = numba.njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")(
        function
    )
    with suppress(RuntimeError):  # A read-only installation with no writable home.
        compiled.enable_caching()
    return compiled
