"""The list of the built-in axes. Any other name in a matrix is an axis of the user's own."""

from functools import lru_cache
from pkgutil import resolve_name

from orchestrator.axes.base import Axis

# A file of this package and a class in it, in the order in which plans, findings and toolchains list them.
_CLASSES = (
    "image:ImageAxis",
    "jetpack:JetPackAxis",
    "cuda:CudaAxis",
    "gcc:GccAxis",
    "clang:ClangAxis",
    "python:PythonAxis",
    "torch:TorchAxis",
    "cudnn:CudnnAxis",
    "nccl:NcclAxis",
    "tensorrt:TensorRtAxis",
    "apex:ApexAxis",
    "sm:SmAxis",
    "gpu:GpuAxis",
    "source:CommitAxis",
    "source:ReleaseAxis",
)
_INSTANCES = [resolve_name(f"orchestrator.axes.{name}")() for name in _CLASSES]
AXES: dict[str, Axis] = {axis.name: axis for axis in _INSTANCES}


@lru_cache(maxsize=4096)
def meaning(axis: str, value: str) -> str:
    """`Axis.meaning`, for any axis of a matrix."""
    return AXES[axis].meaning(value) if axis in AXES else value


def as_version(axis: str, value: str) -> str:
    """`Axis.as_version`, for any axis of a matrix."""
    return AXES[axis].as_version(value) if axis in AXES else value
