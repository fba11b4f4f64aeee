"""Each feature extractor and each method, called from Python."""

import tracemalloc
from functools import partial

import numpy as np

import atrlib
from atrlib import features, parallel
from atrlib.data.simulation import simulate
from atrlib.methods import METHODS
from benchmarks.timing import chips, timed


def feature_times():
    def each(function, images):
        def run():
            return list(parallel.map_blocks(lambda block: list(map(function, block)), images))

        with atrlib.computing(workers=1):
            return 1000 * timed(run, repeats=3)[0] / len(images)

    small = [features.grey_levels(chip) for chip in chips()[1].values[::25]]
    large = [np.tile(chip, (4, 4)) for chip in small[:6]]
    steps = features.grey_levels, features.saliency_map, features.sift_keypoints
    for step in *steps, features.localise, features.segment:
        yield {
            "step": step.__name__,
            "ms, one chip": each(step, small),
            "16 times the area": each(step, large),
        }
    windows = [[features.localise(chip, side) for chip in small] for side in (64, 256)]
    codes = [[features.fractal_encode(window) for window in group] for group in windows]
    yield {
        "step": "fractal_encode, 1,024 blocks",
        "": each(features.fractal_encode, windows[0]),
        " ": each(features.fractal_encode, windows[1]),
    }
    yield {
        "step": "fractal_decode",
        "": each(features.fractal_decode, codes[0]),
        " ": each(partial(features.fractal_decode, size=128), codes[1]),
    }


def method_times():
    train, test = chips()

    def whole(name, train=train, test=test):
        fit, model = timed(atrlib.method(name).fit, train, train.label)
        return fit, timed(model.judge, test)[0], model

    def row(name, fit, predict, one=""):
        return {
            "method": name,
            "fit, s": fit,
            "predict, s": predict,
            "both, s": fit + predict,
            "one chip, ms": one,
        }

    for name in [name for name in METHODS if name != "aconvnet" and not name.startswith("sift")]:
        whole(name, train[::20], test[:2])  # Compile first.
        fit, predict, model = whole(name)
        one = np.median([timed(model.judge, test[[index]])[0] for index in range(0, len(test), 50)])
        yield row(name, fit, predict, 1000 * one)
    with atrlib.computing(workers=1):
        yield row("mskd-msrc, one core", *whole("mskd-msrc")[:2])

    # Shifted copies stand in for ten times the chips.
    def tenfold(chips):
        return np.concatenate([np.roll(chips.values, shift, axis=2) for shift in range(-5, 5)])

    model, peaks = whole("mskd-msrc", train[::4], test[:1])[2], []
    for batch in test.values[::10], tenfold(test[::10]):
        tracemalloc.start()
        model.judge(batch)
        peaks.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB for {len(batch)} chips")
        tracemalloc.stop()
    fit, model = timed(atrlib.method().fit, tenfold(train), np.tile(train.label, 10))
    yield row("recommended, ten times the training chips", fit, timed(model.judge, test)[0])
    print(f"\nPeak memory that mskd-msrc allocates to predict: {', '.join(peaks)}.")
    print(f"Simulating isar-sim: {timed(simulate)[0]:.1f} s.")
