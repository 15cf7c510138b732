"""Judges a smoke step by what it asked of the driver."""

import re
from dataclasses import replace

from orchestrator.errors import Category
from orchestrator.execution.compiled import Compiled
from orchestrator.execution.verdict import Verdict, make_diagnosis
from orchestrator.observers.launches import Launches
from orchestrator.store.records import Kernels

_OUT_OF_MEMORY, _NO_CODE, _NEWER_PTX = 2, 209, 222
_MORE_THAN_ANY_GPU = 10**12
_DRIVER_ERRORS = {
    1: "invalid value, such as too many threads or too much shared memory",
    _OUT_OF_MEMORY: "out of memory",
    _NO_CODE: "no kernel image is available for this GPU",
    _NEWER_PTX: "its PTX is newer than the driver",
    701: "too many resources requested",
    720: "too many blocks in a cooperative launch",
}


def counted(launches: Launches, compiled: Compiled) -> Kernels:
    return Kernels(len(launches.accepted), len(launches.accepted & compiled.kernels), len(launches.refused))


def judge(launches: Launches | None, compiled: Compiled, *, is_ready_made: bool) -> Verdict:
    """Judges a smoke step that succeeded. Any kernel will do for the ready-made tests, which run none of the build."""
    if launches is None:
        reason = (
            "the smoke step's launches could not be observed. That needs glibc, and a C compiler in the cell or here"
        )
        return Verdict("built", reason=reason)
    own = frozenset() if is_ready_made else compiled.kernels
    if launches.accepted & own:
        return Verdict("pass")
    refused = {name: status for name, status in launches.refused.items() if name in own}
    if refused or (launches.refused and not launches.accepted):
        return _all_refused(refused or launches.refused, is_own=bool(refused))
    if not launches.accepted:
        reason = "the smoke step launched no kernel"
        if compiled.targets and not compiled.ptx:
            reason += f", and the build has code only for sm {', '.join(map(str, compiled.targets))}"
        return Verdict("built", reason=reason)
    if own:
        others = f"only {len(launches.accepted)} of other code, such as {readable(min(launches.accepted))}"
        return Verdict("built", reason=f"the smoke step launched none of the build's kernels, {others}")
    if compiled.is_unread and not is_ready_made:
        reason = "the cell has no cuobjdump, so it cannot be told whether the kernels that ran are the build's"
        return Verdict("built", reason=reason)
    return Verdict("pass")


def with_allocations(failure: Verdict, launches: Launches | None) -> Verdict:
    """The failure, made a `fail` if it is a lack of memory and the code asked for more than any GPU has."""
    cause = failure.diagnosis
    is_out_of_memory = cause and cause.category is Category.OUT_OF_MEMORY
    if not (cause and is_out_of_memory and launches and launches.unallocated >= _MORE_THAN_ANY_GPU):
        return failure
    hint = f"It asked for {launches.unallocated:,} bytes at once. Look for a size that overflowed, or was never set."
    return Verdict("fail", "smoke", replace(cause, category=Category.UNKNOWN, infrastructure=False, hint=hint))


def readable(mangled: str) -> str:
    """A kernel's name with its namespaces, and without its template arguments and parameters."""
    if not (start := re.search(r"_ZN?L?(?=\d)", mangled)):
        return mangled[:80]
    words, rest = [], mangled[start.end() :]
    while length := re.match(r"L?(\d+)", rest):
        end = length.end() + int(length[1])
        words.append(rest[length.end() : end])
        rest = rest[end:] if "N" in start[0] else ""
    return "::".join(word for word in words if not word.startswith("_GLOBAL__N"))[:80]


def _all_refused(refused: dict[str, int], *, is_own: bool) -> Verdict:
    name, status = min(refused.items())
    which = "of the build's kernels" if is_own else "of the smoke step"
    why = f"error {status}" + (f" ({_DRIVER_ERRORS[status]})" if status in _DRIVER_ERRORS else "")
    line = f"The driver refused every launch {which}: {readable(name)} got {why}."
    if status == _NEWER_PTX:
        return Verdict("built", reason=f"the host's driver is too old for this toolkit: {line}")
    if status == _OUT_OF_MEMORY:
        return Verdict("error", "smoke", make_diagnosis(Category.OUT_OF_MEMORY, line, "Stop the GPU's other users."))
    category = Category.UNSUPPORTED_ARCH if status == _NO_CODE else Category.KERNEL_ERROR
    hint = "The test did not notice: check cudaGetLastError()."
    return Verdict("fail", "smoke", make_diagnosis(category, line, hint))
