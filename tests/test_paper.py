"""docs/paper.md, run as it is written on a small data set with a manifest of its own."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
import tomli_w
from samples import save, toy_chips

from atrlib import workbench

PAGE = (workbench.TEMPLATE / "docs" / "paper.md").read_text("utf-8")
BLOCKS = re.findall(r"```\w+\n(.*?)```", PAGE.replace("sar-acd", "toy"), re.S)


def write_manifest(file, archive):
    chips, folders = toy_chips(seed=0, per_class=10), {}
    for image, path in zip(chips.values, chips.path.values, strict=True):
        save(archive / "toy-1" / "images" / path, image)
    for folder in (archive / "toy-1" / "images").iterdir():
        content = b"".join(map(Path.read_bytes, sorted(folder.iterdir())))
        folders[folder.name] = [10, hashlib.sha256(content).hexdigest()]
    url = Path(shutil.make_archive(archive, "zip", archive)).as_uri()
    about = {"description": "Toys", "source": "a test", "terms": "none", "pattern": "{label}/*.png"}
    file.parent.mkdir(parents=True)
    file.write_text(
        tomli_w.dumps(about | {"url": url, "folder_in_archive": "images", "folders": folders})
    )


def test_the_whole_path_is_short():
    assert sum(len(block.splitlines()) for block in BLOCKS) < 25


@pytest.mark.skipif(
    not all(map(shutil.which, ["bash", "git", "make", "pdflatex"])),
    reason="needs bash, git, make and pdflatex",
)
def test_from_init_to_a_reviewers_reproduction(tmp_path):
    start, script, latex, finish, review = BLOCKS
    study, programs = tmp_path / "study", Path(sys.executable).parent
    environment = {name: value for name, value in os.environ.items() if name != "ATRLIB_DATA"}
    environment |= {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "BIN": str(programs)}
    for role in "AUTHOR", "COMMITTER":
        environment |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.org"}

    def shell(commands, folder=study):
        options = {"env": environment, "stdin": subprocess.DEVNULL, "capture_output": True}
        done = subprocess.run(["bash", "-ec", commands], cwd=folder, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    write_manifest(study / "data_manifest" / "toy.toml", tmp_path / "archive")
    shell(start, tmp_path)
    (study / "paper.py").write_text(script)
    (study / "paper.tex").write_text(latex)
    assert "Overfull" not in shell(finish) and (study / "paper.pdf").exists()
    assert re.search(r"atrlib & \\textbf\{100", (study / "paper" / "accuracy.tex").read_text())
    committed = shell("git ls-files")
    assert "predictions.nc" in committed and not re.search(r"^data/|\.cache", committed, re.M)

    assert "study: reproduced" in shell(review)

    # The committed wheel is a whole atrlib.
    wheel, *pins = (study / "requirements.txt").read_text().splitlines()
    assert all("==" in pin for pin in pins) and wheel[2:] in committed
    with ZipFile(study / wheel) as archive:
        archive.extractall(tmp_path / "installed")
    environment["PYTHONPATH"] = str(tmp_path / "installed")
    shell("make figures", tmp_path / "review")
    assert (tmp_path / "review" / "results" / "figures" / "study.tex").exists()
