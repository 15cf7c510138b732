"""What a toolkit can compile, with what, and for which GPUs and drivers."""

from collections.abc import Sequence

from orchestrator.catalog.model import Catalog
from orchestrator.catalog.stack import Base, Notes, Requested
from orchestrator.catalog.versions import Sm, major, parts, series

DEFAULT_SM = Sm(7, 5)
OLDEST_CONDA_CLANG = 14


def check_toolkit(catalog: Catalog, requested: Requested, base: Base, notes: Notes) -> None:
    if requested.sm and not catalog.architecture(requested.sm):
        notes.unknown("sm", requested.sm)
    if requested.sm and base.jetpack and str(requested.sm) not in catalog.jetpack[base.jetpack].sm:
        notes.warn(f"no Jetson that runs JetPack {base.jetpack} has sm {requested.sm}.")
    if (clang := requested.to_install("clang")) and major(clang) < OLDEST_CONDA_CLANG:
        reason = f"conda-forge's clang before {OLDEST_CONDA_CLANG} needs an `image` with the headers of C and C++."
        notes.impossible(reason, "clang", certain=not requested.has_image)
    if not (cuda := base.cuda):
        return
    row = catalog.cuda.get(cuda)
    if not row or row.unverified:
        notes.unknown("CUDA", cuda)
        return
    if requested.sm and catalog.cannot_target(cuda, requested.sm) and (known := catalog.architecture(requested.sm)):
        too_new = known.first and parts(cuda) < parts(known.first)
        limit = f"it came with CUDA {known.first}" if too_new else f"CUDA {known.last} was the last that could"
        notes.impossible(f"nvcc {cuda} cannot compile for sm {requested.sm}: {limit}.", "cuda", "sm")
    if requested["clang"] and row.clang_max and major(requested["clang"]) > row.clang_max:
        reason = f"nvcc {cuda} accepts clang up to {row.clang_max}."
        notes.impossible(reason, "clang", "cuda", certain=not requested.picks_compiler)
    if not requested["gcc"]:
        return
    gcc = major(requested["gcc"])
    if row.gcc_max and gcc > row.gcc_max:
        reason = f"nvcc {cuda} accepts GCC up to {row.gcc_max}."
        notes.impossible(reason, "gcc", "cuda", certain=not requested.picks_compiler)
    elif row.gcc_safe and gcc > row.gcc_safe:
        notes.doubt(f"nvcc {cuda} is reported to fail with GCC {gcc}. GCC {row.gcc_safe} is safe.")
    elif row.gcc_min and gcc < row.gcc_min:
        notes.warn(f"nvcc {cuda} supports GCC from {row.gcc_min} on.")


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
