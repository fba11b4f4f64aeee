"""The chips and returns that are timed."""

from functools import cache

import cv2
import numpy as np

import atrlib
from atrlib.data.chips import make_chips

SIDE = 128


def thinned(chips, scale):
    return chips[:: max(1, round(1 / scale))]


@cache
def default_sets(scale):
    train, test = (thinned(chips, scale) for chips in atrlib.split(atrlib.load("auto")))
    print(f"On {train.attrs['data']} ({train.origin}), {train.protocol}.\n")
    return train, test


def simulated(count, classes=10, seed=0):
    """Vehicles of 30 scatterers each, at random aspects, with a shadow, in speckled clutter."""
    layouts = np.random.default_rng(0).uniform(-1, 1, (classes, 30, 2)) @ [22, 10j]
    rng = np.random.default_rng([1, seed])
    pixels, facts = np.empty((count, SIDE, SIDE), np.float32), []
    for index in range(count):
        label = index % classes
        points = layouts[label] * np.exp(2j * np.pi * rng.random()) + SIDE / 2 * (1 + 1j)
        corners = np.c_[points.real, points.imag].astype(np.int32)
        clutter, target = np.full((SIDE, SIDE), 12, np.float32), np.zeros((SIDE, SIDE), np.float32)
        cv2.fillConvexPoly(clutter, cv2.convexHull(corners - np.int32([0, 22])), 2)
        target[corners[:, 1], corners[:, 0]] = rng.uniform(800, 1600, len(corners))
        speckle = np.sqrt(rng.standard_exponential((SIDE, SIDE), np.float32))
        pixels[index] = clutter * speckle + cv2.GaussianBlur(target, (0, 0), 1.2)
        facts.append({"label": f"class{label}", "path": f"class{label}/{seed}-{index}.tif"})
    return make_chips(pixels, facts, data="scatterers", origin="simulated")


def moving_returns(pulses, frequencies):
    """(frequency, pulse) returns of a turning target that also moves, with a phase error a pulse."""
    rng, times = np.random.default_rng(0), np.linspace(-1, 1, pulses)
    places = rng.uniform(-10, 10, (40, 2)) @ [1, 1j]
    ranges = (places[:, None] * np.exp(0.02j * times)).real + 3 * times**2
    waves = 4 * np.pi * frequencies[:, None] / 299_792_458
    returns = sum(np.exp(-1j * waves * path) for path in ranges)
    return returns * np.exp(2j * np.pi * rng.random(pulses))
