"""Files to chips: readers, class names, protocols, manifests, ISAR imaging and simulation."""

from atrlib.data.companions import sarbake_masks, with_azimuths
from atrlib.data.isar import isar_image, read_returns
from atrlib.data.loading import load, reload
from atrlib.data.locating import default_data
from atrlib.data.protocols import split
from atrlib.data.survey import inventory

__all__ = [
    "default_data",
    "inventory",
    "isar_image",
    "load",
    "read_returns",
    "reload",
    "sarbake_masks",
    "split",
    "with_azimuths",
]
