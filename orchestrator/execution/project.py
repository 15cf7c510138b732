"""What a cell's source holds for a compiler."""

import posixpath
import re
import tarfile
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from orchestrator import smoke

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu")
_BUILD_SCRIPT = re.compile(
    r"setup\.py|CMakeLists\.txt|(GNU)?[Mm]akefile|meson[._]options.*|pyproject\.toml|configure\.ac"
)
_SWITCH = re.compile(
    r"\b(\w*FORCE_\w*(?:CUDA|BUILD)\w*|\w*(?:USE|WITH|ENABLE|BUILD|SKIP|NO|DISABLE)_(?:CUDA|GPU)(?:_BUILD|_OPS)?\b|\w*CUDA_EXT\b"
    r"|\w*COMPUTE_BACKEND|cuda_ext|torch\.cuda\.is_available|CUDA_VISIBLE_DEVICES)|\boption\(\s*(\w*(?:CUDA|GPU))\b"
)


def source_sizes(archives: Sequence[Path]) -> dict[str, int]:
    """The size of each C, C++ and CUDA file, by its path in the work folder."""
    return {name: size for archive in archives for name, size in _source_sizes(archive).items()}


def cuda_switches(archives: Sequence[Path]) -> list[str]:
    """The names in the build scripts that seem to turn CUDA on or off, those nearest the top folder first."""
    found: Counter[str] = Counter()
    for archive in archives:
        with tarfile.open(archive) as tar:
            for member in tar:
                is_script = member.isfile() and _BUILD_SCRIPT.fullmatch(posixpath.basename(member.name))
                if is_script and (script := tar.extractfile(member)):
                    for name in {plain or option for plain, option in _SWITCH.findall(script.read().decode("latin-1"))}:
                        found[name] = max(found[name], 100 - member.name.count("/"))
    return sorted(found, key=lambda name: (-found[name], "FORCE" not in name, name))


@lru_cache(maxsize=256)
def _source_sizes(archive: Path) -> dict[str, int]:
    with tarfile.open(archive) as tar:
        return {
            member.name: member.size
            for member in tar
            if member.name.endswith(_SOURCES) and not member.isdir() and not member.name.startswith(f"{smoke.FOLDER}/")
        }
