"""A matrix file as plain values, after validation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

Axes = Mapping[str, str]
Condition = Mapping[str, tuple[str, ...]]

STEP_NAMES = ("build", "check", "smoke")
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
DEFAULT_TIMEOUT = 6 * 3600.0

MEANINGFUL_AXES = (
    "image", "jetpack", "cuda", "gcc", "python", "torch", "tensorrt", "apex", "sm", "gpu", "commit", "release",
)  # fmt: skip

# With the Unicode line breaks, and the surrogates that stand for undecodable bytes in an argument.
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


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
        return spelt_out(self.axes) or self.id


@dataclass(frozen=True)
class Source:
    """Exactly one of `git` (a URL or an absolute path), `path` (absolute) and `pypi` is set."""

    git: str | None = None
    path: Path | None = None
    pypi: str | None = None
    paths: tuple[str, ...] = ()


@dataclass(frozen=True)
class EnvironmentSection:
    """The `environment` key. Each text is a Jinja template over a cell's axes; `template` is an absolute path."""

    template: Located | None = None
    apt: tuple[Located, ...] = ()
    yum: tuple[Located, ...] = ()
    conda: tuple[Located, ...] = ()
    pip: tuple[Located, ...] = ()
    env: Mapping[str, Located] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """A script is a step of one command."""

    name: str
    commands: tuple[str, ...]


@dataclass(frozen=True)
class KnownFailure:
    when: Condition
    log_contains: str | None = None
    stage: str | None = None


@dataclass(frozen=True)
class Matrix:
    """`steps` are those declared, in the order they run. `files` are relative to the folder of `file`."""

    name: str
    file: Path
    cells: tuple[Cell, ...]
    steps: tuple[Step, ...]
    source: Source | None = None
    environment: EnvironmentSection = field(default_factory=EnvironmentSection)
    secrets: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    known_failures: tuple[KnownFailure, ...] = ()
    places: Mapping[tuple[str, str], str] = field(default_factory=dict)
    catalog: Path | None = None
    only: tuple[str, ...] = ()
    # Each axis in the file, and where it is first declared.
    axes: Mapping[str, str] = field(default_factory=dict)
    # The `MATRIX_` variables that steps read and no axis gives: a template or a file must set them.
    borrowed: tuple[Located, ...] = ()
    # By the id of the cell that they are about.
    warnings: Mapping[str, str] = field(default_factory=dict)
    compiles_cuda: bool = True
    sanitize: str | None = None

    @property
    def commands(self) -> list[str]:
        return [command for step in self.steps for command in step.commands]

    def place_of(self, axis: str, value: str) -> str:
        """Where an axis value is first listed, as `FILE:LINE`."""
        return self.places.get((axis, value), str(self.file))

    def known_failure_for(self, cell: Cell) -> KnownFailure | None:
        return next((known for known in self.known_failures if matches(known.when, cell.axes)), None)


def spelt_out(axes: Axes) -> str:
    return " ".join(f"{name}={value}" for name, value in axes.items())


def matches(condition: Condition, axes: Axes) -> bool:
    return all(axes.get(name) in values for name, values in condition.items())


def variable_name(axis: str) -> str:
    """The variable in which steps see an axis."""
    return "MATRIX_" + axis.upper().replace("-", "_")
