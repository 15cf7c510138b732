"""Where torch, TensorRT, apex and old system packages come from, and the variables that name a mirror of each."""

import os

from orchestrator.errors import InputError
from orchestrator.support.redaction import without_credentials

TORCH_INDEX = "CUDAMATRIX_TORCH_INDEX"
JETSON_INDEX = "CUDAMATRIX_JETSON_INDEX"
NVIDIA_REPOSITORIES = "CUDAMATRIX_NVIDIA_REPOSITORIES"
JETSON_REPOSITORY = "CUDAMATRIX_JETSON_REPOSITORY"
TENSORRT_ARCHIVES = "CUDAMATRIX_TENSORRT_ARCHIVES"
CENTOS_VAULT = "CUDAMATRIX_CENTOS_VAULT"
OLD_UBUNTU = "CUDAMATRIX_OLD_UBUNTU"

DEFAULTS = {
    TORCH_INDEX: "https://download.pytorch.org/whl",
    JETSON_INDEX: "https://pypi.jetson-ai-lab.io",
    NVIDIA_REPOSITORIES: "https://developer.download.nvidia.com/compute",
    JETSON_REPOSITORY: "https://repo.download.nvidia.com/jetson",
    TENSORRT_ARCHIVES: "https://developer.nvidia.com/downloads/compute/machine-learning/tensorrt",
    CENTOS_VAULT: "http://vault.centos.org",
    OLD_UBUNTU: "http://old-releases.ubuntu.com",
}


def named_by_caller() -> dict[str, str]:
    """The mirrors that the caller's variables name."""
    named = {name: os.environ[name].rstrip("/") for name in DEFAULTS if os.environ.get(name)}
    for name in (CENTOS_VAULT, OLD_UBUNTU):
        if name in named and named[name] != without_credentials(named[name]):
            raise InputError(
                f"{name} holds a password or a token, and its address is written into files of the image. "
                "Name a mirror that needs no login."
            )
    return named


def in_shell(name: str) -> str:
    """The address as a shell word. The shell reads the variable, so no Dockerfile holds a mirror's password."""
    return f'"${{{name}:-{DEFAULTS[name]}}}"'


def apex_repository() -> str:
    return os.environ.get("CUDAMATRIX_APEX_GIT") or "https://github.com/NVIDIA/apex.git"
