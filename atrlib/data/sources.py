"""The files of a data set, wherever they are: in a folder, a zip file or a folder of zip files."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from posixpath import splitext

from atrlib.data.formats import MAX_FILE_BYTES, is_chip_name, is_hidden

MAX_FILES = 2_000_000
MAX_ARCHIVE_BYTES = 64 * 1024**3
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
# Beside other chips, these are more often a model, some results or a backup.
_BUNDLES = (".npz", ".h5", ".hdf5")
# These may well hold chips, so leaving them out is worth a word.
_UNREAD = re.compile(r"\.(gif|webp|jp2|heic|h5|hdf5|npz|raw|ni?tf|zip)$", re.IGNORECASE)


class Files(ExitStack):
    """The relative POSIX paths in a source, and their bytes. Folders end with a slash."""

    def __init__(self, location: Path) -> None:
        super().__init__()
        self.folder = location if location.is_dir() else location.parent
        self._members: dict[str, tuple[zipfile.ZipFile, zipfile.ZipInfo]] = {}
        if location.is_dir():
            entries = [entry for entry in walk(location) if not is_hidden(entry)]
            if not any(map(is_chip_name, entries)):
                for archive in [entry for entry in entries if entry.lower().endswith(".zip")]:
                    entries.remove(archive)
                    entries += self._open(location / archive, f"{archive}/")
        else:
            is_archive = location.suffix.lower() == ".zip"
            entries = self._open(location, "") if is_archive else [location.name]
        if len(entries) > MAX_FILES:
            raise ValueError(f"{location} holds more than the limit of {MAX_FILES:,} files.")
        self.entries = sorted(entries)

    def read(self, path: str) -> bytes:
        if path in self._members:
            archive, member = self._members[path]
            _check_file_size(member.file_size)
            return archive.read(member)
        with open(os.path.join(self.folder, path), "rb", buffering=0) as file:
            _check_file_size(os.fstat(file.fileno()).st_size)
            return file.read()

    def _open(self, file: Path, prefix: str) -> list[str]:
        try:
            archive = self.enter_context(zipfile.ZipFile(file, metadata_encoding="utf-8"))
        except zipfile.BadZipFile as error:
            raise ValueError(f"{file} is not a whole zip file.") from error
        except UnicodeDecodeError as error:
            raise ValueError(f"The names in {file} are not UTF-8; unpack it first.") from error
        members = {prefix + m.filename.replace("\\", "/"): (archive, m) for m in archive.infolist()}
        self._members |= members
        if sum(member.file_size for _, member in self._members.values()) > MAX_ARCHIVE_BYTES:
            raise ValueError(f"{file} unpacks past the limit of {MAX_ARCHIVE_BYTES >> 30} GB.")
        return [path for path in members if not is_hidden(path)]


def walk(folder: Path) -> Iterator[str]:
    """Relative POSIX paths of every file and, with a closing slash, every folder."""

    def fail(error: OSError) -> None:
        raise error

    for here, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        parts = Path(here).relative_to(folder).parts
        for link in [name for name in folders if Path(here, name).is_symlink()]:
            above = {folder.joinpath(*parts[:depth]).resolve() for depth in range(len(parts) + 1)}
            if Path(here, link).resolve() in above:  # It would never end.
                folders.remove(link)
        prefix = "".join(f"{part}/" for part in parts)
        yield from (prefix + name for name in [*files, *(f"{name}/" for name in folders)])


def _check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"it is past the limit of {MAX_FILE_BYTES >> 30} GB for one file")


def without_extras(paths: list[str]) -> list[str]:
    """Drop the picture beside a chip's data file, and bundles that lie among single chips."""
    data = [path for path in map(str.lower, paths) if not path.endswith(_PICTURES)]
    if stems := {*data, *(splitext(path)[0] for path in data)}:
        paths = [
            path
            for path in paths
            if not (path.lower().endswith(_PICTURES) and splitext(path)[0].lower() in stems)
        ]
    return [path for path in paths if not path.lower().endswith(_BUNDLES)] or paths


def notes_on_the_rest(entries: list[str], chips: list[str]) -> list[str]:
    """Name the files that may hold chips and were not read, and the folders with no chips."""
    taken = set(chips)
    unread = [path for path in entries if path not in taken and _UNREAD.search(path)]
    notes = [
        f"{len(unread)} files of other kinds were left out, such as {path}." for path in unread[:1]
    ]
    holders = {tuple(folder.split("/")) for folder in {path.rpartition("/")[0] for path in chips}}
    filled = {"/".join(parts[: depth + 1]) for parts in holders for depth in range(len(parts))}
    folders = [entry[:-1] for entry in entries if entry.endswith("/")]
    return notes + [f"The folder {name} holds no chips." for name in folders if name not in filled]
