"""What is stored about a run: format 1. A field may be added, with a default; none may change its meaning."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter

from orchestrator.diagnosis.findings import Finding, Observed, compiler_of, find, passed_stage
from orchestrator.diagnosis.model import Diagnosis
from orchestrator.errors import ExitCode
from orchestrator.matrix.model import STEP_NAMES, Cell
from orchestrator.store.explorations import Exploration, Inferred

FORMAT = 1

Status = Literal["pass", "built", "fail", "error", "skip"]
BuildGpu = Literal["real", "simulated"]


@dataclass(frozen=True)
class Repeats:
    """The counts of a step that ran more than once."""

    runs: int
    failures: int


@dataclass(frozen=True)
class Compiles:
    """The compiler calls of a build."""

    total: int
    cached: int
    note: str = ""  # why there was no cache, if there was none
    failed: tuple[str, ...] = ()  # the names of the sources that did not compile
    uncached: tuple[str, ...] = ()  # the names of those that were kept from the cache
    ignored: tuple[str, ...] = ()  # the project's files that never compiled, in steps that went on all the same
    off_target: int = 0  # the kernels that have no code for the cell's `sm`
    reported: tuple[str, ...] = ()  # for a bug report: the places of its error that were compiled, as PATH:LINE
    unbuilt: int | None = None  # likewise: how many of the project's sources were not


@dataclass(frozen=True)
class DeviceCode:
    """The GPU code that a build made."""

    targets: tuple[str, ...]  # those with machine code
    ptx: tuple[str, ...]
    kernels: int  # distinct ones


@dataclass(frozen=True)
class Kernels:
    """Counts of distinct kernels in a smoke step."""

    launched: int  # the driver accepted a launch
    own: int  # those of `launched` that are in the build's device code
    refused: int


@dataclass(frozen=True)
class Reuse:
    """What the reuse of a result depends on, beside its key."""

    doubt: str = ""  # why it may not hold later
    command: str = ""  # the command that made it. With a doubt, no other reuses it
    host_files: str = ""  # a hash of the host's files that it read
    left_out: str = ""  # a hash of the names of what its source lacked
    pages: dict[str, str] = field(default_factory=dict)  # those of `Snapshot.pages` that it read


@dataclass(frozen=True)
class Names:
    """How many things were found, and what the first few are called."""

    count: int = 0
    first: tuple[str, ...] = ()


@dataclass(frozen=True)
class Audit:
    """What a wheel holds and needs, as read with no GPU. A field that is None was not examined."""

    native_files: int | None = None  # its shared libraries and programs
    device_code: DeviceCode | None = None  # it has no targets and no PTX where the wheel has no GPU code
    partial_kernels: Names | None = None  # those with no machine code for one of its targets
    unrunnable_kernels: int = 0  # those of them with no other code that runs there either, such as older PTX
    glibc: str | None = None  # the oldest release that it loads with, such as 2.34; empty if it asks for none
    glibcxx: str | None = None  # likewise, of libstdc++'s GLIBCXX versions
    cxxabi: str | None = None  # and of its CXXABI versions
    string_abi: str | None = None  # of std::string: "cxx11", "pre-cxx11" or "both"; empty if its symbols show neither
    libraries: tuple[str, ...] | None = None  # the shared libraries that it needs, and does not hold
    missing_libraries: Names | None = None  # nothing in the cell provides these
    missing_symbols: Names | None = None
    left_behind: tuple[str, ...] = ()  # libraries that only the work folder has, where the wheel's own paths lead
    unexamined: tuple[str, ...] = ()  # why fields are None
    warnings: tuple[str, ...] = ()  # its findings in words. The cell's warnings have them too


@dataclass(frozen=True)
class Artifact:
    """A file that a cell made, as it is kept in the results folder."""

    name: str  # its path in the cell's work folder
    path: str  # relative to the results folder
    sha256: str
    size: int
    executable: bool = False  # recorded, as a copy of the results folder may lose its files' modes
    withheld: str = ""  # why it must not be published, if it must not
    audit: Audit | None = None  # of a wheel

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")


@dataclass(frozen=True)
class Patched:
    """A patch that a cell's source was given."""

    name: str  # of its file
    sha256: str


@dataclass(frozen=True)
class Outcome(Cell):
    """The result of one cell."""

    axes: dict[str, str]
    status: Status
    stage: str | None = None  # where a `fail` or an `error` happened
    as_expected: bool = True
    known_failure: bool = False
    cached: bool = False  # it is reused, and keeps the times of the run that made it
    seconds: float = 0.0
    runtime: str = ""
    host: str = ""
    built_on: str = ""  # the host of the build, where `cudamatrix smoke` ran the last step on `host`
    built_with: str = ""  # likewise, the build's runtime
    machine: str = ""
    emulated: bool = False  # `machine` was emulated, so the cell is `built` at best
    gpu: str | None = None
    build_gpu: BuildGpu | None = None  # with `gpu_in_build`
    versions: dict[str, str] = field(default_factory=dict)
    resolved: dict[str, str] = field(default_factory=dict)  # by axis, the version that a value such as `latest` was
    log: str | None = None  # relative to the results folder
    diagnosis: Diagnosis | None = None
    reason: str | None = None  # explains a `built` or a `skip`
    lacks_host: bool = False  # it is a `skip` that another host could run
    passed_on_cpu: bool = False  # it is `built`, and its smoke step succeeded in a cell with `cuda: cpu`
    warnings: tuple[str, ...] = ()
    repeats: Repeats | None = None
    compiles: Compiles | None = None
    device_code: DeviceCode | None = None  # None where the build made none
    kernels: Kernels | None = None  # None where no launch could be observed
    commit: str | None = None
    release: str | None = None
    patches: tuple[Patched, ...] = ()  # those of the matrix that applied to its source
    files: str | None = None
    image: str | None = None
    environment: str | None = None
    timings: dict[str, float] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    added_libraries: tuple[str, ...] = ()  # packages of NVIDIA's toolkit that were added, as the steps lacked some
    reuse: Reuse = field(default_factory=Reuse)
    artifacts: tuple[Artifact, ...] = ()
    artifact_warnings: tuple[str, ...] = ()  # those of `warnings` that a reused result has too
    handover: tuple[Artifact, ...] = ()  # what else `cudamatrix smoke` needs of a `built` cell

    @property
    def kept_files(self) -> tuple[Artifact, ...]:
        return self.artifacts + self.handover

    def passed(self, step: str | None) -> bool:
        """Whether the cell got past this step, whatever a later one did."""
        return passed_stage("pass" if self.passed_on_cpu else self.status, self.stage, step)


@dataclass(frozen=True)
class HostTrouble:
    """What went wrong with a host during a run."""

    host: str
    trouble: str
    dropped: bool = False  # it got no more cells

    def __str__(self) -> str:
        fate = " is left out" if self.dropped else ""
        return f"Host {self.host}{fate}: {self.trouble.rstrip('.')}."


@dataclass(frozen=True)
class Shard:
    """The part of a matrix that a run with `--shard` has."""

    number: int  # from 1
    count: int
    total: int = 0  # the cells of all the parts
    cells: str = ""  # a hash of their ids, in order
    positions: tuple[int, ...] = ()  # where each of the run's planned cells stands among them
    inputs: dict[str, str] = field(default_factory=dict)  # what it found for values such as `latest`, and for `files`

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"


@dataclass(frozen=True)
class Run:
    """One run of a matrix."""

    format: int
    id: str
    matrix: str
    started: str
    finished: str | None = None  # None if it was cut short
    cudamatrix: str = ""
    file: str = ""  # the matrix file, named with nothing of the machine that it was on
    source: str = ""  # the code, named likewise
    only: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    scripts: dict[str, str] = field(default_factory=dict)  # by step, a hash of its commands
    settings: dict[str, str] = field(default_factory=dict)  # by each other key of the matrix file, a hash of its value
    planned: tuple[str, ...] = ()  # every cell's id
    cells: tuple[Outcome, ...] = ()  # fewer than were planned, if it was cut short
    findings: tuple[Finding, ...] = ()
    host_troubles: tuple[HostTrouble, ...] = ()
    resumes: str | None = None  # the id of the interrupted run that this one carries on
    shard: Shard | None = None  # None in a merged run too
    merges: tuple[str, ...] = ()  # the ids of the shards that it was merged from
    completes: str | None = None  # the id of the run whose `built` cells `smoke` finished
    exploration: Exploration | None = None  # where `explore` chose its cells
    inferred: tuple[Inferred, ...] = ()  # cells that were not run. They are in neither `planned` nor `cells`

    @property
    def made_from(self) -> tuple[str, ...]:
        """The ids of the earlier runs whose results `merge` or `smoke` took into it."""
        return (*self.merges, *filter(None, [self.completes]))

    @property
    def is_selection(self) -> bool:
        """Whether cells of its matrix were left out on purpose, by `--only`, `--shard` or `explore`."""
        return bool(self.only or self.exploration or (self.shard and self.shard.count > 1))

    @property
    def failed_stages(self) -> set[str]:
        return {str(cell.stage) for cell in self.cells if cell.status == "fail"}

    @property
    def is_partial(self) -> bool:
        """Whether cells of its matrix may be missing from it."""
        return self.is_selection or not self.finished

    def settles(self, stages: Iterable[str]) -> bool:
        """Whether `explore` has a verdict on every possible cell, which would show a failure at any of these stages.

        It is partial all the same.
        """
        found, stages = self.exploration, set(stages)
        if not found or found.unknown or self.only or not self.finished:
            return False
        unfailed = [cell for cell in self.cells if cell.status != "fail"]
        has_steps = stages.intersection(STEP_NAMES).issubset(self.steps)
        return has_steps and all(cell.passed(stage) for cell in unfailed for stage in {"build", *stages})

    @property
    def exit_code(self) -> ExitCode:
        if not self.finished:
            return ExitCode.INTERRUPTED
        if any(not cell.as_expected and cell.status != "error" for cell in self.cells):
            return ExitCode.UNEXPECTED
        if self.exploration and (self.exploration.unlisted or self.exploration.unknown):
            return ExitCode.UNEXPECTED if self.exploration.unlisted else ExitCode.NO_VERDICT
        statuses = {cell.status for cell in self.cells}
        ran_nothing = statuses <= {"skip"} and not self.shard  # the other shards may have run something
        return ExitCode.NO_VERDICT if "error" in statuses or ran_nothing else ExitCode.OK

    def document(self) -> dict[str, Any]:
        return dict(RUN.dump_python(self, mode="json"))


def findings_of(outcomes: Sequence[Outcome], planned: Mapping[str, Mapping[str, str]] | None = None) -> list[Finding]:
    """The findings of these cells. `planned` has the axes of every cell by its id, as some may never have run."""
    cells = [
        Observed(each.id, each.axes, each.status, each.stage, each.diagnosis, position, compiler_of(each.versions))
        for position, each in enumerate(outcomes)
    ]
    ended = {each.id for each in outcomes}
    cells += [Observed(name, axes, "", None, None) for name, axes in (planned or {}).items() if name not in ended]
    return find(cells)


OUTCOME = TypeAdapter(Outcome)
RUN = TypeAdapter(Run)
