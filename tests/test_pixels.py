"""Bands, I and Q, no-data, scale, orientation, size and stacks."""

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from samples import save
from scipy.io import savemat

import atrlib

BANDS = np.random.default_rng(0).integers(1, 627, (4, 12, 20))


def tiff(**options):
    def write(file, bands):
        contiguous = options.get("planarconfig") == "contig"
        image = np.moveaxis(bands, 0, -1) if contiguous else bands
        tifffile.imwrite(file, image, **{"photometric": "minisblack"} | options)

    return write


WRITERS = {
    "interleaved.tif": tiff(planarconfig="contig", metadata=None),
    "planes.tif": tiff(planarconfig="separate", metadata=None),
    "lzw.tif": tiff(planarconfig="contig", compression="lzw", predictor=True),
    "pages.tif": tiff(),
    "first.npy": np.save,
    "last.mat": lambda file, bands: savemat(file, {"chip": np.moveaxis(bands, 0, -1)}),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(("count", "dtype"), [(2, "u2"), (3, "f4"), (4, "i2")])
def test_bands_keep_their_values(tmp_path, name, count, dtype):
    WRITERS[name](tmp_path / name, BANDS[:count].astype(dtype))
    chips = atrlib.load(tmp_path)
    assert chips.dims == ("chip", "channel", "row", "col")
    np.testing.assert_array_equal(chips[0], BANDS[:count])


def test_pairs_of_bands_can_be_declared_complex(tmp_path):
    np.save(tmp_path / "chip.npy", pairs := (BANDS - 300).astype("i2"))
    expected = pairs[::2] + 1j * pairs[1::2]
    np.testing.assert_array_equal(atrlib.load(tmp_path, iq=True, complex=True)[0], expected)
    np.testing.assert_allclose(atrlib.load(tmp_path, iq=True)[0], abs(expected), rtol=1e-6)
    with pytest.warns(UserWarning, match="iq=True"):
        atrlib.load(tmp_path)
    np.save(tmp_path / "other.npy", BANDS[0])
    with pytest.raises(ValueError, match=r"chip\.npy has 4, other\.npy has 1"):
        atrlib.load(tmp_path)


def test_palettes_and_several_pages(tmp_path):
    grey = Image.fromarray(BANDS[0].astype(np.uint8))
    grey.convert("P").save(file := tmp_path / "chip.tif")
    np.testing.assert_array_equal(atrlib.load(file)[0], grey)
    grey.save(file, save_all=True, append_images=[grey])
    with pytest.raises(ValueError, match="several images"):
        atrlib.load(file)


@pytest.mark.parametrize("value", [-9999, np.finfo("f4").min, np.nan])
def test_no_data_is_zero(tmp_path, value):
    image = BANDS[0].astype("f4")
    image[0], image[5, 5] = value, value
    expected = np.where(image > 0, image, 0)
    tifffile.imwrite(tmp_path / "a.tif", image, extratags=[(42113, "s", 0, f"{value:.9g}")])
    np.testing.assert_array_equal(atrlib.load(tmp_path / "a.tif")[0], expected)
    np.save(tmp_path / "a.npy", image)
    np.testing.assert_array_equal(atrlib.load(tmp_path / "a.npy", nodata=value)[0], expected)


def test_each_stated_scale_gives_the_same_magnitudes(tmp_path):
    chip = BANDS[0] / BANDS[0].max()
    forms = {"linear": chip, "power": chip**2, "root": chip**0.5, "dB": 20 * np.log10(chip)}
    for scale, image in forms.items():
        np.save(tmp_path / f"{scale}.npy", np.pad(image, 2))
    for loaded in atrlib.load(tmp_path, pattern="{scale}.npy"):
        np.testing.assert_allclose(loaded, np.pad(chip, 2), rtol=1e-6)


def test_a_picture_in_db_needs_its_step(tmp_path):
    save(tmp_path / "a.png", [[0, 40], [80, 120]])
    np.testing.assert_allclose(atrlib.load(tmp_path, scale="0.5 dB")[0], [[0, 10], [100, 1000]])
    with pytest.raises(ValueError, match="how many dB"):
        atrlib.load(tmp_path, scale="db")


@pytest.mark.parametrize(("shadows", "turns"), [("up", 0), ("left", 1), ("down", 2), ("right", 3)])
def test_shadows_load_as_up(tmp_path, shadows, turns):
    chip = np.arange(1, 13)[:, None] * np.ones(20)
    np.save(tmp_path / "a.npy", np.rot90(chip, turns))
    loaded = atrlib.load(tmp_path, shadows=shadows, geometry="slant")
    assert np.array_equal(loaded[0], chip) and loaded.geometry.item() == "slant"


def test_resizing_stretches_what_is_inside_the_padding(tmp_path):
    np.save(tmp_path / "a.npy", np.pad(np.kron(BANDS[0], np.ones((3, 2))), (4, 1)))
    np.testing.assert_allclose(atrlib.load(tmp_path, (12, 20), resize=True)[0], BANDS[0], rtol=1e-5)
    with pytest.raises(ValueError, match="needs a size"):
        atrlib.load(tmp_path, resize=True)


@pytest.mark.filterwarnings("ignore:Chips of")
def test_a_large_neighbour_does_not_change_how_a_chip_is_cut(tmp_path, rng):
    save(tmp_path / "HB00001.png", image := rng.integers(1, 256, (158, 158)))
    save(tmp_path / "other.png", np.ones((192, 192)))
    np.testing.assert_array_equal(atrlib.load(tmp_path)[0], np.pad(image[15:143, 15:143], 32))


@pytest.mark.parametrize("padding", [b"\0" * 3, b"\0" * 300, b"\xff" * 20])
def test_a_jpeg_may_be_padded_before_its_end(tmp_path, padding):
    clean = atrlib.load(file := save(tmp_path / "a.jpg", BANDS[0]))
    file.write_bytes(file.read_bytes()[:-2] + padding + b"\xff\xd9")
    assert atrlib.load(file).equals(clean)


STACK = np.random.default_rng(1).random((6, 12, 20), dtype=np.float32)
LABELS = ["ship", "tug", "ship", "buoy", "tug", "tug"]


def write_hdf5(file, **arrays):
    with h5py.File(file, "w") as opened:
        opened.update(arrays)


def write_matlab_73(file, cells):
    """As MATLAB does: HDF5 after a header, with axes reversed and text as UTF-16."""

    def text(name, *words):
        codes = np.array([[ord(letter) for letter in word] for word in words], "u2")
        opened.create_dataset(name, data=codes.T).attrs["MATLAB_class"] = np.bytes_("char")
        return opened[name].ref

    with h5py.File(file, "w", userblock_size=512) as opened:
        pixels = np.moveaxis(STACK, 0, -1).T
        opened["images"] = np.rec.fromarrays([0 * pixels, pixels], names="real,imag")
        if cells:
            references = [text(f"#refs#/{n}", label) for n, label in enumerate(LABELS)]
            opened["labels"] = np.array([references], h5py.ref_dtype)
        else:
            text("labels", *(label.ljust(4) for label in LABELS))
    with file.open("r+b") as opened:
        opened.write(b"MATLAB 7.3 MAT-file")


STACK_WRITERS = {
    "named.npz": lambda f: np.savez(f, images=STACK, labels=LABELS, azimuth=np.arange(6.0)),
    "unnamed.npz": lambda f: np.savez_compressed(f, STACK[..., None], LABELS),
    "last.mat": lambda f: savemat(f, {"X": np.moveaxis(STACK, 0, -1), "y": LABELS}),
    "struct.mat": lambda f: savemat(f, {"s": {"X": STACK, "label": np.array(LABELS, object)}}),
    "cells.mat": lambda f: write_matlab_73(f, cells=True),
    "chars.mat": lambda f: write_matlab_73(f, cells=False),
    "plain.h5": lambda f: write_hdf5(f, data=STACK, label=LABELS),
}


@pytest.mark.parametrize("name", STACK_WRITERS)
def test_a_stack_with_its_labels(tmp_path, name):
    STACK_WRITERS[name](tmp_path / name)
    chips = atrlib.load(tmp_path / name)
    np.testing.assert_array_equal(chips, STACK)
    assert chips.label.values.tolist() == LABELS and chips.path[5] == f"{name}[5]"


def test_a_stack_with_no_labels_is_told_from_bands(tmp_path, rng):
    savemat(file := tmp_path / "a.mat", {"x": rng.random((8, 8, 20))})
    assert atrlib.load(file).shape == (20, 8, 8)
    assert atrlib.load(file, bands="last").shape == (1, 20, 8, 8)


def test_a_stack_in_subsets_with_numbered_classes(tmp_path):
    arrays = {"x_train": STACK[:4], "y_train": [1.0, 0, 1, 2], "x_test": STACK[4:]}
    np.savez(tmp_path / "all.npz", **arrays, y_test=np.eye(3)[[2, 0]])
    train, test = atrlib.split(atrlib.load(tmp_path))
    assert train.label.values.tolist() == [*"1012"] and test.label.values.tolist() == [*"20"]
    np.testing.assert_array_equal(test, STACK[4:])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": STACK, "y": LABELS[:5]}, "labels do not fit"),
        ({"x": STACK}, "bands='first'"),
        ({"x": STACK, "masks": STACK, "y": LABELS}, "variable="),
        ({"x": STACK, "y": np.array(LABELS, object)}, "pickle"),
    ],
)
def test_an_ambiguous_stack_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        atrlib.load(tmp_path)
