"""Runs a smoke step under compute-sanitizer, and judges it by what that reports."""

import re
from dataclasses import replace
from pathlib import Path

from orchestrator.errors import Category, InfrastructureError
from orchestrator.execution.verdict import Verdict, make_diagnosis
from orchestrator.runtimes.base import Workspace
from orchestrator.store.logs import LogPosition
from orchestrator.support.activity import Activity

_FIND = """
for tool in "${CUDA_HOME-}/bin/compute-sanitizer" "$(command -v compute-sanitizer)"; do
  if [ -x "$tool" ]; then echo "$tool"; break; fi
done
"""
# Libraries make calls that they expect to fail, and refused launches are observed anyway.
_OPTIONS = "--target-processes all --error-exitcode 86 --report-api-errors no --require-cuda-init no"

_CANNOT_WORK = re.compile(
    rb"========= (.*(?:not supported|Internal Sanitizer Error|Failed to initialize|Unable to find).*)"
)
_FINDING = re.compile(
    rb"========= (?:(?:Error|Warning): )?"
    rb"((?:Invalid|Uninitialized|Race reported|Potential \w+ hazard|Barrier error"
    rb"|Leaked|Malloc/Free error|Stack overflow).*)"
)


def variables(tool: str, workspace: Workspace, given: dict[str, str], activity: Activity) -> dict[str, str]:
    """The variables that make a step's shell start under this tool of the sanitizer."""
    program = workspace.capture(_FIND, given, activity).text.strip()
    if not program:
        raise InfrastructureError(
            "The matrix says `sanitize`, but the cell has no compute-sanitizer.",
            Category.DEPENDENCY,
            hint="It comes with CUDA 11.0 and later. Use a `devel` image, or the `cuda` axis.",
        )
    return {"CUDAMATRIX_LAUNCHER": program, "CUDAMATRIX_LAUNCHER_OPTIONS": f"--tool {tool} {_OPTIONS}"}


def verdict_in(log: Path, start: LogPosition) -> Verdict | None:
    """The verdict by the sanitizer's first report in a failed step, as what the test printed follows from that."""
    with log.open("rb") as file:
        file.seek(start.offset)
        for number, line in enumerate(file, start.line):
            if found := _FINDING.match(line):
                hint = "The log names the kernel and the thread. Build with -lineinfo to get the line."
                cause = make_diagnosis(Category.KERNEL_ERROR, found[1].decode(errors="replace").strip(), hint)
                return Verdict("fail", "smoke", replace(cause, line_number=number))
            if found := _CANNOT_WORK.match(line):
                text = f"compute-sanitizer does not work on this host: {found[1].decode(errors='replace').strip()}"
                cause = make_diagnosis(Category.DRIVER, text, "Use another host, or drop `sanitize`.")
                return Verdict("error", "smoke", cause)
    return None
