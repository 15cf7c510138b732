"""Which values a bisect may leave untried when one commit explains the error."""

import pytest

from orchestrator.bisection.guess import guess
from orchestrator.bisection.model import Observation, Revert, Span

# "side" forks from "1", and "merge" brings it in.
PARENTS = {"1": ("0",), "2": ("1",), "side": ("1",), "merge": ("2", "side"), "tip": ("merge",)}
BREAK, FIX = Span("0", "tip", "0", PARENTS), Span("tip", "0", "0", PARENTS)


@pytest.mark.parametrize(
    ("span", "sides", "presumed"), [(BREAK, ("side", "1"), {"0", "tip"}), (FIX, ("1", "side"), {"0"})]
)
def test_the_two_sides_those_of_the_merge_and_the_end_after_a_fix_are_left_to_try(span, sides, presumed):
    guessed = guess(span, {span.bad: Observation("bad")}, ["merge", "side"], None)
    assert (guessed.failing, guessed.good) == sides
    assert set(guessed.presumed) == presumed


@pytest.mark.parametrize(
    ("value", "verdict"), [("0", "bad"), ("1", "bad"), ("1", "skip"), ("2", "bad"), ("side", "good"), ("merge", "good")]
)
def test_any_surprise_ends_the_guess(value, verdict):
    assert guess(BREAK, {value: Observation(verdict)}, ["side"], None) is None


def test_there_is_no_guess_with_a_second_suspect_or_a_possible_revert():
    assert guess(BREAK, {}, ["side", "2"], None) is None
    assert guess(BREAK, {}, ["merge"], None) is None
    assert guess(BREAK, {}, ["side"], lambda *_: [Revert("tip", False, False)]) is None
