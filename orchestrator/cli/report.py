import io
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import options
from orchestrator.cli import options as layout
from orchestrator.cli.output import make_console, print_document
from orchestrator.errors import InputError

if TYPE_CHECKING:
    from orchestrator.reports.model import Report


class Format(str, Enum):
    table = "table"
    md = "md"
    html = "html"
    json = "json"
    csv = "csv"
    junit = "junit"
    svg = "svg"


_BY_SUFFIX = {f".{each.value}": each for each in Format} | {".xml": Format.junit, ".htm": Format.html}


def report(
    run: layout.RunName = None,
    chosen: Annotated[Format | None, typer.Option("--format", help="Default: by --output's suffix, or table.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write it here.")] = None,
    against: Annotated[
        str | None, typer.Option("--against", metavar="RUN", help="Show what changed since this run, or `previous`.")
    ] = None,
    rows: layout.Rows = None,
    columns: layout.Columns = None,
    results: options.ResultsFolder = options.DEFAULT_RESULTS,
    as_json: options.Json = False,
) -> None:
    """Show a stored run or bisect, in any format."""
    from orchestrator.reports.changes import compare
    from orchestrator.reports.formats import FORMATS, render
    from orchestrator.reports.model import Report
    from orchestrator.reports.terminal import print_report
    from orchestrator.store.lookup import find_stored
    from orchestrator.store.records import Run

    if as_json and chosen not in (None, Format.json):
        raise InputError("--json and --format disagree. Give one of them.")
    kind = Format.json if as_json else chosen or _BY_SUFFIX.get(output.suffix.lower() if output else "", Format.table)
    stored, store = find_stored(results, run)
    if against and not isinstance(stored, Run):
        raise InputError(f"--against compares runs, and {stored.id} is a bisect. Name a run.")
    if not isinstance(stored, Run):
        return _deliver(render(stored, store.folder, "md" if kind is Format.table else kind.value), output)
    shown = Report.of(stored, store.folder, layout.axes(rows), layout.axes(columns))
    if against:
        earlier, _ = find_stored(results, against, before=stored)
        if not isinstance(earlier, Run):
            raise InputError(f"--against: {against!r} is a bisect. Name a run.")
        shown = replace(shown, comparison=compare(earlier, stored))
    if kind is Format.table and not output:
        return print_report(make_console(as_json=False), shown)
    return _deliver(_table(shown) if kind is Format.table else FORMATS[kind.value](shown), output)


def _table(shown: "Report") -> str:
    from rich.console import Console

    from orchestrator.reports.terminal import print_report

    print_report(Console(file=(text := io.StringIO()), width=200, color_system=None), shown)
    return text.getvalue()


def _deliver(text: str, output: Path | None) -> None:
    from orchestrator.support.files import write_bytes

    if not output or str(output) == "-":
        return print_document(text)
    try:
        if output.exists() and not output.is_file():  # a pipe or a device cannot be replaced
            output.write_bytes(text.encode())
        else:
            write_bytes(output.resolve(), text.encode())
    except OSError as error:
        raise InputError(f"{output}: cannot write the report ({error.strerror}). Name another --output.") from None
    return None
