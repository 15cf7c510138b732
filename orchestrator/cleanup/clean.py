"""Frees all that cudamatrix keeps, or says what that would free."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain

from orchestrator.cleanup import layout
from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.base import Runtime
from orchestrator.runtimes.docker.connection import Address
from orchestrator.runtimes.docker.runtime import DockerRuntime
from orchestrator.runtimes.host_settings import HostSettings
from orchestrator.runtimes.registry import AUTO, names_for, runtime_class
from orchestrator.support.cache import CacheKind, cache_held_exclusively


@dataclass
class KindTotal:
    """One kind of cache entry, in total."""

    kind: str
    count: int = 0
    size: int = 0  # in bytes
    freed: int = 0  # or what would be, in a dry run


@dataclass(frozen=True)
class Cleaning:
    """What `clean` found and freed."""

    rows: list[KindTotal]
    in_use: bool
    notes: list[str]


def clean(choice: str, addresses: Sequence[Address] = (), *, dry_run: bool, everyones: bool) -> Cleaning:
    """Free what the runtimes that `--runtime` chooses keep. `addresses` are those of a hosts file."""
    runtimes, notes = _reach(choice, addresses)
    in_folder = any(not runtime_class(name).cache_kinds for name in names_for(choice))
    outside = {kind for runtime in runtimes for kind in runtime.cache_kinds}
    shown = {CacheKind.LEFTOVERS, *outside, *(layout.KINDS if in_folder else ())}
    rows = {kind: KindTotal(kind.value) for kind in CacheKind if kind in shown}

    with ExitStack() as stack:
        is_alone = stack.enter_context(cache_held_exclusively())
        if dry_run:
            stack.close()
        listings = [runtime.cache_entries(everyones=everyones) for runtime in runtimes]
        if in_folder:
            listings.insert(0, layout.everything(is_alone=is_alone))
        for entry in chain(*listings):
            row = rows[entry.kind]
            row.count += 1
            row.size += entry.size
            if entry.remove and (is_alone or entry.kind is CacheKind.LEFTOVERS) and (dry_run or entry.remove()):
                row.freed += entry.size

    if not is_alone:
        notes.append("A run is using this cache, so only dead runs' leftovers can be freed. Try again when it ends.")
    elif not everyones and any(rows[kind].freed < rows[kind].size for kind in outside):
        notes.append("Exported images, and what other caches use on this engine, are freed only with --all.")
    return Cleaning(list(rows.values()), not is_alone, notes)


def _reach(choice: str, addresses: Sequence[Address]) -> tuple[list[Runtime], list[str]]:
    """The runtimes that keep something outside the cache folder, and a note for each that does not answer."""
    settings = HostSettings({}, b"")  # nothing is installed
    runtimes: list[Runtime] = []
    notes = []
    for address in addresses:
        try:
            runtimes.append(DockerRuntime(settings, address))
        except InfrastructureError as error:
            notes.append(f"{address.name}: {error} {error.hint}")
    for chosen in map(runtime_class, names_for(choice)):
        if chosen.cache_kinds and not (addresses and chosen.takes_hosts_file):
            try:
                runtimes.append(chosen(settings))
            except InfrastructureError as error:
                if choice != AUTO:
                    raise
                notes.append(f"{error} Only the cache folder was looked at.")
    return runtimes, notes
