"""The conda-forge packages behind the `cuda`, `gcc` and `python` axes, and the variables that find them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.catalog.stack import Requested, Stack
from orchestrator.catalog.torch import DEFAULT_PYTHON

PREFIX = "/opt/cudamatrix/toolchain"
BASE_PREFIX = "/opt/cudamatrix/base"
BASE_ARCHIVE = "cudamatrix-base.tar"
TOOLCHAIN_ARCHIVE = "cudamatrix-toolchain.tar"

BASE_GLIBC = "2.28"

# Later builds were configured on a newer C library, and count on its fchmodat(AT_SYMLINK_NOFOLLOW). Before glibc 2.32
# that call always answers "not supported". `chmod -R` then takes every file for a link and skips it, and `cp -r` fails.
_COREUTILS = "coreutils<=9.5"

BASE_TOOLS = (
    *("bash", _COREUTILS, "diffutils", "findutils", "gawk", "grep", "patch", "procps-ng", "sed", "which"),
    *("bzip2", "gzip", "tar", "unzip", "xz", "zstd"),
    *("ca-certificates", "curl", "file", "git", "make", "pkg-config"),
)

# Not the `cuda-nvcc` metapackage: it brings a compiler of its own choosing, and activation scripts full of flags.
_CUDA_PACKAGES = (
    "cuda-nvcc-impl",
    "cuda-nvcc-tools",
    "cuda-cudart-dev",
    "cuda-cccl",
    "cuda-driver-dev",
    "cuda-cuobjdump",
)
# Some mirrors lack these for some releases, and nvcc works without them.
OPTIONAL = ("cuda-cccl", "cuda-driver-dev")
# What their headers include.
_TORCH_LIBRARIES = ("libcublas-dev", "libcusparse-dev", "libcusolver-dev")
_APEX_LIBRARIES = ("libcurand-dev", "cuda-profiler-api")


@dataclass(frozen=True)
class Toolchain:
    """`requested` is false where no axis or key names any of it: it is the default, or what torch implies."""

    cuda: str | None = None
    gcc: str | None = None
    python: str | None = None
    extra: tuple[str, ...] = ()
    requested: bool = True
    libraries: tuple[str, ...] = ()

    @property
    def has_python(self) -> bool:
        return bool(self.python) or _brings_python(self.extra)

    @property
    def has_compiler(self) -> bool:
        return bool(self.cuda or self.gcc)

    @property
    def cuda_specs(self) -> list[str]:
        return [f"cuda-version={self.cuda}", *_CUDA_PACKAGES, *self.libraries] if self.cuda else []

    @property
    def host_specs(self) -> list[str]:
        """With no `gcc` axis, nvcc's packages hold the compiler to the newest that they accept."""
        pin = f"={self.gcc}" if self.gcc else ""
        compiler = [f"gcc{pin}", f"gxx{pin}", "binutils"] if self.has_compiler else []
        python = [f"python={self.python}", "pip", "setuptools", "wheel"] if self.python else []
        return compiler + python

    def search_paths(self, prefix: str) -> dict[str, str]:
        """Folders to put at the front of variables that are lists."""
        paths = {"PATH": f"{prefix}/bin"}
        if self.extra:
            paths |= {
                "CMAKE_PREFIX_PATH": prefix,
                "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig:{prefix}/share/pkgconfig",
                "C_INCLUDE_PATH": f"{prefix}/include",
                "CPLUS_INCLUDE_PATH": f"{prefix}/include",
                "LIBRARY_PATH": f"{prefix}/lib",
            }
        return paths

    def variables(self, prefix: str) -> dict[str, str]:
        """These replace an image's or a host's own, which would name another compiler than the cell's."""
        variables: dict[str, str] = {}
        if self.has_compiler:
            variables |= {"CC": f"{prefix}/bin/gcc", "CXX": f"{prefix}/bin/g++", "CUDAHOSTCXX": f"{prefix}/bin/g++"}
        if self.cuda:
            home = f"{prefix}/cuda"
            variables |= {"CUDA_HOME": home, "CUDA_PATH": home, "CUDACXX": f"{prefix}/bin/nvcc"}
        return variables


def choose_toolchain(wish: Requested, stack: Stack, extra: Sequence[str], *, has_image: bool) -> Toolchain | None:
    base = stack.base
    named = {axis: getattr(wish, axis) for axis in ("gcc", "python") if axis not in wish.provided}
    gcc, python = named.get("gcc"), named.get("python")
    if base.has_torch or (stack.torch and stack.torch.origin == "image"):  # it is there for the image's Python alone
        python = None
    requested = bool(gcc or python or extra or (base.adds_cuda and wish.cuda))
    if _brings_python(extra):
        extra = [*extra, "pip"]
    else:
        python = python or (stack.torch and stack.torch.python) or (None if has_image else DEFAULT_PYTHON)
    if has_image and not (requested or python):
        return None
    cuda = base.cuda if base.adds_cuda else None
    libraries = (*(_TORCH_LIBRARIES if wish.torch else ()), *(_APEX_LIBRARIES if wish.apex else ()))
    return Toolchain(cuda, gcc, python, tuple(extra), requested, libraries if cuda else ())


def _brings_python(specs: Sequence[str]) -> bool:
    return any(re.match(r"python([ =<>!~]|$)", spec) for spec in specs)
