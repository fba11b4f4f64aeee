"""Small made-up chips, and the files that users keep them in."""

import hashlib

import cv2
import numpy as np
from PIL import Image

from atrlib.data.chips import make_chips


def toy_chip(kind, rng, side=64):
    """Speckled clutter, a shadow, and a target whose scatterers are fixed by `kind`."""
    layout = np.random.default_rng(kind)
    middle = side // 2 + rng.integers(-2, 3, size=2)
    reflectivity = np.full((side, side), 12.0)
    reflectivity[middle[0] - 22 : middle[0] - 9, middle[1] - 8 : middle[1] + 8] = 2
    points = np.zeros((side, side))
    rows, cols = (middle + layout.integers(-9, 10, size=(16, 2))).T
    points[rows, cols] = rng.uniform(1500, 2000, size=16)
    chip = reflectivity * rng.rayleigh(size=(side, side)) + cv2.GaussianBlur(points, (0, 0), 1.3)
    return chip.clip(0, 255).round().astype(np.float32)


def toy_chips(seed, per_class, labels=("alpha", "beta", "gamma")):
    rng = np.random.default_rng(seed)
    cases = [
        (kind, label, index) for kind, label in enumerate(labels) for index in range(per_class)
    ]
    facts = [
        {"label": label, "path": f"{label}/{seed}-{index}.png", "azimuth": 360 * index / per_class}
        for _, label, index in cases
    ]
    pixels = np.array([toy_chip(kind, rng) for kind, _, _ in cases])
    return make_chips(pixels, facts, data="toy", origin="simulated")


def save(file, image, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(image).astype(np.uint8)).save(file, **options)
    return file


def write_tree(folder, train, test):
    for subset, chips in ("train", train), ("test", test):
        for image, path in zip(chips.values, chips.path.values, strict=True):
            save(folder / subset / path, image)
    return folder


def write_small_mstar(folder, manifest, per_folder=5):
    """Made-up chips in the folders of the real CDs."""
    rng, kinds = np.random.default_rng(0), {}
    for name in manifest["folders"]:
        parts = name.split("/")
        vehicle = parts[-2] if parts[-1].startswith("SN_") else parts[-1]
        kind = kinds.setdefault("T72" if vehicle.startswith("A") else vehicle, len(kinds))
        for index in range(per_folder):
            save(folder / name / f"HB{index:05d}.000.jpeg", toy_chip(kind, rng), quality=95)
    return folder


def phoenix(magnitude, phase=None, **fields):
    phase = np.zeros_like(magnitude) if phase is None else phase
    data = np.array([magnitude, phase], dtype=">f4").tobytes()
    fields = {
        "native_header_length": 0,
        "Chip_MD5_CheckSum": hashlib.md5(data).hexdigest(),
        "NumberOfColumns": magnitude.shape[1],
        "NumberOfRows": magnitude.shape[0],
        "TargetType": "zsu23-4_gun",
        "TargetSerNum": "d08",
        "TargetAz": "010.5",
        "DesiredDepression": "17 deg",
        "Site": "",
    } | fields
    body = "".join(f"{key}= {value}\n" for key, value in fields.items()) + "[EndofPhoenixHeader]\n"
    start = "\n[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= {:05d}\n"
    return (start.format(len(start.format(0) + body)) + body).encode() + data
