"""Rewrites the marked blocks of a Markdown file, one for each matrix, and keeps every other byte."""

import codecs
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from orchestrator.errors import InputError
from orchestrator.publishing.selection import Selection
from orchestrator.reports.markdown import markdown, text
from orchestrator.reports.model import Report
from orchestrator.reports.privacy import short_id
from orchestrator.reports.wording import summary_counts
from orchestrator.support.files import remove_abandoned_drafts, replacing

START, END = "<!-- cudamatrix:start -->", "<!-- cudamatrix:end -->"

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_MARK = re.compile(r"\ufeff? {0,3}<!-- cudamatrix:(?P<side>start|end) (?P<name>[^>]*)-->\s*")
_OWNER = re.compile(r"<!-- cudamatrix:matrix ([^>]*) -->")
_HEADING = re.compile(r"\s*### (?P<matrix>.*): (?P<totals>\d+ [a-z]+[^:\r\n]*)")
_EXPLORED = re.compile(r"<!-- cudamatrix:explored ([a-z ]+) -->")  # with the stages that failed
_FAILING = re.compile(r"<!-- cudamatrix:failing ([^>]*) -->")


@dataclass(frozen=True)
class _Block:
    """The lines between two marks."""

    name: str  # in its first mark. One block may have none
    start: int  # the index of that mark's line
    end: int
    content: str

    @property
    def matrix(self) -> str | None:
        """The name of the matrix that it belongs to. An unnamed block states that inside, once it has a table."""
        owner = _OWNER.search(self.content)
        return self.name or (unquote(owner[1]) if owner else None)

    @property
    def title(self) -> str | None:
        """Its matrix's name or, for a table that has only its heading to tell by, that name as Markdown."""
        heading = _HEADING.match(self.content)
        return self.matrix or (heading["matrix"] if heading else None)

    def belongs_to(self, matrix: str) -> bool:
        return self.matrix == matrix if self.matrix else self.title == text(matrix)


def tables_for(readme: Path, chosen: Selection, *, is_named: bool) -> dict[str, str]:
    """The new content of blocks, by their names. A block stays with its matrix, and is never lost by surprise.

    A matrix gets its first block if its run was named, or if it ran last and the file shows no table.
    """
    if not chosen.runs:
        raise InputError("--readme takes a run's table, and there is only a bisect. Name a run.")
    blocks = _blocks(_LINE.findall(_read(readme)[0]), readme)
    places = {block: matrix for block in blocks for matrix in chosen.matrices if block.belongs_to(matrix)}
    homeless = [matrix for matrix in chosen.matrices if matrix not in places.values()]
    free = next((block for block in blocks if not block.title), None)
    if homeless and (free or is_named or not blocks):
        first = homeless.pop(0)
        places[free or _Block(first if blocks else "", 0, 0, "")] = first
    stale = "" if is_named else ", ".join(str(block.title) for block in blocks if block not in places)
    if not places:
        raise InputError(
            f"{readme} shows the table of {stale}, and {chosen.results} has no finished run of that. "
            f"Run it, or add another table: {_command(homeless[0], readme)}"
        )
    if stale:
        chosen.warnings.append(f"{readme} keeps its table of {stale}, as {chosen.results} has no finished run of that.")
    chosen.warnings.extend(
        f"{readme} has no table of {each}. To add one: {_command(each, readme)}" for each in homeless
    )
    return {block.name: _table(block, matrix, chosen, readme) for block, matrix in places.items()}


def update_readme(path: Path, tables: Mapping[str, str]) -> bool:
    """Puts each table in the block of that name, which is appended if need be. Returns whether the file changed."""
    before, encoding, errors = _read(path)
    after = before
    for name, table in tables.items():
        after = _with_block(after, name, table, path)
    path = Path(os.path.realpath(path))  # a link stays a link
    try:
        remove_abandoned_drafts(path.parent.glob(".*.tmp"))
        if after != before:
            with replacing(path) as draft:
                draft.write_bytes(after.encode(encoding, errors))
                if path.exists():
                    shutil.copymode(path, draft)
    except (OSError, UnicodeError) as error:
        raise _cannot_update(path, error) from None
    return after != before


def _table(block: _Block, matrix: str, chosen: Selection, readme: Path) -> str:
    """A matrix's table, with comments that tell a later `publish` whose it is and what it must not hide."""
    report = chosen.table(chosen.standing(matrix))
    comments = {} if block.name else {"matrix": _in_comment(matrix)}
    if report.run.is_partial:
        heading = _HEADING.match(block.content)
        if heading and summary_counts(heading["totals"], "fail") and not _covers_failures(report, block.content):
            raise InputError(
                f"{readme} shows a failing cell, and {chosen.results} has only a part of {matrix}, which could hide "
                "it. Run the whole matrix and publish again, or empty the block first."
            )
        comments["failing"] = " ".join(short_id(cell.id) for cell in report.run.cells if cell.status == "fail")
        comments["explored"] = " ".join(sorted(report.run.failed_stages)) if report.run.exploration else ""
    return markdown(report) + "".join(f"\n<!-- cudamatrix:{key} {said} -->\n" for key, said in comments.items() if said)


def _read(path: Path) -> tuple[str, str, str]:
    """The file's text, with the encoding and the error handler that turn it back into the same bytes."""
    try:
        content = path.read_bytes() if path.exists() else b""
        encoding = _WIDE.get(content[:2], "utf-8")
        errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
        return content.decode(encoding, errors), encoding, errors
    except (OSError, UnicodeError) as error:
        raise _cannot_update(path, error) from None


def _with_block(page: str, name: str, table: str, path: Path) -> str:
    newline = next((each for each in ("\r\n", "\n", "\r") if each in page), "\n")
    body = f"\n{table}\n".replace("\n", newline)
    lines = _LINE.findall(page)
    for block in _blocks(lines, path):
        if block.name == name:
            return "".join([*lines[: block.start + 1], body, *lines[block.end :]])
    if fence := _marks(lines)[1]:
        raise InputError(
            f"{path}:{fence}: this code block is never closed, so a table after it would not show. Close it."
        )
    if page and not page.endswith(newline * 2):
        page += newline if page.endswith(newline[-1]) else newline * 2
    start, end = (mark.replace(" -->", f" {_in_comment(name)} -->") if name else mark for mark in (START, END))
    return f"{page}{start}{newline}{body}{end}{newline}"


def _blocks(lines: list[str], path: Path) -> list[_Block]:
    blocks: dict[str, _Block] = {}
    marks = iter(_marks(lines)[0])
    for start, side, name in marks:
        end, other_side, other_name = next(marks, (start, "", ""))
        if (side, other_side) != ("start", "end") or other_name not in ("", name):
            raise InputError(
                f"{path}:{end + 1}: the marks do not pair up, so nothing was changed. "
                f"Keep one line {START}, and after it one line {END}. Each may end in the same matrix's name."
            )
        if name in blocks:
            raise InputError(
                f"{path}:{start + 1}: the block at line {blocks[name].start + 1} has the same mark, so nothing was "
                "changed. Give each block its matrix's name, as in <!-- cudamatrix:start NAME -->."
            )
        blocks[name] = _Block(name, start, end, "".join(lines[start + 1 : end]))
    return list(blocks.values())


def _marks(lines: list[str]) -> tuple[list[tuple[int, str, str]], int | None]:
    """Each mark's index, side and name, and the line of a code block that is left open. Marks in code do not count."""
    marks: list[tuple[int, str, str]] = []
    fence, opened = "", None
    for index, line in enumerate(lines):
        found = _FENCE.match(line.lstrip("\ufeff"))
        if fence:
            if found and found[1].startswith(fence) and not found[2].strip():
                fence, opened = "", None
        elif found and not (found[1][0] == "`" and "`" in found[2]):
            fence, opened = found[1], index + 1
        elif mark := _MARK.fullmatch(line):
            marks.append((index, mark["side"], unquote(mark["name"].strip())))
    return marks, opened


def _in_comment(name: str) -> str:
    """A name in ASCII that can neither end a comment nor be trimmed."""
    return quote(name, safe="+", errors="replace").replace("--", "-%2D")


def _covers_failures(report: Report, block: str) -> bool:
    """Whether a report has verdicts on all the failing cells that the partial table in the block lists."""
    if (explored := _EXPLORED.search(block)) and report.run.settles(explored[1].split()):
        return True
    listed = _FAILING.search(block)
    judged = {short_id(cell.id) for cell in report.run.cells if cell.status in ("pass", "fail")}
    return listed is not None and judged.issuperset(listed[1].split())


def _command(matrix: str, readme: Path) -> str:
    return shlex.join(["cudamatrix", "publish", matrix, "--readme", str(readme)])


def _cannot_update(path: Path, error: Exception) -> InputError:
    return InputError(f"{path}: cannot update it ({error}). Name a text file that you may write to.")
