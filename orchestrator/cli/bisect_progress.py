"""A bisect while it happens: a line for each probe, and on a terminal a live line below them."""

import time

from rich.console import Console
from rich.text import Text

from orchestrator.bisection.driver import BisectListener
from orchestrator.bisection.model import Question
from orchestrator.cli.progress import Display
from orchestrator.matrix.model import Cell
from orchestrator.reports.bisect import short
from orchestrator.reports.terminal import plain
from orchestrator.reports.wording import duration
from orchestrator.store.bisects import Probe
from orchestrator.support.text import counted

_STYLES = {"good": "green", "bad": "red", "skip": "yellow"}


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
