"""Where a workbench keeps its files."""

import os
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

PACKAGE = Path(__file__).parent
# A wheel carries the notebooks and manifests inside the package; a checkout has them beside it.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent

PathLike = str | os.PathLike[str]


def root() -> Path:
    """The nearest folder at or above the working directory with `data_manifest/`, else that one."""
    here = Path.cwd()
    return next((up for up in (here, *here.parents) if (up / "data_manifest").is_dir()), here)


def data_folder() -> Path:
    return Path(os.environ.get("ATRLIB_DATA") or root() / "data").expanduser()


def results_folder(override: PathLike | None = None) -> Path:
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


def manifest(name: str) -> dict[str, Any]:
    return read_toml(shipped(f"data_manifest/{name}.toml"))


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """Yield a hidden path to make a file or folder at, and rename it to `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=path.parent) as aside:
        yield (draft := Path(aside) / f"draft{path.suffix}")
        draft.replace(path)


def lay_out(folder: Path) -> None:
    """Make a workbench in `folder`. Files that are already there stay as they are."""
    for part in ("data_manifest", "notebooks"):
        for source in (TEMPLATE / part).rglob("*.*"):
            target = folder / source.relative_to(TEMPLATE)
            if (
                source.is_file()
                and ".ipynb_checkpoints" not in source.parts
                and not target.exists()
            ):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
