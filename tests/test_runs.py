import json
import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sklearn.dummy import DummyClassifier

import atrlib
from atrlib import identity
from atrlib.runs import comparing

QUICK = "fractal-conjugation"


def test_a_run_holds_what_evaluate_gave_and_nothing_of_this_machine(bench, toy):
    labels = np.char.add(toy[0].label.values, " 船"), np.char.add(toy[1].label.values, " 船")
    sets = [
        chips.assign_coords(label=("chip", own)) for chips, own in zip(toy, labels, strict=True)
    ]
    run = atrlib.record("demo", QUICK, *sets, ["clean", "random-split(9)"])
    direct = atrlib.evaluate(QUICK, *sets, ["clean", "random-split(9)"])
    kept = ["prediction", "score", "tested", "truth"]
    xr.testing.assert_equal(atrlib.open_run(run.name).predictions[kept], direct[kept])
    assert sorted(file.name for file in run.folder.iterdir()) == [
        "predictions.nc",
        "run.json",
        "summary.csv",
    ]
    text = (run.folder / "run.json").read_text()
    assert str(bench.parent) not in text and f'"{platform.node()}"' not in text
    assert json.loads(text)["origin"] == "simulated"


def test_the_id_follows_settings_chips_seed_and_code(bench, toy, monkeypatch):
    def made(method=QUICK, test=toy[1], **options):
        return atrlib.record("demo", method, toy[0], test, **options)

    first = made()
    assert made().info == first.info
    others = [made(settings={"blocks": 16}), made(test=toy[1] + 1), made(seed=1)]
    changed = identity.environment() | {"code": "edited"}
    monkeypatch.setattr(identity, "environment", lambda: changed)
    assert len({run.name for run in [first, *others, made()]}) == 5
    assert others[0].summary.method.item() == f"{QUICK}(blocks=16)"
    assert comparing.changed_inputs(first, others[2]).what.tolist() == ["parameters.seed"]
    assert atrlib.gather([first, *others]).accuracy.count() == 4


class Failing(DummyClassifier):
    def fit(self, X, y):
        raise RuntimeError("broken")


def test_a_failed_run_or_a_full_disk_leaves_no_result(bench, toy, monkeypatch):
    with pytest.raises(RuntimeError, match="broken"):
        atrlib.record("demo", [QUICK, Failing()], *toy)

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_text", full)
        atrlib.record("demo", QUICK, *toy)
    assert not list((bench / "results" / "demo").iterdir())
    assert atrlib.record("demo", QUICK, *toy).summary.accuracy.item() == 100


def test_twin_runs_at_once_give_one_whole_result(bench, toy):
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: atrlib.record("demo", QUICK, *toy), range(3)))
    assert [path.name for path in (bench / "results" / "demo").iterdir()] == [runs[0].info["id"]]
    assert all(run.summary.accuracy.item() == 100 for run in runs)


def test_altered_predictions_and_newer_formats_are_refused(bench, toy):
    run = atrlib.record("demo", QUICK, *toy)
    altered = run.predictions.copy(deep=True)
    altered.prediction[0, 0, 0, 0] = "beta"
    altered.drop_encoding().to_netcdf(run.folder / "predictions.nc", engine="h5netcdf")
    with pytest.raises(ValueError, match="have changed"):
        _ = atrlib.open_run(run.folder).predictions
    (run.folder / "run.json").write_text('{"format": 99}')
    with pytest.raises(ValueError, match="newer"):
        atrlib.open_run(run.folder)
