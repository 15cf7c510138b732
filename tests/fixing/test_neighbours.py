"""Which other cells a fix tries, and in which order."""

from itertools import islice

import pytest

from orchestrator.diagnosis.reader import diagnose
from orchestrator.execution.plan import Planner
from orchestrator.fixing.neighbours import breaks_of, candidates
from orchestrator.matrix.load import load_matrix
from orchestrator.matrix.model import make_cell
from orchestrator.store.records import Outcome

CLOCK = 'x.cu(3): error: class "cudaDeviceProp" has no member "clockRate"'
DISPATCH = "x.cpp:3:1: error: cannot convert 'const at::DeprecatedTypeProperties' to 'c10::ScalarType'"
TARGET = "nvcc fatal   : Unsupported gpu architecture 'compute_70'"
UNKNOWN = "x.cpp:3:1: error: expected ';' before '}' token"


@pytest.fixture
def tried(tmp_path):
    def cells(axes, failing, *errors, stored=None):
        (tmp_path / "m.yaml").write_text(f"matrix: {axes}\nbuild: make\n")
        matrix = load_matrix(tmp_path / "m.yaml")
        planner, cell = Planner(matrix), make_cell(failing)
        failures = []
        for error in errors:
            (tmp_path / "log").write_text(error + "\n")
            with (tmp_path / "log").open("rb") as log:
                failures.append(Outcome(cell.id, failing, "fail", diagnosis=diagnose(log), versions=failing))
        verdicts = {make_cell(axes).id: works for axes, works in stored or ()}
        jobs = candidates(cell, matrix.cells, planner, breaks_of(failures, planner.catalog), verdicts)
        return [" ".join(job.cell.axes.values()) for job in islice(jobs, 4)]

    return cells


def test_a_cell_older_than_the_break_comes_first(tried):
    axes, failing = "{cuda: [12.4, 12.8, 13.0, 13.1], gcc: [12, 13]}", {"cuda": "13.1", "gcc": "13"}
    assert tried(axes, failing, CLOCK)[0] == "12.8 13"


def test_with_no_known_break_the_axes_take_turns(tried):
    axes, failing = "{cuda: [12.4, 12.8, 13.0, 13.1], gcc: [12, 13]}", {"cuda": "13.1", "gcc": "13"}
    assert tried(axes, failing, UNKNOWN)[:3] == ["13.0 13", "13.1 12", "12.4 13"]


def test_stored_verdicts_lead(tried):
    stored = [({"cuda": "12.4"}, True), ({"cuda": "13.0"}, False)]
    assert tried("{cuda: [12.4, 12.8, 13.0, 13.1]}", {"cuda": "13.1"}, UNKNOWN, stored=stored) == [
        "12.4",
        "12.8",
        "13.0",
    ]


@pytest.mark.parametrize("error", [CLOCK, TARGET])
def test_the_catalog_gives_a_cell_that_the_matrix_lacks(tried, error):
    assert tried("{cuda: 13.0, gcc: 14}", {"cuda": "13.0", "gcc": "14"}, error) == ["12.9 14"]


def test_the_other_axes_move_with_an_older_torch(tried):
    failing = {"torch": "2.11.0", "cuda": "13.0", "gcc": "14", "python": "3.12"}
    assert tried(str(failing), failing, DISPATCH) == ["2.5.1 12.4 13 3.12"]


def test_an_unknown_error_sends_it_nowhere_outside_the_matrix(tried):
    assert tried("{cuda: 13.0}", {"cuda": "13.0"}, UNKNOWN) == []
