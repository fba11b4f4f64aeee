"""Digests and descriptions that name everything which made a result, or say that they cannot."""

import dataclasses
import functools
import hashlib
import json
import os
import sys
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np

from atrlib.workbench import PACKAGE

NUMERICAL_LIBRARIES = ("numpy", "scipy", "numba", "cv2", "sklearn")
LONGEST_SPELT_OUT = 100  # A longer list or dict is described by its digest.
_NOT_COMPUTING = ("figures", "runs", "template", "cli.py", "__init__.py")


def digest(*parts: Any, algorithm: Any = hashlib.sha256) -> str:
    """A hash of arrays, bytes and JSON values."""
    hasher = algorithm()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype != object:
            hasher.update(f"{part.dtype.str}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            text = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
            hasher.update(b"%d:%s" % (len(text), text))
    return hasher.hexdigest()


def seeded(*names: Any) -> np.random.Generator:
    """A generator that depends on the names alone, not on what else was drawn before it."""
    return np.random.default_rng(int(digest(*names), 16))


# Read at import, so that it describes the code that this process runs even if a file is edited.
CODE_DIGEST = digest(
    *(
        path.read_text(encoding="utf-8")
        for path in sorted(PACKAGE.rglob("*.py"))
        if path.relative_to(PACKAGE).parts[0] not in _NOT_COMPUTING
    )
)


@functools.cache
def environment() -> dict[str, str]:
    """The computing code's digest and the versions of the numerical libraries."""
    versions = {name: import_module(name).__version__ for name in NUMERICAL_LIBRARIES}
    return {"code": CODE_DIGEST, **versions}


class Description:
    """An estimator, condition or function as `json`, and whether that is `complete`.

    It is complete if it holds only literals, and code that atrlib or an installed package ships.
    Users' code, fitted state and files are named but never looked into: no inspection finds all
    that they depend on.
    """

    def __init__(self, value: Any) -> None:
        self.complete = True
        self.json = self._describe(value)

    def _describe(self, value: Any) -> Any:
        match value:
            case np.generic():
                return self._describe(value.item())
            case None | bool() | int() | float() | str():
                return value
            case np.ndarray() if value.dtype != object:
                return {"digest": digest(value)}
            case list() | tuple() | range():
                return _shortened([self._describe(item) for item in value])
            case dict():
                return _shortened({str(key): self._describe(item) for key, item in value.items()})
            case functools.partial():
                return self._describe([value.func, value.args, value.keywords])
            case type():
                return self._code(value)
        if hasattr(value, "get_params"):
            return self._estimator(value)
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return self._describe({"class": type(value), **fields})
        if callable(value) and hasattr(value, "__name__"):
            return self._code(value)
        self.complete = False
        return {"class": self._code(type(value))}

    def _estimator(self, estimator: Any) -> dict[str, Any]:
        kind, settings = type(estimator), estimator.get_params(deep=False)
        described = self._describe({"class": kind, **settings})
        if hasattr(estimator, "libraries"):  # Beyond those of `environment`.
            described["libraries"] = {name: metadata.version(name) for name in estimator.libraries}
        names_a_file = any(isinstance(s, str) and os.path.exists(s) for s in settings.values())
        # Whatever a new one lacks was learned, or set behind the settings' back.
        if self.complete and (names_a_file or vars(estimator).keys() - vars(kind(**settings))):
            self.complete = False
        return described

    def _code(self, code: Any) -> str:
        module = getattr(code, "__module__", None) or ""
        package, name = module.partition(".")[0], getattr(code, "__qualname__", code.__name__)
        version = "" if package in ("atrlib", "builtins") else _installed(package)
        # A lambda, a closure or a bound method holds more than its name tells.
        if version is None or getattr(sys.modules.get(module), name, None) is not code:
            self.complete = False
        return f"{package}.{name} {version or ''}".strip()


def _shortened(values: list | dict) -> Any:
    return {"digest": digest(values)} if len(values) > LONGEST_SPELT_OUT else values


@functools.cache
def _installed(package: str) -> str | None:
    """The version and file digests of the distribution that a package was imported from, if any.

    A script, a notebook and an editable installation have none.
    """
    file = getattr(sys.modules.get(package), "__file__", None)
    for name in _distributions().get(package, []) if file else []:
        distribution = metadata.distribution(name)
        record = distribution.read_text("RECORD") or ""
        listed = Path(str(file)).is_relative_to(base := str(distribution.locate_file("")))
        if listed and f"\n{Path(str(file)).relative_to(base).as_posix()}," in f"\n{record}":
            return f"{distribution.version} {digest(record)[:8]}"
    return None


_distributions = functools.cache(metadata.packages_distributions)
