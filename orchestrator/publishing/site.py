"""A static site. It keeps its own list of pages, so its history outlives any results folder."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from orchestrator.errors import ExitCode, InputError
from orchestrator.publishing.logs import public_log
from orchestrator.reports.bisect import headline
from orchestrator.reports.html import Entry, bisect_page, index_page, run_page
from orchestrator.reports.model import Report
from orchestrator.reports.svg import svg
from orchestrator.reports.words import totals
from orchestrator.store.bisects import Bisect
from orchestrator.store.records import Run
from orchestrator.support.files import as_json, remove_abandoned_drafts, write_bytes
from orchestrator.support.text import printable

HISTORY = "cudamatrix-history.json"
# Our index.html and .nojekyll would put a site that starts from one of these out of sight.
_FRONT_PAGES = ("index.html", "index.md", "index.htm", "_config.yml")

_OUR_MARK = b'<meta name="generator" content="cudamatrix">'
_ENTRIES = TypeAdapter(list[Entry])


def site_files(
    history: bytes | None, reports: Sequence[Report], bisects: Sequence[Bisect], results: Path, *, logs: bool
) -> Iterator[tuple[str, bytes]]:
    """Each file that is new or may have changed, by its path in the site. `history` is the site's present list."""
    try:
        entries = {entry.href: entry for entry in _ENTRIES.validate_json(history or b"[]")}
    except ValidationError:
        raise InputError(
            f"The site's {HISTORY} is damaged. Restore it, or delete it to start the history anew."
        ) from None
    for report in reports:
        run, folder = report.run, f"runs/{_file_name(report.run.id)}"
        is_fine = run.exit_code is ExitCode.OK
        entry = Entry(
            "run", run.matrix, run.started, totals(run.cells), f"{folder}/index.html", is_fine, f"{folder}/table.svg"
        )
        if entry.href in entries and not logs:  # a finished run never changes
            continue
        entries[entry.href] = entry
        yield entry.href, run_page(replace(report, logs_at="logs/" if logs else None)).encode()
        yield entry.grid, svg(report).encode()
        for log, cause in ((results / cell.log, cell.diagnosis) for cell in run.cells if logs and cell.log):
            if log.is_file() and log.resolve().is_relative_to(results.resolve()):
                yield f"{folder}/logs/{log.name}", public_log(log, cause)
    for bisect in bisects:
        href = f"bisects/{_file_name(bisect.id)}/index.html"
        if href not in entries:
            entries[href] = Entry(
                "bisect", bisect.matrix, bisect.started, headline(bisect), href, bisect.exit_code == 0
            )
            yield href, bisect_page(bisect, results).encode()

    listed = sorted(entries.values(), key=lambda entry: (entry.date, entry.href), reverse=True)
    for report in reports:
        newest = [entry for entry in listed if entry.kind == "run"]
        own = f"runs/{_file_name(report.run.id)}/index.html"
        alike = [entry for entry in newest if entry.name == report.run.matrix]
        folders = [f"matrices/{_file_name(report.run.matrix)}/"] * (alike[0].href == own) + [""] * (
            newest[0].href == own
        )
        for folder in folders:
            yield f"{folder}badge.json", as_json(_badge(report.run))
            yield f"{folder}table.svg", svg(report).encode()
    yield ".nojekyll", b""
    yield "index.html", index_page(listed).encode()
    yield HISTORY, _ENTRIES.dump_json(listed, indent=1) + b"\n"


def history_of(place: object, read: Callable[[str], bytes | None]) -> bytes | None:
    """The list of pages, if there is one. Somebody else's site is refused."""
    if (history := read(HISTORY)) is None:
        for name in _FRONT_PAGES:
            if (content := read(name)) is not None and _OUR_MARK not in content:
                raise InputError(
                    f"{place} has its own {name}, which cudamatrix did not write, so nothing was changed. "
                    "Name another place."
                )
    return history


def read_history(folder: Path) -> bytes | None:
    return history_of(folder, lambda name: (folder / name).read_bytes() if (folder / name).is_file() else None)


def write_site(folder: Path, files: Iterator[tuple[str, bytes]]) -> bool:
    """Whether anything changed. The list of pages is written last, so a site that was cut short is completed later."""
    remove_abandoned_drafts(folder.rglob(".*.tmp"))
    changed = False
    for name, content in files:
        if not ((path := folder / name).is_file() and path.read_bytes() == content):
            write_bytes(path, content)
            changed = True
    return changed


def _badge(run: Run) -> dict[str, object]:
    """A shields.io endpoint. It is green only if no cell is merely built."""
    statuses = {cell.status for cell in run.cells}
    colour = {ExitCode.OK: "blue" if "built" in statuses else "yellow" if "fail" in statuses else "brightgreen"}
    colour |= {ExitCode.UNEXPECTED: "red"}
    return {
        "schemaVersion": 1,
        "label": printable(run.matrix),
        "message": totals(run.cells),
        "color": colour.get(run.exit_code, "orange"),
    }


def _file_name(name: str) -> str:
    if re.fullmatch(r"\w[\w.-]{0,80}", name, re.ASCII):
        return name
    return (
        f"{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:40]}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
    )
