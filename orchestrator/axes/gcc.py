"""The `gcc` axis."""

from collections.abc import Iterator

from orchestrator.axes.base import VERSION, Addition, Axis, Difference, Inspection, Resolution, lines
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.versions import is_within, parts

# Compilers sign what they make. The source's own files are older than the date.
_SCRIPT = r"""
(cd "$work" && find . -name site-packages -prune -o -type f \( -name '*.o' -o -name '*.so' \) -newermt 2000-01-03 \
  -size -200M -print | head -n 64 | {
  set --
  while read -r file; do set -- "$@" "$file"; done
  LC_ALL=C grep -aoE 'GCC: \([^)]*\) [0-9.]+' /dev/null "$@"
}) | sed 's/^/signed /'
for other in /usr/bin/gcc /usr/bin/gcc-[0-9]*; do
  [ ! -x "$other" ] || echo "installed $("$other" -dumpfullversion -dumpversion)"
done
echo 'compiler __clang_major__ __clang_minor__ __clang_patchlevel__ __GNUC__ __GNUC_MINOR__ __GNUC_PATCHLEVEL__' |
  $compiler -E -P -x c -
"""


class GccAxis(Axis):
    """The host compiler."""

    name = "gcc"
    description = "GCC versions, added from conda-forge."
    example = "12"
    spellings = ((rf"(?:gcc|g\+\+)?{VERSION}", r"\1"),)
    script = _SCRIPT

    def addition(self, cell: Resolution) -> Addition | None:
        """With no version, nvcc's packages hold the compiler to the newest that they accept."""
        version = cell.requested.to_install("gcc")
        if not (version or cell.stack.base.adds_cuda):
            return None
        pin = f"={version}" if version else ""
        variables = {"CC": "{prefix}/bin/gcc", "CXX": "{prefix}/bin/g++", "CUDAHOSTCXX": "{prefix}/bin/g++"}
        specs = (f"gcc{pin}", f"gxx{pin}", "binutils")
        return Addition(version, specs, variables=variables, is_named=bool(version), is_compiler=True)

    def known_versions(self, catalog: Catalog) -> list[str]:
        return [str(version) for version in range(7, 17)]

    def alternatives(self, catalog: Catalog) -> list[str]:
        return [str(version) for version in range(4, 20)]

    def read(self, output: str) -> dict[str, str]:
        versions = _default(output)
        others = [each for each in _signers(output) if each != versions.get("gcc")]
        return {"gcc": others[-1]} if others and "gcc" in versions else versions

    def differences(self, cell: Inspection) -> Iterator[Difference]:
        wanted, signers = cell.requested["gcc"], _signers(cell.output)
        if wanted and signers:
            yield from (Difference("GCC", wanted, each) for each in signers if not is_within(each, wanted))
        else:
            yield from self.compare_version(cell, "GCC")


def _default(output: str) -> dict[str, str]:
    found = lines(r"compiler (\d+ \d+ \d+)?.*?(\d+ \d+ \d+)", output)
    return {"clang" if match[1] else "gcc": (match[1] or match[2]).replace(" ", ".") for match in found}


def _signers(output: str) -> list[str]:
    """The versions of GCC that have signed what the build made."""
    default = _default(output).get("gcc", "")
    installed = {match[1] for match in lines(r"installed (\d[\d.]*)", output)}
    signed: dict[str, set[str]] = {}
    for match in lines(r"signed (.+):GCC: .* (\d[\d.]*)", output):
        signed.setdefault(match[1], set()).add(match[2])
    used: set[str] = set()
    for file, marks in signed.items():
        if default in marks:
            used.add(default)
        elif file.endswith(".o"):
            used |= marks
        else:  # a library may be a download, and also bears the marks of what was linked into it
            used |= marks & installed
    return sorted(used, key=parts)
