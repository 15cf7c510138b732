"""Where a command's words and documents go."""

import json
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, TextIO

from orchestrator.support.text import printable

if TYPE_CHECKING:
    from rich.console import Console

_WIDTH_OF_A_FILE = 200


def make_console(*, as_json: bool) -> "Console":
    from rich.console import Console

    stream = sys.stderr if as_json else sys.stdout
    width = None if stream.isatty() or "COLUMNS" in os.environ else _WIDTH_OF_A_FILE
    console = Console(file=stream, width=width, markup=False, highlight=False, emoji=False)
    console.on_broken_pipe = lambda: _discard(stream)  # type: ignore[method-assign]
    return console


def print_fixes(console: "Console", commands: Sequence[str]) -> None:
    for command in commands:
        console.print(f"A known rewrite may mend this: {printable(command)}", soft_wrap=True)


def print_json(document: object) -> None:
    """Print a document. Indenting takes five times as long, so it is done only on a terminal."""
    print_text(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def print_text(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        _discard(sys.stdout)


def print_document(text: str) -> None:
    """Print text as UTF-8 and with its own line ends, whatever the locale."""
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    except BrokenPipeError:
        _discard(sys.stdout)


def _discard(stream: TextIO) -> None:
    """Drop further output: a reader that has left, as `head` does, must not stop a run or change its exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
