"""One line that says what is running, for work that takes more than a few seconds."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field

from atrlib import parallel

DELAY_SECONDS = 3
LOG_SECONDS = 30  # A log cannot be redrawn, so it gets a new line this seldom.


@dataclass
class Task:
    title: str
    total: int = 0
    done: int = 0
    inner: list["Task"] = field(default_factory=list)

    def __str__(self) -> str:
        own = f"{self.title} {self.done}/{self.total}" if self.total else self.title
        return ": ".join([own, *map(str, self.inner)])


_current: ContextVar[Task | None] = ContextVar("task", default=None)


@contextmanager
def task(title: str, total: int = 0) -> Iterator[Task]:
    """Name the work inside the block, and count it in `done`. Nested tasks share the line."""
    outer, own, finished = _current.get(), Task(title, total), threading.Event()
    # A thread keeps the time, since an outside model's fit gives no sign of life.
    watcher = threading.Thread(target=copy_context().run, args=(_watch, own, finished), daemon=True)
    token = _current.set(own)
    if outer:
        outer.inner = [own]
    elif parallel.resources().progress:
        watcher.start()
    try:
        yield own
    finally:
        _current.reset(token)
        finished.set()
        if outer:
            outer.inner = []
        elif watcher.is_alive():
            watcher.join()


def _watch(watched: Task, finished: threading.Event) -> None:
    started = time.monotonic()
    if finished.wait(DELAY_SECONDS):
        return
    show, interval = _line()
    while not finished.is_set():
        show(f"{watched} ({time.monotonic() - started:.0f} s)")
        finished.wait(interval)
    show("")


def _line() -> tuple[Callable[[str], object], float]:
    """A way to write the line here, which empty text clears, and the seconds between updates."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    # A kernel that may ask for input has a person at it; papermill's does not.
    if hasattr(shell, "kernel") and shell.get_parent()["content"].get("allow_stdin"):  # type: ignore[union-attr]
        from IPython.display import HTML, Pretty, display

        handle = display(Pretty(" "), display_id=True)
        return lambda text: handle.update(Pretty(text) if text else HTML("")), 0.5
    if sys.stderr.isatty():
        return lambda text: print(f"\r{text:<79.79}\r", end="", file=sys.stderr, flush=True), 0.5
    return lambda text: text and print(text, file=sys.stderr, flush=True), LOG_SECONDS
