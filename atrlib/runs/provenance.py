"""What a run records of the code and machine that made it. No path or host name is among it."""

import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

import atrlib
from atrlib import parallel, workbench

PACKAGES = ("numpy", "scipy", "numba", "scikit-learn", "xarray", "cvxpy", "torch", "papermill")


def package_versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in PACKAGES}
    versions = {name: package.version for name, package in found.items() if package}
    return {"python": platform.python_version(), "atrlib": atrlib.__version__, **versions}


def hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return {
        "processor": model[1] if model else platform.processor(),
        "system": f"{platform.system()} {platform.machine()}",
        "workers": parallel.resources().workers,
        "blas": sorted(
            {f"{p['internal_api']} {p['version']} {p.get('architecture', '')}" for p in pools}
        ),
    }


def commit() -> str | None:
    """The workbench's commit, marked if tracked files differ from it."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        answer = subprocess.run(command, cwd=workbench.root(), capture_output=True, text=True)
    except OSError:
        return None
    return answer.stdout.strip() or None
