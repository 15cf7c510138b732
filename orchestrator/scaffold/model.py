"""A matrix file before it is text."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Value:
    """`guess` says why the value was chosen where nothing states it; `note` is any other remark."""

    text: str
    guess: str = ""
    note: str = ""


Axes = dict[str, Value]


@dataclass(frozen=True)
class Cell:
    axes: Axes
    remark: str = ""


@dataclass(frozen=True)
class Source:
    """A folder is written relative to the matrix file."""

    kind: str
    place: Path | Value


@dataclass
class Steps:
    """`libraries` are the parts of the toolkit that NVIDIA's images have and the `cuda` axis leaves out."""

    build: list[Value] = field(default_factory=list)
    check: list[Value] = field(default_factory=list)
    conda: list[Value] = field(default_factory=list)
    libraries: list[Value] = field(default_factory=list)
    pip: list[Value] = field(default_factory=list)
    env: dict[str, Value] = field(default_factory=dict)
    smoke: str = "./run-my-kernels"
    is_from_report: bool = False


@dataclass(frozen=True)
class Draft:
    name: str
    source: Source
    steps: Steps
    cells: tuple[Cell, ...] = ()
    remarks: tuple[str, ...] = ()
