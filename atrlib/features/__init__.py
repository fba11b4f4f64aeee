"""Arrays to arrays: scaling, saliency, keypoints, localisation, segmentation, fractal coding."""

from atrlib.features.fractal import FractalCode, block_means, fractal_decode, fractal_encode
from atrlib.features.keypoints import Keypoints, sift_keypoints
from atrlib.features.localisation import centre_of_mass, localise, orientation
from atrlib.features.saliency import saliency_map, salient_mask
from atrlib.features.scaling import grey_levels, magnitudes, valid_area
from atrlib.features.segmentation import segment
from atrlib.features.twins import twins

__all__ = [
    "FractalCode",
    "Keypoints",
    "block_means",
    "centre_of_mass",
    "fractal_decode",
    "fractal_encode",
    "grey_levels",
    "localise",
    "magnitudes",
    "orientation",
    "saliency_map",
    "salient_mask",
    "segment",
    "sift_keypoints",
    "twins",
    "valid_area",
]
