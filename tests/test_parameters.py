"""A notebook's header as JupyterLab runs it: edited, and run again in the same kernel."""

import json
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell

import atrlib
from atrlib import workbench

NOTEBOOKS = sorted(workbench.TEMPLATE.glob("notebooks/*/*.ipynb"))


def header(file):
    cells = json.loads(Path(file).read_text("utf-8"))["cells"]
    at = next(n for n, cell in enumerate(cells) if "parameters" in cell["metadata"].get("tags", []))
    above = ["".join(cell["source"]) for cell in cells[:at] if cell["cell_type"] == "code"]
    return "\n".join(above), "".join(cells[at]["source"]), "atrlib.check_parameters(globals())"


IMPORTS, PARAMETERS, CHECK = header(workbench.TEMPLATE / "notebooks/experiments/recognition.ipynb")


def run(names, *cells):
    for cell in cells:
        exec(cell, names)
    return names


@pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)
def test_every_notebook_expects_exactly_its_parameters(file):
    imports, parameters, check = header(file)
    names = run({}, imports, parameters, check)
    with pytest.raises(ValueError, match="Unknown parameter 'zzz'"):
        run(names, imports, parameters, "zzz = 1", check)


@pytest.mark.parametrize("above", [IMPORTS, ""], ids=["run all", "from the parameters down"])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('protocol = "auto"', 'protocl = "two-class"', "Did you mean 'protocol'"),
        ("seed = 0", "seed = 0\nsead = 1", "Did you mean 'seed'"),
        ("seed = 0", 'seed = "0"', "seed takes int"),
        ("repeats = 1", "repeats = True", "repeats takes int"),
        ('protocol = "auto"', 'protocol = "sok"', "Unknown protocol"),
    ],
)
def test_a_mistake_is_refused_until_it_is_corrected(above, old, new, message):
    names = run({}, IMPORTS, PARAMETERS, CHECK, "later = [1]; method = 'a loop variable'")
    for _ in range(2):
        with pytest.raises(ValueError, match=message):
            run(names, above, PARAMETERS.replace(old, new), "import os", CHECK)
    assert run(names, above, PARAMETERS, CHECK)["seed"] == 0


def test_a_deleted_parameter_does_not_keep_its_last_value():
    names = run({}, IMPORTS, PARAMETERS, CHECK)
    with pytest.raises(ValueError, match="seed is not set"):
        run(names, IMPORTS, PARAMETERS.replace("seed = 0", ""), CHECK)


def test_a_notebook_that_expects_nothing_keeps_its_own_parameters():
    names = {"methods": "mskd-msrc, fractal-ssm", "seed": 0, "seeds": [1], "k": 3, "size": None}
    atrlib.check_parameters(names)
    assert names["methods"] == ["mskd-msrc", "fractal-ssm"] and names["k"] == 3
    atrlib.check_parameters(names | {"methods": {"left by a later cell": dict}})
    with pytest.raises(ValueError, match="Did you mean 'seed'"):
        atrlib.check_parameters(names | {"sead": 1})


def test_a_folder_that_papermill_read_as_a_number_is_found_or_refused(bench):
    (bench / "2024_01").mkdir()
    atrlib.check_parameters(names := {"data": 202401})
    assert names["data"] == "2024_01"
    (bench / "202401").mkdir()
    with pytest.raises(ValueError, match="202401 or 2024_01"):
        atrlib.check_parameters({"data": 202401})


def test_a_refusal_is_one_line_and_a_users_own_error_keeps_its_traceback(capsys):
    shell = InteractiveShell.instance()
    try:
        assert not shell.run_cell(f"{IMPORTS}\n{PARAMETERS}\nsead = 1\n{CHECK}").success
        (line,) = capsys.readouterr().out.strip().splitlines()
        assert "Did you mean 'seed'" in line
        shell.run_cell("def mine(): return int('x')\nmine()")
        assert "mine" in capsys.readouterr().out
    finally:
        shell.restore_sys_module_state()
        InteractiveShell.clear_instance()
