"""What templates see as `cudamatrix`."""

from orchestrator.catalog.bases import mounts_toolkit
from orchestrator.catalog.numbers import major, parts
from orchestrator.catalog.stack import Base, TensorRtBuild
from orchestrator.catalog.tags import package_manager
from orchestrator.environments import mirrors, toolchain
from orchestrator.environments.installs import ANY_PYTHON, Installs
from orchestrator.environments.recipe import APEX_ARCHIVE, APEX_FOLDER, Recipe

# The NVIDIA runtime and CDI put the driver in one of these, and the base has no loader cache to find it.
_BASE_VARIABLES = {
    "LANG": "C.UTF-8",
    "LD_LIBRARY_PATH": "/usr/local/nvidia/lib64:/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu",
}


def template_view(recipe: Recipe, *, has_image: bool) -> dict[str, object]:
    """`recipe` lacks only its Dockerfile."""
    tools, stack, (apt, yum) = recipe.toolchain, recipe.stack, recipe.system_packages
    variables = {} if has_image else dict(_BASE_VARIABLES)
    if tools:
        paths = tools.search_paths(toolchain.PREFIX)
        variables |= {name: f"{folders}${{{name}:+:${name}}}" for name, folders in paths.items()}
        variables |= tools.variables(toolchain.PREFIX)
    own_python = bool(tools and tools.has_python)
    installs = Installs("python" if own_python else ANY_PYTHON, stack.torch, recipe.pip)
    return {
        "image": recipe.image,
        "system": stack.base.system,
        "manager": "apt" if stack.base.l4t is not None else package_manager(stack.base.system),
        "cuda": stack.base.cuda,
        "jetpack": stack.base.jetpack,
        "mounts_toolkit": bool(stack.base.l4t and mounts_toolkit(stack.base.l4t)),
        "needs_python": has_image and not own_python and bool(installs.torch or installs.packages),
        "apt": apt,
        "yum": yum,
        "pip": recipe.pip,
        "env": dict(recipe.env),
        "tensorrt": stack.tensorrt and _tensorrt(stack.tensorrt, stack.base),
        "apex": recipe.apex,
        "install": {"torch": installs.torch, "packages": installs.packages, "apex": installs.apex},
        "mirrors": {name.removeprefix("CUDAMATRIX_").lower(): mirrors.in_shell(name) for name in mirrors.DEFAULTS},
        "toolchain": tools,
        "toolchain_variables": variables,
        "prefix": toolchain.PREFIX,
        "base_archive": toolchain.BASE_ARCHIVE,
        "toolchain_archive": toolchain.TOOLCHAIN_ARCHIVE,
        "apex_archive": APEX_ARCHIVE,
        "apex_folder": APEX_FOLDER,
    }


def _tensorrt(build: TensorRtBuild, base: Base) -> dict[str, object]:
    version, cuda = build.version, build.cuda or base.cuda
    if major(version) < 11:
        archive = f"TensorRT-{version}.Linux.x86_64-gnu.cuda-{cuda}.tar.gz"
    else:
        archive = f"TensorRT-Enterprise-{version}-Linux-x86_64-cuda-{cuda}-Release-external.tar.zst"
    return {
        "origin": build.origin,
        "version": version,
        "cuda": cuda or "",
        "repository": "cuda" if major(version) >= 8 else "machine-learning",
        "archive": f"{'.'.join(map(str, parts(version)[:3]))}/tars/{archive}",
    }
