"""A real scheduler and separate worker processes, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import atrlib
from atrlib import parallel, workbench

distributed = pytest.importorskip("distributed", reason="needs the dask extra")


@pytest.fixture
def cluster(tmp_path):
    workers = []
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as local:

        def add_workers(count):
            options = ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
            command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
            workers.extend(subprocess.Popen(command + options, cwd=tmp_path) for _ in range(count))
            local.wait_for_workers(count, timeout=120)
            return local.scheduler_address

        yield add_workers
        for worker in workers:
            worker.kill()
            worker.wait()


def test_a_cluster_gives_the_local_predictions_even_if_a_worker_dies(cluster, toy, tmp_path):
    def fatal_once(marker, block):
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return [(os.getpid(), item) for item in block]
        os._exit(1)

    methods = ["mskd-msrc", "fractal-ssm"]
    with atrlib.computing(scheduler=cluster(2), block_size=4):
        remote = atrlib.evaluate(methods, *toy)
        blocks = list(parallel.map_blocks(partial(fatal_once, tmp_path / "died"), range(40)))
    processes, items = np.concatenate(blocks).T
    assert items.tolist() == [*range(40)] and os.getpid() not in processes
    local = atrlib.evaluate(methods, *toy)
    np.testing.assert_array_equal(remote.prediction, local.prediction)
    np.testing.assert_allclose(remote.score, local.score, atol=1e-6)


def test_a_worker_with_other_code_is_refused(cluster, tmp_path):
    shutil.copytree(
        workbench.PACKAGE, tmp_path / "atrlib", ignore=shutil.ignore_patterns("__pycache__")
    )
    with open(tmp_path / "atrlib" / "methods.py", "a") as file:
        file.write("# edited\n")
    with (
        pytest.raises(RuntimeError, match=r"differs .* code"),
        atrlib.computing(scheduler=cluster(1)),
    ):
        pass


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("atrlib.cluster.TIMEOUT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=address), atrlib.computing(scheduler=address):
            pass
