"""Twins, folds, bands, rejection, focusing and labelling, on simulated chips in two sizes."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile

import atrlib
from atrlib.methods import RECOMMENDED
from benchmarks.inputs import moving_returns, simulated
from benchmarks.timing import ATRLIB, command, timed

CHIPS, PULSES = 300, 256
FREQUENCIES = np.linspace(9.3e9, 9.7e9, 256)


def task_times(scale):
    count = max(50, round(CHIPS * scale))
    with TemporaryDirectory() as scratch:
        list(_tasks(50, PULSES, Path(scratch, "first"), commands=False))  # Compile first.
        small = _tasks(count, PULSES, Path(scratch, "small"))
        large = _tasks(10 * count, 10 * PULSES, Path(scratch, "large"))
        for (name, seconds), (_, tenfold) in zip(small, large, strict=True):
            yield {
                "task": name,
                f"s, {count:,} chips or {PULSES} pulses": seconds,
                "s, ten times as many": tenfold,
                "ratio": tenfold / seconds,
            }


def _tasks(count, pulses, folder, commands=True):
    chips, unseen = simulated(count), simulated(count, seed=1)
    _save(folder / "chips", chips, chips.values)
    _save(folder / "unseen", unseen, unseen.values)
    _save(folder / "bands", chips, np.stack([chips.values, unseen.values], axis=1))

    def scored(name, protocol):
        return atrlib.evaluate(RECOMMENDED, *atrlib.split(atrlib.load(folder / name), protocol))

    yield "twins", timed(atrlib.twins, chips)[0]
    yield "five folds: load, split, evaluate", timed(scored, "chips", "five-fold")[0]
    yield "two bands: load, split, evaluate", timed(scored, "bands", "random")[0]
    seconds, model = timed(atrlib.method().fit, chips, chips.label)
    yield "fit", seconds
    for step in model.predict, model.predict_proba, model.knows:
        yield step.__name__, timed(step, unseen)[0]
    returns = moving_returns(pulses, FREQUENCIES)
    yield "focusing", timed(lambda: atrlib.isar_image(returns, FREQUENCIES, focus=True))[0]

    atrlib.save_model(model, folder / "model.npz")
    run = ["run", "-p", "methods", RECOMMENDED, "-p", "data"]
    lines = {
        "atrlib data, with twins": ["data", "chips"],
        "atrlib run, five folds": [*run, "chips", "-p", "protocol", "five-fold"],
        "atrlib run, two bands": [*run, "bands"],
        "atrlib predict, with rejection": ["predict", "model.npz", "unseen", "-o", "labels.csv"],
    }
    for name, arguments in lines.items() if commands else ():
        yield name, command(name, [ATRLIB, *arguments], folder)["seconds"]


def _save(folder, chips, images):
    for path, image in zip(chips.path.values, images, strict=True):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        planes = "separate" if image.ndim == 3 else None
        tifffile.imwrite(folder / path, image, photometric="minisblack", planarconfig=planes)
