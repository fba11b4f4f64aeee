"""Reproducible target recognition in SAR and ISAR images.

Names load on first use, so that importing the package and asking a command for help are quick.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "atrlib.data": ["load", "split", "isar_image", "read_returns", "inventory", "with_azimuths"],
    "atrlib.features": [
        "grey_levels",
        "saliency_map",
        "salient_mask",
        "sift_keypoints",
        "localise",
        "fractal_encode",
        "fractal_decode",
    ],
    "atrlib.solvers": ["sparse_code"],
    "atrlib.methods": ["method", "save_model", "load_model"],
    "atrlib.evaluation": [
        "evaluate",
        "condition",
        "summarise",
        "confusion",
        "select",
        "paired_test",
    ],
    "atrlib.runs.store": ["record", "open_run", "gather"],
    "atrlib.runs.auditing": ["audit"],
    "atrlib.runs.publishing": ["published"],
    "atrlib.runs.parameters": ["check_parameters"],
    "atrlib.parallel": ["computing"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

__version__ = "0.1.0"
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'atrlib' has no attribute {name!r}")
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
