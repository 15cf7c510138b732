"""Frees all that cudamatrix keeps, or says what that would free."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from orchestrator.cleanup import layout
from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.docker import cleanup
from orchestrator.runtimes.docker.connection import Address
from orchestrator.runtimes.docker.engine import Engine
from orchestrator.support.cache import CacheEntry, CacheKind, cache_held_exclusively

_ON_ENGINE = (CacheKind.LAYERS, CacheKind.EXPORTS, CacheKind.VOLUMES)


@dataclass
class Row:
    """Sizes are in bytes. In a dry run, `freed` is what would be."""

    kind: str
    count: int = 0
    size: int = 0
    freed: int = 0


@dataclass(frozen=True)
class Cleaning:
    rows: list[Row]
    in_use: bool
    notes: list[str]


def clean(runtime: str, addresses: Sequence[Address] = (), *, dry_run: bool, everyones: bool) -> Cleaning:
    """`docker` is the engines alone, `local` the cache folder alone, and `auto` both. The default is one engine."""
    notes, engines = [], []
    for address in addresses or (None,) if runtime != "local" else ():
        try:
            engines.append(Engine(address))
        except InfrastructureError as fault:
            if runtime == "docker" and not address:
                raise
            notes.append(
                f"{address.name}: {fault} {fault.hint}" if address else f"{fault} Only the cache folder was looked at."
            )
    in_folder = runtime != "docker"
    shown = [
        kind for kind in CacheKind if kind is CacheKind.LEFTOVERS or (engines if kind in _ON_ENGINE else in_folder)
    ]
    rows = {kind: Row(kind.value) for kind in shown}

    with ExitStack() as stack:
        is_alone = stack.enter_context(cache_held_exclusively())
        if dry_run:
            stack.close()
        for entry in _entries(engines, in_folder, is_alone, everyones):
            row = rows[entry.kind]
            row.count += 1
            row.size += entry.size
            if entry.remove and (is_alone or entry.kind is CacheKind.LEFTOVERS) and (dry_run or entry.remove()):
                row.freed += entry.size

    if not is_alone:
        notes.append("A run is using this cache, so only dead runs' leftovers can be freed. Try again when it ends.")
    elif not everyones and any(row.freed < row.size for kind, row in rows.items() if kind in _ON_ENGINE):
        notes.append("Exported images, and what other caches use on this engine, are freed only with --all.")
    return Cleaning(list(rows.values()), not is_alone, notes)


def _entries(engines: Sequence[Engine], in_folder: bool, is_alone: bool, everyones: bool) -> Iterator[CacheEntry]:
    """Leftovers are gone before the rest is looked at, as they hold on to it."""
    if in_folder:
        yield from layout.leftovers(is_alone=is_alone)
        yield from layout.everything()
    for engine in engines:
        yield from cleanup.leftovers(engine, measure=True)
        yield from cleanup.KeptImages(engine).entries(everyones=everyones)
        yield from cleanup.volumes(engine, everyones=everyones)
