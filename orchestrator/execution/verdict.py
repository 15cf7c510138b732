"""Decides whether a failed step says something about the code, or only about the host."""

import re
from dataclasses import dataclass, replace

from orchestrator.diagnosis.model import Diagnosis, Reading
from orchestrator.environments.recipe import Recipe
from orchestrator.errors import HOST_FAULTS, Category
from orchestrator.store.records import Status
from orchestrator.support.hashing import digest
from orchestrator.support.processes import Exit

_KILLED, _PIPE_CLOSED, _TERMINATED = 137, 141, 143
CRASHES = (132, 134, 135, 136, 139)  # SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV
OLD_DRIVER = re.compile(
    r"driver version is insufficient|InsufficientDriver|unsupported toolchain|driver.* too old", re.I
)

# A pipe into a program that may leave before it has read everything.
_INTO_A_READER = re.compile(r"(?<!\|)\|&?\s*(?!(?:tee|cat|tail|sort|wc)\b)[\w({/]")
_LEAVES_EARLY = re.compile(r"(?<!\|)\|&?\s*(?:head\b|[ef]?grep\b.*\s(?:-\w*[qml]|--quiet)|sed\b.*q|awk\b.*exit)")
_BROKEN_PIPE = re.compile(r"Broken ?pipe|curl: \(23\)", re.I)

# TensorFlow logs this wherever there is no GPU, and goes on with the CPU.
_ROUTINE = re.compile(r"\.cc:\d+\] failed call to cuInit")

# The parts of NVIDIA's toolkit that the `cuda` axis leaves out for their size, by their headers and libraries.
_CUDA_LIBRARIES = {
    "libcublas-dev": r"cublas(?:_v2|_api|Lt|Xt)?",
    "libcufft-dev": r"cufft(?:Xt|w)?",
    "libcufile-dev": r"cufile",
    "libcurand-dev": r"curand(?:_(?:kernel|globals|poisson|(?:uniform|(?:log)?normal|discrete|philox|mtgp|mrg)\w*))?",
    "libcusolver-dev": r"cusolver(?:Dn|Sp|Rf|Mg|_common|Sp_LOWLEVEL_PREVIEW)?",
    "libcusparse-dev": r"cusparse(?:_v2)?",
    "libnpp-dev": r"npp(?:core|defs|c|s|i[a-z]{0,4}|[is]_\w+_(?:functions|operations|transforms|conversion))?",
    "libnvjpeg-dev": r"nvjpeg",
    "libnvjitlink-dev": r"nvJitLink",
    "cuda-nvrtc-dev": r"nvrtc",
    "cuda-nvml-dev": r"nvml",
    "cuda-nvtx-dev": r"nvtx3/\w+|nvToolsExt\w*",
    "cuda-profiler-api": r"cuda_profiler_api",
    "cuda-cupti-dev": r"cupti(?:_(?:activity|callbacks|events|metrics|result|version|target|profiler_\w+))?",
}
_MISSING = re.compile(r"(?:error: '?|source file \")([\w/]+)\.h(?:pp)?\b|cannot find -l(\w+?)(?:_static)?\b")


@dataclass(frozen=True)
class Verdict:
    status: Status
    stage: str | None = None
    diagnosis: Diagnosis | None = None
    reason: str | None = None


def judge(step: str, ending: Exit, cause: Diagnosis, recipe: Recipe, timeout: float) -> Verdict:
    """`cause` is what the step's own output shows."""
    if ending.timed_out:
        line = f"The {step} step was ended after {timeout:g} s."
        cause = make_diagnosis(Category.TIMEOUT, line, "Raise `timeout` if it needs longer.")
        return Verdict("error" if step == "build" else "fail", step, cause)
    if (ending.out_of_memory or ending.code == _KILLED) and cause.category is not Category.OUT_OF_MEMORY:
        line = "A process was killed " + ("for lack of memory." if ending.out_of_memory else "by SIGKILL.")
        cause = make_diagnosis(Category.OUT_OF_MEMORY, line, "Lower --jobs, or MAX_JOBS in `environment.env`.")
    if ending.code == _TERMINATED:
        return Verdict("error", step, make_diagnosis(Category.UNKNOWN, f"The {step} step was ended by SIGTERM."))
    if cause.category is Category.DRIVER and step != "smoke":
        cause = replace(cause, hint="Only the smoke step has a GPU and its driver. Move this command to `smoke`.")
    elif cause.category is Category.DRIVER and OLD_DRIVER.search(cause.line):
        return Verdict("built", reason=f"the host's driver is too old for this toolkit: {cause.line}")
    if cause.infrastructure or cause.category in HOST_FAULTS:
        return Verdict("error", step, replace(cause, infrastructure=True))
    if package := _missing_cuda_library(cause, recipe):
        hint = f"The `cuda` axis brings the compiler and the runtime. Add {package} to `environment.conda`."
        return Verdict("error", step, replace(cause, hint=hint))
    if not cause.line:
        cause = make_diagnosis(Category.UNKNOWN, f"The {step} step exited with {ending.code} and printed nothing.")
    return Verdict("fail", step, cause)


def is_routine(step: str, cause: Diagnosis) -> bool:
    """Whether the line only remarks that a step without a GPU has none."""
    return step != "smoke" and bool(_ROUTINE.search(cause.line))


def closed_pipe(command: str, ending: Exit, reading: Reading) -> Diagnosis | None:
    """The cause, if a pipe failed only because its reader had read enough. By hand, that is a success."""
    was_killed = ending.code == _PIPE_CLOSED and _INTO_A_READER.search(command)
    complained = _BROKEN_PIPE.search(reading.failure.line) and _LEAVES_EARLY.search(command)
    if reading.proofs or not (was_killed or complained):
        return None
    line = "A program in a pipe was ended because the next one had stopped reading, and steps run under pipefail."
    hint = (
        "Let the reader take all of its input, as `grep WORD >/dev/null` does in place of `grep -q WORD`. "
        "Or write to a file first, or start the step with `set +o pipefail`."
    )
    return make_diagnosis(Category.UNKNOWN, line, hint)


def on_a_full_disk(step: str) -> Verdict:
    line = f"The {step} step failed, and no room is left on the disk of its work folder."
    hint = "Free some space on the host: in Docker's data folder, or in CUDAMATRIX_CACHE for the local runtime."
    return Verdict("error", step, make_diagnosis(Category.DISK_FULL, line, hint))


def make_diagnosis(category: Category, line: str, hint: str = "") -> Diagnosis:
    """A cause that we saw ourselves, rather than read in a log."""
    return Diagnosis(category, line, signature=digest(category, line)[:16], hint=hint)


def _missing_cuda_library(cause: Diagnosis, recipe: Recipe) -> str | None:
    if not (recipe.toolchain and recipe.toolchain.cuda):
        return None
    match = _MISSING.search(cause.line) if cause.category in (Category.MISSING_HEADER, Category.LINK_ERROR) else None
    name = match[1] or match[2] if match else ""
    package = next((each for each, names in _CUDA_LIBRARIES.items() if re.fullmatch(names, name)), None)
    listed = (*recipe.toolchain.extra, *recipe.toolchain.libraries)
    return None if package and any(spec.startswith(package) for spec in listed) else package
