"""The limit on a log. tests/properties compares cut logs with whole ones."""

import tracemalloc

import pytest

from orchestrator.errors import InfrastructureError
from orchestrator.publishing import site as published
from orchestrator.reports.privacy import Privacy
from orchestrator.store.log_search import log_contains
from orchestrator.store.logs import CellLog
from orchestrator.support import activity

FLOOD = "printf 'compiling part %d\\n' {1..9000}"
ERROR = "a.c:1:1: error: 'foo' undeclared"


def test_a_step_that_prints_without_end_is_cut(in_docker):
    in_docker.env.update(CUDAMATRIX_LOG_LIMIT="20k", TOKEN="hunter2-token")
    check = ["echo first", FLOOD, f'echo "{ERROR} $TOKEN"', "while :; do echo again $TOKEN; done"]
    result = in_docker.run(build=FLOOD, check=check, secrets=["TOKEN"], timeout="1s")
    assert (result.verdicts, result.cell["diagnosis"]["category"]) == ([("fail", "check")], "timeout")
    log = result.log()
    assert "==> check\nfirst\n" in log and f"{ERROR} ***\n" in log and "again ***\n" in log[-100:]
    assert len(log) < 40_000 and "hunter2" not in log


def test_a_known_failure_is_found_in_the_cut_even_if_it_is_added_later(local):
    local.env["CUDAMATRIX_LOG_LIMIT"] = "20k"
    build = [FLOOD, f'echo "{ERROR}"', "echo see the manual", FLOOD, "false"]
    first = local.run(build=build)
    cause = first.cell["diagnosis"]
    assert first.log().split("\n")[cause["line_number"] - 1] == cause["line"] == ERROR
    assert first.code == 1 and "manual" not in first.log()
    assert local.run(build=build, known_failures={"when": {}, "log_contains": "the manual"}).code == 0


def test_a_bisect_matches_a_line_in_the_cut(local):
    local.env["CUDAMATRIX_LOG_LIMIT"] = "20k"
    local.matrix(matrix={"n": [1, 2, 3]}, build=[FLOOD, "echo trouble $MATRIX_N", FLOOD, "test $MATRIX_N = 1"])
    flags = ["--axis=n", "--good=1", "--bad=3", "--match=^trouble [23]$", "--json", *local.flags]
    found = local.command("bisect", "m.yaml", *flags).document
    assert (found["verdict"], found["first_new"]) == ("found", "2")


@pytest.mark.parametrize("chunk", [b"x" * 47_999 + b"\n", b"x" * 48_000], ids=["lines", "one line"])
@pytest.mark.slow
def test_disk_and_memory_stay_bounded_while_it_prints(tmp_path, chunk):
    log = CellLog(tmp_path / "log", [], 1_000_000, ["absent"])
    tracemalloc.start()
    for _ in range(800):
        log.write(chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert log.path.stat().st_size < 1_000_000 and peak < 25_000_000
    log.close()


def test_a_published_log_keeps_its_head_its_tail_and_its_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(published, "MAX_LOG_BYTES", 2000)
    log, middle = CellLog(tmp_path / "log", []), b"in /home/ada/src\n" * 500
    start = log.section("build")
    log.write(middle + b"/home/ada/" + ERROR.encode() + b"\n" + middle + b"last\n")
    text = published.public_log(log.path, log.read(start).cause, Privacy()).decode()
    log.close()
    assert text.startswith("==> build\n") and text.endswith("last\n") and f"~/{ERROR}\n" in text
    assert len(text) < 2000 and "ada" not in text


def test_a_search_ignores_each_code_that_the_diagnosis_ignores(tmp_path):
    (tmp_path / "log").write_bytes(b"error\x1b[?25l: \x1b]8;;file:///a\x07foo\x1b]8;;\x07 \x1b(B\x1b[1mbar\n")
    assert log_contains(tmp_path / "log", "error: foo bar")


@pytest.mark.slow
def test_an_endless_answer_is_an_error(monkeypatch):
    monkeypatch.setattr(activity, "MAX_CAPTURED_BYTES", 10)
    with pytest.raises(InfrastructureError, match="printed over 10 bytes"):
        activity.BoundedBuffer().extend(b"x" * 11)
