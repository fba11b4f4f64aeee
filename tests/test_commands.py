import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from samples import save, toy_chip, write_tree

import atrlib
from atrlib import cli, workbench
from atrlib.runs import jobs, parameters, runner

QUICK = ["-p", "methods", "fractal-conjugation"]
NOTEBOOK = workbench.TEMPLATE / "notebooks" / "experiments" / "recognition.ipynb"


@pytest.fixture
def chips(bench, toy):
    return ["-p", "data", str(write_tree(bench / "my chips", *toy))]


def made(bench):
    return sorted(file.parent for file in (bench / "results").glob("*/*/run.json"))


@pytest.mark.parametrize(
    ("default", "text", "value"),
    [
        (True, "false", False),
        (0.3, "1e-3", 0.001),
        (0.3, "1", 1.0),
        ("mstar", "2024", "2024"),
        (["a"], "b, c(x=1, y='z')", ["b", "c(x=1, y='z')"]),
        (["a"], '["b"]', ["b"]),
        (["a"], "2024_01,007", ["2024_01", "007"]),
        ([1], "5,6", [5, 6]),
        ({}, "{'epsilon': 0.2}", {"epsilon": 0.2}),
    ],
)
def test_text_takes_the_type_of_its_default(default, text, value):
    found = parameters.resolve({"name": default}, {"name": text})["name"]
    assert found == value and type(found) is type(value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "protocl", "soc"], "Did you mean 'protocol'"),
        (["-p", "seed", "one"], "takes int"),
        (["-p", "repeats", "1.5"], "takes int"),
        (["-p", "methods", "mskd-mrsc"], "Did you mean 'mskd-msrc'"),
        (["-p", "settings", '{"epsilonn": 0.2}'], "Did you mean 'epsilon'"),
        (["-p", "settings", '{"epsilon": "0.2"}'], "epsilon must be"),
        (["-g", "protocol", "soc,sok"], "Unknown protocol 'sok'"),
        (["karine-mstr"], "Did you mean 'karine-mstar'"),
    ],
)
def test_a_bad_parameter_is_refused_before_any_work(bench, capsys, arguments, message):
    assert cli.main(["run", *arguments]) == 2
    assert message in capsys.readouterr().err and not (bench / "results").exists()


def test_one_option_leaves_the_slow_method_out(bench):
    def methods(**options):
        found = jobs.find_jobs(["reproduce"], **options)
        return [method for job in found for method in job.resolved().get("methods", [])]

    others = [method for method in methods() if not method.startswith("sift-msrc")]
    assert methods(without=["sift-msrc"]) == others != methods()


def test_a_batch_carries_on_past_a_failure_and_resumes(bench, chips, capsys):
    command = ["run", *chips, *QUICK, "-g", "protocol", "folders,soc,random"]
    assert cli.main(command) == 1
    assert re.findall(r"^(done|failed) ", capsys.readouterr().out, re.M) == [
        "done",
        "failed",
        "done",
    ]
    assert len(made(bench)) == 2 and all((run / "notebook.ipynb").exists() for run in made(bench))
    assert xr.load_dataset(bench / "results" / "batches" / "main.nc").accuracy.size == 2
    assert cli.main([*command[:-1], "folders,random"]) == 0
    assert capsys.readouterr().out.count("up to date") == 2


def test_own_code_by_import_path_is_published_verified_and_never_stale(bench, chips, capsys):
    source = "from sklearn.dummy import DummyClassifier\n"
    source += "def make(): return DummyClassifier(strategy='constant', constant={!r})"
    (bench / "mine.py").write_text(source.format("beta"))
    (bench / "notebooks" / "runs.toml").write_text(
        "[sets.mine]\nnotebook = 'experiments/recognition'\n"
        "parameters = { data = 'my chips', methods = ['mine:make'] }"
    )
    for command in "run", "publish", "verify":
        assert cli.main([command, "mine"]) == 0
    (first,) = atrlib.published("mine")
    (bench / "mine.py").write_text(source.format("gamma"))
    assert cli.main(["verify"]) == 1 and "beta is now gamma" in capsys.readouterr().out
    assert cli.main(["run", "mine"]) == 0
    (second,) = set(made(bench)) - {first.folder}
    assert cli.main(["compare", str(first.folder), str(second)]) == 0
    assert "15 predictions changed" in capsys.readouterr().out

    save(bench / "my chips" / "test" / "beta" / "new.png", [[9] * 64] * 64)
    assert [result.status for result in runner.run_jobs(jobs.find_jobs(["mine"]))] == ["done"]
    sets = bench / "notebooks" / "runs.toml"
    sets.write_text(sets.read_text().replace("data =", "seed = 45, data ="))
    assert cli.main(["publish"]) == 2 and "have changed since" in capsys.readouterr().err


def test_plain_papermill_from_another_folder(tmp_path, toy):
    def papermill(*arguments):
        command = [sys.executable, "-m", "papermill", NOTEBOOK, "out.ipynb", *QUICK, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    write_tree(tmp_path / "2024_01", *toy)
    refused = papermill("-p", "data", "2024_01", "-p", "sead", "1")
    assert refused.returncode and "Did you mean 'seed'" in refused.stderr and not made(tmp_path)
    assert papermill("-p", "data", "2024_01", "-p", "settings", '{"blocks": 16}').returncode == 0
    assert (
        atrlib.open_run(*made(tmp_path)).summary.method.item() == "fractal-conjugation(blocks=16)"
    )


def test_a_saved_method_labels_a_folder(bench, toy, rng, capsys):
    atrlib.save_model(atrlib.method().fit(toy[0], toy[0].label), "model.npz")
    save(bench / "new" / "=one.png", toy[1][0])
    save(bench / "new" / "blank.png", 0 * toy[1][0])
    save(bench / "new" / "stranger.png", toy_chip(7, rng))
    assert cli.main(["predict", "model.npz", "new", "-o", "labels.csv"]) == 0
    table = pd.read_csv("labels.csv")
    assert table[["path", "label"]].to_numpy().tolist() == [
        ["'=one.png", "alpha"],
        ["blank.png", "unknown"],
        ["stranger.png", "unknown"],
    ]
    assert "3 chips, 2 of them refused" in capsys.readouterr().out
    assert table.filter(like="score").iloc[0].idxmax() == "score alpha"
    assert table.probability[0] > 0.9 and table["best guess"][2] in toy[0].label
    assert cli.main(["predict", "model.npz", "new", "-o", "all.csv", "--keep", "1"]) == 0
    assert pd.read_csv("all.csv").label.tolist() == table["best guess"].tolist()


def test_a_model_with_no_calibration_still_labels_a_folder(bench, toy, capsys):
    model = Path(__file__).parent / "stored" / "outline-kernel.npz"
    save(bench / "new" / "one.png", toy[1][0])
    assert cli.main(["predict", str(model), "new", "-o", "labels.csv"]) == 0
    assert "no calibration" in capsys.readouterr().out
    assert pd.read_csv("labels.csv").label[0] == atrlib.load_model(model).predict(toy[1][:1])[0]


@pytest.mark.parametrize("output", ["list.csv", "./model.npz", "new/one.png", "link.csv"])
def test_labels_never_overwrite_an_input(bench, toy, output, capsys):
    atrlib.save_model(atrlib.method(QUICK[-1]).fit(toy[0], toy[0].label), "model.npz")
    save(bench / "new" / "one.png", toy[1][0])
    Path("list.csv").write_text("path\nnew/one.png\n")
    Path("link.csv").hardlink_to("list.csv")
    before = Path(output).read_bytes()
    assert cli.main(["predict", "model.npz", "list.csv", "-o", output]) == 2
    assert "among the inputs" in capsys.readouterr().err and Path(output).read_bytes() == before
    for _ in range(2):
        assert cli.main(["predict", "model.npz", "list.csv", "-o", "labels.csv"]) == 0


def test_the_data_command_shows_counts_and_protocols(chips, capsys):
    assert cli.main(["data", chips[-1]]) == 0
    assert re.search(r"alpha +5 +12 +17.*folders +36 / 15", capsys.readouterr().out, re.S)


def test_commands_take_the_keywords_of_load(chips, capsys):
    assert cli.main(["data", chips[-1], "--loading", '{"size": 48}']) == 0
    assert "chips of 48 x 48" in capsys.readouterr().out
    assert cli.main(["data", chips[-1], "--loading", '{"sise": 48}']) == 2
    assert "Did you mean 'size'" in capsys.readouterr().err


def test_init_keeps_what_the_user_has_edited(tmp_path):
    (edited := tmp_path / "notebooks" / "runs.toml").parent.mkdir()
    edited.write_text("mine")
    assert cli.main(["init", str(tmp_path)]) == 0
    assert edited.read_text() == "mine" and (tmp_path / "data_manifest" / "protocols.toml").exists()


def test_help_imports_nothing_heavy():
    script = "import sys, atrlib.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    "file", sorted(workbench.TEMPLATE.glob("notebooks/*/*.ipynb")), ids=lambda f: f.stem
)
def test_notebooks_are_stored_without_outputs(file):
    assert not any(
        cell.get("outputs") for cell in json.loads(Path(file).read_text("utf-8"))["cells"]
    )
