"""Differences between the environments of two runs."""

from orchestrator.store.records import Outcome

# Parts of CUDA, whose versions follow from that of the toolkit or of torch.
_CUDA_PARTS = ("cuda-", "libcu", "libnv", "nvidia-", "triton")


def has_drifted(earlier: Outcome, later: Outcome) -> bool:
    """For two runs of one value. A run that stopped sooner may have installed less, which is no drift."""
    if "error" in (earlier.status, later.status):
        return False
    has_other_gpu = bool(earlier.gpu and later.gpu) and earlier.gpu != later.gpu
    has_moved = (earlier.host, earlier.environment) != (later.host, later.environment)
    return has_moved or has_other_gpu or bool(_differing(earlier, later))


def side_effects(axis: str, old: Outcome, new: Outcome) -> dict[str, tuple[str, str]]:
    """The packages, other than the axis itself, that two environments have in different versions."""
    if old.environment == new.environment:
        return {}
    values = (old.axes[axis], new.axes[axis])
    return {
        name: versions
        for name, versions in _differing(old, new).items()
        if not name.startswith(_CUDA_PARTS) and not all(map(str.startswith, versions, values))
    }


def _differing(one: Outcome, other: Outcome) -> dict[str, tuple[str, str]]:
    shared = sorted(one.packages.keys() & other.packages.keys())
    pairs = {name: (one.packages[name], other.packages[name]) for name in shared}
    return {name: versions for name, versions in pairs.items() if versions[0] != versions[1]}
