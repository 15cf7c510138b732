"""Runs a smoke step under compute-sanitizer."""

from dataclasses import replace

from orchestrator.errors import Category, InfrastructureError
from orchestrator.runtimes.api import Workspace
from orchestrator.support.activity import Activity
from orchestrator.support.answers import Answer

FOUND_ERRORS = 86

_FIND = """
for tool in "${CUDA_HOME-}/bin/compute-sanitizer" "$(command -v compute-sanitizer)"; do
  if [ -x "$tool" ]; then echo "$tool"; break; fi
done
"""
# Libraries make calls that they expect to fail, and refused launches are observed anyway.
_OPTIONS = f"--target-processes all --error-exitcode {FOUND_ERRORS} --report-api-errors no --require-cuda-init no"


def variables(tool: str, workspace: Workspace, given: dict[str, str], activity: Activity) -> dict[str, str]:
    """What makes a step's shell start under this tool of the sanitizer."""
    said = Answer()
    workspace.run(_FIND, given, 300, replace(activity, write=said.extend))
    if not said.strip():
        raise InfrastructureError(
            "The matrix says `sanitize`, but the cell has no compute-sanitizer.",
            Category.DEPENDENCY,
            hint="It comes with CUDA 11.0 and later. Use a `devel` image, or the `cuda` axis.",
        )
    return {"CUDAMATRIX_LAUNCHER": said.decode().strip(), "CUDAMATRIX_LAUNCHER_OPTIONS": f"--tool {tool} {_OPTIONS}"}
