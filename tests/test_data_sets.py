"""Manifests, and the real sets that have one or a reader."""

import io
import zipfile

import numpy as np
import pytest
import tifffile
from samples import save, write_small_mstar, write_tree
from scipy.io import loadmat, savemat

import atrlib
from atrlib import cli, workbench
from atrlib.data import fetching, reload

pytestmark = pytest.mark.filterwarnings("ignore:Chips of", "ignore:This is not the standard")


def test_a_manifest_alone_names_a_set_and_its_protocols(bench, toy):
    write_tree(bench / "data" / "harbour", *toy)
    (manifest := bench / "data_manifest" / "mine.toml").write_text("""
        path = "harbour"
        pattern = "*/{label}/{day}-#.png"
        size = 48
        geometry = "slant"
        protocol = "next-day"
        [protocols.next-day]
        train = [{ day = 0, label = ["alpha", "beta"], chips = 24 }]
        test = [{ path = "test/*" }]
    """)
    train, test = atrlib.split(atrlib.load("mine"))
    assert (train.shape, len(test), train.protocol) == ((24, 48, 48), 15, "next-day")
    assert train.loading == '{"source": "mine"}' and set(test.geometry.values) == {"slant"}
    assert atrlib.load("mine", 32).shape == (51, 32, 32)
    manifest.write_text('path = "harbour"\npatern = "*"')
    with pytest.raises(ValueError, match="unknown keys: patern"):
        atrlib.load("mine")


def test_loading_for_one_protocol_gives_the_same_sets(bench):
    write_small_mstar(bench / "data" / "mstar", workbench.manifest("mstar"), per_folder=1)
    whole = atrlib.load("mstar")
    for protocol, count in ("two-class", 4), ("auto", 20), ("random", len(whole)):
        chips = reload(whole.loading, protocol)
        assert len(chips) == count
        for ours, theirs in zip(*(atrlib.split(c, protocol) for c in (chips, whole)), strict=True):
            assert ours.identical(theirs)


def test_one_download_gives_both_copies_and_the_masks(bench, tmp_path, capsys):
    with zipfile.ZipFile(file := tmp_path / "all.zip", "w") as archive:
        for name in "mstar", "mstar-linear":
            archive.writestr(f"top/{name}/T62/HB00001.000.jpeg", name)
            (bench / "data_manifest" / f"{name}.toml").write_text(f"""
                url = "{file.as_uri()}"
                download = "1 kB"
                folder_in_archive = "{name}"
                masks = {{ folder_in_archive = "masks", file = "mstar-masks.npz" }}
            """)
        archive.writestr("top/masks/T62/HB00001.000.csv", "0,2\n0,1\n")
    assert cli.main(["fetch", "mstar"]) == 0 and "1 kB" in capsys.readouterr().out
    file.unlink()
    assert cli.main(["fetch", "mstar-linear"]) == 0
    assert (bench / "data/mstar-linear/T62/HB00001.000.jpeg").read_text() == "mstar-linear"
    with np.load(bench / "data" / "mstar-masks.npz") as masks:
        assert masks["T62/HB00001.000"].tolist() == [[0, 2], [0, 1]]


@pytest.mark.parametrize("name", ["sar-acd", "opensarship-slc", "s1-land"])
def test_the_real_copies_match_their_digests(real, name):
    assert fetching.differences(real(name), workbench.manifest(name)) == {}


def test_the_ships_score_four_classes_in_five_folds(real):
    real("opensarship-slc")
    ships = atrlib.load("opensarship-slc")
    assert ships.shape == (842, 64, 64) and ships.dtype == np.float32
    train, test = atrlib.split(ships)
    assert (len(train), len(test), len(set(train.fold.values))) == (416, 105, 4)
    assert "Cargo" not in train.label.values


def test_sample_is_read_once_and_trains_on_synthetic_chips(tmp_path, rng):
    for kind in "real", "synth":
        for angle in 15, 17:
            name = f"{kind}/zsu23/zsu23_{kind}_A_elevDeg_0{angle}_azCenter_010_22_serial_d08"
            chip = rng.integers(1, 256, (16, 20))
            for rendering in "qpm", "decibel":
                save(tmp_path / "png_images" / rendering / f"{name}.png", chip)
            (file := tmp_path / "mat_files" / f"{name}.mat").parent.mkdir(
                parents=True, exist_ok=True
            )
            savemat(file, {"complex_img": 1j * chip**2})
    chips = atrlib.load(tmp_path)
    assert chips.shape == (4, 20, 16) and set(chips.label.values) == {"ZSU234"}
    np.testing.assert_array_equal(chips, atrlib.load(tmp_path / "png_images"))
    train, test = atrlib.split(chips)
    assert (train.origin, train.depression.item()) == ("simulated", 15)
    assert (test.origin, test.depression.item()) == ("measured", 17)


def test_real_sample_chips_load_as_mstar_has_them(real):
    chips = atrlib.load(real("sample"))
    assert tuple(map(len, atrlib.split(chips))) == (171, 103) and chips.origin == "measured"
    (file,) = real("sample").rglob("*.mat")
    truth = np.abs(loadmat(file)["complex_img"]).T
    (picture,) = chips.values[np.char.find(chips.path.values, file.stem) >= 0]
    ratios = (picture / truth.clip(1e-9))[(picture > 0) & (picture < picture.max())]
    assert ratios.std() < 0.02 * ratios.mean()
    mean = chips.values.mean(axis=0)
    assert mean[35:50, 58:70].mean() < 0.7 * mean[58:70, 35:45].mean()  # The shadow is up.


def test_opensarship_scenes_give_each_ship_once_with_its_bands(real):
    ships = atrlib.load(real("opensarship"), complex=True)
    assert ships.shape == (34, 2, 109, 109) and ships.channel.values.tolist() == ["VH", "VV"]
    assert set(ships.label.values) == {"Cargo", "Tanker", "Passenger", "Other Type"}
    (scene,) = real("opensarship").glob("*SLC*")
    with zipfile.ZipFile(scene) as archive:
        stored = tifffile.imread(io.BytesIO(archive.read("Patch/Cargo_x25277_y9768.tif")))
    (ship,) = atrlib.load(scene, 53, complex=True)[:1]
    np.testing.assert_array_equal(ship[1], stored[..., 2] + 1j * stored[..., 3])
    assert (ship.group.item(), ship.ship_type.item()) == ("311013500", "Cabu Carrier")


def test_a_scene_of_one_polarisation_has_vv_alone(tmp_path):
    for scene, bands in ("dual", [1, 2]), ("single", [3, -4]):
        (folder := tmp_path / scene / "Patch").mkdir(parents=True)
        image = np.ones((9, 9, 2), "f4") * np.float32(bands)
        tifffile.imwrite(folder / "Tug_x1_y2.tif", image, planarconfig="contig")
    assert atrlib.load(tmp_path)[:, :, 0, 0].values.tolist() == [[1, 2], [0, 5]]
