"""Which values of an axis are versions, and in what order they come."""

import re
from collections.abc import Sequence
from contextlib import suppress

from packaging.version import InvalidVersion, Version

from orchestrator.axes.base import LATEST, NUMBERS
from orchestrator.axes.registry import AXES
from orchestrator.execution.plan import Job
from orchestrator.store.explorations import Scale

_NEWEST = 10**9
_NOT_VERSIONS = ("commit", "apex", "image", "gpu")  # even where they look like them, as a hash of digits does
_EXACT = ("jetpack", "release", "sm")  # their 6.2 is one release. For the other built-in axes it is a series


def scales_of(jobs: Sequence[Job]) -> list[Scale]:
    """The axes of these jobs, as the matrix file orders them. It may list versions in any order."""
    scales = []
    for axis in dict.fromkeys(axis for job in jobs for axis in job.cell.axes):
        examples = {job.cell.axes.get(axis): job for job in jobs}
        ranks = {value: rank for value, job in examples.items() if value and (rank := _rank(axis, job))}
        versions = tuple(sorted(ranks, key=ranks.__getitem__)) if len(ranks) > 1 else ()
        scales.append(Scale(axis, versions, tuple(value for value in examples if value not in versions)))
    return scales


def version_of(axis: str, job: Job) -> Version | None:
    """The version that a job has on an axis. A nightly has none, and nor has a variant such as 3.13t or 9.0a."""
    text = job.pinned.axes.get(axis, "")
    if axis in AXES and axis != "release":
        text = AXES[axis].normalize(text)
        if axis in _NOT_VERSIONS or not re.fullmatch(NUMBERS, text) or job.cell.axes[axis].lower() == "nightly":
            return None
    with suppress(InvalidVersion):
        return None if (version := Version(text)).local else version
    return None


def is_series(axis: str, version: Version) -> bool:
    """Whether a value stands for its last update, as GCC 12 and torch 2.5 do."""
    return axis in AXES and axis not in _EXACT and len(version.release) < 3


def _rank(axis: str, job: Job) -> Version | None:
    if axis == "release" and job.cell.axes[axis] == LATEST:
        return Version(str(_NEWEST))
    version = version_of(axis, job)
    return Version(f"{version}.{_NEWEST}") if version and is_series(axis, version) else version
