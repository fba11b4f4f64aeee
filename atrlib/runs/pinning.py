"""What lets a clone of a workbench install the very code that made its runs."""

import base64
import hashlib
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from packaging.requirements import Requirement

from atrlib import workbench

_WHEEL = "Wheel-Version: 1.0\nGenerator: atrlib\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def pin(folder: Path) -> None:
    """Write `requirements.txt` and the wheel of atrlib that it names, unless it is there."""
    if (file := folder / "requirements.txt").exists():
        return
    installed = metadata.distribution("atrlib")
    wheel = f"vendor/atrlib-{installed.version}-py3-none-any.whl"
    _write_wheel(installed, folder / wheel)
    lines = [f"./{wheel}"]
    needs = [Requirement(text) for text in installed.requires or []]
    names = {need.name for need in needs if not need.marker or "torch" in str(need.marker)}
    capped_on_macs = {need.name for need in needs if "darwin" in str(need.marker)}
    elsewhere = "" if sys.platform == "darwin" else '; sys_platform != "darwin"'
    for name in sorted(names):
        with suppress(metadata.PackageNotFoundError):
            # A local label, as in 2.4.0+cpu, names a build that others may not find.
            line = f"{name}=={metadata.version(name).partition('+')[0]}"
            lines.append(line + elsewhere if name in capped_on_macs else line)
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _write_wheel(installed: metadata.Distribution, wheel: Path) -> None:
    """Pack the running atrlib, whether it came from a wheel or is a checkout."""
    sources = {f"atrlib/{name}": file for name, file in workbench.files_in(workbench.PACKAGE)}
    sources |= {f"atrlib/template/{name}": file for name, file in workbench.template_files()}
    contents = {name: file.read_bytes() for name, file in sources.items()}
    about = f"atrlib-{installed.version}.dist-info"
    contents[f"{about}/WHEEL"] = _WHEEL.encode()
    for name in "METADATA", "entry_points.txt", "licenses/LICENSE":
        contents[f"{about}/{name}"] = (installed.read_text(name) or "").encode()
    record = []
    with workbench.written_aside(wheel) as draft, ZipFile(draft, "w", ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            record.append(f"{name},sha256={digest.decode()},{len(content)}\n")
        archive.writestr(f"{about}/RECORD", "".join(record) + f"{about}/RECORD,,\n")
