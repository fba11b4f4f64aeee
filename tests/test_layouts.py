import shutil
import zipfile

import numpy as np
import pytest
from samples import phoenix, save, write_tree
from scipy.io import savemat

import atrlib
from atrlib.data import sources
from atrlib.data.layouts import path_facts

MSTAR_PATHS = {
    "CD/TARGETS/TRAIN/17_DEG/BMP2/SN_9563/HB03787.000": ("BMP2", "9563", 17, "train"),
    "CD1/15_DEG/COL2/SCENE1/2S1/HB14931.000.jpeg": ("2S1", None, 15, None),
    "CD2/30_DEG/COL2/SCENE3/A64/HB15868.021": ("T72", "A64", 30, None),
    "X_T72_BMP2_BTR70_SLICY/TARGETS/TEST/15_DEG/T72/SN_S7/HB1.017": ("T72", "S7", 15, "test"),
    "Train/brdm2_truck/hb03787.jpeg": ("BRDM2", None, None, "train"),
    "TEST/ZSU_23_4/HB19377.JPG": ("ZSU234", None, None, "test"),
    "test_15_deg/zsu23-4_gun/1.png": ("ZSU234", None, 15, "test"),
    "17DEG/BTR70(SN-C71)/HB03787.004": ("BTR70", "C71", 17, None),
    "train/BMP2_SN_9563/a.png": ("BMP2", "9563", None, "train"),
    "train/BMP2(SN_9566)/a.png": ("BMP2", "9566", None, "train"),
    "val/T72-A64/a.png": ("T72", "A64", None, "val"),
    "test/slicey/a.png": ("SLICY", None, None, "test"),
    "T72_HB03787.015": ("T72", None, None, None),
    "chips/BTR-60_HB03787.003.jpeg": ("BTR60", None, None, None),
    "2S1_0042.png": ("2S1", None, None, None),
}


@pytest.mark.parametrize("path", MSTAR_PATHS)
def test_mstar_spellings(path):
    (facts,) = path_facts([path], "copy")
    assert tuple(map(facts.get, ("label", "serial", "depression", "subset"))) == MSTAR_PATHS[path]


@pytest.mark.parametrize(
    "labelled",
    [
        {
            "A10/1.png": "A10",
            "T72 snow/1.png": "T72 snow",
            "корабль 1/1.png": "корабль 1",
        },
        {"top/v2/train/oil tanker/1.png": "oil tanker", "top/v2/test/tug/day 1/1.png": "tug"},
        {"ship/train/1.png": "ship", "ship/test/1.png": "ship", "car/train/1.png": "car"},
        {"top/ship/day1/1.png": "ship", "top/car/day1/1.png": "car"},
        {"ship/t72_1.png": "ship", "loose.png": None},
        {"car/1.png": "car", "train/1.png": "train", "ship/1.png": "ship"},
        {"train/train/1.png": "train", "train/car/1.png": "car", "test/car/1.png": "car"},
    ],
)
def test_other_class_names_stay_as_written(labelled):
    assert [facts.get("label") for facts in path_facts(list(labelled), "set")] == [
        *labelled.values()
    ]


def test_a_zip_with_litter_equals_the_clean_tree(tmp_path, toy):
    clean = atrlib.load(write_tree(tree := tmp_path / "my chips", *toy))
    for litter in ".DS_Store", "train/alpha/Thumbs.db", "README.md", "__MACOSX/train/._a.png":
        (tree / litter).parent.mkdir(parents=True, exist_ok=True)
        (tree / litter).write_text("litter")
    for copy in tree, shutil.make_archive(tmp_path / "packed", "zip", tmp_path, tree.name):
        chips = atrlib.load(copy)
        assert chips.drop_vars("path").equals(clean.drop_vars("path"))
    assert [len(side) for side in atrlib.split(clean, "folders")] == [36, 15]


def test_a_zip_whose_utf8_names_are_not_flagged(tmp_path):
    with zipfile.ZipFile(file := tmp_path / "mac.zip", "w") as archive:
        archive.write(save(tmp_path / "a.png", np.eye(16)), "XXX/a.png")
    file.write_bytes(file.read_bytes().replace(b"XXX", "船".encode()))
    assert atrlib.load(file).label.item() == "船"


def test_previews_links_and_unread_formats(tmp_path):
    save(tmp_path / "ZSU_23_4" / "HB00001.JPG", np.eye(16))
    save(tmp_path / "ZSU_23_4" / "HB00002.JPG", np.eye(16))
    (tmp_path / "ZSU_23_4" / "HB00001.026").write_bytes(phoenix(np.eye(16)))
    (tmp_path / "ZSU_23_4" / "HB00003.gif").touch()
    (tmp_path / "ZSU_23_4" / "loop").symlink_to(tmp_path)
    with pytest.warns(UserWarning, match=r"left out.*HB00003\.gif"):
        paths = atrlib.load(tmp_path).path.values.tolist()
    assert paths == ["ZSU_23_4/HB00001.026", "ZSU_23_4/HB00002.JPG"]


def test_numbered_folders_take_a_mapping(tmp_path):
    for folder in "train/0", "train/1", "val/0", "val/1":
        save(tmp_path / folder / "a.png", np.eye(16))
    chips = atrlib.load(tmp_path, mapping={"0": "2S1", 1: "bmp-2", "val": {"depression": 15}})
    assert chips.label.values.tolist() == ["2S1", "BMP2"] * 2
    np.testing.assert_array_equal(chips.depression, [np.nan, np.nan, 15, 15])
    with pytest.raises(ValueError, match="'7'"):
        atrlib.load(tmp_path, mapping={"7": "D7"})


def test_mstar_is_cropped_from_the_stated_offset(tmp_path, rng):
    save(tmp_path / "T62" / "HB00001.png", image := rng.integers(256, size=(173, 172)))
    np.testing.assert_array_equal(atrlib.load(tmp_path)[0], image[22:150, 22:150])


def test_mixed_sizes_are_padded_and_reported(tmp_path):
    save(tmp_path / "big" / "a.png", np.ones((20, 30)))
    save(tmp_path / "small" / "a.png", np.ones((10, 10)))
    (tmp_path / "empty").mkdir()
    with pytest.warns(UserWarning, match="small were padded|empty holds no"):
        chips = atrlib.load(tmp_path)
    assert chips.shape == (2, 20, 30) and chips[1].sum() == chips[1, 5:15, 10:20].sum() == 100
    assert "empty holds no" in chips.notes and "padded" in chips.notes


def test_the_sample_layout(tmp_path):
    for kind in "real", "synth":
        (folder := tmp_path / "mat_files" / kind / "m35").mkdir(parents=True)
        name = f"m35_{kind}_A_elevDeg_015_azCenter_010_22_serial_t839.mat"
        savemat(
            folder / name, {"complex_img": np.eye(16) * 2j, "complex_img_unshifted": np.eye(16)}
        )
    train, test = atrlib.split(atrlib.load(tmp_path), "folders")
    assert (
        "synth" in train.path.item()
        and test.max() == 2
        and (train.origin, test.origin) == ("simulated", "measured")
    )
    assert (test.label, test.serial, test.depression, test.azimuth) == ("m35", "T839", 15, 10.22)


@pytest.mark.parametrize(
    "text",
    [
        "path,label,depression\nimg/a.png,007,17.5\nimg/b.png,t\xa072,NaN\n",
        "\ufeffChips\r\n\r\nFile Name;Class;Depression;;\r\n"
        "img\\a.png; 007 ;17,5;;\r\n;;\r\nimg/b.png;T72\r\n",
        'sep=\t\n"depression"\t"label"\t"path"\n17.5\t"007"\t./img/a.png\n\tT72\timg/b.png',
    ],
)
def test_a_csv_list_as_spreadsheets_save_it(tmp_path, text):
    for name in "ab":
        save(tmp_path / "img" / f"{name}.png", np.eye(16))
    (tmp_path / "list.csv").write_bytes(text.encode())
    chips = atrlib.load(tmp_path / "list.csv")
    assert chips.label.values.tolist() == ["007", "T72"]
    assert chips.path.values.tolist() == ["img/a.png", "img/b.png"]
    np.testing.assert_array_equal(chips.depression, [17.5, np.nan])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"path,label\ngone.png,a\n", "gone.png"),
        (b"a.png,ship\n", "header"),
        (b"path,label\na.png,ship,tug\n", "line 2"),
        (b"path,azimuth\na.png,north\n", "line 2: azimuth"),
    ],
)
def test_a_bad_csv_list_names_the_cause(tmp_path, content, message):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        atrlib.load(tmp_path / "list.csv")


def test_an_archive_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_ARCHIVE_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "big.zip", "w") as archive:
        archive.writestr("a/1.png", bytes(2000))
    with pytest.raises(ValueError, match="unpacks past the limit"):
        atrlib.load(tmp_path / "big.zip")


def test_missing_data_says_how_to_get_it(bench):
    with pytest.raises(FileNotFoundError, match="make data"):
        atrlib.load("mstar")
