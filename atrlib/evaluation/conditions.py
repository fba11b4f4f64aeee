"""Conditions: seeded changes to the training chips, the test chips or both."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from atrlib import identity, parallel, specs
from atrlib.data.drawing import draw_training
from atrlib.evaluation import degradations
from atrlib.features.scaling import magnitudes, valid_area

Sets = tuple[xr.DataArray, xr.DataArray]


@dataclass(frozen=True)
class Condition:
    """`apply(train, test, rng)` returns the changed sets.

    `changes` is "nothing", "train", "test" or "both", or "split" if chips move between the sets.
    """

    name: str
    changes: str
    apply: Callable[[xr.DataArray, xr.DataArray, np.random.Generator], Sets]


def condition(spec: str | Callable, changes: str | None = None) -> Condition:
    """Make a condition from text, "gaussian(18)", or from a function `(chip, rng) -> chip`.

    A change of pixels applies to the test chips, unless `changes`, here or in the text, is
    "train" or "both". The function gets each band's (rows, cols) magnitudes, inside any padding.

    >>> atrlib.condition(lambda chip, rng: chip[:, ::-1], changes="both")
    """
    if callable(spec):
        return _pixel_condition(getattr(spec, "__name__", "custom"), spec, changes or "test")
    name, arguments, settings = specs.parse(spec)
    function = specs.look_up(
        name, PIXEL_CHANGES | {n: f for n, (_, f) in SET_CHANGES.items()}, "condition"
    )
    changes = settings.pop("changes", changes)
    bound = _Bound(function, tuple(arguments), settings)
    if name in SET_CHANGES:
        if changes not in (None, SET_CHANGES[name][0]):
            raise ValueError(f"{name} always changes: {SET_CHANGES[name][0]}.")
        return Condition(spec, SET_CHANGES[name][0], bound)
    try:  # A trial finds a bad setting before any real work.
        bound(np.random.default_rng(0).random((32, 32), dtype=np.float32), np.random.default_rng(0))
    except (TypeError, ValueError) as error:
        raise ValueError(f"The condition {spec!r} has a bad setting: {error}") from error
    return _pixel_condition(spec, bound, changes or "test")


@dataclass(frozen=True)
class _Bound:
    """A function with its last arguments filled in."""

    function: Callable
    arguments: tuple
    settings: dict[str, Any]

    def __call__(self, *first: Any) -> Any:
        return self.function(*first, *self.arguments, **self.settings)


def _pixel_condition(name: str, function: Callable, changes: str) -> Condition:
    if changes not in ("train", "test", "both"):
        raise ValueError(f"changes must be 'train', 'test' or 'both', not {changes!r}.")
    return Condition(name, changes, partial(_change_pixels, function, changes))


def _change_pixels(
    function: Callable,
    changes: str,
    train: xr.DataArray,
    test: xr.DataArray,
    rng: np.random.Generator,
) -> Sets:
    draw, plain = rng.bytes(16), getattr(function, "function", function)

    def changed(_: int, chip: np.ndarray) -> list[np.ndarray]:
        # Seeded by its own pixels, a chip gets the same noise wherever it stands in the set.
        own = identity.seeded(draw, chip)
        bands = chip.reshape(-1, *chip.shape[-2:])
        # Noise differs from band to band, but whatever moves or hides the target must not.
        draws = [own if plain in _NOISES or len(bands) == 1 else deepcopy(own) for _ in bands]
        if plain in (degradations.shift, degradations.transposed):
            return list(map(function, bands, draws))
        return [_keeping_phase(function, band, d) for band, d in zip(bands, draws, strict=True)]

    return (
        train if changes == "test" else _each_chip(train, changed),
        test if changes == "train" else _each_chip(test, changed),
    )


def _keeping_phase(function: Callable, band: np.ndarray, *arguments: Any) -> np.ndarray:
    if not np.iscomplexobj(band):
        return function(band.copy(), *arguments)
    return function(np.abs(band), *arguments) * np.exp(1j * np.angle(band))


def _each_chip(chips: xr.DataArray, change: Callable[[int, np.ndarray], Any]) -> xr.DataArray:
    """Change the bands of each chip inside its padding."""
    pixels = chips.values
    result = np.zeros(chips.shape, np.complex64 if np.iscomplexobj(pixels) else np.float32)

    def fill(block: range) -> None:
        for index in block:
            area = valid_area(pixels[index])
            result[index][area] = np.asarray(change(index, pixels[index][area]))

    list(parallel.map_blocks(fill, range(len(chips)), local=True))
    return chips.copy(deep=False, data=result)


def _clean(train: xr.DataArray, test: xr.DataArray, rng: np.random.Generator) -> Sets:
    return train, test


def _fewer(
    train: xr.DataArray, test: xr.DataArray, rng: np.random.Generator, amount: float
) -> Sets:
    if not (0 < amount < 1 or (amount >= 1 and isinstance(amount, int))):
        raise ValueError(
            f"training needs a share under 1 or a whole number of chips, not {amount}."
        )
    kept = []
    for label in np.unique(train.label):
        members = rng.permutation(np.flatnonzero(train.label.values == label))
        kept += list(members[: max(round(amount * len(members)), 1) if amount < 1 else int(amount)])
    return train[np.sort(kept)], test


def _resplit(
    kind: str, train: xr.DataArray, test: xr.DataArray, rng: np.random.Generator, size: int
) -> Sets:
    chips = xr.concat([train, test], "chip")
    training = draw_training(chips, kind, size, rng)
    return chips[training], chips[~training]


def _swap_clutter(
    train: xr.DataArray, test: xr.DataArray, rng: np.random.Generator, level: str = "own"
) -> Sets:
    labels, pixels = test.label.values, test.values
    if len(set(labels)) < 2:
        raise ValueError("Swapping clutter needs test chips of at least two classes.")
    donors = [rng.choice(np.flatnonzero(labels != label)) for label in labels]

    def swapped(index: int, chip: np.ndarray) -> list[np.ndarray]:
        donor = pixels[donors[index]][valid_area(pixels[donors[index]])]
        bands = (image.reshape(-1, *image.shape[-2:]) for image in (chip, donor))
        return [
            _keeping_phase(degradations.with_clutter, own, magnitudes(other), level)
            for own, other in zip(*bands, strict=True)
        ]

    return train, _each_chip(test, swapped)


SET_CHANGES: dict[str, tuple[str, Callable]] = {
    "clean": ("nothing", _clean),
    "training": ("train", _fewer),
    "random-split": ("split", partial(_resplit, "random")),
    "aspect-blocks": ("split", partial(_resplit, "aspect-blocks")),
    "clutter-swapped": ("test", _swap_clutter),
}
_NOISES = (degradations.gaussian, degradations.rayleigh, degradations.speckle, degradations.impulse)
PIXEL_CHANGES: dict[str, Callable] = {
    "gaussian": degradations.gaussian,
    "rayleigh": degradations.rayleigh,
    "speckle": degradations.speckle,
    "impulse": degradations.impulse,
    "shift": degradations.shift,
    "occlusion": degradations.occlusion,
    "transposed": degradations.transposed,
    "rescaled": degradations.rescaled,
    "power": degradations.power,
    "target-only": degradations.target_only,
    "target-and-shadow": degradations.target_and_shadow,
    "clutter-only": degradations.clutter_only,
}
