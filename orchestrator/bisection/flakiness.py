"""How far a pass can be trusted, when a bad value fails only some of the time."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from math import exp, lgamma

from orchestrator.bisection.model import Answer, Observation, Question

WANTED_CONFIDENCE = 0.99
MOST_RUNS = 500


def with_confidence(answer: Answer, seen: Mapping[str, Observation]) -> Question | Answer:
    """A pass proves little, so those that the answer rests on are run until they are likely enough."""
    flakiness = Flakiness(seen.values())
    passes = {value: seen[value].runs for value in answer.rests_on if seen[value].verdict == "good"}
    if answer.verdict == "not-reproduced" or not (flakiness.is_measured and passes):
        return answer
    # The failing side may fail more seldom than the other bad values do, and so may its neighbour.
    nearest = Flakiness([seen[value] for value in answer.rests_on if seen[value].verdict == "bad"])
    rates = [flakiness, nearest] if nearest.is_measured else [flakiness]
    weakest = min(passes, key=passes.__getitem__)
    if (more := max(rate.runs_needed() for rate in rates) - passes[weakest]) > 0:
        return Question(weakest, len(answer.candidates), 1, more)
    return replace(answer, confidence=min(rate.confidence(passes[weakest]) for rate in rates))


class Flakiness:
    def __init__(self, observations: Collection[Observation]) -> None:
        repeated = [each for each in observations if each.verdict == "bad" and each.runs > 1]
        # One failure of each is what made it count as bad, and says nothing of the rate.
        self._failures = sum(each.failures - 1 for each in repeated)
        self._passes = sum(each.runs - each.failures for each in repeated)
        self._probes = len(observations)
        self.is_measured = bool(repeated)

    def confidence(self, runs: int) -> float:
        """One less the chance that any probe was a bad value that would pass so many runs.

        The rate of failure is not known, so this is a mean over every rate, weighed by what was seen.
        """
        a, b = self._failures + 1, self._passes + 1
        missed = exp(lgamma(b + runs) + lgamma(a + b) - lgamma(b) - lgamma(a + b + runs))
        return max(0.0, 1 - self._probes * missed)

    def runs_needed(self) -> int:
        """None are, where every bad value has failed every time."""
        if not self._passes:
            return 0
        return next((runs for runs in range(MOST_RUNS) if self.confidence(runs) >= WANTED_CONFIDENCE), MOST_RUNS)
