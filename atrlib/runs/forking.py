"""A new Jupyter kernel for each job, forked from a server that has done the slow imports.

The server runs no notebook and none of the user's code, so no job sees anything of another.
Forking is safe on Linux only; elsewhere papermill starts each kernel in its usual way.
"""

import multiprocessing
import os
import signal
import sys
import threading
from multiprocessing import forkserver
from multiprocessing.context import ForkServerProcess
from typing import Any

from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner

from atrlib import workbench

_SERVER_PATH = list(sys.path)  # multiprocessing would pass on what the runner has added to its own.


def start_server() -> None:
    """Return at once, while the server imports."""
    forkserver.set_forkserver_preload(["atrlib.runs.preloading"])
    # A user's signal.py must not be imported in Python's place, and the debugger must keep quiet.
    with workbench.environment({"PYTHONSAFEPATH": "1", "PYDEVD_DISABLE_FILE_VALIDATION": "1"}):
        forkserver.ensure_running()


class ForkingManager(AsyncKernelManager):
    """Forks the default kernel. A notebook that names another gets that one."""

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        if self.kernel_name == "python3":
            self.provisioner = _Provisioner(kernel_spec=self.kernel_spec, parent=self)
        await super().start_kernel(**options)


class _Provisioner(LocalProvisioner):
    async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
        kernel: Any = _Kernel(cmd[cmd.index("-f") :], options["env"], options["cwd"])
        kernel.start()
        self.process = kernel
        return self.connection_info


class _Kernel(ForkServerProcess):
    """The kernel's process, with what Jupyter uses of `subprocess.Popen`."""

    stdin = stdout = stderr = None

    def __init__(self, arguments: list[str], environment: dict[str, str], folder: str):
        super().__init__()
        self.arguments, self.environment, self.folder = arguments, environment, folder

    def poll(self) -> int | None:
        return self.exitcode

    wait = poll  # Jupyter waits only for a process that has ended.

    def send_signal(self, number: int) -> None:
        # Jupyter interrupts a kernel before every shutdown, and a slow one would complain of it.
        if number != signal.SIGINT and self.pid and self.is_alive():
            os.kill(self.pid, number)

    def run(self) -> None:
        import matplotlib
        import numpy as np
        from ipykernel.kernelapp import IPKernelApp

        # Undo all that would tell this process from a new one.
        os.setsid()
        os.chdir(self.folder)
        os.environ.clear()
        os.environ.update(self.environment)
        sys.path[:] = ["", *_SERVER_PATH]
        multiprocessing.set_start_method(None, force=True)
        np.random.seed()  # noqa: NPY002
        threading.Thread(target=_end_with_the_runner, daemon=True).start()

        kernel: Any = IPKernelApp.instance(parent_handle=os.getppid())
        kernel.initialize(self.arguments)
        matplotlib.rcParams["backend"] = os.environ["MPLBACKEND"]  # Set by the line above.
        kernel.start()
        kernel.shell.reset()  # Closes the files that the notebook left open.
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__


def _end_with_the_runner() -> None:
    if runner := multiprocessing.parent_process():
        runner.join()
        os._exit(1)
