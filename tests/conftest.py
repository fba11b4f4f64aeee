import numpy as np
import pytest
from samples import toy_chips

import atrlib
from atrlib import workbench


@pytest.fixture(scope="session")
def toy():
    """Training and test sets of three easy classes."""
    return toy_chips(seed=0, per_class=12), toy_chips(seed=1, per_class=5)


@pytest.fixture(scope="session")
def real():
    """Find a file of the real data, or skip."""

    def find(name):
        path = workbench.data_folder() / name
        if not path.exists():
            pytest.skip(f"needs the real data file {name} under ATRLIB_DATA")
        return path

    return find


@pytest.fixture(scope="session")
def mstar(real):
    real("mstar")
    return atrlib.load("mstar")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """An empty workbench as the working directory, with no real data in reach."""
    workbench.lay_out(folder := tmp_path / "work bench{1}")
    monkeypatch.chdir(folder)
    monkeypatch.delenv("ATRLIB_DATA", raising=False)
    return folder
