"""What `reproduce` asks and shows at a terminal. All of it goes to standard error, as the output is the reply."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rich.console import Console

from orchestrator.cli.options import DEFAULT_RESULTS
from orchestrator.cli.output import print_fixes
from orchestrator.cli.progress import BisectDisplay, RunDisplay
from orchestrator.errors import InputError
from orchestrator.reports.commands import suggested_fixes
from orchestrator.reports.terminal import plain
from orchestrator.reproduction.verdict import Reproduction


@dataclass
class TerminalUser:
    """The person at the command line. `asks` is false with `--yes`."""

    console: Console
    asks: bool

    def confirm(self, lines: Sequence[str], question: str) -> None:
        self._print("A report is a stranger's text. This is what would run:", "bold")
        for line in lines:
            self._print(line)
        if not self.asks:
            return
        if not (sys.stdin and sys.stdin.isatty()):
            raise InputError("Nothing was run, as there is no terminal to ask on. Read the above, and add --yes.")
        self.console.print(plain(f"{question} [y/N] "), soft_wrap=True, end="")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("Nothing was run. To change something first, start with `cudamatrix init --from-report`.")

    def running(self, budget: int) -> RunDisplay:
        return RunDisplay(self.console, budget, uses_ray=False, at_most=True)

    def bisecting(self, axis: str) -> BisectDisplay:
        return BisectDisplay(self.console, axis, uses_ray=False)

    def sum_up(self, answer: Reproduction, results: Path) -> None:
        """Prints what the reply leaves out, as it is about this machine."""
        cell = next(cell for cell in answer.run.cells if cell.id == answer.cell)
        if cell.status == "error" and cell.diagnosis:
            self._print(f"{cell.diagnosis.line} {cell.diagnosis.hint}", "yellow")
        if answer.bisect and answer.bisect.error:
            self._print(f"The bisect stopped: {answer.bisect.error}", "yellow")
        words = ["cudamatrix", "run", str(answer.matrix), *(["--force"] if answer.needs_force else [])]
        words += ["--results", str(results)] if results != DEFAULT_RESULTS else []
        self._print(
            f"The reply is in {answer.reply_file}" + (f", and the log in {results / cell.log}" if cell.log else "")
        )
        self._print(f"To run the cells again: {shlex.join(words)}")
        flags = {"--force": answer.needs_force, "--results": results != DEFAULT_RESULTS and str(results)}
        print_fixes(self.console, suggested_fixes(replace(answer.run, cells=(cell,)), answer.matrix, flags))

    def _print(self, line: str, style: str = "") -> None:
        self.console.print(plain(line, style), soft_wrap=True)
