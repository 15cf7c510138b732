"""Every trial of one search, in order, each with the outcome behind it."""

from collections.abc import Collection
from dataclasses import replace

from orchestrator.bisection.model import Source, Trial, Verdict
from orchestrator.store.bisects import Probe
from orchestrator.store.records import Outcome, Repeats


class Journal:
    def __init__(self) -> None:
        self._entries: list[tuple[Trial, Outcome]] = []

    @property
    def trials(self) -> list[Trial]:
        return [trial for trial, _ in self._entries]

    def add(self, trial: Trial, outcome: Outcome) -> None:
        self._entries.append((trial, outcome))

    def newest(self, value: str) -> tuple[Trial, Outcome] | None:
        return next((entry for entry in reversed(self._entries) if entry[0].value == value), None)

    def forget_replays(self) -> None:
        self._entries = [entry for entry in self._entries if entry[0].source != "replay"]

    def demote(self, sources: Collection[Source], to: Source) -> None:
        self._entries = [
            (replace(trial, source=to) if trial.source in sources else trial, outcome)
            for trial, outcome in self._entries
        ]

    def probe(self, value: str, verdict: Verdict) -> Probe:
        """The bisect's own runs of a value take the place of whatever only guided it."""
        entries = [entry for entry in self._entries if entry[0].value == value]
        entries = [entry for entry in entries if entry[0].is_own] or entries[-1:]
        trial, outcome = next((entry for entry in reversed(entries) if entry[0].verdict == verdict), entries[-1])
        runs = sum(each.runs for each, _ in entries)
        failures = sum(max(1, each.failures) for each, _ in entries if each.verdict == "bad")
        seconds = round(sum(each.seconds for _, each in entries), 2)
        repeats = Repeats(runs, failures) if runs > 1 else None
        return Probe(value, verdict, seconds, outcome.cached, outcome, trial.source == "replay", repeats)
