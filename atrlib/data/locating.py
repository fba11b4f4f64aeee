"""From a data set's name, or a path that may end in a pattern, to where its files are."""

import os
from pathlib import Path

from atrlib import workbench
from atrlib.data import manifests, patterns


def default_data() -> str:
    """MSTAR where it is present, and otherwise the simulated set."""
    return "mstar" if manifests.location("mstar").exists() else "isar-sim"


def is_name(source: workbench.PathLike) -> bool:
    if not isinstance(source, str) or source not in manifests.names():
        return False
    if not Path(source).exists() or manifests.read(source).get("generated"):
        return True
    location = manifests.location(source)
    if location.exists() and not location.samefile(source):
        raise ValueError(f"{source} is both a data set and a folder here, which is ./{source}.")
    return location.exists()


def locate(source: workbench.PathLike) -> tuple[Path, str | None]:
    """A source's folder or file, and the pattern that its path ends in, if any."""
    if is_name(source):
        if (location := manifests.location(name := str(source))).exists():
            return location, None
        manifest = manifests.read(name)
        advice = f"Put it in {location} (see {manifest.get('source', 'its manifest')})"
        if "url" in manifest:
            advice = f"Fetch the public copy with `atrlib fetch {name}` (`make data` for MSTAR)"
        raise FileNotFoundError(
            f"There is no {name} data in {location.parent}. {advice}, or set ATRLIB_DATA to the "
            "folder above yours."
        )
    location = Path(source).expanduser()
    if os.path.exists(location):
        return location, None
    folder = next((above for above in location.parents if os.path.exists(above)), location)
    pattern = location.relative_to(folder).as_posix()
    if patterns.is_pattern(pattern):
        return folder, pattern
    known = ", ".join(manifests.names())
    raise FileNotFoundError(f"{source} is neither a file, a folder nor a data set ({known}).")


def from_the_workbench(location: Path) -> str:
    root = workbench.root()
    if location.absolute().drive != root.drive:  # No relative path leads to another drive.
        return location.name
    path = Path(os.path.relpath(location, root)).as_posix()
    return f"./{path}" if path in manifests.names() else path
