"""Which values of an axis are versions, and in what order they come."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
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
        ranks = ranks_of(axis, pinned_values(axis, jobs))
        versions = tuple(ranks) if len(ranks) > 1 else ()
        values = dict.fromkeys(job.cell.axes.get(axis) for job in jobs)
        scales.append(Scale(axis, versions, tuple(value for value in values if value not in versions)))
    return scales


def pinned_values(axis: str, jobs: Iterable[Job]) -> dict[str, str]:
    """Each value that these jobs have on an axis, and what it stands for. Only one such as `latest` differs."""
    examples = {job.cell.axes[axis]: job for job in jobs if axis in job.cell.axes}
    return {value: job.pinned.axes[axis] for value, job in examples.items()}


def ranks_of(axis: str, values: Mapping[str, str]) -> dict[str, Version]:
    """The place of each of these pinned values that has one, oldest first.

    Values that only look like one version have none, as 1.1 and 1.01 on a user's own axis.
    """
    ranks = {value: rank for value, pinned in values.items() if (rank := _rank(axis, value, pinned))}
    counts = Counter(ranks.values())
    ordered = sorted(ranks.items(), key=lambda pair: pair[1])
    return {value: rank for value, rank in ordered if axis in AXES or counts[rank] == 1}


def version_of(axis: str, value: str, pinned: str) -> Version | None:
    """The version of a value. A nightly has none, and nor has a variant such as 3.13t or 9.0a."""
    if axis in AXES and axis != "release":
        pinned = AXES[axis].normalize(pinned)
        if axis in _NOT_VERSIONS or not re.fullmatch(NUMBERS, pinned) or value.lower() == "nightly":
            return None
    with suppress(InvalidVersion):
        return None if (version := Version(pinned)).local else version
    return None


def is_series(axis: str, version: Version) -> bool:
    """Whether a value stands for its last update, as GCC 12 and torch 2.5 do."""
    return axis in AXES and axis not in _EXACT and len(version.release) < 3


def _rank(axis: str, value: str, pinned: str) -> Version | None:
    if axis == "release" and value == LATEST:
        return Version(str(_NEWEST))
    version = version_of(axis, value, pinned)
    return Version(f"{version}.{_NEWEST}") if version and is_series(axis, version) else version
