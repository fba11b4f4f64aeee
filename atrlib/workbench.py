"""Where a workbench keeps its files."""

import os
import shutil
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

PACKAGE = Path(__file__).parent
# A wheel carries the notebooks and manifests inside the package; a checkout has them beside it.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent
STARTER = PACKAGE / "starter"  # What a new workbench gets besides.
VERIFYING = "ATRLIB_VERIFYING"  # Names the empty folder that takes all results during `verify`.

PathLike = str | os.PathLike[str]


def root() -> Path:
    """The nearest folder at or above the working directory with `data_manifest/`, else that one."""
    here = Path.cwd()
    return next((up for up in (here, *here.parents) if (up / "data_manifest").is_dir()), here)


def data_folder() -> Path:
    return Path(os.environ.get("ATRLIB_DATA") or root() / "data").expanduser()


def results_folder(override: PathLike | None = None) -> Path:
    """Where runs are written and looked for, so that `verify` can never reuse one."""
    return Path(os.environ.get(VERIFYING) or published_folder(override))


def published_folder(override: PathLike | None = None) -> Path:
    return Path(override or root() / "results").expanduser()


def shipped(name: str) -> Path:
    """The workbench's own copy of a notebook or manifest, or else the one that atrlib ships."""
    own = root() / name
    return own if own.exists() else TEMPLATE / name


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from error


def manifest(name: str, read: Callable[[Path], dict[str, Any]] = read_toml) -> dict[str, Any]:
    """The workbench's own, or else atrlib's. A copy of atrlib's, which names the same source,
    gains the keys that later releases have added."""
    file = f"data_manifest/{name}.toml"
    found, original = shipped(file), TEMPLATE / file
    if found == original or not original.exists():
        return read(found)
    own, ours = read(found), read(original)
    return ours | own if own.get("source") == ours.get("source") else own


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """Yield a hidden path to make a file or folder at, and rename it to `path` once it is whole."""
    # Not a TemporaryDirectory: on Windows its owner-only rights would pass to the result.
    aside = path.parent / f".partial-{uuid4().hex[:12]}"
    aside.mkdir(parents=True)
    try:
        yield (draft := aside / f"draft{path.suffix}")
        draft.replace(path)
    finally:
        shutil.rmtree(aside, ignore_errors=True)


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for a block of code, and for the processes that it starts."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each file under a folder, with its relative name, less Python's and Jupyter's litter."""
    for file in sorted(folder.rglob("*")):
        if file.is_file() and not {"__pycache__", ".ipynb_checkpoints"} & set(file.parts):
            yield file.relative_to(folder).as_posix(), file


def template_files() -> Iterator[tuple[str, Path]]:
    for part in "data_manifest", "notebooks":
        yield from ((f"{part}/{name}", file) for name, file in files_in(TEMPLATE / part))


def lay_out(folder: Path) -> None:
    """Make a workbench in `folder`. Files that are already there stay as they are."""
    for name, source in (*files_in(STARTER), *template_files()):
        if not (target := folder / name).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
