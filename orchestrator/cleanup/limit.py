"""Holds the cache to its size limit, by removing what was used longest ago."""

from collections.abc import Sequence
from contextlib import suppress

from orchestrator.cleanup import layout
from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.base import Runtime
from orchestrator.support.cache import CacheEntry, cache_held_exclusively
from orchestrator.support.sizes import cache_limit


def keep_to_limit(runtimes: Sequence[Runtime], began: float) -> int:
    """Evict at the end of a run, whose verdict no trouble here may change. Returns the bytes that were freed.

    Each engine's layers count apart from the others', and the first's together with the cache folder.
    """
    freed = 0
    with suppress(OSError), cache_held_exclusively() as is_alone:
        if not is_alone:
            return 0
        in_folder = layout.limited()
        for runtime in runtimes or (None,):
            entries, in_folder = in_folder, []
            with suppress(InfrastructureError):
                freed += evict(entries + (runtime.limited() if runtime else []), cache_limit(), began)
    return freed


def evict(entries: Sequence[CacheEntry], limit: int, spare_from: float) -> int:
    """Remove the oldest entries, but none that this run used, or a matrix over the limit would be rebuilt each run."""
    counted = sorted((entry for entry in entries if entry.used is not None), key=lambda entry: entry.used or 0)
    excess = sum(entry.size for entry in counted) - limit
    freed = 0
    for entry in counted:
        if excess <= 0 or (entry.used or 0) >= spare_from:
            break
        if entry.remove:
            excess -= entry.size  # even a layer that stays for another cache is no longer this one's
            freed += entry.size if entry.remove() else 0
    return freed
