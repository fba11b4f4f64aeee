"""Execute one job: a notebook through papermill, or a script."""

import logging
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from atrlib import workbench
from atrlib.runs.jobs import Job


class Launcher:
    """Starts each job in a new process, with these environment `variables` besides our own.

    It changes neither the folder nor the environment of this process, so jobs can run side by side.
    """

    def __init__(self, variables: dict[str, str]) -> None:
        # jsonschema would spend two seconds building a parser for a format that notebooks never use.
        sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
        from jupyter_client.manager import AsyncKernelManager

        self.variables, self.manager = variables, AsyncKernelManager
        if sys.platform == "linux":
            from atrlib.runs import forking

            # The server's socket can have too long a path in a deep temporary folder.
            with suppress(OSError), workbench.environment(variables):
                forking.start_server()
                self.manager = forking.ForkingManager

    def execute(
        self,
        job: Job,
        given: dict[str, Any],
        executed: Path,
        variables: dict[str, str],
        output: TextIO | None,
    ) -> None:
        """Save a notebook as `executed`. What the job prints goes to `output`, or else is shown."""
        place: dict[str, Any] = {"cwd": str(job.working_folder)}
        place["env"] = os.environ | self.variables | variables
        if job.file.suffix == ".py":
            _run_script(job.file, place, output)
            return
        import papermill

        class Manager(self.manager):  # type: ignore[name-defined]
            async def start_kernel(self, **options: Any) -> None:
                await super().start_kernel(**options | place)

        logging.getLogger("papermill").setLevel(logging.ERROR)
        papermill.execute_notebook(
            _unformatted(job.file),
            _unformatted(executed),
            given,
            progress_bar=False,
            request_save_on_cell_execute=False,
            log_output=True,
            stdout_file=output or sys.stdout,
            stderr_file=output or sys.stderr,
            extra_arguments=["--log-level=ERROR", "--HistoryManager.enabled=False"],
            kernel_manager_class=Manager,
        )


def _run_script(file: Path, place: dict[str, Any], output: TextIO | None) -> None:
    pipes: dict[str, Any] = (
        {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} if output else {}
    )
    done = subprocess.run([sys.executable, file], text=True, errors="replace", **place, **pipes)
    if output:
        output.write(done.stdout)
    done.check_returncode()


def _unformatted(path: Path) -> str:
    """papermill fills in any {name} in a path."""
    return str(path).replace("{", "{{").replace("}", "}}")
