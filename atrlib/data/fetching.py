"""Download a data set's pinned public copy, and check any copy against its manifest."""

import hashlib
import shutil
import urllib.request
import zipfile
from http.client import HTTPException
from pathlib import Path
from typing import Any

from tqdm import tqdm

from atrlib import workbench
from atrlib.data.formats import is_chip_name


def differences(folder: Path, manifest: dict[str, Any]) -> dict[str, str]:
    """Map each of the manifest's folders that this copy lacks or has changed to what is wrong."""
    found = {}
    for name, (count, checksum) in manifest["folders"].items():
        files = sorted(file for file in (folder / name).glob("*") if is_chip_name(file.name))
        if not files:
            found[name] = "absent"
        elif len(files) != count:
            found[name] = f"{len(files)} chips, not {count}"
        elif hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest() != checksum:
            found[name] = "its contents differ"
    return found


def fetch(manifest: dict[str, Any], target: Path, url: str | None = None) -> None:
    """Download and unpack a copy, and move it to `target` only if every folder checks."""
    if target.exists():
        raise FileExistsError(f"{target} exists; move it away to fetch a fresh copy.")
    url = url or manifest["url"]
    with workbench.written_aside(target) as draft:
        archive = draft.with_name("download.zip")
        try:
            _download(url, archive)
            _unpack(archive, manifest, draft)
        except (OSError, HTTPException, zipfile.BadZipFile) as error:
            raise OSError(f"Could not fetch {url}: {error}") from error
        if wrong := differences(draft, manifest):
            listed = "".join(f"\n  {name}: {fault}" for name, fault in wrong.items())
            raise ValueError(
                f"The download does not match the manifest, so it was not kept:{listed}"
            )


def _download(url: str, file: Path) -> None:
    with urllib.request.urlopen(url, timeout=60) as response, file.open("wb") as output:
        size = int(response.headers.get("Content-Length") or 0) or None
        with tqdm.wrapattr(response, "read", total=size, desc="Downloading") as stream:
            shutil.copyfileobj(stream, output)


def _unpack(file: Path, manifest: dict[str, Any], target: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        for member in tqdm(archive.namelist(), desc="Unpacking", unit="file"):
            path = member.partition(f"/{manifest['folder_in_archive']}/")[2]
            folder, _, name = path.rpartition("/")
            # The manifest, not the archive, decides where files may be written.
            if folder in manifest["folders"] and is_chip_name(name) and name == Path(name).name:
                (target / folder).mkdir(parents=True, exist_ok=True)
                (target / folder / name).write_bytes(archive.read(member))
