"""Digests that change whenever the data, the settings or the computing code do."""

import dataclasses
import functools
import hashlib
import inspect
import json
import os
import sys
import sysconfig
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np

from atrlib.workbench import PACKAGE

NUMERICAL_LIBRARIES = ("numpy", "scipy", "numba", "cv2", "sklearn")
LONGEST_SPELT_OUT = 100  # A longer list or dict is described by its digest.
_NOT_COMPUTING = ("figures", "runs", "template", "cli.py", "__init__.py")
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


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


def describe(value: Any) -> Any:
    """Turn an estimator, condition or function into JSON, with a digest of any user's code in it."""
    return _describe(value, set())


def is_users(file: str) -> bool:
    """Whether a module's file is the user's own: neither atrlib's nor an installed package's."""
    return file.endswith(".py") and not file.startswith((str(PACKAGE) + os.sep, *_INSTALLED))


def _describe(value: Any, seen: set[int]) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.generic):
        return _describe(value.item(), seen)
    if isinstance(value, list | tuple | dict) and len(value) > LONGEST_SPELT_OUT:
        items = value.items() if isinstance(value, dict) else value
        return {"digest": digest([_describe(item, seen) for item in items])}
    if isinstance(value, list | tuple | range):
        return [_describe(item, seen) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((_describe(item, seen) for item in value), key=str)
    if isinstance(value, dict):
        return {str(key): _describe(item, seen) for key, item in value.items()}
    if isinstance(value, functools.partial):
        return _describe([value.func, value.args, value.keywords], seen)
    if isinstance(value, type | FunctionType | ModuleType):
        return _describe_code(value, seen)
    if inspect.ismethod(value):
        return _describe([value.__func__, value.__self__], seen)
    if hasattr(value, "__wrapped__"):
        return _describe(value.__wrapped__, seen)
    if hasattr(value, "get_params"):
        return _describe({"class": type(value), **value.get_params(deep=False)}, seen)
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return _describe({"class": type(value), **fields}, seen)
    try:
        content = joblib.hash(value)
    except Exception:  # Locks, open files and the like, which hold no setting.
        content = None
    return {"class": _describe(type(value), seen), "digest": content}


def _describe_code(code: type | FunctionType | ModuleType, seen: set[int]) -> str:
    module = code if isinstance(code, ModuleType) else sys.modules.get(code.__module__)
    package = getattr(module, "__name__", "").partition(".")[0]
    name = getattr(code, "__qualname__", code.__name__)
    file = getattr(module, "__file__", None) or ""
    in_notebook = package in ("__main__", "")
    if not in_notebook and not is_users(file):
        version = getattr(sys.modules.get(package), "__version__", "")
        return f"{package}.{name}" + (f" {version}" if version and package != "atrlib" else "")
    if id(code) in seen:
        return name
    seen.add(id(code))
    return f"{name} {digest(_describe(list(_ingredients(code)), seen))[:16]}"


def _ingredients(code: type | FunctionType | ModuleType) -> Iterator[Any]:
    """What a user's code is made of. Bytecode serves because a notebook's cells have no file."""
    if isinstance(code, ModuleType):
        if file := getattr(code, "__file__", None):
            yield digest(Path(file).read_bytes())
        yield [
            member for member in vars(code).values() if callable(member) or inspect.ismodule(member)
        ]
    elif isinstance(code, type):
        yield code.__bases__
        for name, member in vars(code).items():
            member = getattr(member, "fget", getattr(member, "__func__", member))
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc")):
                yield name, member
    else:
        yield code.__defaults__, code.__kwdefaults__
        yield [cell.cell_contents for cell in code.__closure__ or ()]
        bodies = [code.__code__]
        for body in bodies:
            bodies += [item for item in body.co_consts if isinstance(item, CodeType)]
            constants = [item for item in body.co_consts if not isinstance(item, CodeType)]
            yield body.co_code.hex(), body.co_names, constants
            yield [code.__globals__[name] for name in body.co_names if name in code.__globals__]
