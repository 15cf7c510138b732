"""Judges a build by what it compiled, which its exit code does not show."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from orchestrator import smoke
from orchestrator.catalog.target_list import TargetList
from orchestrator.catalog.versions import Sm
from orchestrator.compilers.ledger import CompilerCall
from orchestrator.errors import Category
from orchestrator.execution.preparation import Prepared
from orchestrator.execution.probes import MAX_PROBE_BYTES, Probes
from orchestrator.execution.verdict import Verdict, make_diagnosis
from orchestrator.sources.archive import read_members
from orchestrator.store.records import DeviceCode

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu")
_BUILD_SCRIPT = re.compile(
    r"setup\.py|CMakeLists\.txt|(GNU)?[Mm]akefile|meson[._]options.*|pyproject\.toml|configure\.ac"
)
_SWITCH = re.compile(
    r"\b(\w*FORCE_\w*(?:CUDA|BUILD)\w*|\w*(?:USE|WITH|ENABLE|BUILD|SKIP|NO|DISABLE)_(?:CUDA|GPU)(?:_BUILD|_OPS)?\b|\w*CUDA_EXT\b"
    r"|\w*COMPUTE_BACKEND|cuda_ext|torch\.cuda\.is_available|CUDA_VISIBLE_DEVICES)|\boption\(\s*(\w*(?:CUDA|GPU))\b"
)

# Where CMake, Meson and Autoconf try things out, and an output that is thrown away.
_TRIAL = re.compile(
    r"/CMakeFiles/(CMakeTmp|CMakeScratch|\d+\.\d+\.\d+[\w.-]*)/|/cmTC_|/meson-private/|/conftest\.|^/dev/null$"
)
# Such files may be probes or real tests, so they count as probes only beside other CUDA, and with no kernel to show.
_TEST_NAME = re.compile(r"(^|/)test[_-][^/]*$")
_KILLED = (9, 137, 143)  # nvcc exits with the number of the signal that ended one of its programs


class Compiled:
    """The compiler calls of a cell, less those that only probe the toolchain."""

    def __init__(
        self,
        calls: Sequence[CompilerCall] = (),
        sizes: Mapping[str, int] | None = None,
        work: str = "",
        probes: Probes | None = None,
    ) -> None:
        self._sizes, self._work, self._probes = sizes or {}, work, probes or Probes()
        self._calls = [call for call in calls if not (_TRIAL.search(call.source) or _TRIAL.search(call.output))]

    @property
    def tried_cuda(self) -> bool:
        return bool(self._own_cuda)

    @property
    def cuda_sources(self) -> list[str]:
        sizes = self._sizes.items()
        return sorted(name for name, size in sizes if name.endswith(".cu") and not self._probes.has(name, size))

    @property
    def is_unread(self) -> bool:
        return any(call.is_unread for call in self._own_cuda)

    @cached_property
    def kernels(self) -> frozenset[str]:
        """The kernels' names. Short generated sources that are gone count too, once any of the project's compiled."""
        others = [call for call in self._calls if not call.source_exists] if self._own_cuda else []
        return frozenset(name for call in (*self._own_cuda, *others) for name in call.kernels)

    @property
    def targets(self) -> list[Sm]:
        return sorted({sm for call in self._with_kernels for sm in call.targets})

    @property
    def ptx(self) -> list[Sm]:
        return sorted({sm for call in self._with_kernels for sm in call.ptx})

    def kernels_without(self, wanted: TargetList) -> tuple[int, int]:
        """How many kernels lack some of the wanted code, of how many."""
        calls = self._with_kernels
        every = {name for call in calls for name in call.kernels}
        suited = set(every)
        for part in wanted.parts:  # a build may compile a file once for each target
            suited &= {name for call in calls if _has(call.targets, call.ptx, part) for name in call.kernels}
        return len(every - suited), len(every)

    @property
    def device_code(self) -> DeviceCode | None:
        if not (self.targets or self.ptx):
            return None
        return DeviceCode(tuple(map(str, self.targets)), tuple(map(str, self.ptx)), len(self.kernels))

    @property
    def never_compiled(self) -> dict[str, CompilerCall]:
        """The project's files at which every call failed."""
        succeeded = {posixpath.normpath(call.source) for call in self._calls if not call.status}
        failed = (call for call in self._calls if posixpath.normpath(call.source) not in succeeded)
        named = {name: call for call in failed if (name := self._name(call))}
        return {name: call for name, call in named.items() if not self._only_probes(name, call)}

    @property
    def unbuilt(self) -> list[str]:
        """The project's sources that no call compiled, in their place or as a copy outside the source's files."""
        paths = {self._path(call) for call in self._calls if not call.status}
        copies = {posixpath.basename(path) for path in paths - self._sizes.keys()}
        return [name for name in self._sizes if name not in paths and posixpath.basename(name) not in copies]

    @cached_property
    def _own_cuda(self) -> list[CompilerCall]:
        """The calls that compiled the project's CUDA: one of its files, a copy, or a file that it generated."""
        names = {posixpath.basename(name) for name in self._sizes}
        calls = [
            call
            for call in self._calls
            if call.is_cuda
            and (posixpath.basename(call.source) in names or _is_real(call) or (call.kernels and call.source_exists))
        ]
        if not self.cuda_sources:  # what looks like a probe is then all that there is
            return calls
        return [call for call in calls if not self._only_probes(self._path(call), call)]

    @property
    def _with_kernels(self) -> list[CompilerCall]:
        """The calls that made kernels, if any did. The target of host code says nothing of where kernels run."""
        return [call for call in self._own_cuda if call.kernels] or self._own_cuda

    def _only_probes(self, name: str, call: CompilerCall) -> bool:
        is_short_test = _TEST_NAME.search(name) and call.source_size <= MAX_PROBE_BYTES and not call.kernels
        if is_short_test and not self._probes.is_used(name):
            return any(not _TEST_NAME.search(other) for other in self.cuda_sources)
        return self._probes.has(name, call.source_size, has_failed=bool(call.status))

    def _path(self, call: CompilerCall) -> str:
        return posixpath.relpath(call.source, self._work)

    def _name(self, failed: CompilerCall) -> str | None:
        """Which of the project's files it was, or was a copy of. A file that the build generated counts too."""
        if (name := self._path(failed)) in self._sizes:
            return name
        mark = (posixpath.basename(name), failed.source_size)
        original = next((each for each, size in self._sizes.items() if (posixpath.basename(each), size) == mark), None)
        return original or (name if failed.is_cuda and failed.source_exists and _is_real(failed) else None)


def source_sizes(archives: Sequence[Path]) -> dict[str, int]:
    """The size of each C, C++ and CUDA file, by its path in the work folder."""
    return {name: size for archive in archives for name, size in _source_sizes(archive).items()}


def hidden_failure(compiled: Compiled) -> Verdict | None:
    """A `fail` where a build went on past a .cu file that it could not compile."""
    for name, call in compiled.never_compiled.items():
        if not name.endswith(".cu"):
            continue
        if call.status in _KILLED:
            line = f"The compiler was killed at {name} (exit code {call.status}), and the build went on."
            return Verdict("error", "build", make_diagnosis(Category.OUT_OF_MEMORY, line, "Lower --jobs, or MAX_JOBS."))
        line = f"{name} did not compile, and the build went on as if it had."
        hint = "The log has the compiler's errors. A plain `wait`, or `|| true`, hides a command's exit code. "
        hint += "If this call only probes the compiler, give it `-o /dev/null`."
        return Verdict("fail", "build", replace(make_diagnosis(Category.COMPILE_ERROR, line, hint), file=name))
    return None


def lacks_target(compiled: Compiled, wanted: TargetList | None, stage: str) -> Verdict | None:
    """An `error` where there is device code, and most of it lacks something that the cell's `sm` lists."""
    if not wanted:
        return None
    if compiled.is_unread:
        line = f"The cell has no cuobjdump, so it cannot be told whether the build made code for sm {wanted}."
        hint = "Install cuda-cuobjdump in the image."
        return Verdict("error", stage, make_diagnosis(Category.DEPENDENCY, line, hint))
    shortfall = next(filter(None, (_shortfall(compiled, part) for part in wanted.parts)), None)
    if not shortfall:
        return None
    line = f"The cell asks for sm {wanted}, but {shortfall}."
    hint = "The build chooses its own targets. Pass it $CUDAARCHS or $TORCH_CUDA_ARCH_LIST, or drop the `sm` axis."
    return Verdict("error", stage, make_diagnosis(Category.UNSUPPORTED_ARCH, line, hint))


def left_cuda_out(compiled: Compiled, prepared: Prepared) -> Verdict | None:
    """An `error` where the cell asks for CUDA, its source has some, and its steps compiled none."""
    sources, matrix = compiled.cuda_sources, prepared.context.matrix
    # Kernels may be in files of any name, and nobody has told whether a draft builds them.
    if compiled.tried_cuda or not ((sources or matrix.draft) and matrix.compiles_cuda and _asks_for_cuda(prepared)):
        return None
    which = f"{len(sources)} .cu files, such as {sources[0]}" if sources[1:] else "".join(sources)
    line = f"The source has {which}, but the steps compiled no CUDA." if sources else "The steps compiled no CUDA."
    switches = ", ".join(_cuda_switches(prepared.archives)[:3])
    hint = (
        "Many builds leave their kernels out when they see no GPU, or download them. "
        + (f"The likely switch: {switches}. " if switches else "Look for a switch such as FORCE_CUDA=1. ")
        + "If it asks for a GPU, say `gpu_in_build: true`. "
        + "If this build is meant to compile no CUDA, say `compiles_cuda: false`."
    )
    return Verdict("error", "build", make_diagnosis(Category.UNKNOWN, line, hint))


def _asks_for_cuda(prepared: Prepared) -> bool:
    job, stack = prepared.job, prepared.job.recipe.stack
    if stack.base.is_cpu:
        return False
    if job.requested.sm or prepared.context.matrix.steps[-1].name == "smoke":
        return True
    if stack.torch:
        return stack.torch.cuda != "cpu"
    # A toolkit that the host happens to have is not one that the cell asks for.
    return bool(stack.base.cuda or (job.found_cuda and (job.recipe.image or job.recipe.context)))


def _cuda_switches(archives: Sequence[Path]) -> list[str]:
    """The names in the build scripts that seem to turn CUDA on or off, those nearest the top folder first."""
    found: Counter[str] = Counter()
    for member, script in read_members(*archives):
        if script and _BUILD_SCRIPT.fullmatch(posixpath.basename(member.name)):
            for name in {plain or option for plain, option in _SWITCH.findall(script.read().decode("latin-1"))}:
                found[name] = max(found[name], 100 - member.name.count("/"))
    return sorted(found, key=lambda name: (-found[name], "FORCE" not in name, name))


@lru_cache(maxsize=256)
def _source_sizes(archive: Path) -> dict[str, int]:
    return {
        member.name: member.size
        for member, _ in read_members(archive)
        if member.name.endswith(_SOURCES) and not member.isdir() and not member.name.startswith(f"{smoke.FOLDER}/")
    }


def _is_real(generated: CompilerCall) -> bool:
    """Whether a generated file is more than a probe, which is short and stands alone."""
    return generated.includes_own_header or generated.source_size > MAX_PROBE_BYTES


def _shortfall(compiled: Compiled, part: TargetList) -> str | None:
    """How the build lacks one kind of code for one architecture."""
    (sm,) = part.architectures
    made = sorted({*compiled.targets, *compiled.ptx})
    is_absent = made and not _has(compiled.targets, compiled.ptx, part)
    lacking, total = compiled.kernels_without(part)
    if not is_absent and 2 * lacking <= total:  # a few kernels may be written for other GPUs alone
        return None
    some = f"{lacking} of the build's {total} kernels"
    if part.is_bare:
        others = ", ".join(str(each) for each in made if not _has([each], [], part))
        return f"the build made code only for {others}" if is_absent else f"{some} have code only for {others}"
    code = f"{'PTX' if part.ptx else 'machine code'} for {sm}"
    found = TargetList(tuple(compiled.targets), tuple(compiled.ptx))
    return f"the build made no {code}, only {found}" if is_absent else f"{some} have no {code}"


def _has(machine: Collection[Sm], ptx: Collection[Sm], part: TargetList) -> bool:
    """Whether this code holds one part of a list. Code for 9.0a counts for 9.0, unless later GPUs need it as PTX."""
    (wanted,) = part.architectures
    if part.ptx:
        return wanted in ptx
    made = [*machine, *ptx] if part.is_bare else machine
    return any(wanted in (sm, Sm(sm.major, sm.minor)) for sm in made)
