"""Folders, patterns and lists: each is read right, or refused with its two readings."""

import json
import shutil

import numpy as np
import pytest
from samples import save, write_tree

import atrlib
from atrlib import cli
from atrlib.data import reload
from atrlib.data.layouts import path_facts


def tree(folder, *paths):
    for number, path in enumerate(paths):
        save(folder / path, np.random.default_rng(number).integers(1, 256, (24, 24)))
    return folder


def told(chips, *names):
    return list(zip(*(chips[name].values.tolist() for name in names), strict=True))


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train_80", "test_20"),
        ("train_70", "test_30"),
        ("train_85", "test_15"),
        ("train_chips", "test_chips"),
        ("MyTrainImages", "MyTestImages"),
        ("VV/train", "VV/test"),
    ],
)
@pytest.mark.parametrize("file", ["1.png", "HB03787.jpeg"])
def test_subsets_are_no_angles_and_no_classes(train, test, file):
    paths = [f"{side}/{label}/{file}" for side in (train, test) for label in ("T72", "BMP2", "car")]
    assert path_facts(paths, "set") == [
        {"label": path.split("/")[-2], "subset": "train" if index < 3 else "test", "path": path}
        for index, path in enumerate(paths)
    ]


@pytest.mark.parametrize(
    "layout", ["ship/{}deg/1.png", "{}deg/ship/1.png", "T72/{}deg/HB03787.jpeg"]
)
def test_aspect_folders_are_no_depression_angles(layout):
    for facts in path_facts([layout.format(angle) for angle in (15, 30, 45)], "set"):
        assert facts.keys() == {"label", "path"} and facts["label"] in ("ship", "T72")


@pytest.mark.parametrize(
    "expected",
    [
        {
            "car/train/day1/1.png": "car",
            "car/test/day2/1.png": "car",
            "bus/train/day1/1.png": "bus",
        },
        {"ship/a/1.png": "ship", "ship/b/1.png": "ship", "car/c/1.png": "car"},
        {"freight train/1.png": "freight train", "test rig/1.png": "test rig", "a/1.png": "a"},
        {"train/a/1.png": "a", "test/b/1.png": "b", "holdout/a/1.png": "a"},
        {"car/d7/1.png": "car", "car/d8/1.png": "car", "bus/d9/1.png": "bus"},
    ],
)
def test_plain_trees(expected):
    assert [facts["label"] for facts in path_facts(list(expected), "set")] == [*expected.values()]


def test_two_readings_are_shown_and_a_pattern_settles_them(tmp_path):
    paths = [f"{p}/{s}/{c}/1.png" for p in ("VH", "VV") for s in ("test", "train") for c in "ab"]
    folder = tree(tmp_path / "exp{1}", *paths)
    with pytest.raises(ValueError, match="two ways") as refusal:
        atrlib.load(folder)
    readings = [line.split()[0] for line in str(refusal.value).splitlines()[1:3]]
    assert readings == ["{label}/{subset}/*/*.png", "*/{subset}/{label}/*.png"]
    assert atrlib.load(folder, pattern=readings[1]).label.values.tolist() == ["a", "b"] * 4
    assert atrlib.load(folder, leave_out="VH/*").label.values.tolist() == ["a", "b"] * 2
    chips = atrlib.load(folder / "{polarisation}/{subset}/{label}/*.png")
    assert told(chips, "polarisation", "subset", "label") == [(*p.split("/")[:3],) for p in paths]


def test_a_pattern_takes_labels_and_angles_from_file_names(tmp_path):
    tree(tmp_path, "oil_tanker_30.png", "tug_7.png", "notes/figure.png")
    chips = atrlib.load(tmp_path, pattern="{label}_#.png")
    assert chips.label.values.tolist() == ["oil_tanker", "tug"]
    assert atrlib.load(tmp_path, pattern="tug_{azimuth}.png").azimuth.item() == 7
    with pytest.raises(ValueError, match="'oil' or 'oil_tanker'"):
        atrlib.load(tmp_path, pattern="{label}_*.png")
    with pytest.raises(ValueError, match="No file fits"):
        atrlib.load(tmp_path, pattern="{label}/*.npy")


def test_a_preview_and_a_saved_model_are_no_chips(tmp_path):
    tree(tmp_path, "a/x.png", "a/y.png")
    np.save(tmp_path / "a" / "x.npy", np.ones((24, 24)))
    np.savez(tmp_path / "model.npz", weights=np.ones((24, 24)))
    with pytest.warns(UserWarning, match=r"model\.npz"):
        assert atrlib.load(tmp_path).path.values.tolist() == ["a/x.npy", "a/y.png"]


def test_a_folder_of_zip_files_is_read_as_if_unpacked(tmp_path, toy):
    clean = atrlib.load(write_tree(tmp_path / "tree", *toy))
    for side in "train", "test":
        shutil.make_archive(tmp_path / "zips" / side, "zip", tmp_path / "tree" / side)
    assert atrlib.load(tmp_path / "zips").drop_vars("path").equals(clean.drop_vars("path"))


@pytest.mark.parametrize(
    ("name", "encoding", "delimiter"),
    [("a.csv", "cp1252", ";"), ("a.txt", "utf-16", "\t"), ("a.tsv", "utf-8", "\t")],
)
@pytest.mark.parametrize("subset", ["set", "Partition"])
def test_a_list_keeps_every_column(tmp_path, name, encoding, delimiter, subset):
    rows = [
        [
            "File",
            "Class",
            subset,
            "Depression (deg)",
            "Aspect [rad]",
            "Sensor",
            "snr",
            "fold",
            "Group",
        ],
        ["é.png", "Fähre", "Training", "17°", "3.14159265", "X", "2.5", "1", "007"],
        ["b.png", "tug", "test", "", "0", "", "", "2", "8"],
    ]
    text = "".join(delimiter.join(row) + "\r\n" for row in rows)
    (file := tree(tmp_path, "é.png", "b.png") / name).write_bytes(text.encode(encoding))
    chips = atrlib.load(file)
    assert told(chips, "label", "subset", "Sensor", "fold_", "group") == [
        ("Fähre", "train", "X", 1, "007"),
        ("tug", "test", "", 2, "8"),
    ]
    numbers = [chips.depression, chips.azimuth, chips.snr]
    np.testing.assert_allclose(numbers, [[17, np.nan], [180, 0], [2.5, np.nan]])
    assert chips.geometry.values.tolist() == ["", ""]


@pytest.mark.parametrize("protocol", ["auto", "folders"])
def test_a_blank_subset_stops_the_split(tmp_path, protocol):
    text = "path,label,subset\na.png,x,train\nb.png,x,test\nc.png,x,\n"
    (tree(tmp_path, "a.png", "b.png", "c.png") / "list.csv").write_text(text)
    with pytest.raises(ValueError, match=r"c\.png, have a blank subset"):
        atrlib.split(atrlib.load(tmp_path / "list.csv"), protocol)


def test_unreadable_files_are_all_named_and_can_be_left_out_on_record(bench):
    folder = tree(bench / "sample", "a/1.png", "a/2.png", "a/3.png")
    (folder / "a" / "empty.npy").touch()
    (folder / "a" / "text.jpg").write_text("text")
    with pytest.raises(ValueError, match=r"(?s)2 of the 5.*empty\.npy.*text\.jpg.*skip_unreadable"):
        atrlib.load("sample")
    with pytest.warns(UserWarning, match="was left out"):
        chips = atrlib.load("sample", 16, leave_out=["*/3.*"], skip_unreadable=True)
    assert json.loads(chips.loading) == {
        "source": "./sample",
        "size": 16,
        "skip_unreadable": True,
        "left_out": ["a/3.png", "a/empty.npy", "a/text.jpg"],
    }
    assert len(chips) == 2 and reload(chips.loading).equals(chips)


def test_azimuths_match_by_name_or_say_that_they_do_not(bench):
    chips = atrlib.load(tree(bench / "set", "T72/SN_132/hb00001.png", "T72/SN_812/hb00001.png"))
    rows = "label,serial,chip,azimuth\nT72,132,HB00001.015,10\nT72,812,HB00001.016,20\n"
    (file := bench / "angles.csv").write_text(rows)
    assert atrlib.with_azimuths(chips, file).azimuth.values.tolist() == [10, 20]
    file.write_text(rows.replace("00001", "00002"))
    with pytest.raises(ValueError, match="names none of these chips"):
        atrlib.with_azimuths(chips, file)


def test_the_report_names_twins_conflicts_and_tiny_classes(tmp_path, toy, capsys):
    write_tree(tmp_path, *toy)
    save(tmp_path / "test" / "alhpa" / "copy.png", np.fliplr(toy[0][0]))
    assert cli.main(["data", str(tmp_path)]) == 0
    report = capsys.readouterr().out
    for line in (
        "2 chips (4%) have a copy, which leaves 51 distinct",
        "1 test or validation chips have a twin",
        "test/alhpa/copy.png (alhpa), train/alpha/0-0.png (alpha)",
        "The class 'alhpa' has only 1",
    ):
        assert line in report


def test_separate_training_and_test_folders_are_used_whole(tmp_path, toy):
    both = atrlib.load(write_tree(tmp_path, *toy))
    train, test = atrlib.load(tmp_path / "train"), atrlib.load(tmp_path / "test")
    for pair, counts in [
        ((train, test), (36, 15)),
        ((test, train), (15, 36)),
        (toy, (36, 15)),
        ((both, both), (36, 15)),
        ((both, toy[0]), (36, 36)),
    ]:
        assert tuple(map(len, atrlib.split(pair[0], test=pair[1]))) == counts
    with pytest.raises(ValueError, match="takes no other"):
        atrlib.split(train, "five-fold", test=test)
