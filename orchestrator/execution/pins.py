"""Looks up what `latest`, `nightly` and the like stand for, once, before a command's first cell.

The answers travel in the `Matrix`, so that every cell and every host has the same.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING

from packaging.version import Version

from orchestrator.axes.base import LATEST, Pin
from orchestrator.axes.registry import AXES
from orchestrator.axes.torch import NIGHTLY
from orchestrator.catalog.model import Catalog, Torch
from orchestrator.catalog.torch import NIGHTLY_FOLDER, build_name, development_number, newest_row, python_of
from orchestrator.catalog.versions import closest_build, parts
from orchestrator.environments import mirrors
from orchestrator.errors import InfrastructureError
from orchestrator.execution.plan import Job, Planner
from orchestrator.matrix.model import Matrix, make_cell
from orchestrator.runtimes.host_settings import read_settings
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_held

if TYPE_CHECKING:
    from orchestrator.sources.pypi.index import ReleaseFile
    from orchestrator.sources.pypi.torch_wheels import TorchWheels

_OLDEST_FOLDER = (11, 8)
# A folder keeps its last wheels long after torch has dropped that CUDA.
_ABANDONED_AFTER = timedelta(days=14)


def pin_values(matrix: Matrix, others: Sequence[tuple[str, str]] = ()) -> Matrix:
    """The matrix, with a pin for each moving value of its cells and of `others`, which are pairs of axis and value.

    A look-up that fails is recorded in its pin, so that only the cells which need it are an `error`.
    """
    planner = Planner(matrix)
    pairs = dict.fromkeys([*(pair for cell in matrix.cells for pair in cell.axes.items()), *others])
    pins = {pair: pin for pair in pairs if (pin := planner.pin(*pair))}
    guessed = [value for (_, value), pin in pins.items() if pin.is_guess]
    dated = [value for axis, value in pairs if axis == "torch" and "://" not in value and development_number(value)]
    if guessed or dated:
        added = [make_cell({**cell.axes, axis: value}) for axis, value in others for cell in matrix.cells]
        lookup = _TorchLookup(planner.catalog, list(map(planner.job, (*matrix.cells, *added))))
        with cache_held():
            for value in guessed:
                guess = pins["torch", value]
                pin = _or_problem(partial(lookup.pin, value), guess, value)
                on_jetson = {
                    folder: _or_problem(partial(lookup.latest_for_jetson, folder), guess, value)
                    for folder in lookup.jetson_folders(value)
                }
                pins["torch", value] = replace(pin, on_jetson=on_jetson)
            for value in dated:
                with suppress(InfrastructureError):  # its environment may be built already, and else pip will tell
                    pins["torch", value] = lookup.dated(AXES["torch"].normalize(value))
    return replace(matrix, pins=pins)


def _or_problem(look_up: Callable[[], Pin], guess: Pin, value: str) -> Pin:
    try:
        return look_up()
    except InfrastructureError as error:
        return replace(guess, problem=f"Cannot tell what torch {value} is. {error}")


class _TorchLookup:
    """Asks the indexes about torch, for jobs that are planned with guesses. Raises `InfrastructureError`."""

    def __init__(self, catalog: Catalog, jobs: Sequence[Job]) -> None:
        self._catalog, self._jobs = catalog, jobs

    def pin(self, value: str) -> Pin:
        word, plus, build = AXES["torch"].normalize(value).partition("+")
        if word not in (LATEST, NIGHTLY):
            return Pin(f"{value}#{self._wheels.content_at(value).name}")
        found = self._latest if word == LATEST else self._nightly
        return replace(found, value=found.value + plus + build)

    def jetson_folders(self, value: str) -> list[str]:
        """The folders of the Jetson index in which cells look for this value, if it is `latest`."""
        jobs = (job for job in self._jobs_with(LATEST) if job.cell.axes["torch"] == value)
        return list(dict.fromkeys(job.jetson_folder for job in jobs if job.jetson_folder))

    def latest_for_jetson(self, folder: str) -> Pin:
        return Pin(_newest_release(_wheels_of(mirrors.JETSON_INDEX).in_folders([folder]), "The Jetson index"))

    def dated(self, value: str) -> Pin:
        """A nightly build that is named by its date. Only the index knows which CUDA versions it has."""
        files = [file for file in self._nightlies if file.version.public == value.partition("+")[0]]
        if not files:
            raise InfrastructureError(f"torch's nightly index has no {value}.")
        return Pin(value, torch=self._row(files))

    @cached_property
    def _latest(self) -> Pin:
        published = self._wheels.in_default_index()
        version = _newest_release(published, "pip's index")
        files = [file for file in published if file.version.public == version]
        known = self._catalog.torch_row(version)
        if known and not (known.unverified or known.cuda_unverified):
            return Pin(version)
        default = (known and known.default) or self._default_build(files)
        row = self._row(files, default).model_copy(update={"cuda_unverified": True})
        if self._toolkits(LATEST) - {default}:
            with suppress(InfrastructureError):  # pip's index may be the only one within reach
                if more := [file for file in self._in_torch_index("") if file.version.public == version]:
                    row = self._row(files + more, default)
        return Pin(version, torch=row)

    @cached_property
    def _nightly(self) -> Pin:
        """The newest nightly that has every build which the cells need, as they are not all published at once."""
        versions: dict[str, set[Version]] = defaultdict(set)
        for file in self._nightlies:
            versions[_build_of(file)].add(Version(file.version.public))
        if not versions:
            raise InfrastructureError("torch's index has no nightly build for Linux.")
        newest = max(map(max, versions.values()))
        live = [build for build, own in versions.items() if not _is_abandoned(max(own), newest)]
        needed = [versions[build] for build in self._needed_builds(live)] or [{newest}]
        version = max(set.intersection(*needed) or set.union(*needed)).public
        row = self._row([file for file in self._nightlies if file.version.public == version])
        lacks_some = not {*live} <= {*row.cuda, "cpu"}
        return Pin(version, torch=row.model_copy(update={"cuda_unverified": lacks_some}))

    def _needed_builds(self, live: Collection[str]) -> set[str]:
        """Those of the nightly builds that the cells will ask for."""
        builds, needed = [build for build in live if build != "cpu"], set[str | None]()
        for job in self._jobs_with(NIGHTLY):
            wheel, toolkit = job.recipe.stack.torch, job.recipe.stack.base.cuda
            if wheel and (job.requested["torch_cuda"] or wheel.cuda == "cpu"):
                needed.add(wheel.cuda)
            elif job.requested.has_image and not toolkit:  # it is only found when the cell runs
                needed.update(builds)
            elif job.requested.has_image or job.requested["cuda"]:
                needed.add(closest_build(builds, str(toolkit)))
            else:
                needed.add(self._usual_build(builds))
        return {build for build in live if build in needed}

    def _row(self, files: Sequence["ReleaseFile"], default: str | None = None) -> Torch:
        """The catalog's row for the version of these files."""
        builds = sorted({*map(_build_of, files), default or ""} - {"", "cpu"}, key=parts)
        pythons = sorted({python for file in files if (python := python_of(file.name))}, key=parts)
        like = self._catalog.torch_row(files[0].version.public) or newest_row(self._catalog)
        fields = {
            "python": [python for python in pythons if not python.endswith("t")],
            "free_threaded": [python for python in pythons if python.endswith("t")],
            "cuda": builds,
            "default": self._usual_build(builds) if files[0].version.is_devrelease else default,
            "needs": list(like.needs),
            "glibc": like.glibc,
        }
        return Torch.model_validate({**fields, "unverified": False, "cuda_unverified": False})

    def _usual_build(self, builds: Sequence[str]) -> str:
        """The nightly build for a cell with no toolkit."""
        usual = newest_row(self._catalog).default or max(self._catalog.cuda, key=parts)
        return closest_build(builds, usual) or max(builds, key=parts, default=usual)

    def _default_build(self, files: Sequence["ReleaseFile"]) -> str | None:
        """The CUDA of the wheel in pip's index. Only the file itself tells."""
        return self._wheels.content(max(files, key=lambda file: "x86_64" in file.name)).cuda

    def _toolkits(self, word: str) -> set[str | None]:
        """The toolkits that the cells with this value name, and None for one that is only found when it runs."""
        jobs = (job for job in self._jobs_with(word) if not job.jetson_folder)
        named = [job for job in jobs if job.requested["cuda"] or job.requested.has_image]
        return {job.recipe.stack.base.cuda for job in named}

    def _jobs_with(self, word: str) -> Iterable[Job]:
        return (job for job in self._jobs if job.cell.axes.get("torch", "").strip().lower().startswith(word))

    @cached_property
    def _nightlies(self) -> list["ReleaseFile"]:
        files = self._in_torch_index(f"{NIGHTLY_FOLDER}/")
        return [file for file in files if file.version.is_devrelease]

    def _in_torch_index(self, parent: str) -> list["ReleaseFile"]:
        """The builds under a folder of torch's index, for each CUDA that the catalog or a cell knows of."""
        named = (cuda for job in self._jobs for cuda in job.toolkits)
        toolkits = {cuda for cuda in (*self._catalog.cuda, *named) if parts(cuda) >= _OLDEST_FOLDER}
        files = self._wheels.in_folders([parent + build_name(each) for each in (*sorted(toolkits), "cpu")])
        return list(filter(_build_of, files))

    @cached_property
    def _wheels(self) -> "TorchWheels":
        return _wheels_of(mirrors.TORCH_INDEX)


def _wheels_of(mirror: str) -> "TorchWheels":
    from orchestrator.sources.pypi.torch_wheels import TorchWheels

    settings = read_settings()
    return TorchWheels(settings, settings.variables.get(mirror, mirrors.DEFAULTS[mirror]), Activity())


def _newest_release(files: Sequence["ReleaseFile"], index: str) -> str:
    releases = [Version(file.version.public) for file in files if not file.version.is_prerelease]
    if not releases:
        raise InfrastructureError(f"{index} has no release of it for Linux.")
    return max(releases).public


def _build_of(file: "ReleaseFile") -> str:
    """The CUDA that the suffix of a wheel's version names, or `cpu`. Empty for any other."""
    suffix = file.version.local or ""
    if cuda := re.fullmatch(r"cu(\d{1,2})(\d)", suffix):
        return f"{cuda[1]}.{cuda[2]}"
    return suffix if suffix == "cpu" else ""


def _is_abandoned(last: Version, newest: Version) -> bool:
    with suppress(ValueError):
        days = [datetime.strptime(str(version.dev), "%Y%m%d") for version in (last, newest)]
        return days[1] - days[0] > _ABANDONED_AFTER
    return False
