"""What cudamatrix itself writes into a project: results, a site, an export, and a table in a README.

None of it is the project's source, so none of it may cost a result its reuse.
"""

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

import yaml

from orchestrator.support.files import DRAFT, RESULTS_MARKER, read_cached_json

SITE_LEDGER, SITE_HISTORY = "cudamatrix-files.json", "cudamatrix-history.json"
EXPORT_MANIFEST = ".cudamatrix-export.json"

_RECORDS = r"(?:runs|bisects|fixes)/\d{8}-\d{6}-[0-9a-f]{6}"
_RESULTS = rf"{re.escape(RESULTS_MARKER)}|{_RECORDS}|reuse/(?:[a-z]+-)?[0-9a-f]{{32,}}\.json|(?:reuse/)?{DRAFT}"
_OUR_GITIGNORE = b"# Made by cudamatrix"
_TABLE = re.compile(
    rb"^(?:\xef\xbb\xbf)? {0,3}<!-- cudamatrix:start [^>\n]*>\s*?\n"
    rb"(?:(?!<!-- cudamatrix:start ).)*?"
    rb"^ {0,3}<!-- cudamatrix:end [^>\n]*>",
    re.MULTILINE | re.DOTALL,
)
# observers/files/pages.c must know each of these names.
_PAGE = re.compile(r"(?:.*/)?(?:readme[^/.]*(?:\.(?:txt|rst))?|[^/]*\.(?:md|mdx|markdown))", re.IGNORECASE)


def own_names(folder: Path, children: Collection[str], *, holds_results: bool) -> re.Pattern[str] | None:
    """Matches the paths below a folder that are ours. A project may keep files of its own beside them."""
    patterns = []
    if holds_results or RESULTS_MARKER in children:
        patterns.append(_RESULTS)
    if SITE_LEDGER in children and isinstance(written := read_cached_json(folder / SITE_LEDGER), dict):
        patterns += map(re.escape, (SITE_LEDGER, SITE_HISTORY, *written))
    if EXPORT_MANIFEST in children:
        patterns += map(re.escape, exported_names(folder))
    gitignore = folder / ".gitignore"
    if patterns and gitignore.is_file() and gitignore.read_bytes().startswith(_OUR_GITIGNORE):
        patterns.append(r"\.gitignore")
    return re.compile("|".join(patterns)) if patterns else None


def exported_names(folder: Path) -> set[str]:
    """What an export wrote in a folder, by its manifest. A name that leads out of the folder does not count."""
    match read_cached_json(folder / EXPORT_MANIFEST):
        case {"files": list(names)}:
            paths = (PurePosixPath(name) for name in names if isinstance(name, str))
            inside = (path for path in paths if path.parts and not path.is_absolute() and ".." not in path.parts)
            return {EXPORT_MANIFEST, *map(str, inside)}
    return set()


def may_hold_table(name: str) -> bool:
    return bool(_PAGE.fullmatch(name))


def without_table(page: bytes) -> bytes:
    """A page as it is both before and after `publish --readme`, which may also add empty lines to its end."""
    return _TABLE.sub(b"", page).rstrip()


def is_only_a_table(page: bytes) -> bool:
    """Whether `publish --readme` made the page."""
    return bool(page.strip()) and not without_table(page)


def without_comments(matrix: bytes) -> bytes:
    try:
        events = list(yaml.parse(matrix, yaml.SafeLoader))
    except yaml.YAMLError:
        return matrix
    return ascii(events).encode()
