"""Which compute capabilities a toolkit and a torch compile for, and which GPUs and drivers run that code."""

from collections.abc import Sequence

from orchestrator.catalog.model import Catalog
from orchestrator.catalog.stack import Base, Notes, Requested, TorchWheel
from orchestrator.catalog.target_list import TargetList
from orchestrator.catalog.versions import Sm, parts, series

DEFAULT_SM = Sm(7, 5)


def check_target(catalog: Catalog, requested: Requested, base: Base, torch: TorchWheel | None, notes: Notes) -> None:
    targets = requested.sm.architectures if requested.sm else []
    if targets and base.jetpack and not set(map(str, targets)) & set(catalog.jetpack[base.jetpack].sm):
        notes.warn(f"no Jetson that runs JetPack {base.jetpack} has sm {' or '.join(map(str, targets))}.")
    toolkit = catalog.cuda.get(base.cuda or "")
    release = torch_release(requested, torch)
    for sm in targets:
        if not (known := catalog.architecture(sm)):
            notes.unknown("sm", sm)
        elif base.cuda and toolkit and not toolkit.unverified and catalog.cannot_target(base.cuda, sm):
            too_new = known.first and parts(base.cuda) < parts(known.first)
            limit = f"it came with CUDA {known.first}" if too_new else f"CUDA {known.last} was the last that could"
            axes = ("cuda", "sm") if len(targets) == 1 else ("cuda",)  # one number is no remedy for a list
            notes.impossible(f"nvcc {base.cuda} cannot compile for sm {sm}: {limit}.", *axes)
        if torch_refuses(catalog, release, sm):
            notes.doubt(f"torch {release} does not know sm {sm}, so only a build that names its own targets can work.")


def torch_release(requested: Requested, torch: TorchWheel | None) -> str | None:
    """The version of the cell's torch, if it is PyTorch's own build for CUDA. NVIDIA's builds know more targets."""
    is_own = torch and torch.cuda != "cpu" and torch.origin not in ("url", "image", "jetson")
    return requested["torch"] if is_own else None


def torch_refuses(catalog: Catalog, release: str | None, sm: Sm) -> bool:
    """Whether this torch is certain to refuse a target in TORCH_CUDA_ARCH_LIST."""
    if not release or parts(series(release)) > max(map(parts, catalog.torch_targets), default=()):
        return False
    earlier = [name for name in catalog.torch_targets if parts(name) <= parts(release)]
    return bool(earlier) and str(sm) not in catalog.torch_targets[max(earlier, key=parts)]


def machine_code_runs(catalog: Catalog, sm: Sm, gpu: Sm) -> bool:
    """Machine code runs on later GPUs of its major version. That of a Jetson's GPU is shared with no other."""
    if (sm.major, sm.minor) == (gpu.major, gpu.minor):
        return True
    has_tegra = any(row and row.tegra for row in map(catalog.architecture, (sm, gpu)))
    return sm.major == gpu.major and sm.minor < gpu.minor and sm.suffix != "a" and not has_tegra


def ptx_runs(catalog: Catalog, sm: Sm, gpu: Sm) -> bool:
    """The driver compiles PTX for any later GPU. With a suffix, it goes no further than machine code."""
    return machine_code_runs(catalog, sm, gpu) if sm.suffix else sm <= gpu


def needs_ptx(catalog: Catalog, targets: TargetList, gpu: Sm) -> bool:
    return not any(machine_code_runs(catalog, sm, gpu) for sm in targets.machine)


def runs_on(catalog: Catalog, targets: TargetList, gpu: Sm) -> bool:
    return not needs_ptx(catalog, targets, gpu) or any(ptx_runs(catalog, sm, gpu) for sm in targets.ptx)


def targets_for(catalog: Catalog, toolkits: Sequence[str], gpu: Sm) -> list[Sm]:
    """The targets that all the toolkits know, and whose machine code runs on the GPU. The best is first."""
    lower = filter(catalog.architecture, (Sm(gpu.major, minor) for minor in range(gpu.minor - 1, -1, -1)))
    return _known_to(catalog, toolkits, [gpu, *(sm for sm in lower if machine_code_runs(catalog, sm, gpu))])


def default_targets(catalog: Catalog, toolkits: Sequence[str], jetpack: str | None) -> list[Sm]:
    """The targets for a cell with no `sm` and no GPU. The best is first."""
    wanted = catalog.jetpack[jetpack].sm if jetpack else (str(DEFAULT_SM), "7.0", "6.0", "8.0", "9.0", "10.0")
    return _known_to(catalog, toolkits, list(filter(None, map(Sm.parse, wanted))))


def oldest_driver(catalog: Catalog, cuda: str, *, for_ptx: bool = False) -> str | None:
    """The oldest driver for a toolkit's machine code, or its PTX. An unlisted one needs what the one before it does."""
    drivers = {name: row.driver for name, row in catalog.cuda.items() if row.driver}
    if for_ptx:
        drivers |= catalog.ptx_drivers
    return max((drivers[name] for name in drivers if parts(name) <= parts(series(cuda))), key=parts, default=None)


def _known_to(catalog: Catalog, toolkits: Sequence[str], targets: Sequence[Sm]) -> list[Sm]:
    return [sm for sm in targets if not any(catalog.cannot_target(cuda, sm) for cuda in toolkits)]
