import io

import pytest

from orchestrator.diagnosis.reader import diagnose
from orchestrator.diagnosis.rules import Weight, rulebook
from orchestrator.errors import Category

BOOK = rulebook()
EXAMPLES = [pytest.param(rule, example, id=rule.name) for rule in BOOK.rules for example in rule.examples]
INFRASTRUCTURE = {Category.NETWORK, Category.OUT_OF_MEMORY, Category.DISK_FULL, Category.DRIVER}
EITHER = {Category.UNKNOWN, Category.DEPENDENCY}


@pytest.mark.parametrize(("rule", "example"), EXAMPLES)
def test_example_passes_the_prefilter_and_reaches_its_own_rule(rule, example):
    frame, _, line = example.rpartition("\n")
    assert any(keyword in line.lower().encode() for keyword in BOOK.keywords)
    assert BOOK.match(line, frame, frame)[0].name == rule.name


@pytest.mark.parametrize(("rule", "example"), EXAMPLES)
def test_example_is_blamed_unless_it_is_noise_or_unconfirmed(rule, example):
    frame, _, line = example.rpartition("\n")
    ending = "" if rule.only_before or rule.continues else "leaving"
    found = diagnose(io.BytesIO(f"    {frame or 'starting'}\n    {line}\n{ending}\n".encode()))
    if rule.weight is Weight.NOISE or rule.confirmed_by or rule.log_ends_in:
        assert (found.category, found.line) == (Category.UNKNOWN, "leaving")
    else:
        assert (found.category, found.line, found.line_number) == (rule.category, line, max(2, example.count("\n") + 1))
        assert found.infrastructure == rule.is_fault


def test_every_rule_has_an_example_and_only_faults_blame_the_infrastructure():
    for rule in BOOK.rules:
        assert rule.examples, rule.name
        assert rule.category in EITHER or rule.is_fault == (rule.category in INFRASTRUCTURE), rule.name


@pytest.mark.parametrize("rule", BOOK.last_resorts, ids=lambda rule: rule.name)
def test_a_last_resort_is_needed_for_its_example_and_excuses_nothing(rule):
    assert rule.examples
    for example in rule.examples:
        found = diagnose(io.BytesIO(example.encode()))
        assert BOOK.match(example)[0].category is Category.UNKNOWN
        assert (found.category, found.infrastructure) == (rule.category, False)
        assert found.category not in INFRASTRUCTURE
