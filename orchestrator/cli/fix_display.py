"""Shows a fix while it runs."""

from rich.console import Console
from rich.text import Text

from orchestrator.cli.progress import Display
from orchestrator.matrix.model import Cell
from orchestrator.reports.terminal import plain
from orchestrator.reports.wording import duration
from orchestrator.store.records import Outcome


class FixDisplay(Display):
    """A line for each run of a cell, with its error."""

    def __init__(self, console: Console, *, uses_ray: bool) -> None:
        super().__init__(console, "a fix", uses_ray=uses_ray)
        self._doing = ""

    def working(self, cell: Cell, stage: str, detail: str) -> None:
        self._doing = f"{cell.label}: {stage} {detail}"

    def finished(self, outcome: Outcome) -> None:
        where = f" at {outcome.stage}" if outcome.stage else ""
        cost = " (reused)" if outcome.cached else f" in {duration(outcome.seconds)}"
        cause = plain(f": {outcome.diagnosis.line[-160:]}", "dim") if outcome.diagnosis else ""
        self.console.print(plain(f"{outcome.label}: {outcome.status}{where}{cost}") + cause, soft_wrap=True)

    def __rich__(self) -> Text:
        line = plain(self._doing, "dim")
        line.truncate(self.console.width, overflow="ellipsis")
        return line
