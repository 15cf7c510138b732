import random
from dataclasses import replace
from itertools import permutations, product

import pytest

from orchestrator.diagnosis.findings import Finding, Neighbour, Observed, find
from orchestrator.diagnosis.model import Diagnosis
from orchestrator.errors import Category
from orchestrator.store.records import Outcome, findings_of


def cell(outcome, **axes):
    """`outcome` is a status, followed for a failure by its stage and signature."""
    status, stage, signature = [*outcome.split(), None, None][:3]
    diagnosis = Diagnosis(Category.COMPILE_ERROR, "", signature=signature or "") if stage else None
    return Observed("-".join(axes.values()), axes, status, stage, diagnosis)


def grid(outcome, **axes):
    points = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return [cell(outcome(**point), **point) for point in points]


def conditions(cells):
    return [finding.when for finding in find(cells)]


def test_the_quick_start():
    cells = grid(
        lambda **axes: "fail build" if list(axes.values()) == ["12.1", "12", "2.11.1"] else "built",
        cuda=["12.1", "12.4"],
        gcc=["11", "12"],
        pybind11=["2.11.1", "2.13.6"],
    )
    when = {"cuda": ("12.1",), "gcc": ("12",), "pybind11": ("2.11.1",)}
    works = {"cuda": "12.4-12-2.11.1", "gcc": "12.1-11-2.11.1", "pybind11": "12.1-12-2.13.6"}
    nearest = tuple(Neighbour(axis, "12.1-12-2.11.1", cell) for axis, cell in works.items())
    assert find(cells) == [Finding(when, Category.COMPILE_ERROR, ("12.1-12-2.11.1",), nearest)]


def test_axes_that_do_not_matter_are_left_out():
    cells = grid(lambda a, b: "pass" if a == "1" else "fail build", a="123", b="12")
    assert conditions(cells) == [{"a": ("2", "3")}]


def test_either_of_two_causes_gives_two_findings():
    cells = grid(lambda a, b: "fail build" if "1" in (a, b) else "pass", a="123", b="123")
    assert conditions(cells) == [{"a": ("1",)}, {"b": ("1",)}]


def test_signatures_are_kept_apart():
    cells = [cell("fail build x", a="1"), cell("fail build y", a="2"), cell("pass", a="3")]
    assert conditions(cells) == [{"a": ("1",)}, {"a": ("2",)}]


@pytest.mark.parametrize(
    ("stage", "other", "got_past"),
    [
        ("check", "built", True),
        ("smoke", "built", False),
        ("smoke", "pass", True),
        ("build", "fail check", True),
        ("check", "fail build", False),
        ("build", "fail build other", False),
        ("build", "error smoke", False),
        ("build", "skip", False),
    ],
)
def test_only_cells_that_got_past_the_stage_count(stage, other, got_past):
    assert conditions([cell(f"fail {stage}", a="1"), cell(other, a="2")])[0] == ({"a": ("1",)} if got_past else {})


def test_no_finding_where_three_axes_do_not_separate():
    cells = grid(lambda **axes: "pass" if "2" in axes.values() else "fail build", a="12", b="12", c="12", d="12")
    assert find(cells) == []


def test_a_cell_may_lack_an_axis():
    assert conditions([cell("fail build", a="1", b="1"), cell("pass", a="1")]) == [{"b": ("1",)}]
    assert conditions([cell("pass", a="1", b="1"), cell("fail build", a="1")]) == []


@pytest.mark.parametrize("seed", range(100))
def test_findings_claim_what_the_cells_show_and_no_more(seed):
    chance = random.Random(seed)
    cells = grid(lambda **_: chance.choice(["pass", "fail build", "skip"]), a="123", b="123", c="12")
    explained = set()
    for finding in find(cells):
        meeting = [c for c in cells if all(c.axes[axis] in values for axis, values in finding.when.items())]
        failed = [c for c in meeting if c.status == "fail"]
        assert all(c.status != "pass" for c in meeting)
        assert finding.cells == tuple(c.id for c in failed)
        assert {tuple(c.axes[axis] for axis in finding.when) for c in failed} == set(product(*finding.when.values()))
        explained.update(finding.cells)
    assert explained == {c.id for c in cells if c.status == "fail"}


def test_cells_under_the_condition_that_were_never_run_are_listed():
    ended = [Outcome("x", {"a": "1", "b": "1"}, "fail", "build"), Outcome("y", {"a": "2", "b": "1"}, "pass")]
    planned = {each.id: each.axes for each in ended} | {"z": {"a": "1", "b": "2"}, "w": {"a": "2", "b": "2"}}
    assert [(each.when, each.unconfirmed) for each in findings_of(ended, planned)] == [({"a": ("1",)}, ("z",))]


def test_one_more_cell_tells_two_axes_apart():
    cells = [cell("pass", torch="1", cuda="1"), cell("fail build", torch="2", cuda="2")]
    assert [(each.when, each.alternatives) for each in find(cells)] == [({"cuda": ("2",)}, ({"torch": ("2",)},))]
    cells.append(cell("pass", torch="1", cuda="2"))
    assert [(each.when, each.alternatives) for each in find(cells)] == [({"torch": ("2",)}, ())]


@pytest.mark.parametrize(
    ("axis", "compilers", "suspects"),
    [("cuda", ("12", "13", "14"), ("gcc 14",)), ("cuda", ("12", "14", "14"), ()), ("gcc", ("12", "13", "14"), ())],
)
def test_a_chosen_compiler_is_a_suspect_until_a_cell_gets_further_with_it(axis, compilers, suspects):
    cells = [cell(outcome, **{axis: str(n)}) for n, outcome in enumerate(("pass", "pass", "fail build"))]
    (finding,) = find([replace(each, compiler=f"gcc {gcc}") for each, gcc in zip(cells, compilers, strict=True)])
    assert finding.compilers == suspects


@pytest.mark.parametrize("seed", range(30))
def test_the_order_of_the_keys_does_not_matter(seed):
    chance = random.Random(seed)
    outcomes = {
        point: chance.choice(["pass", "fail build x", "fail build y", "error"]) for point in product("12", repeat=3)
    }
    results = []
    for names in permutations("abc"):
        cells = grid(lambda a, b, c: outcomes[a, b, c], **dict.fromkeys(names, "12"))
        found = find([replace(each, position=position) for position, each in enumerate(cells)])
        results.append([(list(each.when.items()), each.alternatives, len(each.cells)) for each in found])
    assert results == results[:1] * 6


def test_ten_thousand_cells_give_their_ten_conditions():
    digits = "0123456789"
    cells = grid(lambda a, b, c, d: "fail build" if a == b == c else "pass", a=digits, b=digits, c=digits, d=digits)
    assert conditions(cells) == [{"a": (digit,), "b": (digit,), "c": (digit,)} for digit in digits]
