"""The search and its answer, on simulated results."""

import json
import random
from dataclasses import replace

import pytest
from packaging.requirements import Requirement

from benchmarks.exploring import Fault, draw, possible_cells, simulate
from orchestrator.diagnosis.model import Diagnosis
from orchestrator.errors import Category
from orchestrator.execution.plan import plan
from orchestrator.exploration.answer import Answer
from orchestrator.exploration.listing import Listing
from orchestrator.exploration.scales import scales_of
from orchestrator.exploration.search import BUILT, NO_VERDICT, PASS, Picture, Result, Search
from orchestrator.exploration.space import Space, members, union
from orchestrator.matrix.load import load_matrix
from orchestrator.reports.ranges import Ranges
from orchestrator.store.explorations import Exploration, Scale
from orchestrator.store.records import Outcome, Run

GRID = {"a": list(range(1, 9)), "b": list(range(1, 7)), "c": list(range(1, 5)), "d": ["x", "y", "z"]}


def failure(name, stage="build"):
    return Result("fail", stage, name)


class Simulation:
    """Explores a matrix file in which `truth` gives each cell's result, from its axes."""

    def __init__(self, folder, axes, truth, *, slots=1, budget=10**6, only=(), **keys):
        self.file = folder / "m.yaml"
        self.keys = {"matrix": axes, "build": "make", "check": "make", "smoke": "make", **keys}
        jobs = plan(matrix := self.load(only=only))
        self.jobs = [job for job in jobs if not job.skip]
        self.listing = Listing(matrix, jobs, self.jobs)
        self.search = Search(self.listing.space)
        numbers = [{k: int(v) if v.isdigit() else v for k, v in job.cell.axes.items()} for job in self.jobs]
        self.truth, self.seen = [truth(**each) for each in numbers], {}
        while len(self.seen) < budget and (batch := self.search.next_cells(self.seen, slots)):
            assert len(set(batch)) == len(batch) <= slots and self.seen.keys().isdisjoint(batch)
            self.seen |= {cell: self.truth[cell] for cell in batch}
        self.picture = Picture(self.search, self.seen)
        self.inferred = {cell: result for result, cells in self.picture.inferred.items() for cell in members(cells)}

    def load(self, more=(), only=()):
        lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in self.keys.items()]
        self.file.write_text("\n".join([*lines, *more]))
        return load_matrix(self.file, only)

    @property
    def is_exact(self):
        return self.seen | self.inferred == dict(enumerate(self.truth))

    @property
    def said(self):
        outcomes = {cell: self.outcome(cell) for cell in self.seen}

        def fits(outcome, known):
            return known.log_contains in outcome.diagnosis.line

        answer = Answer(self.listing, self.picture, outcomes, fits)
        found = Exploration(scales=tuple(self.listing.scales), ranges=tuple(answer.ranges))
        found = replace(found, known_failures=tuple(answer.known_failures))
        return Ranges(Run(1, "id", "m", "2026", steps=("build", "smoke"), exploration=found))

    @property
    def words(self):
        return [text.partition(": ")[0] for text, _ in self.said.sentences]

    def outcome(self, cell):
        result, job = self.truth[cell], self.jobs[cell]
        cause = Diagnosis(Category.COMPILE_ERROR, f"/src/k.cu(12): error: the fault is {result.signature}")
        return Outcome(job.cell.id, dict(job.cell.axes), "fail", result.stage, diagnosis=cause)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_drawn_faults_are_found_exactly_in_a_fraction_of_the_builds(tmp_path, count):
    search = Search(possible_cells(tmp_path))
    for chance in map(random.Random, range(8)):
        trial = simulate(search, [draw(search.space, chance, str(each), narrow=False) for each in range(count)])
        assert (trial.wrong, trial.unknown) == (0, 0)
        assert trial.builds < len(search.space.points) / 5


def test_only_a_thorough_search_is_sure_of_a_fault_that_needs_three_values(tmp_path):
    space = possible_cells(tmp_path)
    point = space.equal[0][4] & space.equal[1][3] & space.equal[2][1]
    fault = Fault(point, failure("narrow"), ("value",) * 3)
    trial = simulate(Search(space, thorough=True), [fault])
    assert point and (trial.wrong, trial.unknown) == (0, 0) and trial.builds < len(space.points) / 2


def test_the_next_cells_depend_only_on_what_was_seen(tmp_path):
    done = Simulation(tmp_path, GRID, lambda a, b, **_: failure("f") if a > 5 and b < 3 else PASS, budget=30)
    shuffled = dict(random.Random(1).sample(list(done.seen.items()), len(done.seen)))
    assert Search(done.search.space).next_cells(shuffled, 4) == done.search.next_cells(done.seen, 4) != []


@pytest.mark.parametrize("slots", [1, 6])
def test_a_failure_that_another_hides_is_found_and_named(tmp_path, slots):
    def truth(a, b, c, d):
        if a >= 7:
            return failure("early")
        return failure("late", "smoke") if b <= 2 and d == "y" else PASS

    done = Simulation(tmp_path, GRID, truth, slots=slots)
    assert done.is_exact and len(done.seen) < len(done.truth) / 4
    assert done.words == [
        "It passes with a 1 to 6 and d x or z; or with a 1 to 6 and b 3 to 6.",
        "It fails at build (compile-error) with a from 7 on",
        "Where no failure above comes first, it fails at smoke (compile-error) with b up to 2 and d y",
    ]


@pytest.mark.parametrize(
    "fails",
    [
        lambda a, b: a <= 2 or a >= 7,
        lambda a, b: a >= 6 or b >= 5,
        lambda a, b: a >= 3 and a != 5,
        lambda a, b: (a <= 3) == (b <= 3),
    ],
)
def test_cells_that_work_between_equal_failures_are_not_inferred_to_fail(tmp_path, fails):
    assert Simulation(tmp_path, GRID, lambda a, b, **_: failure("f") if fails(a, b) else PASS).is_exact


def test_a_cell_is_inferred_to_pass_only_from_cells_that_passed(tmp_path):
    def truth(a, b, c, d):
        if d == "z":
            return failure("compiler") if b == 4 else BUILT
        return failure("kernel", "smoke") if a >= 6 else PASS

    done = Simulation(tmp_path, GRID, truth)
    assert done.is_exact and BUILT in done.inferred.values()
    assert "It builds (with no kernel seen to run) with b 1 to 3 or 5 or 6, and d z." in done.words


def test_cells_with_no_verdict_are_never_inferred_and_cost_few_builds(tmp_path):
    done = Simulation(tmp_path, GRID, lambda a, **_: NO_VERDICT if a == 8 else failure("f") if a == 7 else PASS)
    unjudged = {cell for cell, result in enumerate(done.truth) if result == NO_VERDICT}
    assert done.inferred.keys().isdisjoint(unjudged) and len(unjudged & done.seen.keys()) < len(unjudged) / 3
    assert all((done.seen | done.inferred)[cell] == done.truth[cell] for cell in set(range(576)) - unjudged)
    assert done.words[-1] == "There is no verdict with a 8."
    assert len(Simulation(tmp_path, GRID, lambda **_: NO_VERDICT).seen) < 30


@pytest.mark.parametrize("budget", [1, 5, 20, 40])
def test_what_a_short_search_leaves_open_is_unknown(tmp_path, budget):
    def truth(a, b, c, d):
        return failure("pair") if (a, b) == (4, 3) else failure("edge", "check") if c == 4 and a > 2 else PASS

    done = Simulation(tmp_path, GRID, truth, budget=budget)
    assert done.picture.unknown and all(
        done.truth[cell].status == result.status for cell, result in done.inferred.items()
    )


def test_cheap_cells_are_preferred(tmp_path):
    search = Simulation(tmp_path, GRID, lambda **_: PASS, budget=0).search

    def share(cheap):
        seen = {}
        while batch := search.next_cells(seen, 1, cheap):
            seen[batch[0]] = PASS
        return sum(search.space.equal[3][1] >> cell & 1 for cell in seen) / len(seen)

    assert share([search.space.equal[3][1]]) > share([]) + 0.15


@pytest.mark.parametrize("seed", range(25))
def test_pasted_entries_load_and_cover_exactly_the_failing_cells(tmp_path, seed):
    """The results follow no model here, and the values are awkward."""
    chance = random.Random(seed)
    pool = {
        "a": ["3.10", "3.9", "3.11", "3.8"],
        "b": ["null", "-O3 -g", "#'\"日😀"],
        "on": ["1", "2", ""],
        "d": [1, 5, 9],
    }
    axes = {name: values[: chance.randint(1, 4)] for name, values in pool.items()}
    results = [PASS, PASS, BUILT, NO_VERDICT, failure("one"), failure("other"), failure("third", "check")]
    deciding, table = chance.sample(list(axes), chance.randint(0, 4)), {}

    def truth(**cell):
        return table.setdefault(tuple(cell[axis] for axis in deciding), chance.choice(results))

    done = Simulation(tmp_path, axes, truth, slots=chance.choice([1, 3]), budget=chance.choice([10, 10**6]))
    assert done.seen.keys().isdisjoint(done.inferred)
    assert sum(cells.bit_count() for cells in done.picture.inferred.values()) == len(done.inferred)
    matrix, known = done.load(done.said.known_failures), done.seen | done.inferred
    for number, cell in enumerate(matrix.cells):
        entry, result = matrix.known_failure_for(cell), known.get(number, NO_VERDICT)
        expected = (result.stage, f"the fault is {result.signature}") if result.status == "fail" else None
        assert (entry and (entry.stage, entry.log_contains)) == expected


def test_versions_are_put_in_order_and_other_values_have_none(tmp_path):
    axes = {
        "cuda": ["latest", "12.4", "cu121", "12.4.0", "cpu"],
        "python": ["3.13", "3.9", "3.13t"],
        "sm": ["sm_90", "7.5", "9.0a", "8.0;9.0", "10.0"],
        "commit": ["2000000", "1000000"],
        "own": ["2.10", "v2.9", "3.0rc1", "main"],
        "include": [{"python": "3.9"}],
    }
    keys = {"matrix": axes, "source": {"git": "https://example.org/a"}, "build": "make"}
    (tmp_path / "m.yaml").write_text(json.dumps(keys))
    assert scales_of(plan(load_matrix(tmp_path / "m.yaml"))) == [
        Scale("cuda", ("cu121", "12.4.0", "12.4", "latest"), ("cpu", None)),
        Scale("python", ("3.9", "3.13"), ("3.13t",)),
        Scale("sm", ("7.5", "sm_90", "10.0"), ("9.0a", "8.0;9.0", None)),
        Scale("commit", (), ("2000000", "1000000", None)),
        Scale("own", ("v2.9", "2.10", "3.0rc1"), ("main", None)),
    ]


def test_a_cell_that_lacks_an_axis_is_run_and_no_entry_claims_its_neighbours(tmp_path):
    axes = {"a": [1, 2, 3, 4], "b": [1, 2, 3], "include": [{"a": 2}]}
    done = Simulation(tmp_path, axes, lambda a, b=None: failure("f") if b is None or a == 4 else PASS)
    assert done.is_exact and "It fails at build (compile-error) with no b" in done.words
    matrix = done.load(done.said.known_failures)
    assert {cell.axes["a"] for cell in matrix.cells if matrix.known_failure_for(cell)} == {"4"}
    assert "lack an axis" in done.said.known_failures[-1]


def test_the_specifiers_take_the_versions_that_work_and_no_other(tmp_path):
    axes = {"torch": ["2.4", "2.5.1", "2.6", "2.7", "2.8", "2.9"], "python": ["3.11", "3.12"], "lib": ["1.0", "1.1"]}
    done = Simulation(tmp_path, axes, lambda torch, **_: failure("f") if torch in ("2.6", "2.9") else PASS)
    assert done.said.requirements == ["torch>=2.4,<2.9,!=2.6.*  python>=3.11,<3.13  lib>=1.0,<=1.1"]
    torch = Requirement(done.said.requirements[0].split()[0]).specifier
    assert list(torch.filter(["2.3.1", "2.4.1", "2.6.0", "2.8.0", "2.9.0"])) == ["2.4.1", "2.8.0"]


def test_specifiers_say_what_they_cannot_express(tmp_path):
    axes = {"lib": ["1.0", "1.1", "main"], "cc": [1, 2, 3]}
    done = Simulation(tmp_path, axes, lambda lib, cc: PASS if lib == "main" else failure("f"))
    assert done.said.requirements == ["cc>=1,<=3  # with lib main"]


@pytest.mark.parametrize(
    ("axes", "fails", "specifiers"),
    [
        ({"torch": ["2.5.0", "2.5", "2.6"]}, "2.5.0", ["torch>=2.5,<2.7,!=2.5.0"]),
        ({"gcc": ["12", "12.3"], "cuda": ["12.4"]}, "12.3", ["gcc==12.*,!=12.3.*  cuda==12.4.*"]),
        ({"python": ["3.12", "3.13", "3.13t"]}, "3.13t", ["python>=3.12,<3.14  # not with python 3.13t"]),
        ({"sm": ["8.0", "9.0", "9.0a"], "cuda": ["12.4"]}, "9.0a", ["sm>=8.0,<=9.0  cuda==12.4.*  # not with sm 9.0a"]),
        ({"lib": ["1.0", "1.1", "1.01", "1.2"]}, "1.01", ["lib>=1.0,<=1.2  # not with lib 1.01"]),
        ({"release": ["1.0", "latest"], "cc": [1, 2]}, "1.0", ["cc>=1,<=2  # with release latest"]),
    ],
)
def test_no_specifier_admits_a_value_that_failed(tmp_path, axes, fails, specifiers):
    def truth(**cell):
        return failure("f") if fails in cell.values() else PASS

    assert Simulation(tmp_path, axes, truth, source={"pypi": "example"}).said.requirements == specifiers


def test_no_range_that_works_claims_a_cell_that_was_left_out(tmp_path):
    axes = {
        "a": [1, 2, 3, 4, 5],
        "b": [1, 2, 3],
        "exclude": [{"a": 3}, {"a": 5, "b": 2}],
        "include": [{"a": 9, "b": 9}],
    }
    done = Simulation(tmp_path, axes, lambda **_: PASS)
    lines = [[Requirement(each).specifier for each in line.split()] for line in done.said.requirements]
    values = "123459"
    admitted = {(a, b) for a in values for b in values if any(a in of_a and b in of_b for of_a, of_b in lines)}
    assert admitted == {(job.cell.axes["a"], job.cell.axes["b"]) for job in done.jobs}
    assert done.words == ["It passes in every possible cell."]


def test_ranges_keep_to_the_cells_that_only_left(tmp_path):
    only = ["a=1", "a=3", "a=4", "a=5", "b=2"]
    done = Simulation(tmp_path, {"a": GRID["a"], "b": [1, 2]}, lambda a, b: failure("f") if a > 3 else PASS, only=only)
    assert done.words == [
        "It passes with a 1 or 3, and b 2.",
        "It fails at build (compile-error) with a 4 or 5, and b 2",
    ]
    assert done.said.requirements == ["a>=1,<=3,!=2  b==2"]


def test_versions_keep_their_order_beside_many_other_values(tmp_path):
    axes = {"a": [*"wxyz"], "b": [1, 2, 3, 4, 5, *"xyz"]}
    for value in "wxyz":
        assert Simulation(tmp_path, axes, lambda a, b, v=value: failure("f") if (a, b) == (v, 5) else PASS).is_exact


def test_faults_with_one_error_do_not_hide_the_cells_that_work(tmp_path):
    done = Simulation(tmp_path, GRID, lambda a, b, c, d: PASS if a < 3 and b > 4 and c < 2 else failure("f"))
    assert done.is_exact


def test_suspects_are_not_inferred_to_work_until_one_of_them_has(tmp_path):
    done = Simulation(tmp_path, GRID, lambda **_: PASS)
    first, second = list(done.inferred)[:2]
    search = Search(done.search.space, suspects=[1 << first | 1 << second])
    assert list(members(Picture(search, done.seen).unknown)) == [first, second]
    assert search.next_cells(done.seen | {first: failure("f")}) != []
    assert not Picture(search, done.seen | {first: PASS}).unknown


def test_a_large_matrix_needs_few_builds():
    scales = [Scale(axis, tuple(map(str, range(size)))) for axis, size in zip("abcd", (25, 20, 10, 4), strict=True)]
    cells = [
        dict(zip("abcd", map(str, (n % 25, n // 25 % 20, n // 500 % 10, n // 5000)), strict=True))
        for n in range(20_000)
    ]
    space = Space(scales, cells)
    fault = Fault(space.from_on[0][17] & space.up_to[1][4] & union(space.equal[3][2:]), failure("f"), ())
    trial = simulate(Search(space), [fault], slots=8)
    assert (trial.wrong, trial.unknown) == (0, 0) and trial.builds < 250
