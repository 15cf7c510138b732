"""A matrix file as plain values, after validation."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from orchestrator.axes.base import Pin
from orchestrator.support.hashing import digest
from orchestrator.support.redaction import without_credentials

# Bounds on a matrix file, far above real use, so that a mistake is refused before it costs time or memory.
MAX_FILE_BYTES = 2_000_000
MAX_DEPTH = 20
MAX_AXES = 64
MAX_CELLS = 100_000
MAX_CELL_CHARACTERS = 40_000_000

# These two count an alias as a full copy of what it names.
MAX_NODES = 200_000
MAX_CHARACTERS = 8_000_000


Axes = Mapping[str, str]
Condition = Mapping[str, tuple[str, ...]]

STEP_NAMES = ("build", "check", "smoke")
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
DEFAULT_TIMEOUT = 6 * 3600.0

# With the Unicode line breaks, and the surrogates that stand for undecodable bytes in an argument.
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")

# The parts of a cell's id.
_VALUE_LENGTH = 40
_SLUG_LENGTH = 64
_HASH_LENGTH = 12
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)\.")


@dataclass(frozen=True)
class Located:
    """A text from a matrix file, and its place there as `FILE:LINE`, for errors found later."""

    text: str
    where: str


@dataclass(frozen=True)
class Cell:
    """One combination. Its `id` depends on the axes and their values alone, and is safe as a file name."""

    id: str
    axes: Axes

    @property
    def label(self) -> str:
        return format_axes(self.axes) or self.id


@dataclass(frozen=True)
class Source:
    """The `source` key. Exactly one of `git`, `path` and `pypi` is set."""

    git: str | None = None  # a URL or an absolute path
    path: Path | None = None  # absolute
    pypi: str | None = None
    paths: tuple[str, ...] = ()


@dataclass(frozen=True)
class Patch:
    """An entry of `patches`."""

    name: str
    content: bytes = field(repr=False)
    where: str  # as `FILE:LINE`

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True)
class EnvironmentSection:
    """The `environment` key. Each text is a Jinja template over a cell's axes."""

    template: Path | None = None  # absolute
    apt: tuple[Located, ...] = ()
    yum: tuple[Located, ...] = ()
    conda: tuple[Located, ...] = ()
    pip: tuple[Located, ...] = ()
    env: Mapping[str, Located] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """The build, check or smoke step. A script is a step of one command."""

    name: str
    commands: tuple[str, ...]


@dataclass(frozen=True)
class KnownFailure:
    """An entry of `known_failures`."""

    when: Condition
    log_contains: str | None = None
    stage: str | None = None


@dataclass(frozen=True)
class Matrix:
    """A matrix file, with its cells expanded."""

    name: str
    file: Path
    cells: tuple[Cell, ...]
    steps: tuple[Step, ...]  # those declared, in the order they run
    source: Source | None = None
    environment: EnvironmentSection = field(default_factory=EnvironmentSection)
    secrets: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # relative to the folder of `file`
    timeout: float = DEFAULT_TIMEOUT
    known_failures: tuple[KnownFailure, ...] = ()
    locations: Mapping[tuple[str, str], str] = field(default_factory=dict)  # where each axis value is first listed
    catalog: Path | None = None
    only: tuple[str, ...] = ()
    axes: Mapping[str, str] = field(default_factory=dict)  # each axis in the file, and where it is first declared
    undefined_variables: tuple[Located, ...] = ()  # `MATRIX_` ones that steps read, and a template or a file must set
    warnings: Mapping[str, str] = field(default_factory=dict)  # by cell id
    pins: Mapping[tuple[str, str], Pin] = field(default_factory=dict)  # by axis and value, what a command looked up
    compiles_cuda: bool = True
    gpu_in_build: bool = False
    draft: bool = False
    untrusted: bool = False
    sanitize: str | None = None
    artifacts: tuple[str, ...] = ()  # patterns, relative to the work folder
    patches: tuple[Patch, ...] = ()

    @property
    def uses_gpu(self) -> bool:
        return self.gpu_in_build or self.steps[-1].name == "smoke"

    @property
    def commands(self) -> list[str]:
        return [command for step in self.steps for command in step.commands]

    def place_of(self, axis: str, value: str) -> str:
        """Where an axis value is first listed, as `FILE:LINE`."""
        return self.locations.get((axis, value), str(self.file))

    def known_failure_for(self, cell: Cell) -> KnownFailure | None:
        return next((known for known in self.known_failures if matches(known.when, cell.axes)), None)


def format_axes(axes: Axes) -> str:
    return " ".join(f"{name}={value}" for name, value in axes.items())


def matches(condition: Condition, axes: Axes) -> bool:
    return all(axes.get(name) in values for name, values in condition.items())


def variable_name(axis: str) -> str:
    """The variable in which steps see an axis."""
    return "MATRIX_" + axis.upper().replace("-", "_")


def make_cell(axes: Axes) -> Cell:
    """The cell of these axes. Its id is a slug of the values, in the order of the axes' names, and a hash."""
    parts = [_part(axis, axes[axis]) for axis in sorted(axes)]
    slug = "_".join(slug for slug, _ in parts if slug) or "cell"
    if _WINDOWS_DEVICE.match(slug):
        slug = slug.replace(".", "-", 1)
    fingerprint = digest("".join(hashed for _, hashed in parts))
    return Cell(f"{slug[:_SLUG_LENGTH].rstrip('._-')}-{fingerprint[:_HASH_LENGTH]}", axes)


@lru_cache(maxsize=4096)
def _part(axis: str, value: str) -> tuple[str, str]:
    """What one value adds to the slug and to the hash. Many cells share it."""
    words = re.findall(r"[a-z0-9]+(?:\.[a-z0-9]+)*", without_credentials(value)[:_VALUE_LENGTH].lower())
    return "-".join(words), digest(axis, value)
