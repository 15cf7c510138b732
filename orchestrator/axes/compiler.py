"""What the `gcc` and `clang` axes share: finding out which host compilers a build really used."""

from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.axes.base import Axis, Difference, Inspection, lines
from orchestrator.catalog.versions import is_within, parts

_TITLES = {"gcc": "GCC", "clang": "clang"}

# Compilers sign what they make; the source's own files are older than the date. A call that failed, or whose object
# is gone, is known from the wrapper's list. A probe, such as configure's, deletes its source.
_SCRIPT = r"""
(cd "$work" && find . -name site-packages -prune -o -type f \( -name '*.o' -o -name '*.so' \) -newermt 2000-01-03 \
  -size -200M -print | head -n 64 | {
  set --
  while read -r file; do set -- "$@" "$file"; done
  LC_ALL=C grep -aoE 'GCC: \([^)]*\) [0-9.]+|clang version [0-9.]+' /dev/null "$@"
}) | sed 's/^/signed /'
identify() {
  echo "$1 __clang_major__ __clang_minor__ __clang_patchlevel__ __GNUC__ __GNUC_MINOR__ __GNUC_PATCHLEVEL__" |
    CUDAMATRIX_COMPILING=1 $2 -E -P -x c -
}
identify compiler "$compiler"
for other in /usr/bin/gcc /usr/bin/gcc-[0-9]* /usr/bin/clang; do [ ! -x "$other" ] || identify installed "$other"; done
while IFS='	' read -r role other source; do
  case $source in *.cu) ;; *) [ -e "$source" ] || role=helper ;; esac
  echo "$role $other"
done <"$wrapper/compilers" | sort -u | while read -r role other; do identify "$role" "$other"; done
"""


class _Compiler(NamedTuple):
    """A compiler that was seen in a cell."""

    family: str  # the name of its axis
    version: str


class CompilerAxis(Axis):
    """A family of host compilers."""

    script = _SCRIPT

    def read(self, output: str) -> dict[str, str]:
        """The cell's default compiler, unless the build used another."""
        default = _identified("compiler", output)
        seen = default + [each for each in _used(output) if each not in default]
        return {self.name: seen[-1].version} if default and seen[-1].family == self.name else {}

    def differences(self, cell: Inspection) -> Iterator[Difference]:
        wanted, used = cell.requested[self.name], _used(cell.output)
        if not (wanted and used):
            yield from self.compare_version(cell, _TITLES[self.name])
            return
        for family, version in used:
            if family != self.name:
                yield Difference(_TITLES[self.name], wanted, f"{_TITLES[family]} {version}")
            elif not is_within(version, wanted):
                yield Difference(_TITLES[self.name], wanted, version)


def _identified(label: str, output: str) -> list[_Compiler]:
    """The compilers that the script asked for their versions under this label. clang also claims to be a GCC."""
    found = lines(rf"{label} (\d+ \d+ \d+)?.*?(\d+ \d+ \d+)", output)
    return [_Compiler("clang" if match[1] else "gcc", (match[1] or match[2]).replace(" ", ".")) for match in found]


def _used(output: str) -> list[_Compiler]:
    """The compilers that the build called, or that have signed what it made. With none, those of its helpers."""
    default, installed = set(_identified("compiler", output)), set(_identified("installed", output))
    signed: dict[str, set[_Compiler]] = {}
    for match in lines(r"signed (.+):(GCC|clang)(?:: .*| version) (\d[\d.]*)", output):
        signed.setdefault(match[1], set()).add(_Compiler(match[2].lower(), match[3]))
    used = set(_identified("called", output))
    for file, marks in signed.items():
        if marks & default:
            used |= default
        elif file.endswith(".o"):
            used |= marks
        else:  # a library may be a download, and also bears the marks of what was linked into it
            used |= marks & installed
    return sorted(used or set(_identified("helper", output)), key=lambda each: (each.family, parts(each.version)))
