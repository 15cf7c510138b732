from dataclasses import replace

import pytest

from orchestrator.execution.outcomes import is_expected
from orchestrator.matrix.model import KnownFailure
from orchestrator.store.records import Outcome, Run

ANY = KnownFailure({})


def with_expectation(outcome, known, results):
    return replace(outcome, as_expected=is_expected(outcome, known, results))


@pytest.mark.parametrize(
    ("status", "stage", "known", "code"),
    [
        ("pass", None, None, 0),
        ("built", None, None, 0),
        ("fail", "build", None, 1),
        ("fail", "build", ANY, 0),
        ("fail", "build", KnownFailure({}, "red text"), 0),
        ("fail", "build", KnownFailure({}, "other text"), 1),
        ("fail", "build", KnownFailure({}, "our note"), 1),
        ("fail", "check", KnownFailure({}, stage="build"), 1),
        ("pass", None, ANY, 1),
        ("built", None, ANY, 0),
        ("built", None, KnownFailure({}, stage="smoke"), 0),
        ("built", None, KnownFailure({}, stage="build"), 1),
        ("error", "build", ANY, 3),
        ("skip", None, ANY, 3),
    ],
)
def test_the_exit_code_of_one_cell(tmp_path, status, stage, known, code):
    (tmp_path / "log").write_bytes(b"==> our note\n\x1b[31mred\x1b[0m text\n")
    outcome = with_expectation(Outcome("c", {}, status, stage, log="log"), known, tmp_path)
    assert Run(1, "r", "m", "start", "end", cells=(outcome,)).exit_code == code


def test_an_unexpected_failure_outranks_an_error_and_a_skip_is_fine_beside_a_pass():
    def code(*statuses):
        cells = tuple(with_expectation(Outcome(status, {}, status), None, None) for status in statuses)
        return Run(1, "r", "m", "start", "end", cells=cells).exit_code

    assert (code("error", "fail"), code("error", "pass"), code("skip", "pass")) == (1, 3, 0)
