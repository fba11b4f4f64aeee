import sys
import types
from dataclasses import replace

import pytest
from notebook_files import write_notebook
from samples import write_tree

import atrlib
from atrlib import cli
from atrlib.runs import comparing, jobs

CELL = """
import atrlib
from sklearn.dummy import DummyClassifier
sets = atrlib.split(atrlib.load("../data/toy"))
atrlib.record("mine", {"guess": DummyClassifier(strategy="constant", constant="alpha")}, *sets)
mine = {"guess": DummyClassifier(strategy="constant", constant="beta")}
run = atrlib.record("mine", mine, *sets, results="../results")
"""


def test_a_run_made_in_jupyterlab_is_published_and_really_rerun(bench, toy, monkeypatch, capsys):
    write_tree(bench / "data" / "toy", *toy)
    write_notebook(notebook := bench / "notebooks" / "study.ipynb", CELL)
    with monkeypatch.context() as lab:
        lab.chdir(notebook.parent)
        lab.setenv("JPY_SESSION_NAME", str(notebook))
        lab.setitem(sys.modules, "__main__", types.ModuleType("__main__"))
        exec(CELL, names := {})
    assert cli.main(["publish", names["run"].name]) == 0
    assert [run.name for run in atrlib.published("mine")] == [names["run"].name]
    assert str(bench.parent) not in (bench / "results" / "published.toml").read_text()
    assert cli.main(["verify"]) == 0 and "mine: reproduced" in capsys.readouterr().out
    write_notebook(notebook, CELL.replace("beta", "gamma"))
    assert cli.main(["verify"]) == 1 and "mine: 15 CHANGED" in capsys.readouterr().out


def test_a_run_that_nobody_could_rerun_is_not_published(bench, toy, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", types.ModuleType("__main__"))
    run = atrlib.record("mine", "corners-control", *toy)
    with pytest.raises(ValueError, match="could not be verified"):
        atrlib.publish(run)
    (outside := bench.parent / "script.py").touch()
    with pytest.raises(ValueError, match="outside the workbench"):
        atrlib.publish(run, notebook=outside)
    assert not (bench / "results" / "published.toml").exists()


def test_compare_names_a_difference_of_loading(bench, toy):
    run = atrlib.record("mine", "corners-control", *toy)
    first, second = (
        replace(run, info=run.info | {"loading": text})
        for text in ('{"source": "a"}', '{"source": "a", "size": 48, "left_out": ["x.png"]}')
    )
    found = comparing.changed_inputs(first, second).set_index("what")
    assert found.second.to_dict() == {"loading.size": "48", "loading.left_out": "['x.png']"}


def test_a_workbenchs_sets_add_to_the_shipped_ones(bench):
    (bench / "notebooks" / "runs.toml").write_text("[sets.karine]\nnotebook = 'experiments/audit'")
    assert [job.name for job in jobs.find_jobs(["karine", "main"])] == ["karine", "main"]


def test_figures_can_be_made_before_anything_is_published(bench):
    assert cli.main(["run", "figures"]) == 0
