"""The `nccl` axis."""

from orchestrator.axes.library import LibraryAxis


class NcclAxis(LibraryAxis):
    """NVIDIA's library for communication between GPUs."""

    name = "nccl"
    title = "NCCL"
    description = "NCCL versions, added from conda-forge."
    example = "2.26"
    version_macros = ("NCCL_MAJOR", "NCCL_MINOR", "NCCL_PATCH")
