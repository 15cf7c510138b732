"""The base of the axes for CUDA libraries from conda-forge. catalog/data/libraries.yaml lists their versions."""

from collections.abc import Iterator

from orchestrator.axes.base import VERSION, Addition, Axis, Difference, Inspection, Resolution, last_line, lines
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.versions import major, parts
from orchestrator.errors import Category

# The library is built with a newer GCC than an image may have, whose own C++ library would neither link nor load it.
_GCC_LIBRARIES = ("lib/libstdc++.so", "lib/libstdc++.so.6", "lib/libgcc_s.so.1")

# Each line that the scripts print is the axis, a version, and the folder of the copy that has it.
_FUNCTIONS = r"""
numbers() {
  for macro in $macros; do
    cat "$1/${name}_version.h" "$1/$name.h" | sed -n "s/^#define $macro[[:space:]]*\([0-9][0-9]*\).*/\1/p" | head -n 1
  done | tr '\n' .
}
headers() { # the copies that a compiler's command would read, in its sources and in one that only includes the header
  echo "#include <$name.h>" | "$@" -M -MG -H -I"$CUDA_HOME/include" -idirafter "${nvcc%/*}/../include" -x c++ - \
    2>&1 >/dev/null | sed -n "s|^\.\.* \(.*\)/$name\.h$|\1|p" | sort -u | while read -r folder; do
    version=$(numbers "$folder")
    [ -z "$version" ] || echo "$name $version $(cd "$folder" && pwd)"
  done
}
"""
_AT_A_CALL = 'nvcc=$(command -v nvcc); headers "$host_path" "$@" -x c++ "$each"'
_AFTER_A_STEP = r"""
copies=$(grep "^$name " "$wrapper/seen" | sort -u)
[ -n "$copies" ] || copies=$(headers $compiler)
# A call that names no folder with a copy, such as a probe, finds the system's, whether or not it uses it.
echo "$copies" | grep -v "^$name [0-9.]* /usr/include" || echo "$copies"

# The library that is loaded by what the steps made or installed, and by torch: an extension gets the copy in torch.
{
  find "$work" -type f \( -perm -u+x -o -name '*.so' \) -newermt 2000-01-03 -exec grep -l "lib$name\.so" {} +
  "$python" -c 'import sys; print("\n".join(sys.path))' | grep -e -packages | while read -r folder; do
    find "$folder" -name '*.so' -cnewer "$wrapper/settings" ! -path '*/nvidia/*' -exec grep -l "lib$name\.so" {} +
    ls "$folder/torch/lib/libtorch_cuda.so"
  done
} | head -n 200 | {
  while read -r file; do ldd "$file"; done | sed -n "s/^[[:space:]]*lib$name\.so[.0-9]* => \(\/.*\) (0x.*/\1/p"
  sed -n "s/^library \(.*\/lib$name\.so\)/\1/p" "${wrapper%/*}/observers/children.so.log" # what was really loaded
} | sort -u | while read -r file; do
  file=$(readlink -f "$file" || echo "$file") && series=${file##*.so.}
  case $series in *.*.*) version=$series ;; *) version=$(numbers "${file%/*}/../include") ;; esac
  echo "$name ${version:-$series} ${file%/*}"
done
grep -E "(-l|lib)$name[a-z_]*_static" "$wrapper/archives" | sed "s/^/archive $name /"
"""


class LibraryAxis(Axis):
    """A library whose axis, package, header and file share one name, as `nccl`, nccl.h and libnccl.so would.

    It gets a folder of its own, so that a search path shows none of the toolchain's other libraries to the image.
    """

    title: str  # in messages
    version_macros: tuple[str, str, str]  # in NAME.h or NAME_version.h
    opens: tuple[str, ...] = ()  # patterns for the toolkit's libraries that it loads by name

    def __init__(self) -> None:
        self.spellings = ((rf"(?:{self.name})?{VERSION}", r"\1"),)

    def addition(self, cell: Resolution) -> Addition | None:
        name, base = self.name, cell.stack.base
        version = cell.requested.to_install(name)
        if not version or base.l4t is not None:  # a Jetson's comes with its JetPack
            return None
        specs = [f"{name}={version}"]
        if base.cuda:
            specs.append(f"cuda-version={base.cuda}")
        libraries: tuple[str, ...] = (f"lib/lib{name}*", *_GCC_LIBRARIES)
        if base.adds_cuda and not cell.stack.torch:  # an image's toolkit has its own, and so has torch
            libraries += self.opens
        root = f"{{prefix}}/{name}"
        folders = dict.fromkeys(("ROOT", "ROOT_DIR", "HOME", "PATH"), root)
        folders |= {"INCLUDE_DIR": f"{root}/include", "LIB_DIR": f"{root}/lib"}
        return Addition(
            version,
            tuple(specs),
            variables={f"{name.upper()}_{suffix}": folder for suffix, folder in folders.items()},
            search_paths={
                "CMAKE_PREFIX_PATH": root,
                "PKG_CONFIG_PATH": f"{root}/lib/pkgconfig",
                "CPATH": f"{root}/include",
                "LIBRARY_PATH": f"{root}/lib",
                "LD_LIBRARY_PATH": f"{root}/lib",
            },
            links={
                f"{name}/include/": (f"include/{name}*",),
                f"{name}/lib/": libraries,
                f"{name}/lib/pkgconfig/": (f"lib/pkgconfig/{name}.pc",),
                f"{name}/lib64": (f"{name}/lib",),
            },
            follows_cuda=True,
        )

    def known_versions(self, catalog: Catalog) -> list[str]:
        return list(catalog.libraries.get(self.name, ()))

    @property
    def script(self) -> str:
        """It runs only in a cell that has the axis, as it reads many files."""
        return f'[ -z "${{MATRIX_{self.name.upper()}-}}" ] || {self._subshell(_AFTER_A_STEP)}'

    @property
    def call_script(self) -> str:
        return self._subshell(_AT_A_CALL)

    def _subshell(self, script: str) -> str:
        return f"(\nname={self.name} macros='{' '.join(self.version_macros)}'{_FUNCTIONS}{script}\n)\n"

    def read(self, output: str) -> dict[str, str]:
        """The version of the last copy that was found: the one that is loaded, if any is."""
        versions = list(self._copies(output))
        return {self.name: versions[-1]} if versions else {}

    def differences(self, cell: Inspection) -> Iterator[Difference]:
        if not (wanted := cell.requested[self.name]):
            return
        copies = self._copies(cell.output)
        if not copies and self.name not in cell.chosen_by_steps:
            yield Difference(self.title, wanted, None)
        numbers = parts(wanted)[:3]  # the fourth is in no header
        for version, folder in copies.items():
            if parts(version)[: len(numbers)] != numbers:
                yield Difference(self.title, wanted, f"{version} in {folder}")
        if self.addition(cell) and (archive := last_line(rf"archive {self.name} (.*)", cell.output)):
            yield Difference(self.title, wanted, f"only its shared library, and the build links {archive[1]}")
        built_for, nvcc = cell.stack.base.cuda, cell.versions.get("cuda")
        if nvcc and self.addition(cell) and not (built_for and major(built_for) == major(nvcc)):
            actual = f"one for CUDA {built_for}" if built_for else "no `cuda` axis to choose it by"
            yield Difference(f"{self.title} for CUDA", nvcc, actual, Category.CUDA_MISMATCH)

    def _copies(self, output: str) -> dict[str, str]:
        """The folder of each version that the cell's compilers or programs use."""
        return {match[1]: match[2] for match in lines(rf"{self.name} (\d+(?:\.\d+)*)\.? (.*)", output)}
