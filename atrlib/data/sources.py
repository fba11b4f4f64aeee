"""The files of a data set, wherever they are: a folder, a zip file, a CSV list or one file."""

import os
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from atrlib.data import listing, names
from atrlib.data.formats import MAX_FILE_BYTES, is_chip_name, is_hidden

MAX_FILES = 2_000_000
MAX_ARCHIVE_BYTES = 64 * 1024**3
_RAW_SUFFIX = re.compile(r"\.\d{3}$")
_PREVIEW_SUFFIX = re.compile(r"(\.\d{3})?\.jpe?g$", re.IGNORECASE)
# These may well hold chips, so leaving them out is worth a word.
_UNREAD_SUFFIX = re.compile(r"\.(gif|webp|jp2|heic|h5|npz|raw|ni?tf|zip)$", re.IGNORECASE)


@dataclass
class Source:
    facts: list[dict[str, Any]]  # For each chip, its "path" and whatever the layout tells.
    read: Callable[[str], bytes]
    notes: list[str] = field(default_factory=list)
    headers_rule: bool = True  # A file's header outranks its folder, but not a user's own list.


@contextmanager
def open_source(location: Path) -> Iterator[Source]:
    if location.is_dir():
        yield _from_paths(list(walk(location)), location.resolve().name, _reader(location))
    elif location.suffix.lower() == ".zip":
        try:
            archive = zipfile.ZipFile(location, metadata_encoding="utf-8")
        except zipfile.BadZipFile as error:
            raise ValueError(f"{location} is not a whole zip file.") from error
        except UnicodeDecodeError as error:
            raise ValueError(f"The names in {location} are not UTF-8; unpack it first.") from error
        with archive:
            yield _from_archive(archive, location)
    elif location.suffix.lower() in (".csv", ".tsv"):
        yield Source(listing.read_listing(location), _reader(location.parent), headers_rule=False)
    else:
        yield Source(names.path_facts([location.name], ""), _reader(location.parent))


def walk(folder: Path) -> Iterator[str]:
    """Relative POSIX paths of every file and, with a closing slash, every folder."""

    def fail(error: OSError) -> None:
        raise error

    for here, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        parts = Path(here).relative_to(folder).parts
        above = {folder.joinpath(*parts[:depth]).resolve() for depth in range(len(parts) + 1)}
        # A link back to a folder above would never end.
        folders[:] = [name for name in folders if Path(here, name).resolve() not in above]
        prefix = "".join(f"{part}/" for part in parts)
        yield from (prefix + name for name in [*files, *(f"{name}/" for name in folders)])


def _reader(folder: Path) -> Callable[[str], bytes]:
    def read(path: str) -> bytes:
        with open(os.path.join(folder, path), "rb") as file:
            _check_file_size(os.fstat(file.fileno()).st_size)
            return file.read()

    return read


def _check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"it is past the limit of {MAX_FILE_BYTES >> 20} MB for one file")


def _from_archive(archive: zipfile.ZipFile, location: Path) -> Source:
    members = {member.filename.replace("\\", "/"): member for member in archive.infolist()}
    if sum(member.file_size for member in members.values()) > MAX_ARCHIVE_BYTES:
        raise ValueError(f"{location} unpacks past the limit of {MAX_ARCHIVE_BYTES >> 30} GB.")

    def read(path: str) -> bytes:
        _check_file_size(members[path].file_size)
        return archive.read(members[path])

    return _from_paths(list(members), location.stem, read)


def _from_paths(entries: list[str], name: str, read: Callable[[str], bytes]) -> Source:
    if len(entries) > MAX_FILES:
        raise ValueError(f"{name} holds more than the limit of {MAX_FILES:,} files.")
    files = sorted(entry for entry in entries if not entry.endswith("/") and not is_hidden(entry))
    # The CDs keep a JPEG preview beside each raw chip.
    raw = {_RAW_SUFFIX.sub("", path).lower() for path in files if _RAW_SUFFIX.search(path)}
    paths = [
        path
        for path in files
        if is_chip_name(path) and not (raw and _PREVIEW_SUFFIX.sub("", path).lower() in raw)
    ]
    facts = names.path_facts(paths, name) if paths else []
    for fact in facts:
        if "label" in fact:  # macOS spells accented letters as two characters.
            fact["label"] = unicodedata.normalize("NFC", fact["label"])

    holders = {path.rpartition("/")[0] + "/" for path in paths}
    notes = [
        f"The folder {folder[:-1]} holds no chips."
        for folder in sorted(entries)
        if folder.endswith("/")
        and not is_hidden(folder)
        and not any(holder.startswith(folder) for holder in holders)
    ]
    if unread := [path for path in files if _UNREAD_SUFFIX.search(path)]:
        notes.insert(
            0,
            f"{len(unread)} files in formats that are not read were left out, such as {unread[0]}.",
        )
    return Source(facts, read, notes)
