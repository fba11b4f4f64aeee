"""The three lists of dependencies agree."""

import yaml
from packaging.requirements import Requirement

from atrlib import workbench

PROJECT = workbench.read_toml(workbench.TEMPLATE / "pyproject.toml")["project"]
NEEDS = [Requirement(text) for text in PROJECT["dependencies"]]
ON_CONDA_FORGE = {
    "matplotlib": "matplotlib-base",
    "opencv-python-headless": "py-opencv",
    "seaborn": "seaborn-base",
    "xxhash": "python-xxhash",
}


def test_every_dependency_is_pinned_within_its_range():
    pins = list(map(Requirement, (workbench.TEMPLATE / "constraints.txt").read_text().splitlines()))
    for need in (need for need in NEEDS if not need.marker):
        versions = [str(pin.specifier).lstrip("=") for pin in pins if pin.name == need.name]
        assert versions and all(version in need.specifier for version in versions), need


def test_conda_gets_every_dependency():
    listed = yaml.safe_load((workbench.TEMPLATE / "environment.yml").read_text())["dependencies"]
    named = {Requirement(line.split("=")[0].rstrip("<>")).name for line in listed[:-1]}
    assert {ON_CONDA_FORGE.get(need.name, need.name) for need in NEEDS} - named == {"simplejpeg"}
