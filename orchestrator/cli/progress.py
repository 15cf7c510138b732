"""Shows a command while it runs: live on a terminal, and as plain lines anywhere else."""

import os
import sys
import threading
import time
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass

from rich.console import Console, Group, RenderableType, RichCast
from rich.live import Live
from rich.table import Table
from rich.text import Text

from orchestrator.bisection.driver import BisectListener
from orchestrator.bisection.model import Question
from orchestrator.execution.request import Listener
from orchestrator.execution.shell_tools import INSTALL_ARTIFACTS
from orchestrator.matrix.model import Cell, Matrix
from orchestrator.reports.bisect import short
from orchestrator.reports.terminal import plain, status_text
from orchestrator.reports.wording import duration, launch_counts, totals
from orchestrator.store.bisects import Probe
from orchestrator.store.records import Outcome
from orchestrator.support.text import counted, printable

_QUIET_SECONDS = 15
_MAX_REUSED_LINES = 100
_STYLES = {"good": "green", "bad": "red", "skip": "yellow"}


class Display(Listener, ExitStack):
    """Prints a command's warnings, and what it starts. Use it in a `with` block, whose end removes a live view."""

    def __init__(self, console: Console, work: str, *, uses_ray: bool = False) -> None:
        super().__init__()
        self.console, self._work = console, work
        self.is_live = console.is_terminal and not console.is_dumb_terminal and not os.environ.get("CI")
        if uses_ray:  # it prints its warnings to standard output, which may be kept for a document
            self.enter_context(redirect_stdout(sys.stderr))

    def started(self, matrix: Matrix, hosts: str) -> None:
        self.console.print(plain(f"{matrix.name}: {self._work} on {hosts}"), soft_wrap=True)
        if self.is_live and isinstance(self, RichCast):
            live = Live(self, console=self.console, transient=True, refresh_per_second=4, redirect_stdout=False)
            self.enter_context(live)

    def notice(self, text: str) -> None:
        self.console.print(plain(text, "yellow"), soft_wrap=True)


class ShellDisplay(Display):
    """Shows a shell's preparation on a status line."""

    def __init__(self, console: Console, cell: Cell) -> None:
        super().__init__(console, f"a shell in {cell.label}")
        self.status = console.status("preparing")

    def working(self, cell: Cell, stage: str, detail: str) -> None:
        self.status.update(plain(f"{stage}: {detail}" if detail else stage))

    def print_steps(self, matrix: Matrix) -> None:
        """Prints the steps unwrapped and with their tabs, so that they can be pasted."""
        heading = "No step has run. All that you change here is removed when you leave. The steps are:"
        self.console.print(heading, soft_wrap=True)
        for step in matrix.steps:
            self.console.print(f"# {step.name}", style="bold")
            for line in (line for command in step.commands for line in command.splitlines()):
                print("\t".join(map(printable, line.split("\t"))), file=self.console.file, flush=True)
            if step.name == "build" and matrix.artifacts:
                self.console.print(INSTALL_ARTIFACTS)


@dataclass
class _Row:
    """A cell that is running."""

    label: str
    started: float
    stage: str = ""
    detail: str = ""
    printed: float = 0.0


class RunDisplay(Display):
    """A line for each cell that finishes. Those that run are in a live table, or else get a line for each step."""

    def __init__(self, console: Console, cells: int, *, uses_ray: bool, at_most: bool = False) -> None:
        super().__init__(console, ("at most " if at_most else "") + counted(cells, "cell"), uses_ray=uses_ray)
        self._cells = cells
        self._lock = threading.Lock()
        self._running: dict[str, _Row] = {}
        self._finished: list[Outcome] = []

    def working(self, cell: Cell, stage: str, detail: str) -> None:
        with self._lock:
            row = self._running.setdefault(cell.id, _Row(cell.label, time.monotonic()))
            is_new_step = row.stage != stage and stage not in ("source", "environment")
            row.stage, row.detail = stage, detail
        # Source and environment are usually found at once, so they get a line only when they take time.
        now = time.monotonic()
        is_slow = detail and now - row.started > 1 and now - row.printed > _QUIET_SECONDS
        if not self.is_live and (is_new_step or is_slow):
            row.printed = now
            shown = f" ({detail[:120]})" if detail else ""
            self.console.print(plain(f"{row.label}: {stage}{shown}"), soft_wrap=True)

    def finished(self, outcome: Outcome) -> None:
        with self._lock:
            self._running.pop(outcome.id, None)
            self._finished.append(outcome)
            count = f"[{self._progress(len(self._finished), '/')}] "
        if outcome.cached and self._cells > _MAX_REUSED_LINES:
            return
        where = f" at {outcome.stage}" if outcome.stage else ""
        cost = " (reused)" if outcome.cached else f" in {duration(outcome.seconds)}"
        if outcome.status == "skip":
            cost = ""
        seen = "".join(f", {count}" for count in launch_counts(outcome))
        line = Text.assemble(count, plain(outcome.label), ": ", status_text(outcome), where, cost, seen)
        self.console.print(line, soft_wrap=True)

    def __rich__(self) -> RenderableType:
        with self._lock:
            rows, finished = list(self._running.values()), list(self._finished)
        table = Table(box=None, expand=True, pad_edge=False, header_style="dim")
        table.add_column("cell", no_wrap=True, max_width=max(20, self.console.width // 2))
        table.add_column("stage", width=11)
        table.add_column("time", width=6, justify="right")
        table.add_column("", no_wrap=True, ratio=1)
        for row in rows[: max(1, self.console.height - 4)]:
            elapsed = duration(time.monotonic() - row.started)
            table.add_row(plain(row.label), plain(row.stage, "cyan"), elapsed, plain(row.detail, "dim"))
        summary = f"{self._progress(len(finished), ' of ')} done" + (f": {totals(finished)}" if finished else "")
        return Group(Text(), table, Text(summary, "bold"))

    def _progress(self, done: int, separator: str) -> str:
        return f"{done}{separator}{self._cells}"


class ExploreDisplay(RunDisplay):
    """As for a run, but how many cells will be run is not known."""

    def __init__(self, console: Console, cells: int, *, uses_ray: bool) -> None:
        super().__init__(console, cells, uses_ray=uses_ray)
        self._work = f"exploring {self._work}"

    def _progress(self, done: int, separator: str) -> str:
        return str(done)


class BisectDisplay(Display, BisectListener):
    """A line for each probe, with an estimate of the time left."""

    def __init__(self, console: Console, axis: str, *, uses_ray: bool) -> None:
        super().__init__(console, f"bisecting {axis}", uses_ray=uses_ray)
        self._axis = axis
        self._started = time.monotonic()
        self._seconds: list[float] = []
        self._outlook = self._detail = ""

    def preparing(self, detail: str) -> None:
        self._detail = detail

    def working(self, cell: Cell, stage: str, detail: str) -> None:
        self._detail = f"{stage} {detail}"

    def asking(self, question: Question) -> None:
        # The first probe also builds the environment, so it says little about the rest.
        typical = self._seconds[1:] or self._seconds
        time_left = f", {duration(question.probes_left * sum(typical) / len(typical))}" if typical else ""
        action = f"running {question.more_runs} more times" if question.more_runs else "trying"
        self._outlook = (
            f"{counted(question.left, 'candidate')} left, about {counted(question.probes_left, 'probe')}{time_left}: "
            f"{action} {short(self._axis, question.value)}"
        )
        if not self.is_live:
            self.console.print(plain(self._outlook), soft_wrap=True)

    def answered(self, probe: Probe) -> None:
        outcome = probe.outcome
        if not probe.cached:
            self._seconds.append(probe.seconds)
        how = " by a replay" if probe.replayed else ""
        cost = " (reused)" if probe.cached else f" in {duration(probe.seconds)}"
        counts = f", failed {outcome.repeats.failures} of {outcome.repeats.runs}" if outcome.repeats else ""
        why = outcome.diagnosis.line if outcome.diagnosis else outcome.reason
        line = Text.assemble(
            plain(f"{short(self._axis, probe.value)}: "),
            (probe.verdict, _STYLES[probe.verdict]),
            how + cost + counts,
            plain(f": {str(why)[-160:]}", "dim") if probe.verdict == "skip" else "",
        )
        self.console.print(line, soft_wrap=True)

    def __rich__(self) -> Text:
        elapsed = duration(time.monotonic() - self._started)
        line = Text.assemble(f"[{elapsed}] ", plain(self._outlook, "bold"), " ", plain(self._detail, "dim"))
        line.truncate(self.console.width, overflow="ellipsis")
        return line
