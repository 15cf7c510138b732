"""Rewrites one marked block of a Markdown file, and keeps every other byte."""

import codecs
import os
import re
import shutil
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.publishing.selection import Selection
from orchestrator.reports.markdown import markdown, text
from orchestrator.reports.model import Report
from orchestrator.reports.privacy import short_id
from orchestrator.reports.wording import is_partial, summary_counts
from orchestrator.support.files import read_or_empty, remove_abandoned_drafts, replacing

START, END = "<!-- cudamatrix:start -->", "<!-- cudamatrix:end -->"

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_HEADING = re.compile(r"\s*### (?P<matrix>.*): (?P<totals>\d+ [a-z]+[^:\r\n]*)")
_FAILING = re.compile(r"<!-- cudamatrix:failing ([^>]*) -->")


def table_for(readme: Path, chosen: Selection, *, is_named: bool) -> str:
    """The table that the block is to show. The one that is there is never lost by surprise.

    Unless a run is named, a block stays with the matrix that it shows.
    """
    if not chosen.runs:
        raise InputError("--readme takes a run's table, and there is only a bisect. Name a run.")
    block = _read_block(readme)
    heading = _HEADING.match(block)
    shown = [name for name in chosen.matrices if heading and text(name) == heading["matrix"]]
    if heading and not shown and not is_named:
        raise InputError(
            f"{readme} shows the table of {heading['matrix']}, and {chosen.results} has no finished run of that. "
            f"Run it, or name another to show: cudamatrix publish {chosen.matrices[0]} --readme {readme}"
        )
    matrix = (shown or chosen.matrices)[0]
    if len(chosen.matrices) > 1:
        chosen.warnings.append(f"{readme} gets the table of {matrix}. For another matrix, give its name to `publish`.")
    report = chosen.table(chosen.standing(matrix))
    if not is_partial(report.run):
        return markdown(report)
    if heading and shown and summary_counts(heading["totals"], "fail") and not _covers_failures(report, block):
        raise InputError(
            f"{readme} shows a failing cell, and {chosen.results} has only a part of {matrix}, which could hide it. "
            "Run the whole matrix and publish again, or empty the block first."
        )
    failing = " ".join(short_id(cell.id) for cell in report.run.cells if cell.status == "fail")
    return markdown(report) + (f"\n<!-- cudamatrix:failing {failing} -->\n" if failing else "")


def update_readme(path: Path, table: str) -> bool:
    """Puts the table in the block, which is appended if there is none. Returns whether the file changed."""
    path = Path(os.path.realpath(path))  # a link stays a link
    try:
        before = path.read_bytes() if path.exists() else b""
        encoding = _WIDE.get(before[:2], "utf-8")
        errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
        after = _with_block(before.decode(encoding, errors), table, path).encode(encoding, errors)
        remove_abandoned_drafts(path.parent.glob(".*.tmp"))
        if after != before:
            with replacing(path) as draft:
                draft.write_bytes(after)
                if path.exists():
                    shutil.copymode(path, draft)
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: cannot update it ({error}). Name a text file that you may write to.") from None
    return after != before


def _read_block(path: Path) -> str:
    """What is between the marks now, if anything."""
    content = read_or_empty(path)
    lines = _LINE.findall(content.decode(_WIDE.get(content[:2], "utf-8"), "replace"))
    marks, _ = _marks(lines)
    return "".join(lines[marks[0][0] + 1 : marks[1][0]]) if [mark for _, mark in marks] == [START, END] else ""


def _with_block(text: str, table: str, path: Path) -> str:
    newline = next((each for each in ("\r\n", "\n", "\r") if each in text), "\n")
    body = f"\n{table}\n".replace("\n", newline)
    lines = _LINE.findall(text)
    marks, fence = _marks(lines)
    if not marks and fence:
        raise InputError(
            f"{path}:{fence}: this code block is never closed, so a table after it would not show. Close it."
        )
    if not marks:
        if text and not text.endswith(newline * 2):
            text += newline if text.endswith(newline[-1]) else newline * 2
        return f"{text}{START}{newline}{body}{END}{newline}"
    if [mark for _, mark in marks] != [START, END]:
        raise InputError(
            f"{path}:{marks[-1][0] + 1}: the marks do not pair up, so nothing was changed. "
            f"Keep one line {START}, and after it one line {END}."
        )
    return "".join([*lines[: marks[0][0] + 1], body, *lines[marks[1][0] :]])


def _marks(lines: list[str]) -> tuple[list[tuple[int, str]], int | None]:
    """Each mark and its index, and the line of a code block that is left open. A mark in code is only an example."""
    marks: list[tuple[int, str]] = []
    fence, opened = "", None
    for index, line in enumerate(lines):
        found = _FENCE.match(line)
        if fence:
            if found and found[1].startswith(fence) and not found[2].strip():
                fence, opened = "", None
        elif found and not (found[1][0] == "`" and "`" in found[2]):
            fence, opened = found[1], index + 1
        elif (bare := line.lstrip("\ufeff").strip()) in (START, END) and not line.startswith(("    ", "\t")):
            marks.append((index, bare))
    return marks, opened


def _covers_failures(report: Report, block: str) -> bool:
    """Whether a report has verdicts on all the failing cells that the partial table in the block lists."""
    listed = _FAILING.search(block)
    judged = {short_id(cell.id) for cell in report.run.cells if cell.status in ("pass", "fail")}
    return listed is not None and judged.issuperset(listed[1].split())
