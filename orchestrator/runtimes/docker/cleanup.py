"""What cudamatrix keeps on an engine. Nothing is forced, so the engine itself refuses what a container uses."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.docker import volumes as downloads
from orchestrator.runtimes.docker.engine import OWNER_LABEL, Engine, faults
from orchestrator.runtimes.docker.volumes import CACHE_LABEL
from orchestrator.support.cache import CacheEntry, CacheKind, cache_folder, cache_identity, mark_used
from orchestrator.support.files import read_cached_json, write_json
from orchestrator.support.owner import is_dead

# MERGED Which caches use a layer. Each says so with a tag of its own, as caches that share an engine see nothing else.
REPOSITORY = "cudamatrix/layer"

_CLAIM = re.compile(rf"{REPOSITORY}:used-by-(\w+)-\w+")


def claim(engine: Engine, image: Mapping[str, Any], parent: str) -> None:
    """The tag names the image and not its recipe, so a layer that `--refresh` replaces can still be found."""
    tag = f"used-by-{cache_identity()}-{_hex(image['Id'])[:12]}"
    if f"{REPOSITORY}:{tag}" not in (image.get("RepoTags") or ()):
        with faults():
            engine.api.tag(image["Id"], REPOSITORY, tag)
    if (path := record(image["Id"])).exists():
        mark_used(path)
    else:
        write_json(path, parent)


def claimant(tag: str) -> str | None:
    match = _CLAIM.fullmatch(tag)
    return match[1] if match else None


def record(image: str) -> Path:
    """It holds the id of the image below, and is dated by the layer's last use."""
    return cache_folder("docker", "layers") / f"{_hex(image)}.json"


def _hex(image: str) -> str:
    return image.rpartition(":")[2]


_REPOSITORIES = {REPOSITORY: CacheKind.LAYERS, "cudamatrix/export": CacheKind.EXPORTS}


def leftovers(engine: Engine, *, measure: bool = False) -> list[CacheEntry]:
    """Containers come first, as they hold the snapshots."""
    api, ours, found = engine.api, {"label": OWNER_LABEL}, []
    with faults():
        for container in api.containers(all=True, filters=ours):
            if is_dead(container["Labels"][OWNER_LABEL]):
                sized = api.containers(all=True, size=True, filters={"id": container["Id"]}) if measure else ()
                remove = partial(_went, api.remove_container, container["Id"], force=True, v=True)
                found.append(CacheEntry(CacheKind.LEFTOVERS, sum(each.get("SizeRw", 0) for each in sized), remove))
        for image in api.images(filters=ours | {"dangling": "true"}):
            if is_dead(image["Labels"][OWNER_LABEL]):
                below = engine.image(image["ParentId"]) if measure and image["ParentId"] else None
                remove = partial(_went, api.remove_image, image["Id"], noprune=True)
                found.append(CacheEntry(CacheKind.LEFTOVERS, image["Size"] - (below["Size"] if below else 0), remove))
    return found


def remove_strays(engine: Engine) -> None:
    for name in engine.strays.copy():
        if _went(engine.api.remove_container, name, force=True, v=True):
            engine.strays.discard(name)


def volumes(engine: Engine, *, everyones: bool) -> list[CacheEntry]:
    api, identity, sizes = engine.api, cache_identity(), {}
    with faults():
        ours = api.volumes(filters={"label": CACHE_LABEL})["Volumes"] or ()
        in_use = {mount.get("Name") for each in api.containers(all=True) for mount in each["Mounts"] or ()}
    if ours:
        with suppress(InfrastructureError), faults():  # an engine may refuse to measure for two clients at once
            sizes = {each["Name"]: max(each["UsageData"]["Size"], 0) for each in api.df()["Volumes"] or ()}

    def entry(name: str, owner: str) -> CacheEntry:
        may_go = (everyones or owner == identity) and name not in in_use
        return CacheEntry(
            CacheKind.VOLUMES, sizes.get(name, 0), partial(_went, api.remove_volume, name) if may_go else None
        )

    return [entry(each["Name"], each["Labels"][CACHE_LABEL]) for each in ours]


def pip_downloads(engine: Engine) -> list[CacheEntry]:
    """This cache's volume of them, as the last installation measured it."""
    record, name = downloads.size_record(engine), downloads.pip_mount()["Source"]
    with faults():
        exists = engine.api.volumes(filters={"name": name})["Volumes"]
    if not exists or not isinstance(size := read_cached_json(record), int):
        return []
    return [CacheEntry(CacheKind.VOLUMES, size, partial(_went, engine.api.remove_volume, name), record.stat().st_mtime)]


class KeptImages:
    """Layers and exported images."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._identity = engine, cache_identity()
        with faults():
            self._images = {image["Id"]: image for image in engine.api.images(all=True)}
            running = [container["ImageID"] for container in engine.api.containers(all=True)]
        self._ours = [image for image, listed in self._images.items() if _our_tags(listed)]
        self._below = {image: read_cached_json(record(image)) for image in self._ours}
        self._in_use = {each for image in running for each in self._lineage(image)}

    def entries(self, *, everyones: bool = False) -> list[CacheEntry]:
        """Each comes before those that it rests on, and is no newer than they are."""
        used: dict[str, float] = {}
        for image in filter(self._is_claimed, self._ours):
            path = record(image)
            last = path.stat().st_mtime if path.exists() else 0
            used |= {each: max(last, used.get(each, 0)) for each in self._lineage(image)}
        ordered = sorted(self._ours, key=lambda image: -len(list(self._lineage(image))))
        return [self._entry(image, used.get(image), everyones) for image in ordered]

    def _entry(self, image: str, used: float | None, everyones: bool) -> CacheEntry:
        listed, is_claimed = self._images[image], self._is_claimed(image)
        tags = _our_tags(listed)
        is_shared = any(claimant(tag) not in (None, self._identity) for tag in tags)
        may_go = (everyones or (is_claimed and not is_shared)) and image not in self._in_use
        _, *lower = self._lineage(image)
        named = (each for each in lower if each == self._below[image] or _names(self._images[each]))
        size = listed["Size"] - next((self._images[each]["Size"] for each in named), 0)
        remove = partial(self._remove, image, everyones) if may_go else None
        if is_claimed and is_shared and not everyones:
            remove = partial(self._disclaim, image)
        kind = _REPOSITORIES[tags[0].partition(":")[0]]
        return CacheEntry(kind, max(size, 0), remove, used if is_claimed else None)

    def _is_claimed(self, image: str) -> bool:
        return self._identity in map(claimant, _our_tags(self._images[image]))

    def _lineage(self, image: str) -> Iterator[str]:
        """The image, and all below it. The engine knows no parent of one that was loaded."""
        seen = set()
        while image in self._images and image not in seen:
            seen.add(image)
            yield image
            image = self._images[image]["ParentId"] or str(self._below.get(image))

    def _disclaim(self, image: str) -> bool:
        """Leave it to the other caches that use it, the last of which removes it."""
        for tag in _our_tags(self._images[image]):
            if claimant(tag) == self._identity:
                _went(self._engine.api.remove_image, tag, noprune=True)
        record(image).unlink(missing_ok=True)
        return False

    def _remove(self, image: str, everyones: bool) -> bool:
        api, below = self._engine.api, self._below[image]
        tags = _our_tags(self._engine.image(image) or {})
        if not everyones and any(claimant(tag) not in (None, self._identity) for tag in tags):
            return self._disclaim(image)
        # The claim goes last, so that a layer which the engine will not give up is still known as ours.
        for tag in sorted(tags, key=lambda tag: bool(claimant(tag))):
            if not _went(api.remove_image, tag, noprune=bool(below) or not everyones):
                return False
        # The builder leaves a nameless image for each instruction. The engine's own pruning could take the base too.
        _, *lower = self._lineage(image)
        for step in lower[: lower.index(below)] if below in lower else lower if below == "scratch" else ():
            if _names(self._images[step]) or not _went(api.remove_image, step, noprune=True):
                break
        record(image).unlink(missing_ok=True)
        return self._engine.image(image) is None


def _names(image: dict[str, Any]) -> list[str]:
    listed = [*(image.get("RepoTags") or ()), *(image.get("RepoDigests") or ())]
    return [name for name in listed if not name.startswith("<none>")]


def _our_tags(image: dict[str, Any]) -> list[str]:
    return [name for name in _names(image) if name.partition(":")[0] in _REPOSITORIES]


def _went(remove: Callable[..., object], name: str, **options: bool) -> bool:
    with suppress(InfrastructureError), faults():  # it is in use, or another run is removing it too
        remove(name, **options)
        return True
    return False
