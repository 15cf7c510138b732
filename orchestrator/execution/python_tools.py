"""Overturns a verdict that the cell's pip or setuptools decided. They are an image's or a host's, not the project's."""

import re

from orchestrator.catalog.versions import parts
from orchestrator.errors import Category
from orchestrator.execution.verdict import Verdict, make_diagnosis
from orchestrator.runtimes.base import Workspace
from orchestrator.support.activity import Activity

_READS_PROJECT_TABLE = (61,)  # the first setuptools that does
_READS_LICENSE_EXPRESSIONS = (77,)

# Prints a line for each project that is described in pyproject.toml, and another if it was built with no name.
_FIND_PROJECTS = r"""
for file in pyproject.toml */pyproject.toml */*/pyproject.toml; do
  grep -qs '^\[project\]' "$file" || continue
  echo described
  [ ! -d "${file%pyproject.toml}UNKNOWN.egg-info" ] || echo nameless
done
"""
_PIP_REFUSES = re.compile(r"externally-managed-environment|uninstall-(no-record-file|distutils)|Cannot uninstall ")
_LICENSE_REFUSED = re.compile(r"`project\.license`|must not contain \{'license-files'\}")


def excuse_python_tools(
    verdict: Verdict, stage: str, packages: dict[str, str], workspace: Workspace, activity: Activity
) -> Verdict:
    """The verdict, or an `error` in its place. `packages` are those that the cell has after this stage."""
    if verdict.status == "fail" and verdict.diagnosis and _PIP_REFUSES.search(verdict.diagnosis.line):
        hint = (
            "The system's package manager owns this Python. List what the step needs in `environment.pip`, "
            "or add the `python` axis."
        )
        return Verdict("error", stage, make_diagnosis(Category.DEPENDENCY, verdict.diagnosis.line, hint))
    setuptools = packages.get("setuptools", "")
    if verdict.status == "error" or not parts(setuptools):
        return verdict
    cause = verdict.diagnosis
    if cause and parts(setuptools) < _READS_LICENSE_EXPRESSIONS and _LICENSE_REFUSED.search(cause.line):
        hint = f"setuptools {setuptools} cannot read a license expression. Add `setuptools>=77` to `environment.pip`."
        return Verdict("error", stage, make_diagnosis(Category.DEPENDENCY, cause.line, hint))
    if parts(setuptools) >= _READS_PROJECT_TABLE:
        return verdict
    found = workspace.capture(_FIND_PROJECTS, {}, activity).text.split()
    if "nameless" in found or ("described" in found and "unknown" in packages):
        line = f"setuptools {setuptools} cannot read [project] in pyproject.toml, and built a package named UNKNOWN."
        hint = "Add `setuptools>=61` to `environment.pip`. It needs Python 3.7 or later."
        return Verdict("error", stage, make_diagnosis(Category.DEPENDENCY, line, hint))
    return verdict
