"""What every axis must say about itself, and the values that its methods take and return."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from orchestrator.catalog.model import Catalog, Torch
from orchestrator.catalog.stack import Requested, Stack
from orchestrator.catalog.versions import is_within, parts
from orchestrator.errors import Category

NUMBERS = r"[0-9]{1,9}(?:\.[0-9]{1,9}){0,3}"
AFTER_NAME = r"(?:(?<=[a-z+])(?:[-_ =]|==))?"
VERSION = rf"{AFTER_NAME}v?({NUMBERS})"
LATEST = "latest"


class BadValue(Exception):
    """A value that its axis cannot take. The text goes on from "gcc 'twelve'", and ends with a remedy."""


@dataclass(frozen=True)
class Pin:
    """What a value such as `latest` stands for, throughout one command."""

    value: str
    is_guess: bool = False  # only an index can tell, and it was not asked or did not answer
    problem: str = ""  # why it did not answer
    torch: Torch | None = None  # what an index says of this version of torch, where the catalog lacks it
    on_jetson: Mapping[str, "Pin"] = field(default_factory=dict, hash=False)  # by folder of the Jetson index


@dataclass(frozen=True)
class Resolution:
    """A cell as the catalog's rules resolved it."""

    catalog: Catalog
    requested: Requested
    stack: Stack
    conda: tuple[str, ...] = ()  # the entries of `environment.conda`


@dataclass(frozen=True)
class Addition:
    """What one axis adds to a cell's toolchain from conda-forge. In values, `{prefix}` is the toolchain's folder."""

    version: str | None = None
    specs: tuple[str, ...] = ()
    toolkit_specs: tuple[str, ...] = ()  # parts of the CUDA toolkit, added only if that comes from conda-forge too
    update: str | None = None  # of the toolkit, where all its parts must be that update's
    variables: Mapping[str, str] = field(default_factory=dict, hash=False)  # they replace an image's or a host's own
    search_paths: Mapping[str, str] = field(default_factory=dict, hash=False)  # put at the front of these lists
    # Links to make, and patterns for the files that they lead to. A name that ends with / is a folder for them.
    links: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    scripts: Mapping[str, str] = field(default_factory=dict, hash=False)  # programs to write, and their texts
    is_named: bool = True  # false for a default, and for what another axis implies
    is_compiler: bool = False
    follows_cuda: bool = False  # it depends on the toolkit, so an image whose name does not tell is asked for its own


@dataclass(frozen=True)
class Inspection(Resolution):
    """A cell after one of its steps."""

    output: str = ""  # of the axes' scripts
    versions: Mapping[str, str] = field(default_factory=dict)  # what the axes read in it
    chosen_by_steps: frozenset[str] = frozenset()  # axes of which a template may install several values
    image_names_cuda: bool = False  # nothing but the image's name says which toolkit the cell has


@dataclass(frozen=True)
class Difference:
    """Something that a cell asks for and does not have."""

    name: str
    wanted: str
    actual: str | None
    category: Category = Category.DEPENDENCY

    def __str__(self) -> str:
        return f"asks for {self.name} {self.wanted} but has {self.actual or 'none'}"


class Axis(ABC):
    """A built-in axis. `LibraryAxis` and `CompilerAxis` do most of the work for those two kinds."""

    name: str
    description: str  # for editors, in the JSON Schema
    example = ""  # a good value, for the message about a bad one; with none, any text is a value
    pattern = NUMBERS  # of a good value, once it is normalized
    noun = "a version"  # what such a value is
    spellings: tuple[tuple[str, str], ...] = ()  # patterns and what they stand for; the first that fits decides
    shapes_environment = True  # false if the environment is the same for each value
    source_kind: str | None = None  # the key of `source` that it needs, if it chooses a version of the source
    replaces: str | None = None  # an axis that does the same job, so that a cell cannot have both
    script_is_python = False

    # Reading a value. A cell keeps its values as they were typed.

    def normalize(self, value: str) -> str:
        """The one spelling of a value, such as `12.1` for `cu121`. Other texts stay as they are."""
        for pattern, form in self.spellings:
            if match := re.fullmatch(pattern, value.strip().lower(), re.ASCII):
                return match.expand(form)
        return value

    def meaning(self, value: str) -> str:
        """A text that two values share only if they ask for the same thing."""
        return self.normalize(value)

    def as_version(self, value: str) -> str:
        """The value in the form that `packaging` compares rightly, if it is a version."""
        return self.normalize(value)

    def last_update(self, text: str, catalog: Catalog) -> str:
        """The release that a normalized value asks for, where it names a series and the catalog has its updates."""
        return text

    def parse(self, text: str, catalog: Catalog) -> dict[str, str]:
        """The entries of `Requested` for a normalized value. Raises `BadValue`."""
        if self.example and not re.fullmatch(self.pattern, text):
            raise BadValue(f"is not {self.noun}. Write it like {self.example}.")
        return {self.name: text}

    def pin(self, value: str, catalog: Catalog) -> Pin | None:
        """What a moving value stands for, as far as the catalog can tell. None for any other value."""
        if value.strip().lower() == LATEST and (known := self.known_versions(catalog)):
            return Pin(max(known, key=parts))
        return None

    # Planning a cell. These are called for every cell, as one axis may imply another.

    def addition(self, cell: Resolution) -> Addition | None:
        """What conda-forge must add to the cell."""
        return None

    def planned(self, cell: Resolution) -> Mapping[str, object]:
        """What `plan` shows. It leaves out empty values."""
        addition = self.addition(cell)
        return {self.name: addition and addition.version}

    def known_versions(self, catalog: Catalog) -> list[str]:
        """The values that a range is made of, and that a bisect may try between its ends. `latest` is the newest."""
        return []

    def alternatives(self, catalog: Catalog) -> list[str]:
        """The values that may be suggested for an impossible cell."""
        return self.known_versions(catalog)

    # Reading the value back. A cell gets a verdict only if it really had what its axes say.

    @property
    def call_script(self) -> str:
        """Runs at each compiler call in a cell with the axis, for evidence that the step may delete.

        It gets the call's folders of headers and its macros as arguments, `$each` (the source), `$compiler` and
        `$host_path` (nvcc's host compiler). `script` finds what it printed in `$wrapper/seen`.
        """
        return ""

    @property
    @abstractmethod
    def script(self) -> str:
        """Prints what the cell has, after each step. execution/probe.sh says what a script can count on."""

    @abstractmethod
    def read(self, output: str) -> dict[str, str]:
        """The entries of a result's `versions`, from the output of all the scripts."""

    @abstractmethod
    def differences(self, cell: Inspection) -> Iterator[Difference]:
        """How the cell is not what it says. Any difference makes it an `error`."""

    def compare_version(
        self, cell: Inspection, title: str, category: Category = Category.DEPENDENCY
    ) -> Iterator[Difference]:
        """The usual difference: what was read is neither the version that was asked for nor an update of it."""
        wanted, actual = cell.requested[self.name], cell.versions.get(self.name)
        if wanted and self.name not in cell.chosen_by_steps and not (actual and is_within(actual, wanted)):
            yield Difference(title, wanted, actual, category)


class VerifiedElsewhere(Axis):
    """An axis whose value no script can read back."""

    script = ""

    @property
    @abstractmethod
    def verified_by(self) -> str:
        """What holds a cell to its value instead, for the reader of the axis's file."""

    def read(self, output: str) -> dict[str, str]:
        return {}

    def differences(self, cell: Inspection) -> Iterator[Difference]:
        return iter(())


def lines(pattern: str, output: str) -> list[re.Match[str]]:
    """The lines of the scripts' output that match as a whole."""
    return list(re.finditer(f"^{pattern}$", output, re.MULTILINE))


def last_line(pattern: str, output: str) -> re.Match[str] | None:
    return next(reversed(lines(pattern, output)), None)
