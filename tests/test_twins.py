import cv2
import numpy as np
import pytest
from samples import toy_chips

import atrlib
from atrlib.data.chips import centred


def compressed(chip, quality=50):
    encoded = cv2.imencode(".jpg", chip.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE)


COPIES = {
    "same": lambda chip: chip,
    "gain": lambda chip: np.clip(3 * chip, 0, 255),
    "tiny gain": lambda chip: 1e-9 * chip,
    "decibels": lambda chip: 20 * np.log10(chip + 1) - 60,
    "compression": compressed,
    "shift": lambda chip: np.roll(chip, (3, -5), (0, 1)),
    "crop": lambda chip: chip[2:53, 11:],
    "left to right": np.fliplr,
    "upside down": np.flipud,
    "quarter turn": np.rot90,
    "half turn": lambda chip: chip[::-1, ::-1],
    "resized": lambda chip: cv2.resize(chip, (80, 80), interpolation=cv2.INTER_CUBIC),
    "all at once": lambda chip: compressed(16 * np.sqrt(chip[5:, :3:-1])),
}


def test_each_kind_of_copy_joins_its_original_and_nothing_else():
    originals = toy_chips(seed=0, per_class=20).values
    copies = [change(chip) for change, chip in zip(COPIES.values(), originals, strict=False)]
    found = atrlib.twins([centred(chip.astype(float), (80, 80)) for chip in [*originals, *copies]])
    assert found.tolist() == [*range(60), *range(len(COPIES))]


@pytest.mark.parametrize("side", [1, 8, 16, 32])
def test_small_chips_do_not_match_by_chance(rng, side):
    assert atrlib.twins(rng.rayleigh(size=(60, side, side))).tolist() == list(range(60))


def test_bands_phase_and_blank_chips(rng):
    chips = rng.normal(size=(5, 2, 32, 32)) + 1j * rng.normal(size=(5, 2, 32, 32))
    chips[2], chips[3:] = 2j * chips[0], 0
    assert atrlib.twins(chips).tolist() == [0, 1, 0, 2, 3]
    assert atrlib.twins(chips[:0]).size == 0


def test_repeated_passes_over_one_vehicle_are_not_twins(mstar):
    chips = mstar[(mstar.depression == 15) & mstar.label.isin(["T62", "ZIL131"])]
    assert len(set(atrlib.twins(chips))) == len(chips) == 547


def test_real_aircraft_with_like_thumbnails_are_twins(real):
    files = sorted(real("sar-acd").glob("A220/*.jpg"))
    images = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
    found = atrlib.twins([centred(image, (150, 200)) for image in images])
    small = [cv2.resize(image, (32, 32), interpolation=cv2.INTER_AREA).ravel() for image in images]
    first, second = np.nonzero(np.corrcoef(small) > 0.9)
    assert (found[first] == found[second]).mean() > 0.99 and len(set(found)) > 30


@pytest.fixture(scope="module")
def copied():
    """Each of 45 chips twice, with the user's own groups joining the first two of each class."""
    chips = toy_chips(seed=0, per_class=15)[np.repeat(np.arange(45), 2)]
    scenes = [f"scene {index // 30}" if index % 30 < 4 else "" for index in range(90)]
    return chips.assign_coords(group=("chip", scenes))


@pytest.mark.parametrize("protocol", ["random", "aspect-blocks", "five-fold"])
@pytest.mark.parametrize("vouched", [0, 1])
def test_drawn_splits_keep_twins_and_groups_on_one_side(copied, protocol, vouched):
    train, test = atrlib.split(copied.assign_attrs(twin_free=vouched), protocol, seed=vouched)
    assert not set(train.path.values) & set(test.path.values)
    assert set(train.group.values) & set(test.group.values) == {""}
    assert len({*train.twin.values, *test.twin.values}) == 42
    assert len(train) == (72 if protocol == "five-fold" else 36) == 90 - len(test)


def test_five_folds_are_stratified_and_seeded(copied):
    train, test = atrlib.split(copied, "five-fold")
    assert set(test.fold.values) == {0}
    for fold in range(1, 5):
        assert np.unique(train.label[train.fold == fold], return_counts=True)[1].tolist() == [6] * 3
    assert test.equals(atrlib.split(copied, "five-fold")[1])
    assert not test.equals(atrlib.split(copied, "five-fold", seed=1)[1])
    with pytest.raises(ValueError, match="5 folds need 5 groups"):
        atrlib.split(copied[:10], "five-fold")
