import json

import pytest
from notebook_files import write_notebook

from atrlib.runs import jobs, runner


def test_no_job_sees_anything_of_another(bench, monkeypatch):
    monkeypatch.setenv("SET_LATE", "yes")
    (bench / "mine.py").write_text("VALUE = 'as written'")
    cell = """
import json, os, numpy, atrlib, mine
seen = [mine.VALUE, hasattr(atrlib, "mark"), os.environ["SET_LATE"], numpy.random.rand()]
mine.VALUE = atrlib.mark = os.environ["SET_LATE"] = "changed"
left_open = open(f"{k}.json", "w")
left_open.write(json.dumps(seen))
"""
    name = write_notebook(bench / "probe.ipynb", "k = 0", cell)
    runner.run_jobs(jobs.find_jobs([name], grid={"k": [1, 2]}))
    first, second = (json.loads((bench / f"{k}.json").read_text()) for k in (1, 2))
    assert first[:3] == second[:3] == ["as written", False, "yes"] and first[3] != second[3]


def test_a_kernel_that_dies_fails_its_job_alone(bench):
    name = write_notebook(bench / "dies.ipynb", "k = 0", "import os\nif k: os._exit(9)")
    results = runner.run_jobs(jobs.find_jobs([name], grid={"k": [1, 0]}))
    assert [result.status for result in results] == ["failed", "done"]


@pytest.mark.parametrize(
    ("expected", "spent", "text"),
    [
        ([600, 600, 1200], [], ""),
        ([600, 600, 1200], [120], " (about 6 min left)"),  # A machine five times as fast.
        ([600, 600, 1200], [2], ""),  # Everything is up to date.
        (
            [600, 60, None, 60],
            [600],
            " (about 3 min left)",
        ),  # One long job says little of the rest.
        ([None, None, None], [120], " (about 4 min left)"),
    ],
)
def test_the_time_left_follows_this_batch(expected, spent, text):
    assert runner.time_left(expected, spent) == text
