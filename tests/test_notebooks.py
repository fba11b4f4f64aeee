"""Every notebook runs: experiments on a small made-up MSTAR, and figures on the published runs."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import write_small_mstar, write_tree

import atrlib
from atrlib import cli, figures, workbench
from atrlib.runs import jobs, publishing, runner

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
    ("name", "table", "runs", "picture"),
    [
        ("karine", "karine-table-6", "karine-mstar", "karine-accuracy"),
        ("fursov", "fursov-classes", "fursov-classes", "fursov-figure-6"),
        ("audit", "scorecard", "audit-resnet18", "scorecard"),
        ("chips", None, None, "karine-figure-4"),
    ],
)
def test_figures_are_built_with_no_data(published, name, table, runs, picture):
    execute(f"figures/{name}")
    ink = np.asarray(Image.open(published / "figures" / f"{picture}.png").convert("L")) < 128
    assert 0.01 < ink.mean() < 0.95
    for run in atrlib.published(runs) if runs else ():
        text = (published / "figures" / f"{table}.tex").read_text("utf-8")
        assert all(f"{accuracy:.2f} (" in text for accuracy in run.summary.accuracy)


def test_the_readmes_table_is_that_of_the_published_runs(published):
    board = figures.leaderboard(atrlib.published()).droplevel("origin")
    text = (workbench.TEMPLATE / "README.md").read_text("utf-8")
    rows = [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("| ")]
    header = next(row for row in rows if "Method" in row[0])
    methods = [row for row in rows if len(row) == len(header) and row is not header]
    assert len(methods) > 3
    for row in methods:
        for heading, cell in zip(header[1:], row[1:], strict=True):
            method, name = (words.split("`")[1] for words in (row[0], heading))
            if cell.strip():
                case = (
                    board.loc["mstar", method][[name]] if name in board else board.loc[name, method]
                )
                assert cell.split()[0].strip("*") == f"{case.dropna().item():.1f}", (method, name)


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


def test_verify_takes_a_group_of_groups(published, monkeypatch):
    started = []
    monkeypatch.setattr(publishing, "run_jobs", lambda chosen, _: started.extend(chosen) or [])
    assert cli.main(["verify", "reproduce"]) == 0
    assert [job.name for job in started] == [job.name for job in jobs.find_jobs(["reproduce"])]
