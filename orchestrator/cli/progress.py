"""A run while it happens: a live table on a terminal, plain lines anywhere else."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from orchestrator.cli.start import warn
from orchestrator.execution.context import Listener
from orchestrator.matrix.model import Cell
from orchestrator.reports.terminal import plain, status_text
from orchestrator.reports.wording import duration, launches, totals
from orchestrator.store.records import Outcome

_QUIET_SECONDS = 15
_MOST_REUSED_LINES = 100


def is_live(console: Console) -> bool:
    return console.is_terminal and not console.is_dumb_terminal and not os.environ.get("CI")


def live(console: Console, display: RenderableType) -> Live:
    return Live(display, console=console, transient=True, refresh_per_second=4, redirect_stdout=False)


@contextmanager
def watching(console: Console, cells: int) -> Iterator[Listener]:
    if is_live(console):
        table = _LiveTable(console, cells)
        with live(console, table):
            yield table
    else:
        yield _Lines(console, cells)


@dataclass
class _Row:
    label: str
    started: float
    stage: str = ""
    detail: str = ""
    said: float = 0.0


class _Display(Listener):
    def __init__(self, console: Console, cells: int) -> None:
        self._console, self._cells = console, cells
        self._lock = threading.Lock()
        self._running: dict[str, _Row] = {}
        self._finished: list[Outcome] = []

    def working(self, cell: Cell, stage: str, detail: str) -> None:
        with self._lock:
            row = self._running.setdefault(cell.id, _Row(cell.label, time.monotonic()))
            is_new, row.stage, row.detail = row.stage != stage, stage, detail
        self._show(row, new_stage=is_new)

    def finished(self, outcome: Outcome) -> None:
        with self._lock:
            self._running.pop(outcome.id, None)
            self._finished.append(outcome)
            count = f"[{len(self._finished)}/{self._cells}] "
        where = f" at {outcome.stage}" if outcome.stage else ""
        cost = " (reused)" if outcome.cached else "" if outcome.status == "skip" else f" in {duration(outcome.seconds)}"
        if outcome.cached and self._cells > _MOST_REUSED_LINES:
            return
        seen = f", {launches(outcome)}" if outcome.kernels else ""
        line = Text.assemble(count, plain(outcome.label), ": ", status_text(outcome), where, cost, seen)
        self._console.print(line, soft_wrap=True)

    def notice(self, text: str) -> None:
        warn(self._console, text)

    def _show(self, row: _Row, *, new_stage: bool) -> None:
        pass


class _Lines(_Display):
    def _show(self, row: _Row, *, new_stage: bool) -> None:
        """Source and environment are usually found at once, so they get a line only when they take time."""
        now = time.monotonic()
        is_step = row.stage not in ("source", "environment")
        if (new_stage and is_step) or (row.detail and now - row.started > 1 and now - row.said > _QUIET_SECONDS):
            row.said = now
            detail = f" ({row.detail[:120]})" if row.detail else ""
            self._console.print(plain(f"{row.label}: {row.stage}{detail}"), soft_wrap=True)


class _LiveTable(_Display):
    def __rich__(self) -> RenderableType:
        with self._lock:
            rows, finished = list(self._running.values()), list(self._finished)
        table = Table(box=None, expand=True, pad_edge=False, header_style="dim")
        table.add_column("cell", no_wrap=True, max_width=max(20, self._console.width // 2))
        table.add_column("stage", width=11)
        table.add_column("time", width=6, justify="right")
        table.add_column("", no_wrap=True, ratio=1)
        for row in rows[: max(1, self._console.height - 4)]:
            elapsed = duration(time.monotonic() - row.started)
            table.add_row(plain(row.label), plain(row.stage, "cyan"), elapsed, plain(row.detail, "dim"))
        summary = f"{len(finished)} of {self._cells} done" + (f": {totals(finished)}" if finished else "")
        return Group(Text(), table, Text(summary, "bold"))
