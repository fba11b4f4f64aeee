"""The two things that the evaluator keeps: outcomes of trials on disk, and features in memory."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from atrlib import workbench

FEATURE_BYTES = 250 * 1024**2

features: ContextVar[LRUCache | None] = ContextVar("features", default=None)


@contextmanager
def sharing_features() -> Iterator[None]:
    """Within the block, methods extract the same features from the same chip once."""
    token = features.set(LRUCache(FEATURE_BYTES, lambda entry: sum(a.nbytes for a in entry)))
    try:
        yield
    finally:
        features.reset(token)


@dataclass(frozen=True)
class Cache:
    """Named arrays by key, a file for each. A damaged file is simply a miss."""

    folder: Path
    limit_bytes: int = 1024**3

    def get(self, key: str) -> dict[str, np.ndarray]:
        # Zip, zlib and NumPy each have errors of their own for a damaged file.
        with suppress(Exception), open(self.folder / f"{key}.npz", "rb") as file:
            return dict(np.load(file))
        return {}

    def put(self, key: str, arrays: dict[str, np.ndarray]) -> None:
        with workbench.written_aside(self.folder / f"{key}.npz") as draft:
            np.savez(draft, allow_pickle=False, **arrays)

    def trim(self) -> None:
        """Delete the oldest files beyond the limit."""
        with suppress(OSError):  # Another run is trimming or reading them.
            files, used = {file: file.stat() for file in self.folder.glob("*.npz")}, 0
            for file in sorted(files, key=lambda file: -files[file].st_mtime_ns):
                if (used := used + files[file].st_size) > self.limit_bytes:
                    file.unlink()
