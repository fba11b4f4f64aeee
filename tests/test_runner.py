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


def test_jobs_at_once_overlap_share_the_cores_and_keep_their_own_output(bench, capsys, monkeypatch):
    monkeypatch.setenv("ATRLIB_WORKERS", "6")
    cell = """
import os, pathlib, time
pathlib.Path(f"started-{k}").touch()
print("job", k, "has", os.environ["ATRLIB_WORKERS"])
for _ in range(1200):  # Each waits for the other.
    if os.path.exists(f"started-{1 - k}"):
        break
    time.sleep(0.1)
else:
    raise TimeoutError
print("job", k, "is", os.environ["ATRLIB_JOB"].partition('"k": ')[2][0])
"""
    name = write_notebook(bench / "pair.ipynb", "k = 0", cell)
    (bench / "bad.py").write_text("print('said first'); raise SystemExit(3)")
    chosen = [*jobs.find_jobs([name], grid={"k": [0, 1]}), *jobs.find_jobs(["bad.py"])]
    results = runner.run_jobs(chosen, at_once=2)
    assert [result.status for result in results] == ["done", "done", "failed"]
    printed = capsys.readouterr().out
    assert all(f"job {k} has 3\njob {k} is {k}\n" in printed for k in (0, 1))
    assert "From bad:\nsaid first" in printed


def test_a_kernel_that_dies_fails_its_job_alone(bench):
    name = write_notebook(bench / "dies.ipynb", "k = 0", "import os\nif k: os._exit(9)")
    results = runner.run_jobs(jobs.find_jobs([name], grid={"k": [1, 0]}))
    assert [result.status for result in results] == ["failed", "done"]


@pytest.mark.parametrize(
    ("before", "spent", "minutes"),
    [
        ([600, 600, 1200], [], None),
        ([600, 600, 1200], [120], 6),  # A machine five times as fast.
        ([600, 60, None, 60], [600], 3),  # One long job says little of the rest.
        ([None, None, None], [120], 4),
        ([600, 600, 1200], ["up to date"], None),
        ([6000, 600, 1200], ["up to date", 600], 20),  # Resumed after an interruption.
        ([60, 600, (1200, True), 120], ["up to date", 600], 2),  # Only some jobs have changed.
        ([600, (1200, True)], [600], 20),  # The code has changed.
    ],
)
def test_the_time_left_follows_this_batch(before, spent, minutes):
    forecasts = [runner.Forecast(*(told if type(told) is tuple else [told])) for told in before]
    results = [
        runner.Result(None, [], one)
        if one == "up to date"
        else runner.Result(None, [], "done", "", one)
        for one in spent
    ]
    text = runner.time_left(forecasts, dict(enumerate(results)))
    assert text == (f" (about {minutes} min left)" if minutes else "")
