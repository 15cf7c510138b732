"""A run as GitHub's Markdown, and the escapes that keep any text from being read as Markdown."""

import os
import re
from collections.abc import Iterable, Iterator

from orchestrator.reports.model import Report
from orchestrator.reports.wording import cause_lines, legend, notes, status_sign, status_word, troubles
from orchestrator.store.records import Outcome
from orchestrator.support.text import printable

# GitHub drops a larger step summary whole, with what other commands of the step have put in it.
_MAX_SUMMARY_BYTES = 1 << 20
_MIN_FREE_BYTES = 1000
_NOTE_BYTES = 200


def markdown(report: Report) -> str:
    return "".join(_pieces(report.for_visitors))


def write_step_summary(report: Report) -> str | None:
    """Appends the report to the step summary of GitHub Actions, less the rows and paragraphs that do not fit.

    Returns what went wrong, if anything, as that must not change the run's verdict.
    """
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return None
    try:
        with open(name, "ab") as file:
            if (free := _MAX_SUMMARY_BYTES - file.tell() - 2) < _MIN_FREE_BYTES:
                return "The step summary is full, so the table is not in it."
            file.write(b"\n")
            for piece in map(str.encode, _pieces(report.published)):
                free -= len(piece)
                if free < _NOTE_BYTES:
                    file.write(b"\nThe rest does not fit here. `cudamatrix report --format html` has all of it.\n")
                    break
                file.write(piece)
    except OSError as error:
        return f"Cannot write the step summary: {error}."
    return None


def text(value: str) -> str:
    """Plain text, safe in a table too. `@name` and `#1` would notify people and link issues, so they are split."""
    escaped = re.sub(r"([\\`*_\[\]|~$])", r"\\\1", printable(value))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"(?:@|(?<!&)#)(?=\w)", "\\g<0>\u200b", escaped)


def code(value: str) -> str:
    """Inline code. It is not safe in a table."""
    ticks = _fence(value, 1)
    padding = " " if "`" in value else ""
    return f"{ticks}{padding}{printable(value)}{padding}{ticks}" if value else ""


def block(lines: list[str], language: str = "") -> str:
    body = "\n".join(map(printable, lines))
    return f"{_fence(body, 3)}{language}\n{body}\n{_fence(body, 3)}"


def _fence(value: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", value))])


def _pieces(report: Report) -> Iterator[str]:
    run = report.run
    yield f"### {text(run.matrix)}: {report.summary}\n"
    yield from _list(map(text, report.findings))
    yield "\n" + " ".join(f"{name.capitalize()}: {text(value)}." for name, value in report.facts.items()) + "\n"
    if report.layout.shared:
        yield f"\nEvery cell has {code(report.layout.shared)}.\n"
    if comparison := report.comparison:
        yield f"\n**Against run {text(comparison.against)}**" + ("\n" if comparison.groups else ": no change.\n")
        yield from _list(map(text, comparison.notes))
        for title, changes in comparison.groups.items():
            yield f"\n{title}:\n"
            yield from _list(f"{code(change.label)}: {text(change.summary())}" for change in changes)
    if run.cells:
        header = report.layout.header
        yield "\n" + _row(map(text, header)) + _row(["---"] * len(header))
        for labels, cells in report.layout.rows:
            yield _row([*map(text, labels), *(_status(report, cell) if cell else "" for cell in cells)])
        yield "\n" + "; ".join(f"{sign} {word}: {meaning}" for sign, word, meaning in legend(run)) + ".\n"
    skips = dict.fromkeys(f"skip: {cell.reason}" for cell in run.cells if cell.status == "skip" and cell.reason)
    yield from _list(map(text, [*notes(run), *skips]))
    for cell, *alike in troubles(run):
        others = f", and {len(alike)} more" if alike else ""
        cause = block(cause_lines(cell.diagnosis) if cell.diagnosis else [])
        yield f"\n**{status_word(cell)}** at {cell.stage}: {code(cell.label)}{others}\n\n{cause}\n"
    for title, (lines, language) in report.ranges.offers.items():
        yield f"\n<details><summary>{title}</summary>\n\n{block(lines, language)}\n\n</details>\n"


def _status(report: Report, cell: Outcome) -> str:
    word = f"{status_sign(cell)} {status_word(cell)}"
    return ", ".join([word if cell.as_expected else f"**{word}**", *map(text, report.remarks[cell.id])])


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _list(items: Iterable[str]) -> Iterator[str]:
    for number, item in enumerate(items):
        yield f"- {item}\n" if number else f"\n- {item}\n"
