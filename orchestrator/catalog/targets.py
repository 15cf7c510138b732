"""Which compute capabilities a toolkit compiles for, and which GPUs and drivers run that code."""

from collections.abc import Sequence

from orchestrator.catalog.model import Catalog
from orchestrator.catalog.stack import Base, Notes, Requested
from orchestrator.catalog.versions import Sm, parts, series

DEFAULT_SM = Sm(7, 5)


def check_target(catalog: Catalog, requested: Requested, base: Base, notes: Notes) -> None:
    if requested.sm and not catalog.architecture(requested.sm):
        notes.unknown("sm", requested.sm)
    if requested.sm and base.jetpack and str(requested.sm) not in catalog.jetpack[base.jetpack].sm:
        notes.warn(f"no Jetson that runs JetPack {base.jetpack} has sm {requested.sm}.")
    cuda = base.cuda
    if not cuda or cuda not in catalog.cuda or catalog.cuda[cuda].unverified:
        return
    if requested.sm and catalog.cannot_target(cuda, requested.sm) and (known := catalog.architecture(requested.sm)):
        too_new = known.first and parts(cuda) < parts(known.first)
        limit = f"it came with CUDA {known.first}" if too_new else f"CUDA {known.last} was the last that could"
        notes.impossible(f"nvcc {cuda} cannot compile for sm {requested.sm}: {limit}.", "cuda", "sm")


def target_for(catalog: Catalog, toolkits: Sequence[str], gpu: Sm) -> Sm | None:
    """The best target that all the toolkits know, and whose code runs on the GPU."""
    lower = (Sm(gpu.major, minor) for minor in range(gpu.minor - 1, -1, -1))
    candidates = [gpu, *filter(catalog.architecture, lower)]
    return next((sm for sm in candidates if not any(catalog.cannot_target(cuda, sm) for cuda in toolkits)), None)


def default_target(catalog: Catalog, toolkits: Sequence[str], jetpack: str | None) -> Sm:
    """The target of a cell with no `sm` and no GPU."""
    wanted = catalog.jetpack[jetpack].sm if jetpack else (str(DEFAULT_SM), "7.0", "6.0", "8.0", "9.0", "10.0")
    candidates = filter(None, map(Sm.parse, wanted))
    return next((sm for sm in candidates if not any(catalog.cannot_target(cuda, sm) for cuda in toolkits)), DEFAULT_SM)


def oldest_driver(catalog: Catalog, cuda: str) -> str | None:
    """The oldest driver for a toolkit. An unlisted one needs at least what the one before it does."""
    earlier = [name for name, row in catalog.cuda.items() if row.driver and parts(name) <= parts(series(cuda))]
    return catalog.cuda[max(earlier, key=parts)].driver if earlier else None
