"""Answers torch's questions about a GPU in the build step, for `gpu_in_build` on a host that has none for the cell."""

from functools import partial

from orchestrator.execution.preparation import Prepared
from orchestrator.runtimes.base import Workspace
from orchestrator.runtimes.installers import must_succeed
from orchestrator.support.activity import Activity
from orchestrator.support.shipped import package_text

VARIABLE = "CUDAMATRIX_SIMULATED_GPU"
_FILES = "execution/simulated_gpu_files"


def install_script() -> str:
    """A script that makes the cell's Python load the answers in every process that has `VARIABLE`."""
    return package_text(f"{_FILES}/install").replace("@MODULE@\n", package_text(f"{_FILES}/cudamatrix_gpu.py"))


def install(workspace: Workspace, prepared: Prepared, activity: Activity) -> None:
    must_succeed(partial(workspace.run, install_script(), prepared.variables, 300), activity)


def variables(prepared: Prepared) -> dict[str, str]:
    """The build step's variables. The GPU is of the cell's newest target."""
    sm = prepared.choice.sm.architectures[-1]
    return {VARIABLE: f"{sm.major}.{sm.minor}"}
