"""The search, as a pure function: from all that has been observed, to the next question or the answer.

It runs from the start each time and stops at the first verdict that it lacks, so resuming needs no other state.
"""

from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from math import ceil, log2
from typing import Literal

from orchestrator.bisection.model import Answer, Kind, Observation, ProbeVerdict, Question, Revert, Span, Undone

# A history. A value that it lacks is older than the search.
Parents = Mapping[str, tuple[str, ...]]
# Given the two sides of a change and the newest commit, the commits that may undo it. It depends on history alone.
FindReverts = Callable[[str, str, str], Sequence[Revert]]
# How likely each value is to be the one that made the change, in any unit. They decide only the order of questions.
Weights = Mapping[str, float]

# Broken commits come in stretches, so a gap between two of them is probably broken too.
_DISCOUNT = 4
_SAMPLES_IN_A_STRETCH = 8
_TRIED_WHOLE = 12
# A broken stretch with more merges than this is reported whole, as each branch costs builds.
_MAX_BRANCHES = 8
# A suspect with this share of the weight is presumed to have made the change.
_LIKELY = 0.7
# The worth of a probe that may turn out to be the answer's failing side, which has to be run anyway.
_SIDE_BONUS = 0.25


def decide(
    span: Span, seen: Mapping[str, Observation], reverts: FindReverts | None = None, weights: Weights | None = None
) -> Question | Answer:
    try:
        return _Search(span, seen, reverts, weights).answer()
    except _Unknown as unknown:
        return unknown.question


def likely_answer(
    span: Span, seen: Mapping[str, Observation], question: Question, weights: Weights | None
) -> Answer | None:
    """The answer whose good side this value will probably be."""
    if question.expected != "good":
        return None
    step = decide(span, {**seen, question.value: Observation("good")}, None, weights)
    return step if isinstance(step, Answer) and question.value in (step.old, step.new) else None


def upcoming(
    span: Span,
    seen: Mapping[str, Observation],
    most: int,
    reverts: FindReverts | None = None,
    weights: Weights | None = None,
) -> list[str]:
    """What may be asked after the next question, the soonest first, up to the good side of a likely answer."""
    values: dict[str, None] = {}
    futures = deque([dict(seen)])
    while futures and len(values) <= most:
        known = futures.popleft()
        step = decide(span, known, reverts, weights)
        if isinstance(step, Question) and not likely_answer(span, known, step, weights):
            values[step.value] = None
            verdicts: Sequence[ProbeVerdict] = (step.expected,) if step.expected else ("good", "bad")
            futures += (known | {step.value: Observation(verdict)} for verdict in verdicts)
    return list(values)[1:]


def ancestry(parents: Parents, tip: str, known: Collection[str] = ()) -> list[str]:
    """The tip and its ancestors, less those that are `known`. Each comes after its parents."""
    ordered: list[str] = []
    seen: set[str] = set()
    stack = [(tip, False)]
    while stack:
        value, is_done = stack.pop()
        if is_done:
            ordered.append(value)
        elif value in parents and value not in seen and value not in known:
            seen.add(value)
            stack += [(value, True), *((parent, False) for parent in reversed(parents[value]))]
    return ordered


def descendants(parents: Parents, base: str, tip: str) -> list[str]:
    """The values up to the tip that descend from the base. Each comes after its parents."""
    found = {base: None}
    for value in ancestry(parents, tip):
        if any(parent in found for parent in parents[value]):
            found[value] = None
    return list(found)[1:]


def main_line(parents: Parents, base: str, tip: str) -> list[str]:
    """The line from the base to the tip, by first parents wherever those lead to the base."""
    reached = {base, *descendants(parents, base, tip)}
    line = [tip]
    while line[-1] != base:
        line.append(next(parent for parent in parents[line[-1]] if parent in reached))
    return line[::-1]


class _Unknown(Exception):
    """Stops the search at the first verdict that it lacks."""

    def __init__(self, question: Question) -> None:
        self.question = question


class _Search:
    """One pass of the search. It clears the ancestors of each value that lacks the change, and suspects the rest."""

    def __init__(
        self, span: Span, seen: Mapping[str, Observation], reverts: FindReverts | None, weights: Weights | None
    ) -> None:
        self._weights = weights
        self._span, self._parents, self._seen, self._reverts = span, span.parents, seen, reverts
        self._old: ProbeVerdict = "good"
        self._new: ProbeVerdict = "bad"
        self._cleared: set[str] = set()
        self._explored: set[str] = set()

    def answer(self) -> Answer:
        span, size = self._span, len(self._parents)
        kind: Kind = "fix" if span.base == span.bad else "break"
        ends: tuple[tuple[int, str, ProbeVerdict], ...] = ((2, span.bad, "bad"), (1, span.good, "good"))
        for pending, end, wanted in ends:
            if self._ask(end, size, pending, wanted) != wanted:
                return Answer("not-reproduced", kind, rests_on=(end,))
        # Where the ends are on two branches and their base is bad, the good one's branch has a fix.
        if self._ask(span.base, size, 1) == "bad":
            kind, self._old, self._new = "fix", "bad", "good"
        tip = span.good if kind == "fix" else span.bad
        answer = self._change_after(kind, span.base, tip)
        while later := self._past_a_revert(answer, tip):
            answer = later
        return self._with_doubts(answer, tip)

    def _change_after(self, kind: Kind, start: str, tip: str) -> Answer:
        self._explored = set()
        return self._conclude(kind, self._first_new(main_line(self._parents, start, tip)) or tip)

    def _past_a_revert(self, answer: Answer, tip: str) -> Answer | None:
        """The answer that takes this one's place, if its change is not in force at the tip."""
        new = str(answer.new)
        for value in descendants(self._parents, new, tip):
            if self._verdict(value) == self._old and value not in self._cleared:
                return self._starting_at(value, answer, tip)
        reverts = self._reverts_of(answer, tip)
        for revert in reverts:
            if not revert.stretch:
                self._ask(revert.value, len(answer.candidates), 1, None if revert.restores else self._new)
            elif answer.kind == "break":  # a fix is still the fix after something else has broken the cell for a while
                self._sample(revert.stretch, len(answer.candidates))
        ends = {each.value: self._first_testable(each.value, tip) for each in reverts if each.restores}
        whole = next((revert.value for revert in reverts if revert.is_whole), None)
        if not whole:
            return None
        # Something else has the same effect, and the change hid the moment at which that came.
        since = tuple(ancestry(self._parents, ends[whole], self._cleared))
        rests_on = (*answer.rests_on[:-1], ends[whole])
        return replace(answer, verdict="range", new=ends[whole], candidates=since, rests_on=rests_on, vain_revert=whole)

    def _starting_at(self, gone: str, earlier: Answer, tip: str) -> Answer:
        before = set(self._cleared)
        self._clear(gone)
        cleared = set(self._cleared)
        answer = self._change_after(earlier.kind, gone, tip)
        new = str(answer.new)
        parents = self._parents[new]
        if len(parents) > 1 and self._verdict(parents[0]) == self._new:
            # The revert came by this merge, so the main line had the earlier change all along, which hides any other.
            since = ancestry(self._parents, new, before)
            hidden = tuple(value for value in since if value not in cleared or value in earlier.candidates)
            return replace(answer, verdict="range", candidates=hidden, undone=earlier.undone, vain_revert=gone)
        if answer.old not in descendants(self._parents, str(earlier.new), tip):
            answer = replace(answer, rests_on=(gone, *answer.rests_on))  # nothing else shows that the earlier one went
        return replace(answer, undone=(*earlier.undone, Undone(str(earlier.new), gone)))

    def _sample(self, stretch: Sequence[str], left: int) -> None:
        """Ask for a value of the stretch that can be tested, unless one is known to have the change."""
        for value in (stretch[-1], stretch[0], stretch[len(stretch) // 2]):
            if self._new not in map(self._verdict, stretch):
                self._ask(value, left, 1, self._new)

    def _first_testable(self, revert: str, tip: str) -> str:
        """The revert, or else the first value since that has the change. On the way, one may be seen to lack it."""
        if self._verdict(revert) != "skip":
            return revert
        line = main_line(self._parents, revert, tip)
        return line[self._bounds(line)[1]]

    def _reverts_of(self, answer: Answer, tip: str) -> Sequence[Revert]:
        return self._reverts(answer.old, answer.new, tip) if self._reverts and answer.old and answer.new else ()

    def _with_doubts(self, answer: Answer, tip: str) -> Answer:
        restoring = [revert.value for revert in self._reverts_of(answer, tip) if revert.restores]
        skips = [value for value in answer.candidates if self._verdict(value) == "skip"]
        doubts = tuple(dict.fromkeys([*restoring, *skips[:1], *skips[-1:]]))
        return replace(answer, doubts=doubts, vain_revert=answer.vain_revert or next(iter(restoring), None))

    def _conclude(self, kind: Kind, new: str) -> Answer:
        suspects = ancestry(self._parents, new, self._cleared)
        inside = set(suspects)
        edge = dict.fromkeys(parent for value in suspects for parent in self._parents[value] if parent not in inside)
        olds = [value for value in edge if self._verdict(value) == self._old]
        if not olds:  # nothing confirms that the change is this young
            suspects = [*(value for value in edge if self._verdict(value) != self._new), *suspects]
        verdict: Literal["found", "range"] = "found" if olds and len(suspects) == 1 else "range"
        return Answer(verdict, kind, next(iter(olds), None), new, tuple(suspects), (*olds, new))

    def _first_new(self, line: list[str]) -> str | None:
        """The oldest value on a line, or on a branch merged into it, that can be shown to have the change."""
        low, high = self._bounds(line)
        start = self._ask(line[low], 1)
        if start != "skip":
            # A branch that had the change where it forked did not make it: its merge did.
            self._clear(line[low] if start == self._old else line[-1])
        if start == self._new:
            return None
        window = line[low : high + 1]
        merged = [parent for before, value in pairwise(window) for parent in self._parents[value] if parent != before]
        if len(merged) > _MAX_BRANCHES and len(window) != 2:
            merged = []
        for tip in merged:
            if tip in self._cleared or tip in self._explored or tip not in self._parents:
                continue
            self._explored.add(tip)
            if self._ask(tip, len(ancestry(self._parents, tip, self._cleared)) + 1) == self._old:
                self._clear(tip)
            elif new := self._first_new(_branch(self._parents, tip, self._cleared)):
                return new
        return line[high] if high < len(line) and line[high] not in self._cleared else None

    def _bounds(self, line: list[str]) -> tuple[int, int]:
        """The last old position and the first new one, with nothing between that is worth a try.

        The line's start is presumed old. With no new value, the second position is past its end.
        """
        verdicts = list(map(self._verdict, line))
        high = next((at for at in range(1, len(line)) if verdicts[at] == self._new), len(line))
        low = next((at for at in range(high - 1, 0, -1) if verdicts[at] == self._old), 0)
        if gap := _next_gap(low, high, [at for at in range(low + 1, high) if verdicts[at] == "skip"]):
            position, expected = self._choose(line, *gap)
            self._ask(line[position], high - low, expected=expected)
        return low, high

    def _choose(self, line: list[str], left: int, right: int) -> tuple[int, ProbeVerdict | None]:
        """The position to try between two others, and its likely verdict. It halves the weight, or else the gap."""
        if not self._weights:
            return (left + right) // 2, None
        weights = [self._weights.get(value, 0.0) for value in line[left + 1 : right + 1]]
        total, chance_of_new = sum(weights), dict(enumerate(accumulate(weights), left + 1))
        to_failing = 0 if self._new == "bad" else -1  # from a suspect, to the side of it that would fail
        as_failing_side = dict(enumerate(weights, left + 1 + to_failing))

        def worth(at: int) -> float:
            return min(chance_of_new[at], total - chance_of_new[at]) + _SIDE_BONUS * as_failing_side.get(at, 0)

        position = max(range(left + 1, right), key=worth)
        likeliest = max(as_failing_side, key=as_failing_side.__getitem__)
        if as_failing_side[likeliest] >= _LIKELY * total:
            passing = likeliest - 1 if self._new == "bad" else likeliest + 1
            position = next((at for at in (likeliest, passing) if left < at < right), position)
        if chance_of_new[position] >= _LIKELY * total:
            return position, self._new
        return position, self._old if chance_of_new[position] <= (1 - _LIKELY) * total else None

    def _clear(self, value: str) -> None:
        self._cleared.update(ancestry(self._parents, value, self._cleared))

    def _verdict(self, value: str) -> ProbeVerdict | None:
        return self._seen[value].verdict if value in self._seen else None

    def _ask(self, value: str, left: int, pending: int = 0, expected: ProbeVerdict | None = None) -> ProbeVerdict:
        if verdict := self._verdict(value):
            return verdict
        raise _Unknown(Question(value, left, max(1, pending + ceil(log2(max(left, 1)))), expected=expected))


def _branch(parents: Parents, tip: str, known: Collection[str]) -> list[str]:
    """The line from where a branch forked, or from its own root, to the tip."""
    line = [tip]
    while line[-1] not in known and parents.get(line[-1]):
        line.append(parents[line[-1]][0])
    return line[::-1]


def _next_gap(low: int, high: int, skipped: Sequence[int]) -> tuple[int, int] | None:
    """The most promising gap between skips. None once their edges are known, and they are sampled."""
    best, choice = 0.0, None
    for left, right in pairwise([low, *skipped, high]):
        size = right - left - 1
        is_edge = left == low or right == high
        if is_edge or high - low <= _TRIED_WHOLE or size * _SAMPLES_IN_A_STRETCH > high - low:
            promise = size if is_edge else size / _DISCOUNT
            if promise > best:
                best, choice = promise, (left, right)
    return choice
