"""Answers torch's questions about a GPU in the build step, for `gpu_in_build` on a host that has none for the cell."""

from dataclasses import replace
from functools import partial

from orchestrator.errors import Category
from orchestrator.execution.preparation import Prepared
from orchestrator.execution.verdict import Verdict
from orchestrator.runtimes.base import Workspace
from orchestrator.runtimes.installers import must_succeed
from orchestrator.support.activity import Activity
from orchestrator.support.shipped import package_text

VARIABLE = "CUDAMATRIX_SIMULATED_GPU"
_FILES = "execution/simulated_gpu_files"
# A step can ask about a GPU in more ways than are answered, and then fails in one of these.
_MAY_COME_OF_IT = (Category.UNKNOWN, Category.UNSUPPORTED_ARCH, Category.KERNEL_ERROR, Category.DRIVER)


def install_script() -> str:
    """A script that makes the cell's Python load the answers in every process that has `VARIABLE`."""
    return package_text(f"{_FILES}/install").replace("@MODULE@\n", package_text(f"{_FILES}/cudamatrix_gpu.py"))


def install(workspace: Workspace, prepared: Prepared, activity: Activity) -> None:
    must_succeed(partial(workspace.run, install_script(), prepared.variables, 300), activity)


def variables(prepared: Prepared) -> dict[str, str]:
    """The build step's variables. The GPU is of the cell's newest target."""
    sm = prepared.choice.sm.architectures[-1]
    return {VARIABLE: f"{sm.major}.{sm.minor}"}


def excused(verdict: Verdict, prepared: Prepared) -> Verdict:
    """An `error` in place of a `fail` that a real GPU might not have had."""
    cause = verdict.diagnosis
    if not (cause and cause.category in _MAY_COME_OF_IT and prepared.build_gpu == "simulated"):
        return verdict
    if verdict.status == "error" and cause.category is not Category.DRIVER:  # it has a cause of its own
        return verdict
    hint = "The matrix says `gpu_in_build`, and the GPU was only simulated. Run the cell on a host that has one."
    return Verdict("error", verdict.stage, replace(cause, hint=hint))
