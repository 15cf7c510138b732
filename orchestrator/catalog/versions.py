"""Compares versions as they are typed (dotted numbers, perhaps with something after them) and compute capabilities."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

SM = r"(?:sm_?|compute_)?([1-9][0-9]?)\.?([0-9])([af]?)"


@dataclass(frozen=True, order=True)
class Sm:
    """A compute capability. Code for one with a suffix, such as 9.0a, runs on fewer GPUs."""

    major: int
    minor: int
    suffix: str = ""

    @classmethod
    def parse(cls, text: str) -> "Sm | None":
        match = re.fullmatch(SM, text.lower())
        return cls(int(match[1]), int(match[2]), match[3]) if match else None

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}{self.suffix}"

    @property
    def digits(self) -> str:
        return f"{self.major}{self.minor}{self.suffix}"


@lru_cache(maxsize=4096)
def parts(version: str) -> tuple[int, ...]:
    found = re.match(r"\d+(?:\.\d+)*", version)
    return tuple(map(int, found[0].split("."))) if found else ()


def major(version: str) -> int:
    return parts(version)[0]


def series(version: str) -> str:
    """The first two numbers."""
    return ".".join(map(str, (*parts(version), 0)[:2]))


def is_within(found: str, wanted: str) -> bool:
    """Whether `found` is `wanted` or one of its updates."""
    return (*parts(found), 0, 0, 0)[: len(parts(wanted))] == parts(wanted)


def agree(one: str, other: str) -> bool:
    """Whether the numbers are equal as far as both go."""
    return all(left == right for left, right in zip(parts(one), parts(other), strict=False))


def closest_build(builds: Iterable[str], cuda: str) -> str | None:
    """Of the builds for the same major version: the newest that is not newer than `cuda`, else the oldest."""
    alike = sorted((build for build in builds if major(build) == major(cuda)), key=parts)
    return next((build for build in reversed(alike) if parts(build) <= parts(cuda)), alike[0] if alike else None)
