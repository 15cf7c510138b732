"""The files that come with the package. Templates and matrices are inside a wheel, or at the top of a checkout."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent

DOCKERFILES = _ROOT / "dockerfiles"
MATRICES = _ROOT / "matrices"


@cache
def package_text(name: str) -> str:
    """A script or a C file, by its path in the package."""
    return (_PACKAGE / name).read_text(encoding="utf-8")
