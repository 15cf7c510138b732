"""A run on a terminal: the findings, the grid, then each failure with its cause."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from orchestrator.reports.model import Report
from orchestrator.reports.wording import (
    PART,
    cause_lines,
    launch_counts,
    look,
    notes,
    only_builds,
    progress,
    status_word,
    totals,
    troubles,
)
from orchestrator.store.records import Outcome, Run
from orchestrator.support.text import counted, printable

_STYLES = {"pass": "green", "built": "cyan", "fail": "red", "error": "magenta", "skip": "dim", "known": "yellow"}
_MAX_BOXED_ROWS = 100


def plain(text: str, style: str = "") -> Text:
    """Text that rich reads no markup in."""
    return Text(printable(text), style)


def status_text(outcome: Outcome) -> Text:
    return Text(status_word(outcome), _STYLES[look(outcome)] + ("" if outcome.as_expected else " bold"))


def print_report(console: Console, report: Report, bisects: Sequence[str] = ()) -> None:
    run, results = report.run, report.results

    def say(*parts: Text | str) -> None:
        console.print(Text.assemble(*(plain(p) if isinstance(p, str) else p for p in parts)), soft_wrap=True)

    say()
    say(plain(run.matrix, "bold"), f"  {report.layout.shared}" if report.layout.shared else "")
    causes = {text: found.cause for text, found in report.ranges.sentences if found and found.cause}
    for finding in report.findings:
        say(finding)
        if finding in causes:
            say(plain(f"  {causes[finding].line}", "dim"))
    if run.cells:
        is_long = len(report.layout.rows) > _MAX_BOXED_ROWS
        console.print(_lines(report) if is_long else _grid(report), soft_wrap=is_long)
    say(plain("; ".join(report.facts.values()), "dim"))
    for title, (lines, _) in report.ranges.offers.items():
        say()
        say(plain(f"{title}:", "bold"))
        for line in lines:
            say(line)
    for cell, *alike in troubles(run):
        say()
        others = f", and {len(alike)} more with the same cause" if alike else ""
        say(status_text(cell), f" at {cell.stage}: ", plain(cell.label, "bold"), others)
        for line in _details(cell, results):
            say(f"  {line}")
    for cell in run.cells:
        if not cell.as_expected and not cell.diagnosis:
            say()
            say(status_text(cell), ": ", plain(cell.label, "bold"), " is in known_failures, and did not fail.")
    if comparison := report.comparison:
        say()
        say(plain(f"Against run {comparison.against}", "bold"), "" if comparison.groups else ": no change.")
        for note in comparison.notes:
            say(note)
        for title, changes in comparison.groups.items():
            say(f"{title}:")
            for change in changes:
                say("  ", plain(change.label, "bold"), f": {change.summary()}")
    say()
    for line in _notes(run):
        say(line)
    for command in bisects:
        say("To find the change: ", plain(command, "bold"))
    reused = sum(cell.cached for cell in run.cells)
    extra = (f" ({PART})" if run.is_partial else "") + (f"; {reused} reused" if reused else "")
    say(plain(totals(run.cells), "bold"), extra, f". Results: {results}/runs/{run.id}")


def report_text(report: Report) -> str:
    """What the terminal would show, for a file."""
    print_report(Console(file=(text := io.StringIO()), width=200, color_system=None), report)
    return text.getvalue()


def _grid(report: Report) -> Table:
    table = Table(box=box.SQUARE)
    for heading in report.layout.header:
        table.add_column(plain(heading), overflow="fold")
    for row in _rows(report, "\n"):
        table.add_row(*row)
    return table


def _lines(report: Report) -> Text:
    """The grid with no box, which is far quicker to lay out."""
    rows = [[plain(heading, "bold") for heading in report.layout.header], *_rows(report, ", ")]
    widths = [max(cell.cell_len for cell in column) + 2 for column in zip(*rows, strict=True)]
    text = Text()
    for row in rows:
        for cell, width in zip(row, widths, strict=True):
            text.append(cell).append(" " * (width - cell.cell_len))
        text.append("\n")
    return text


def _rows(report: Report, separator: str) -> Iterator[list[Text]]:
    """The texts of each row. `separator` goes between a status and each remark on it."""

    def result(cell: Outcome) -> Text:
        return Text(separator).join([status_text(cell), *(plain(remark, "dim") for remark in report.remarks[cell.id])])

    for labels, cells in report.layout.rows:
        yield [*map(plain, labels), *(result(cell) if cell else Text() for cell in cells)]


def _details(cell: Outcome, results: Path) -> list[str]:
    cause = cell.diagnosis
    if not cause:
        return []
    lines = [f"{cause.category.value}: {cause.line}", *cause_lines(cause)[1:]]
    if cell.kernels:
        lines.append(", ".join(launch_counts(cell)))
    if cell.repeats:
        lines.append(f"failed {cell.repeats.failures} of {cell.repeats.runs} times")
    if cell.known_failure and cell.status == "fail" and not cell.as_expected:
        lines.append("known_failures lists this cell, but for another failure")
    if cause.hint:
        lines.append(f"hint: {cause.hint}")
    if cell.log:
        lines.append(f"log: {results / cell.log}" + (f":{cause.line_number}" if cause.line_number else ""))
    return lines


def _notes(run: Run) -> list[str]:
    lines = [f"{cell.label}: skipped, {cell.reason}" for cell in run.cells if cell.status == "skip"]
    lines += notes(run)
    counts = [cell.compiles for cell in run.cells if cell.compiles and not cell.cached]
    lines += dict.fromkeys(f"Built without the compiler cache: {each.note}." for each in counts if each.note)
    if hits := sum(each.cached for each in counts):
        lines.append(f"{hits} of {sum(each.total for each in counts)} compiler calls came from the cache.")
    if kept := [each for cell in run.cells for each in cell.artifacts]:
        lines.append(f"Kept {counted(len(kept), 'artifact')} ({decimal(sum(each.size for each in kept))}).")
    lines += map(str, run.host_troubles)
    if gpus := dict.fromkeys(cell.gpu for cell in run.cells if cell.gpu):
        lines.append(f"Smoke steps ran on {', '.join(gpus)}.")
    if only_builds(run):
        lines.append("The matrix has no smoke step, so no kernel was run.")
    if not run.finished:
        lines.append(f"Interrupted after {progress(run)}. Run it again to go on.")
    return lines
