import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from samples import phoenix, save
from scipy.io import savemat

import atrlib
from atrlib.data.phoenix import read_phoenix


def test_a_phoenix_chip_gives_its_pixels_phase_and_header(tmp_path, rng):
    magnitude, phase = rng.random((2, 20, 30), dtype=np.float32)
    (tmp_path / "HB00001.026").write_bytes(phoenix(magnitude, phase))
    chip = atrlib.load(tmp_path)[0]
    np.testing.assert_array_equal(chip, magnitude)
    told = [chip[name].item() for name in ("label", "serial", "azimuth", "depression")]
    assert told == ["ZSU234", "D08", 10.5, 17]
    np.testing.assert_allclose(
        np.angle(atrlib.load(tmp_path, complex=True)[0].values), phase, atol=1e-6
    )


def test_real_phoenix_chips_match_their_jpeg_twins(real, mstar):
    raw, known = atrlib.load(real("mstar-raw")), atrlib.with_azimuths(mstar)
    assert raw.serial.values.tolist() == ["9563", "9566", "C21", "C71", "132"]
    for chip in raw:
        name = chip.path.item().split("_")[1]
        (twin,) = known[np.char.endswith(known.path.values, f"SN_{chip.serial.item()}/{name}.jpeg")]
        assert (twin.label, twin.depression) == (chip.label, chip.depression)
        assert twin.azimuth.item() == pytest.approx(chip.azimuth.item(), abs=1e-3)
        greys = [atrlib.grey_levels(image.values).ravel() for image in (chip, twin)]
        assert np.corrcoef(greys)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda b: b[:-8], "bytes of data"),
        (lambda b: b + b"\0" * 8, "bytes of data"),
        (lambda b: b[:-1] + b"\1", "MD5"),
        (lambda b: b[:100], "cut short"),
        (lambda b: b"", "Phoenix header"),
        (lambda b: b.replace(b"Rows= 8", b"Rows=-8"), "NumberOfRows"),
        (lambda b: b.replace(b"010.5", b"north"), "TargetAz"),
        (lambda b: b.replace(b"010.5", b"1e999"), "TargetAz"),
        (lambda b: b.replace(b"010.5", b"\x0b\x0b\x0b\x0b\x0b"), "TargetAz"),
    ],
)
def test_a_damaged_phoenix_chip_is_named(tmp_path, damage, message):
    (tmp_path / "HB00001.000").write_bytes(damage(phoenix(np.ones((8, 8)))))
    with pytest.raises(ValueError, match=f"HB00001.000.*{message}"):
        atrlib.load(tmp_path)


def test_no_mutation_of_a_phoenix_file_changes_its_pixels_unnoticed(rng):
    magnitude = rng.random((4, 4), dtype=np.float32)
    whole = phoenix(magnitude)
    for _ in range(3000):
        mutated = bytearray(whole)
        mutated[rng.integers(len(whole))] = rng.integers(256)
        try:
            image, _ = read_phoenix(bytes(mutated), False)
        except ValueError:
            continue
        np.testing.assert_array_equal(image, magnitude)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp"])
def test_a_truncated_image_is_named(tmp_path, rng, suffix):
    file = save(tmp_path / f"ship.{suffix}", rng.integers(256, size=(40, 40)))
    file.write_bytes(file.read_bytes()[:700])
    with pytest.raises(ValueError, match=f"ship.{suffix}"):
        atrlib.load(tmp_path)


def test_a_jpeg_with_a_hole_in_it_is_named(tmp_path, rng):
    content = (file := save(tmp_path / "ship.jpg", rng.integers(256, size=(64, 64)))).read_bytes()
    file.write_bytes(content[:900] + content[1300:])
    with pytest.raises(ValueError, match=r"ship\.jpg"):
        atrlib.load(tmp_path)


DEEP = np.arange(12 * 20).reshape(12, 20) * 250
WRITERS = {
    "16-bit.png": lambda f: Image.fromarray(DEEP.astype(np.uint16)).save(f),
    "16-bit.tif": lambda f: Image.fromarray(DEEP.astype(np.uint16)).save(f),
    "16-bit-rgb.png": lambda f: cv2.imwrite(str(f), np.dstack([DEEP.astype(np.uint16)] * 3)),
    "16-bit-rgb.tif": lambda f: cv2.imwrite(str(f), np.dstack([DEEP.astype(np.uint16)] * 3)),
    "float.TIFF": lambda f: Image.fromarray(DEEP.astype(np.float32)).save(f),
    "double.tif": lambda f: cv2.imwrite(str(f), DEEP.astype(float)),
    "complex.tif": lambda f: tifffile.imwrite(f, (1j * DEEP).astype("c8")),
    "float.npy": lambda f: np.save(f, DEEP[None].astype(float)),
    "complex.npy": lambda f: np.save(f, DEEP * np.exp(0.7j)),
    "complex.mat": lambda f: savemat(f, {"img": DEEP * 1j, "gain": 3.0, "note": "text"}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_deep_pixels_keep_their_range(tmp_path, name):
    WRITERS[name](tmp_path / name)
    np.testing.assert_allclose(atrlib.load(tmp_path)[0], DEEP, rtol=1e-6)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "LA"])
def test_grey_saved_in_a_colour_mode_is_the_same(tmp_path, rng, mode):
    grey = rng.integers(256, size=(16, 16), dtype=np.uint8)
    Image.fromarray(grey).convert(mode).save(tmp_path / "chip.png")
    np.testing.assert_array_equal(atrlib.load(tmp_path)[0], grey)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.npy", lambda f: np.save(f, np.full((9, 9), np.nan)), "NaN"),
        ("a.npy", lambda f: np.save(f, np.ones((5, 9, 9))), "not one 2-D image"),
        ("a.npy", lambda f: np.save(f, np.array([{}]), allow_pickle=True), "pickle"),
        ("a.mat", lambda f: savemat(f, {"a": DEEP, "b": DEEP}), "2 matrices"),
        ("a.png", lambda f: save(f, np.arange(192).reshape(8, 8, 3)), "colour"),
        ("a.png", lambda f: save(f, np.zeros((8, 5000))), "limit"),
        ("a.png", lambda f: f.write_text("not an image"), "not an image"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        atrlib.load(tmp_path)
