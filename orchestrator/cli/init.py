"""The `init` command."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from orchestrator.cli import options
from orchestrator.cli.output import print_document, print_json, print_text
from orchestrator.errors import InputError
from orchestrator.support.text import counted, printable

Folder = Annotated[Path, Argument(metavar="[FOLDER]", help="The project. Default: this folder.", show_default=False)]
Report = Annotated[
    str | None, Option("--from-report", metavar="FILE", help="Start from this bug report; - is standard input.")
]
Output = Annotated[
    str | None,
    Option("--output", "-o", metavar="FILE", help="Default: FOLDER/cudamatrix.yaml; - is standard output."),
]
Overwrite = Annotated[bool, Option("--force", help="Replace the file if it exists.")]

_KEPT_AT_EACH_END = 1 << 19


def init(
    folder: Folder = Path(),
    report: Report = None,
    output: Output = None,
    force: Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Write a first matrix for a project, or for a bug report."""
    from orchestrator.scaffold.draft import READ_FIRST, as_yaml, guesses, jobs_of
    from orchestrator.scaffold.from_project import draft_from_project
    from orchestrator.scaffold.from_report import draft_from_report

    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the project's folder, or a report with --from-report FILE.")
    file = None if output == "-" else Path(output or folder / "cudamatrix.yaml")
    if file and os.path.lexists(file) and not force:
        raise InputError(f"{file} exists already. Replace it with --force, or name another with --output FILE.")
    draft = draft_from_project(folder) if report is None else draft_from_report(_read(report), folder)
    cells = [{"id": job.cell.id, "axes": job.cell.axes, "warnings": job.warnings} for job in jobs_of(draft)]
    text = as_yaml(draft, file.parent if file else Path())
    guessed = guesses(draft)
    lines = [f"guessed {guess['key']} {guess['value']}: {guess['why']}" for guess in guessed] + [*draft.remarks[1:]]
    if draft.steps.is_from_report:
        lines += [READ_FIRST, f"  {draft.steps.build[0].text}"]
    if file:
        _write(file, text)
        name = shlex.quote(f"./{file}" if str(file).startswith("-") else str(file))
        lines = [f"Wrote {file}, with {counted(len(cells), 'cell')}.", *lines]
        lines.append(f"Read it, then: cudamatrix run {name}")
    summary = "\n".join(map(printable, lines))
    if file and not as_json:
        print_text(summary)
        return
    if summary:
        print(summary, file=sys.stderr)
    if as_json:
        print_json({"file": str(file) if file else None, "cells": cells, "guesses": guessed, "text": text})
    else:
        print_document(text)


def _read(report: str) -> str:
    """The report's text. Of a very long one, the two ends: people write above and below the log."""
    from orchestrator.cli.input_file import reading

    with reading(report, "report") as stream:
        head = stream.read(_KEPT_AT_EACH_END) + stream.readline(_KEPT_AT_EACH_END)
        tail = b""
        while chunk := stream.read(_KEPT_AT_EACH_END):
            tail = (tail + chunk)[-_KEPT_AT_EACH_END:]
    return (head + tail).decode(errors="replace")


def _write(file: Path, text: str) -> None:
    from orchestrator.support.files import write_bytes

    try:
        if file.exists() and not file.is_file():
            raise InputError(f"{file} is not a plain file. Name one with --output FILE, or - for standard output.")
        write_bytes(file, text.encode())
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. Name a file that you can write with --output FILE.") from None
