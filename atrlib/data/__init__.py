"""Files to chips: readers, class names, protocols, manifests, ISAR imaging and simulation."""

from atrlib.data.companions import sarbake_masks, with_azimuths
from atrlib.data.isar import isar_image, read_returns
from atrlib.data.loading import default_data, load, locate, reload
from atrlib.data.protocols import split
from atrlib.data.survey import inventory

__all__ = [
    "default_data",
    "inventory",
    "isar_image",
    "load",
    "locate",
    "read_returns",
    "reload",
    "sarbake_masks",
    "split",
    "with_azimuths",
]
