"""The `cudnn` axis."""

from orchestrator.axes.library import LibraryAxis


class CudnnAxis(LibraryAxis):
    """NVIDIA's library for neural networks."""

    name = "cudnn"
    title = "cuDNN"
    description = "cuDNN versions, added from conda-forge."
    example = "9.10"
    version_macros = ("CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL")
    opens = ("lib/libcublas*.so.*", "lib/libnvrtc*.so.*")
