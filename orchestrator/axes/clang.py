"""The `clang` axis."""

from orchestrator.axes.base import VERSION, Addition, Resolution
from orchestrator.axes.compiler import CompilerAxis
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.rules import OLDEST_CONDA_CLANG
from orchestrator.catalog.versions import major

_CXX = "{prefix}/bin/clang++"
_VARIABLES = {
    "CC": "{prefix}/bin/clang",
    "CXX": _CXX,
    "CUDAHOSTCXX": _CXX,
    # By itself nvcc takes GCC. The compiler wrapper reads the second, which outlives a project's own flags.
    "NVCC_PREPEND_FLAGS": f"-ccbin={_CXX}",
    "CUDAMATRIX_CCBIN": _CXX,
    "COMPILER_PATH": "{prefix}/clang/bin",  # for the linker below
}
# A later clang reads these options from the file that cudamatrix-toolchain.sh writes. The # keeps it quiet about them.
_FOLDERS = ("local/include", "include/x86_64-linux-gnu", "include/aarch64-linux-gnu", "include")
_IMAGES_HEADERS = {"CCC_OVERRIDE_OPTIONS": "# " + " ".join(f"+-idirafter/usr/{each}" for each in _FOLDERS)}
_LINKS = {
    "bin/cc": ("bin/clang",),
    "bin/c++": ("bin/clang++",),
    "clang/include/": ("include/omp*.h",),
    "include/c++": ("lib/gcc/*/*/include/c++",),  # where a clang before 16 finds the C++ library
}
# conda-forge's GCC tells each program where the toolchain's libraries are, and its clang does not.
# cudamatrix-toolchain.sh writes the options that find an image's own libraries.
_LINKER = """#!/bin/sh
prefix=${0%/clang/bin/*}
case " $* " in *" -static "*) ;; *) set -- "$@" -rpath "$prefix/lib" ;; esac
[ ! -e "$prefix/clang/linking" ] || read -r image_folders <"$prefix/clang/linking"
exec "$prefix/bin/ld" "$@" -L "$prefix/lib/stubs" -L "$prefix/lib" ${image_folders-}
"""


class ClangAxis(CompilerAxis):
    """clang as the host compiler, in place of GCC. nvcc still compiles the device code."""

    name = "clang"
    description = "clang versions, added from conda-forge as the host compiler in place of GCC."
    example = "17"
    spellings = ((rf"(?:clang(?:\+\+)?|llvm)?{VERSION}", r"\1"),)
    replaces = "gcc"

    def addition(self, cell: Resolution) -> Addition | None:
        if not (version := cell.requested.to_install("clang")):
            return None
        too_new = _newest_gcc(cell, major(version)) + 1
        # Other builds than the default are patched for one application.
        specs = (f"clangxx {version}.* default*", "llvm-openmp", f"gcc<{too_new}", f"gxx<{too_new}", "binutils")
        return Addition(
            version,
            specs,
            variables=_VARIABLES | (_IMAGES_HEADERS if cell.stack.base.image and major(version) < 16 else {}),
            search_paths={"CPATH": "{prefix}/clang/include"},
            links=_LINKS,
            scripts={"clang/bin/ld": _LINKER},
            is_compiler=True,
            follows_cuda=True,
        )

    def known_versions(self, catalog: Catalog) -> list[str]:
        return [str(version) for version in range(OLDEST_CONDA_CLANG, 24)]


def _newest_gcc(cell: Resolution, clang: int) -> int:
    """The GCC whose C++ library the cell gets. Both clang and nvcc must be able to read its headers."""
    of_its_time = (clang + 9) // 2  # two releases of clang come out for each of GCC, and clang 17 followed GCC 13
    toolkit = cell.catalog.cuda.get(cell.stack.base.cuda or "")
    limit = toolkit and (toolkit.gcc_safe or toolkit.gcc_max)
    return min(of_its_time, limit or of_its_time)
