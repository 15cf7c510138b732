"""What cudamatrix keeps on an engine. Nothing is forced, so the engine itself refuses what a container uses.

Each cache that uses a layer says so with a tag of its own, as caches that share an engine see nothing else.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.docker import volumes
from orchestrator.runtimes.docker.engine import OWNER_LABEL, Engine, translate_errors
from orchestrator.support.cache import CacheEntry, CacheKind, cache_folder, cache_identity, mark_used
from orchestrator.support.files import read_cached_json, write_json
from orchestrator.support.processes import is_dead

REPOSITORY = "cudamatrix/layer"

_REPOSITORIES = {REPOSITORY: CacheKind.LAYERS, "cudamatrix/export": CacheKind.EXPORTS}
_IMPLIED_REGISTRY = re.compile(r"^(docker\.io|localhost)/")
_USED_BY = re.compile(rf"{REPOSITORY}:used-by-(\w+)-\w+")


def tag_as_used(engine: Engine, image: Mapping[str, Any], parent: str) -> None:
    """Mark a layer as this cache's. The tag names the image, so one that `--refresh` replaces can still be found."""
    tag = f"used-by-{cache_identity()}-{_hex(image['Id'])[:12]}"
    if f"{REPOSITORY}:{tag}" not in _names(image):
        with translate_errors():
            engine.api.tag(image["Id"], REPOSITORY, tag)
    if (path := _record(image["Id"])).exists():
        mark_used(path)
    else:
        write_json(path, parent)


def leftovers(engine: Engine, *, measure: bool = False) -> list[CacheEntry]:
    """The containers and snapshots of dead runs. Containers come first, as they hold the snapshots."""
    api = engine.api
    ours = {"label": OWNER_LABEL}
    found = []
    with translate_errors():
        for container in api.containers(all=True, filters=ours):
            if is_dead(container["Labels"][OWNER_LABEL]):
                sized = api.containers(all=True, size=True, filters={"id": container["Id"]}) if measure else ()
                remove = partial(try_to_remove, api.remove_container, container["Id"], force=True, v=True)
                found.append(CacheEntry(CacheKind.LEFTOVERS, sum(each.get("SizeRw", 0) for each in sized), remove))
        for image in api.images(filters=ours | {"dangling": "true"}):
            if is_dead(image["Labels"][OWNER_LABEL]):
                below = engine.image(image["ParentId"]) if measure and image["ParentId"] else None
                remove = partial(try_to_remove, api.remove_image, image["Id"], noprune=True)
                found.append(CacheEntry(CacheKind.LEFTOVERS, image["Size"] - (below["Size"] if below else 0), remove))
    return found


def kept_volumes(engine: Engine, *, everyones: bool) -> list[CacheEntry]:
    api = engine.api
    sizes = {}
    with translate_errors():
        ours = [each["Name"] for each in api.volumes()["Volumes"] or () if volumes.cache_of(each["Name"])]
        in_use = {mount.get("Name") for each in api.containers(all=True) for mount in each["Mounts"] or ()}
    if ours:
        with suppress(InfrastructureError), translate_errors():  # it may refuse to measure for two clients at once
            sizes = {each["Name"]: max(each["UsageData"]["Size"], 0) for each in api.df()["Volumes"] or ()}
    entries = []
    for name in ours:
        may_go = (everyones or volumes.cache_of(name) == cache_identity()) and name not in in_use
        remove = partial(try_to_remove, api.remove_volume, name) if may_go else None
        entries.append(CacheEntry(CacheKind.VOLUMES, sizes.get(name, 0), remove))
    return entries


def pip_downloads(engine: Engine) -> list[CacheEntry]:
    """This cache's volume of pip's downloads, as the last installation measured it."""
    record, name = volumes.size_record(engine), volumes.pip_mount()["Source"]
    with translate_errors():
        exists = engine.api.volumes(filters={"name": name})["Volumes"]
    if not exists or not isinstance(size := read_cached_json(record), int):
        return []
    remove = partial(try_to_remove, engine.api.remove_volume, name)
    return [CacheEntry(CacheKind.VOLUMES, size, remove, record.stat().st_mtime)]


def try_to_remove(remove: Callable[..., object], name: str, **options: bool) -> bool:
    with suppress(InfrastructureError), translate_errors():  # it is in use, or another run is removing it too
        remove(name, **options)
        return True
    return False


class KeptImages:
    """The layers and exported images on an engine. With `everyones`, those of other caches may be removed too."""

    def __init__(self, engine: Engine, *, everyones: bool = False) -> None:
        self._engine, self._everyones = engine, everyones
        self._identity = cache_identity()
        with translate_errors():
            self._images = {image["Id"]: image for image in engine.api.images(all=True)}
            running = [container["ImageID"] for container in engine.api.containers(all=True)]
        self._ours = [image for image, listed in self._images.items() if _our_tags(listed)]
        self._below = {image: read_cached_json(_record(image)) for image in self._ours}
        self._in_use = {each for image in running for each in self._lineage(image)}

    def entries(self) -> list[CacheEntry]:
        """An entry for each image. It comes before those that it rests on, and is no newer than they are."""
        used: dict[str, float] = {}
        for image in filter(self._is_used_here, self._ours):
            path = _record(image)
            last = path.stat().st_mtime if path.exists() else 0
            used |= {each: max(last, used.get(each, 0)) for each in self._lineage(image)}
        ordered = sorted(self._ours, key=lambda image: -len(self._lineage(image)))
        return [self._entry(image, used[image] if self._is_used_here(image) else None) for image in ordered]

    def _entry(self, image: str, used: float | None) -> CacheEntry:
        tags = _our_tags(self._images[image])
        named = (each for each in self._lineage(image)[1:] if each == self._below[image] or _names(self._images[each]))
        size = self._images[image]["Size"] - next((self._images[each]["Size"] for each in named), 0)
        remove = None
        if self._is_used_here(image) and self._stays_for_others(tags):
            remove = partial(self._untag, image)
        elif (self._everyones or self._is_used_here(image)) and image not in self._in_use:
            remove = partial(self._remove, image)
        return CacheEntry(_REPOSITORIES[tags[0].partition(":")[0]], max(size, 0), remove, used)

    def _is_used_here(self, image: str) -> bool:
        return self._identity in map(_cache_of, _our_tags(self._images[image]))

    def _stays_for_others(self, tags: list[str]) -> bool:
        return not self._everyones and any(_cache_of(tag) not in (None, self._identity) for tag in tags)

    def _lineage(self, image: str) -> list[str]:
        """The image, and all below it. The engine knows no parent of one that was loaded."""
        lineage = []
        while image in self._images and image not in lineage:
            lineage.append(image)
            parent = self._images[image]["ParentId"]
            image = f"sha256:{_hex(parent)}" if parent else str(self._below.get(image))
        return lineage

    def _untag(self, image: str) -> bool:
        """Leave a layer to the other caches that use it, the last of which removes it."""
        for tag in _our_tags(self._images[image]):
            if _cache_of(tag) == self._identity:
                try_to_remove(self._engine.api.remove_image, tag, noprune=True)
        _record(image).unlink(missing_ok=True)
        return False

    def _remove(self, image: str) -> bool:
        api, below = self._engine.api, self._below[image]
        tags = _our_tags(self._engine.image(image) or {})
        if self._stays_for_others(tags):
            return self._untag(image)
        # The used-by tag goes last, so that a layer which the engine will not give up is still known as ours.
        for tag in sorted(tags, key=lambda tag: bool(_cache_of(tag))):
            if not try_to_remove(api.remove_image, tag, noprune=bool(below) or not self._everyones):
                return False
        # The builder leaves a nameless image for each instruction. The engine's own pruning could take the base too.
        lower = self._lineage(image)[1:]
        if below in lower:
            lower = lower[: lower.index(below)]
        elif below != "scratch":
            lower = []
        for step in lower:
            if _names(self._images[step]) or not try_to_remove(api.remove_image, step, noprune=True):
                break
        _record(image).unlink(missing_ok=True)
        return self._engine.image(image) is None


def _cache_of(tag: str) -> str | None:
    """The cache that a tag names as a user of the layer."""
    match = _USED_BY.fullmatch(tag)
    return match[1] if match else None


def _record(image: str) -> Path:
    """The file that holds the id of the image below a layer. It is dated by the layer's last use."""
    return cache_folder("docker", "layers") / f"{_hex(image)}.json"


def _hex(image: str) -> str:
    return image.rpartition(":")[2]


def _names(image: Mapping[str, Any]) -> list[str]:
    listed = [*(image.get("RepoTags") or ()), *(image.get("RepoDigests") or ())]
    # Podman names the registry that Docker leaves out.
    return [_IMPLIED_REGISTRY.sub("", name) for name in listed if not name.startswith("<none>")]


def _our_tags(image: dict[str, Any]) -> list[str]:
    return [name for name in _names(image) if name.partition(":")[0] in _REPOSITORIES]
