"""Each feature extractor and each method, called from Python."""

from functools import partial

import numpy as np
import psutil

import atrlib
from atrlib import features, parallel, workbench
from atrlib.methods import METHODS, RECOMMENDED
from benchmarks.inputs import default_sets, simulated, thinned
from benchmarks.timing import timed, with_peak

UNTIMED = ("aconvnet", "resnet18", "network", "sift-matching", "sift-msrc", "size-control")
DATA_SETS = ("mstar", "isar-sim", "sar-acd", "opensarship-slc", "s1-land")


def feature_times(scale):
    def each(function, images):
        def run():
            return list(parallel.map_blocks(lambda block: list(map(function, block)), images))

        with atrlib.computing(workers=1):
            return 1000 * timed(run, repeats=3)[0] / len(images)

    small = [features.grey_levels(chip) for chip in default_sets(scale)[1].values[::25]]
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


def method_times(scale):
    train, test = default_sets(scale)

    def row(name, title, train=train):
        _warm_up(name, train)
        fit, model = timed(atrlib.method(name).fit, train, train.label)
        singly = [timed(model.predict, test[[index]])[0] for index in range(0, len(test), 50)]
        return {
            "method": title,
            "fit, s": fit,
            f"predict {len(test):,} chips, s": timed(model.predict, test)[0],
            "one chip, ms": 1000 * float(np.median(singly)),
        }

    for name in METHODS:
        if name not in UNTIMED:
            yield row(name, name)
    yield row("fractal-svm", "fractal-svm, a tenth of the training chips", train[::10])


def against_resnet(scale):
    """Processor time to fit and to predict, over all threads and workers, on each data set here."""

    def scored(name, train, test):
        predicted = atrlib.method(name).fit(train, train.label).predict(test)
        return 100 * float(np.mean(predicted == test.label.values))

    for data in DATA_SETS:
        if data == "isar-sim" or (workbench.data_folder() / data).exists():
            train, test = (thinned(chips, scale) for chips in atrlib.split(atrlib.load(data)))
            _warm_up(RECOMMENDED, train)
            ours, theirs = (
                timed(scored, name, train, test, clock=_processor_seconds)
                for name in (RECOMMENDED, "resnet18")
            )
            yield {
                "data": f"{data}, {len(train):,} + {len(test):,} chips",
                f"{RECOMMENDED}, s": ours[0],
                "resnet18, s": theirs[0],
                "times less": theirs[0] / ours[0],
                "accuracies, %": f"{ours[1]:.1f}, {theirs[1]:.1f}",
            }


def large_set(scale):
    """The memory includes the chips themselves, and whatever earlier parts left."""
    train, test = (simulated(round(n * scale), 40, seed) for seed, n in enumerate((50_000, 5000)))
    _warm_up(RECOMMENDED, train)
    model = atrlib.method()
    fit, _, fitting = with_peak(lambda: model.fit(train, train.label), _own_processes)
    predict, labels, predicting = with_peak(lambda: model.predict(test), _own_processes)
    yield {
        "simulated chips in 40 classes": f"{len(train):,} + {len(test):,}",
        "fit, s": fit,
        "predict, s": predict,
        "peak GB": max(fitting, predicting),
        "accuracy, %": 100 * float(np.mean(labels == test.label.values)),
    }


def _processor_seconds():
    return sum(sum(process.cpu_times()[:2]) for process in _own_processes())


def _own_processes():
    return [psutil.Process(), *psutil.Process().children()]


def _warm_up(name, train):
    """Load or compile the method's loops."""
    few = train[np.random.default_rng(0).permutation(len(train))[:100]]
    atrlib.method(name).fit(few, few.label).predict(few[:2])
