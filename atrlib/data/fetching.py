"""Download a data set's pinned public copy, and check any copy against its manifest."""

import hashlib
import io
import re
import shutil
import urllib.request
import zipfile
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from tqdm import tqdm

from atrlib import workbench
from atrlib.data import manifests
from atrlib.data.formats import is_chip_name


def differences(folder: Path, manifest: dict[str, Any]) -> dict[str, str]:
    """Map each of the manifest's folders that this copy lacks or has changed to what is wrong."""
    found = {}
    for name, (count, checksum) in manifest.get("folders", {}).items():
        files = [file for file in (folder / name).glob("*") if is_chip_name(file.name)]
        files.sort(key=lambda file: file.name)
        if not files:
            found[name] = "absent"
        elif len(files) != count:
            found[name] = f"{len(files)} files, not {count}"
        elif hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest() != checksum:
            found[name] = "its contents differ"
    return found


def fetch(name: str, url: str | None = None) -> Iterator[str]:
    """Fetch a data set, and any other that its archive holds. Yield what to tell the user."""
    if name not in manifests.names():
        raise ValueError(f"No manifest names {name!r}; choose from {', '.join(manifests.names())}.")
    manifest, target = manifests.read(name), manifests.location(name)
    if not (url := url or manifest.get("url")):
        raise ValueError(f"{name} has no download. Its source: {manifest.get('source', 'untold')}")
    if target.exists():
        if differences(target, manifest):
            raise FileExistsError(f"{target} exists; move it away to fetch a fresh copy.")
        yield f"{target} is already whole."
        return
    yield f"Source: {manifest.get('source', url)}\n{manifest.get('terms', '')}"
    yield f"Download: {manifest.get('download', 'of a size that the manifest does not state')}.\n"
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=target.parent) as file:
        try:
            _download(url, file)
            archive = zipfile.ZipFile(file)
            yield _unpack(archive, name)
        except (OSError, HTTPException, zipfile.BadZipFile) as error:
            raise OSError(f"Could not fetch {url}: {error}") from error
        for other in manifests.names():
            told = manifests.read(other)
            is_here_too = "url" in told and told["url"] == manifest.get("url")
            if is_here_too and not manifests.location(other).exists():
                try:
                    yield f"The archive holds {other} too. {_unpack(archive, other)}"
                except ValueError:  # A mirror may hold just the one that was asked for.
                    continue
        if "masks" in manifest:
            yield from _keep_masks(archive, **manifest["masks"])


def _download(url: str, file: IO[bytes]) -> None:
    with urllib.request.urlopen(url, timeout=60) as response:
        size = int(response.headers.get("Content-Length") or 0) or None
        with tqdm.wrapattr(response, "read", total=size, desc="Downloading") as stream:
            shutil.copyfileobj(stream, file)


def _members(archive: zipfile.ZipFile, folder: str) -> dict[str, str]:
    """Map the paths under a folder, at any depth of the archive, to their members."""
    start = f"/{folder}/" if folder else "/"
    return {path: m for m in archive.namelist() if (path := f"/{m}".partition(start)[2])}


def _unpack(archive: zipfile.ZipFile, name: str) -> str:
    """Move a copy into place only if every folder checks."""
    manifest, target = manifests.read(name), manifests.location(name)
    listed = manifest.get("folders")
    members = _members(archive, manifest.get("folder_in_archive", ""))
    with workbench.written_aside(target) as draft:
        for path, member in tqdm(members.items(), desc=f"Unpacking {name}", unit="file"):
            parts = PureWindowsPath(path)  # It knows both kinds of slash.
            is_inside = not parts.anchor and ".." not in parts.parts
            if (
                is_inside
                and is_chip_name(path)
                and (not listed or path.rpartition("/")[0] in listed)
            ):
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
                (draft / path).write_bytes(archive.read(member))
        if wrong := differences(draft, manifest):
            faults = "".join(f"\n  {folder}: {fault}" for folder, fault in wrong.items())
            raise ValueError(
                f"The download does not match the manifest, so it was not kept:{faults}"
            )
        if not draft.exists():
            raise ValueError("The download holds no chips where the manifest says that they are.")
    checked = f"All {len(listed)} folders match the manifest" if listed else "There are no digests"
    return f"{checked}. The chips are in {target}."


def _keep_masks(archive: zipfile.ZipFile, folder_in_archive: str, file: str) -> Iterator[str]:
    """Gather a folder of CSV masks, one for each chip, in one `.npz` file."""
    if (target := workbench.data_folder() / file).exists():
        return
    masks: dict[str, Any] = {
        path.removesuffix(".csv"): np.loadtxt(
            io.BytesIO(archive.read(member)), np.uint8, delimiter=","
        )
        for path, member in _members(archive, folder_in_archive).items()
        if re.fullmatch(r".+/\w+\.\d+\.csv", path)
    }
    if masks:
        with workbench.written_aside(target) as draft:
            np.savez_compressed(draft, **masks)
        yield f"{len(masks):,} masks are in {target}."
