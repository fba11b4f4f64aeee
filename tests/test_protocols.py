import functools
import hashlib
import http.server
import threading
import zipfile

import numpy as np
import pytest
import tomli_w

import atrlib
from atrlib import cli, workbench
from atrlib.data.chips import make_chips
from atrlib.data.fetching import differences
from atrlib.data.layouts import path_facts
from atrlib.data.protocols import deviations

COUNTS = {
    "soc": (2747, 2425),
    "serial-variants": (698, 1365),
    "depression-15": (896, 822),
    "depression-30": (896, 1114),
    "depression-45": (896, 1148),
    "depression-30-four": (1195, 1151),
    "configuration-variants": (996, 2710),
    "version-variants": (996, 3569),
    "two-class": (465, 391),
    "three-class": (698, 587),
    "five-class": (1451, 1290),
}


def without_pixels(paths):
    return make_chips(np.zeros((len(paths), 1, 1)), path_facts(paths, "copy"))


@pytest.fixture(scope="module")
def whole():
    folders = workbench.manifest("mstar")["folders"]
    return without_pixels([f"{f}/HB{i:05d}.000" for f, (n, _) in folders.items() for i in range(n)])


def as_train_and_test(train, test, folder=lambda chip: chip[0]):
    sides = {"train": train, "test": test}
    chips = [
        (side, c)
        for side, s in sides.items()
        for c in zip(s.label.values, s.serial.values, strict=True)
    ]
    return without_pixels([f"{side}/{folder(c)}/{i}.png" for i, (side, c) in enumerate(chips)])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("protocol", COUNTS)
def test_the_whole_tree_gives_the_published_counts(whole, protocol):
    train, test = atrlib.split(whole, protocol)
    assert (len(train), len(test)) == COUNTS[protocol]
    assert set(train.depression.values) == {17} and not set(train.path.values) & set(
        test.path.values
    )


def test_the_real_copy_gives_them_too(mstar, real):
    for protocol in COUNTS.keys() - {"configuration-variants", "version-variants"}:
        assert tuple(map(len, atrlib.split(mstar[:, :1, :1], protocol))) == COUNTS[protocol]
    assert set(differences(real("mstar"), workbench.manifest("mstar")).values()) <= {"absent"}


@pytest.mark.filterwarnings("error")
def test_a_train_and_test_copy_serves_soc_but_not_other_angles(whole):
    copy = as_train_and_test(*atrlib.split(whole, "soc"))
    assert tuple(map(len, atrlib.split(copy, "soc"))) == COUNTS["soc"]
    train, test = atrlib.split(copy[copy.subset == "train"], test=copy[copy.subset == "test"])
    assert (len(train), len(test), test.protocol) == (*COUNTS["soc"], "soc")
    with pytest.raises(ValueError, match="no test set"):
        atrlib.split(copy, "depression-30")


@pytest.mark.parametrize(
    ("bmp2", "t72", "with_serials", "counts", "message"),
    [
        (["9566"], ["132"], False, (2746, 2426), "train BMP2 at 17° has 232 of 233 .1 missing"),
        (["9566"], ["132"], True, (2746, 2426), "232 extra chips of BMP2 9566"),
        (["9563", "9566", "C21"], ["132", "812", "S7"], False, (3671, 3203), "391 extra|392 extra"),
    ],
)
def test_near_misses_are_usable_and_never_standard(whole, bmp2, t72, with_serials, counts, message):
    kept = whole[whole.serial.isin(["", "C71", *bmp2, *t72]) & (whole.label != "SLICY")]
    folder = "_".join if with_serials else lambda chip: chip[0]
    copy = as_train_and_test(kept[kept.depression == 17], kept[kept.depression == 15], folder)
    with pytest.warns(UserWarning, match=message):
        assert tuple(map(len, atrlib.split(copy, "soc"))) == counts


def test_cutting_a_set_down_after_the_split_is_noticed(whole):
    train, test = atrlib.split(whole, "two-class")
    assert deviations(train, test[1:], "two-class") == [
        "test BMP2 9563 at 15° has 194 of 195 (1 missing)"
    ]


def test_drawn_splits_are_seeded_even_and_as_blocked_as_they_say():
    facts = [
        {"label": label, "azimuth": i * 360 / 162} for label in "abcdefghijkl" for i in range(162)
    ]
    chips = make_chips(np.zeros((1944, 1, 1)), facts)

    def runs_of_aspect(protocol):
        train, test = atrlib.split(chips, protocol, train_size=195, seed=3)
        assert (len(train), len(test)) == (195, 1749)
        assert set(np.unique(train.label, return_counts=True)[1]) == {16, 17}
        assert train.equals(atrlib.split(chips, protocol, 195, seed=3)[0])
        assert not train.equals(atrlib.split(chips, protocol, 195, seed=4)[0])
        return (np.diff(train.azimuth[train.label == "a"]) > 3).sum() + 1

    assert runs_of_aspect("aspect-blocks") <= 5 < runs_of_aspect("random")


@pytest.fixture
def mirror(bench, tmp_path):
    """Serve an archive on loopback, and pin the workbench's manifest to it."""
    files = {"CD/17_DEG/T62/HB2.jpeg": b"two", "CD/17_DEG/T62/HB1.jpeg": b"one"}

    def pack(changes):
        with zipfile.ZipFile(tmp_path / "copy.zip", "w") as archive:
            archive.writestr("top/data/JPEG/CD/17_DEG/T62/HB1.jpeg", b"the other tree")
            for name, content in (files | changes).items():
                archive.writestr(f"top/data/JPEG-e/{name}", content)

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        manifest = workbench.manifest("mstar") | {
            "url": f"http://127.0.0.1:{server.server_port}/copy.zip",
            "folders": {"CD/17_DEG/T62": [2, hashlib.sha256(b"onetwo").hexdigest()]},
        }
        (bench / "data_manifest" / "mstar.toml").write_text(tomli_w.dumps(manifest))
        yield pack
        server.shutdown()


def test_fetching_shows_the_terms_and_keeps_only_listed_folders(bench, mirror, capsys):
    mirror({"../../../outside.jpeg": b"x"})
    assert cli.main(["fetch", "mstar"]) == 0
    assert "CC BY-NC" in capsys.readouterr().out
    assert sorted(file.name for file in bench.parent.rglob("*.jpeg")) == ["HB1.jpeg", "HB2.jpeg"]
    assert cli.main(["fetch", "mstar"]) == 0 and "already whole" in capsys.readouterr().out


def test_a_changed_or_missing_download_leaves_nothing(bench, mirror, capsys):
    assert cli.main(["fetch", "mstar"]) == 2 and "404" in capsys.readouterr().err
    mirror({"CD/17_DEG/T62/HB1.jpeg": b"changed"})
    assert cli.main(["fetch", "mstar"]) == 2
    assert "CD/17_DEG/T62: its contents differ" in capsys.readouterr().err
    assert not list((bench / "data").iterdir())
