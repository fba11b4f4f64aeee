"""Every notebook runs: experiments on a small made-up MSTAR, and figures on the published runs."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from samples import write_small_mstar, write_tree

import atrlib
from atrlib import cli, workbench
from atrlib.runs import jobs, runner

NOTEBOOKS = workbench.TEMPLATE / "notebooks"
MEANT_TO_FAIL = ["clutter-only", "transposed", "rescaled(0.7)"]
SMALL = {
    "experiments/karine-isar": {"data": "toy/train/list.csv", "sizes": [6, 12], "repeats": 2},
    "experiments/karine-sensitivity": {"epsilons": [0.4], "thresholds": [0.5]},
    "experiments/fursov-noise": {"repeats": 2},
    "experiments/fursov-pruning": {"sizes": [3], "repeats": 2},
    "experiments/fursov-compression": {"blocks": [8, 16]},
    "experiments/fursov-training-cost": {"chips_per_class": 5, "dimensions": [2, 3]},
}


@pytest.fixture(scope="module")
def small_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    shutil.copytree(
        write_small_mstar(folder / "mstar", workbench.manifest("mstar")), folder / "mstar-linear"
    )
    return folder


def execute(name, given=None):
    (result,) = runner.run_jobs(jobs.find_jobs([name], given))
    assert result.status == "done", result.error
    return result


@pytest.mark.parametrize(
    "name", sorted(f"{f.parent.name}/{f.stem}" for f in NOTEBOOKS.glob("exp*/*.ipynb"))
)
def test_an_experiment_or_exploration_runs(name, bench, small_data, toy, monkeypatch):
    monkeypatch.setenv("ATRLIB_DATA", str(small_data))
    listed = toy[0].path.to_dataframe("chip path")[["path", "label", "azimuth"]]
    listed.to_csv(write_tree(bench / "toy", *toy) / "train" / "list.csv")
    runs = execute(name, SMALL.get(name)).runs
    assert bool(runs) == name.startswith("experiments")
    for run in map(atrlib.open_run, runs):
        rows = run.summary[~run.summary.condition.isin(MEANT_TO_FAIL)]
        controls = rows.method.str.endswith("-control")
        assert (rows.accuracy[controls] < 2 * rows.chance[controls]).all()
        # These targets are not foreshortened, so projecting them costs; the others are all easy.
        least = 60 if run.info["protocol"].startswith("depression-45") else 85
        trained = 100 * np.isin(run.predictions.truth, run.predictions["class"]).mean()
        assert (rows.accuracy[~controls] >= least / 100 * trained).all()
        if run.info["protocol"].startswith(("soc", "two-class")):
            assert "missing" in run.info["deviations"]
            assert "(non-standard)" in (run.folder / "summary.csv").read_text()


@pytest.fixture
def published(bench):
    hidden = shutil.ignore_patterns(".*", "figures", "*.html")
    shutil.copytree(workbench.TEMPLATE / "results", bench / "results", ignore=hidden)
    return bench / "results"


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("karine", "karine-table-6.tex"),
        ("fursov", "fursov-figure-6.pdf"),
        ("audit", "scorecard.png"),
        ("chips", "karine-figure-4.png"),
    ],
)
def test_figures_are_built_with_no_data(published, name, output):
    execute(f"figures/{name}")
    assert (published / "figures" / output).stat().st_size > 500


def test_every_published_run_opens_and_matches_its_summary(published):
    for run in atrlib.published():
        written = pd.read_csv(run.folder / "summary.csv")
        assert run.summary.accuracy.tolist() == pytest.approx(written.accuracy.tolist(), abs=0.0051)


def test_the_readme_example_runs(bench, small_data, monkeypatch):
    monkeypatch.setenv("ATRLIB_DATA", str(small_data))
    (example,) = re.findall(
        r"```python\n(.*?)```", (workbench.TEMPLATE / "README.md").read_text("utf-8"), re.S
    )
    with pytest.warns(UserWarning, match="not the standard"):
        exec(example, names := {})
    assert names["predictions"].tested.all()


def test_a_published_run_is_reproduced_from_the_real_data(real, monkeypatch):
    real("mstar")
    monkeypatch.chdir(workbench.TEMPLATE)
    assert cli.main(["verify", "fursov-classes/mstar,two-class"]) == 0
