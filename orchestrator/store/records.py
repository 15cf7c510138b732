"""What is stored about a run: format 1. A field may be added, with a default; none may change its meaning."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter

from orchestrator.diagnosis.findings import Finding, passed_stage
from orchestrator.diagnosis.model import Diagnosis
from orchestrator.errors import ExitCode
from orchestrator.matrix.model import format_axes

FORMAT = 1

Status = Literal["pass", "built", "fail", "error", "skip"]


@dataclass(frozen=True)
class Repeats:
    runs: int
    failures: int


@dataclass(frozen=True)
class Compiles:
    """The compiler calls of a build. `note` says why there was no cache, if there was none.

    `failed` are the names of the sources that did not compile, and `uncached` of those that were kept from the cache.
    `ignored` are the paths of the project's files that never compiled, in steps that went on all the same.
    `off_target` counts the kernels that have no code for the `sm` that the cell lists.
    """

    total: int
    cached: int
    note: str = ""
    failed: tuple[str, ...] = ()
    uncached: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    off_target: int = 0


@dataclass(frozen=True)
class DeviceCode:
    """The GPU code that a build made: its `targets` with machine code, those with `ptx`, and its distinct `kernels`."""

    targets: tuple[str, ...]
    ptx: tuple[str, ...]
    kernels: int


@dataclass(frozen=True)
class Kernels:
    """Counts of distinct kernels in a smoke step.

    The driver accepted a launch of `launched`, of which `own` are in the build's device code. It `refused` the others.
    """

    launched: int
    own: int
    refused: int


@dataclass(frozen=True)
class Reuse:
    """What the reuse of a result depends on, beside its key.

    With a `doubt`, only the `command` that made it reuses it. `host_files` is a hash of the host's files that it read,
    and `left_out` of the names of what its source lacked.
    """

    doubt: str = ""
    command: str = ""
    host_files: str = ""
    left_out: str = ""


@dataclass(frozen=True)
class Outcome:
    """`stage` is where a `fail` or an `error` happened, and `reason` explains a `built` or a `skip`.

    `log` is relative to the results folder. A reused outcome keeps the times of the run that made it.
    """

    id: str
    axes: dict[str, str]
    status: Status
    stage: str | None = None
    as_expected: bool = True
    known_failure: bool = False
    cached: bool = False
    seconds: float = 0.0
    runtime: str = ""
    host: str = ""
    machine: str = ""
    gpu: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    log: str | None = None
    diagnosis: Diagnosis | None = None
    reason: str | None = None
    warnings: tuple[str, ...] = ()
    repeats: Repeats | None = None
    compiles: Compiles | None = None
    device_code: DeviceCode | None = None  # None where the build made none
    kernels: Kernels | None = None  # None where no launch could be observed
    commit: str | None = None
    release: str | None = None
    files: str | None = None
    image: str | None = None
    environment: str | None = None
    timings: dict[str, float] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    reuse: Reuse = field(default_factory=Reuse)

    @property
    def label(self) -> str:
        return format_axes(self.axes) or self.id

    def passed(self, step: str | None) -> bool:
        """Whether the cell got past this step, whatever a later one did."""
        return passed_stage(self.status, self.stage, step)


@dataclass(frozen=True)
class HostTrouble:
    """A host that was `dropped` got no more cells."""

    host: str
    trouble: str
    dropped: bool = False

    def __str__(self) -> str:
        return f"Host {self.host}{' is left out' * self.dropped}: {self.trouble.rstrip('.')}."


@dataclass(frozen=True)
class Run:
    """`planned` lists every cell's id. A run that was cut short has no `finished` time, and fewer `cells`.

    `file` and `source` name the matrix file and the code, with nothing of the machine that they were on.
    """

    format: int
    id: str
    matrix: str
    started: str
    finished: str | None = None
    cudamatrix: str = ""
    file: str = ""
    source: str = ""
    only: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    planned: tuple[str, ...] = ()
    cells: tuple[Outcome, ...] = ()
    findings: tuple[Finding, ...] = ()
    host_troubles: tuple[HostTrouble, ...] = ()
    resumes: str | None = None  # the id of the interrupted run that this one carries on

    @property
    def exit_code(self) -> ExitCode:
        if not self.finished:
            return ExitCode.INTERRUPTED
        if any(not cell.as_expected and cell.status != "error" for cell in self.cells):
            return ExitCode.UNEXPECTED
        statuses = {cell.status for cell in self.cells}
        return ExitCode.NO_VERDICT if "error" in statuses or statuses <= {"skip"} else ExitCode.OK

    def document(self) -> dict[str, Any]:
        return dict(RUN.dump_python(self, mode="json"))


OUTCOME = TypeAdapter(Outcome)
RUN = TypeAdapter(Run)
