"""Words for the labels of figures and tables, in place of the code that names a method or a test."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from atrlib import specs

# For each condition: its label, with its first setting in the braces, and what it means.
CONDITIONS = {
    "clean": ("clean", "Clean: the chips as they are."),
    "gaussian": ("{:g} dB noise", "Noise in dB: Gaussian, at that peak signal-to-noise ratio."),
    "rayleigh": ("Rayleigh noise {:g}", "Rayleigh noise: of that scale, in grey levels of 255."),
    "speckle": ("{:g}-look speckle", "Speckle: more of a radar's grain; fewer looks are noisier."),
    "impulse": ("{:g}% impulse noise", "Impulse noise: that share of the pixels is made random."),
    "shift": ("shifted up to {:g} pixels", "Shifted: the target is no longer in the middle."),
    "occlusion": ("{:g}% occluded", "Occluded: that share of the target is hidden under clutter."),
    "transposed": ("transposed", "Transposed: range and cross-range are swapped."),
    "rescaled": ("rescaled by {:g}", "Rescaled: the scene is enlarged or shrunk by that factor."),
    "power": ("tone curve {:g}", "Tone curve: the pixels are raised to that power."),
    "target-only": ("target only", "Target only: the shadow and the background are replaced."),
    "target-and-shadow": ("target and shadow", "Target and shadow: the background is replaced."),
    "clutter-only": (
        "clutter only",
        "Clutter only: the target and its shadow are removed, so here a low score is good.",
    ),
    "clutter-swapped": (
        "clutter swapped",
        "Clutter swapped: the target is set in the background of another class, at its own or "
        "that donor's brightness.",
    ),
    "training": ("training: {:g} a class", "Training: fewer chips, drawn at random."),
    "random-split": ("random split, {:g} to train", "Random split: all the chips are dealt anew."),
    "aspect-blocks": (
        "aspect blocks, {:g} to train",
        "Aspect blocks: whole ranges of viewing angle are held out of training.",
    ),
}
SIDES = {"test": "", "train": "training chips only", "both": "training chips too"}


def method_words(name: str) -> str:
    """A method's label: `mskd-msrc(mask='background')` is "mskd-msrc, background mask"."""
    try:
        family, arguments, settings = specs.parse(name)
    except ValueError:  # A user's own label.
        return name
    return name if arguments else ", ".join([family, *map(_setting_words, settings.items())])


def condition_words(name: str, sides: bool = True) -> str:
    """A condition's label: `gaussian(18)` is "18 dB noise". `sides` says if training changed too."""
    try:
        family, arguments, settings = specs.parse(name)
        label, side = CONDITIONS[family][0], SIDES[settings.pop("changes", "test")]
        if "{" in label:
            amount = arguments.pop(0) if arguments else settings.pop(_first_number(settings))
            if family == "training" and amount < 1:
                label = "training: {:g}% of the chips"
            label = label.format(100 * amount if "%" in label else amount)
    except (ValueError, KeyError, StopIteration):  # A user's own condition.
        return name
    rest = [*map(str, arguments), *map(_setting_words, settings.items()), side if sides else ""]
    return ", ".join(filter(None, [label, *rest]))


def condition_labels(names: Iterable[str]) -> dict[str, str]:
    """Words for each of a figure's conditions, short of what `shared_side` says of them all."""
    names = list(names)
    sides = not shared_side(names)
    return {name: condition_words(name, sides) for name in names}


def shared_side(names: Iterable[str]) -> str:
    """Such as "training chips too", if that is so of every condition that changes anything."""
    changed = [condition_words(name) for name in set(names) - {"clean"}]
    shared = [side for side in SIDES.values() if all(words.endswith(side) for words in changed)]
    return shared[-1] if changed else ""


def about(table: pd.DataFrame) -> tuple[str, pd.Series]:
    """What all the rows of `scores` were tested on, and for each row what sets its test apart."""
    facts = pd.DataFrame({"data": table.data + " (" + table.origin + ")"})
    facts["protocol"] = table.protocol
    facts["condition"] = table.condition.map(condition_labels(table.condition.unique()))
    varies = facts.nunique() > 1
    shared = [fact for fact in facts.iloc[0][~varies] if fact != "clean"]
    if side := shared_side(table.condition):
        shared.append(f"conditions on {side}")
    if varies.data and table.origin.nunique() == 1:
        facts["data"] = table.data
        shared.insert(0, f"{table.origin.iloc[0]} data")
    own = [", ".join(row) for row in facts.loc[:, varies].to_numpy()]
    return ", ".join(shared), pd.Series(own, table.index).str.removesuffix(", clean")


def _first_number(settings: dict[str, Any]) -> str:
    return next(key for key, value in settings.items() if isinstance(value, int | float))


def _setting_words(setting: tuple[str, Any]) -> str:
    name, value = setting
    if value is True:
        return name
    if value is False or value is None:
        return f"no {name}"
    return f"{value} {name}" if isinstance(value, str) else f"{name} = {value}"
