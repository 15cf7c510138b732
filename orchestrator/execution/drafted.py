"""Keeps a project from being blamed for what `init` left out of its matrix, while that says `draft: true`.

Only the failures that are known to be the code's stay a `fail`, so a kind that nobody foresaw is an `error`.
`draft_choices.py` looks further into those that stay.
"""

import re
from dataclasses import replace

from orchestrator.diagnosis.model import Diagnosis
from orchestrator.errors import Category
from orchestrator.execution.verdict import Verdict

# For the compiler wrapper to run at each call. It keeps the folder, the variables and the words of one that failed.
RECORD_FAILED_CALL = """
[ "$status" = 0 ] || {
  printf '%s\\0' "$PWD"
  for variable in PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS; do
    eval "value=\\${$variable-}" && [ -z "$value" ] || printf '%s\\0' "$variable=$value"
  done
  cat "/proc/$$/cmdline"
} >"$here/tmp/failed-${each##*/}"
"""
# By category, the causes that no package, option or target in the matrix file would cure.
_OF_THE_CODE = {
    Category.COMPILE_ERROR: r"(?!.*#error)|.*#error.*(?i:\d|support|deprecat)",
    Category.LINK_ERROR: r".*(?i:undefined (?:reference|symbol)|multiple definition|generic_type)",
    Category.MISSING_HEADER: r".*\b(?:THC?/TH\w+|(?:thrust|cub)/[\w/]+)\.(?:h|cuh)\b",
    Category.UNSUPPORTED_ARCH: r".*(?:Unsupported gpu architecture|Value) '(?:sm|compute)_\d\d",
    Category.UNSUPPORTED_COMPILER: "",
    Category.CUDA_MISMATCH: "",
    Category.KERNEL_ERROR: "",
}
_NEEDS_A_NEWER_GPU = re.compile(
    r"\.target|sm_?\d\d|(?:undefined|incomplete|no member|namespace).*(?:bfloat16|wmma|__reduce_|__pipeline_)"
    r"|(?:bfloat16|wmma|__reduce_|__pipeline_).*(?:undefined|incomplete)"
)
_NAMED = {
    r"No module named '?(\w+)": "If `{}` is another project's module, add its package to `environment.pip`.",
    r"(?:Could NOT find |provided by \"|providing \"Find)(\w+)": "Add the package that has {} to `environment.conda`.",
    r"error:? (?:cannot open source file )?\W?([\w./+-]+\.(?:h|hh|hpp|cuh))\b": (
        "Add the package that has {} to `environment.conda`, or fetch the submodule that has it."
    ),
    r"cannot find -l([\w+-]+)": "Add the package that has lib{} to `environment.conda`.",
}
_ADD_A_TARGET = "Add the `sm` axis with a GPU that the project supports, or pass the build its option for that."


def excuse_draft(verdict: Verdict) -> Verdict:
    """An `error` that says what to fill in, in place of a `fail` that the drafted steps may have caused."""
    cause = verdict.diagnosis
    if not (verdict.status == "fail" and cause) or is_the_codes(cause, verdict.stage):
        return verdict
    return as_the_drafts(verdict, _remedy(cause, verdict.stage))


def as_the_drafts(failure: Verdict, remedy: str) -> Verdict:
    assert failure.diagnosis
    hint = (
        f"The matrix is a draft, and may lack something. {remedy} "
        "If the fault is the project's, remove `draft: true`, and this is a `fail`."
    )
    return Verdict("error", failure.stage, replace(failure.diagnosis, hint=hint))


def is_the_codes(cause: Diagnosis, stage: str | None) -> bool:
    """Whether no package, option or target in the matrix file would cure this."""
    if stage == "smoke" and "AssertionError" in cause.line:
        return True
    if cause.category is Category.COMPILE_ERROR and _NEEDS_A_NEWER_GPU.search(cause.line.partition("error")[2]):
        return False
    return cause.category in _OF_THE_CODE and bool(re.match(_OF_THE_CODE[cause.category], cause.line))


def _remedy(cause: Diagnosis, stage: str | None) -> str:
    for pattern, remedy in _NAMED.items():
        if named := re.search(pattern, cause.line):
            return remedy.format(named[1])
    if cause.category is Category.UNSUPPORTED_ARCH or _NEEDS_A_NEWER_GPU.search(cause.line):
        return _ADD_A_TARGET
    return f"Compare `{stage}` with the project's instructions, and add the option, variable or package that it needs."
