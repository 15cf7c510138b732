import os
import pty
import subprocess
import sys

import pytest

from tests.helpers.project import ROOT, Project


@pytest.fixture
def no_engine(tmp_path):
    project = Project(tmp_path)
    project.env["DOCKER_HOST"] = f"unix://{tmp_path}/absent.sock"
    return project


def test_plan_needs_no_engine_and_writes_nothing(no_engine):
    no_engine.write("m.yaml", "matrix:\n  cuda: [7.5, 12.10]\nbuild: make\n")
    result = no_engine.command("plan", "m.yaml", "--json")
    assert [(cell["axes"], bool(cell["skip"])) for cell in result.cells] == [
        ({"cuda": "7.5"}, True),
        ({"cuda": "12.10"}, False),
    ]
    assert (result.code, os.listdir(no_engine.folder)) == (0, ["m.yaml"])


@pytest.mark.parametrize("command", ["plan", "run"])
def test_bad_input_exits_2_with_its_place(no_engine, command):
    no_engine.write("m.yaml", "build: make\nsmoek: ./run\n")
    result = no_engine.command(command, "m.yaml", "--json")
    assert (result.code, result.stdout) == (2, "")
    assert result.stderr == "m.yaml:2: unknown key 'smoek'. Did you mean 'smoke'?\n"


@pytest.mark.slow
def test_with_no_engine_auto_runs_locally_and_says_so(no_engine):
    result = no_engine.run(matrix={"include": [{"n": "1"}, {"image": "debian:12"}]}, build="echo $MATRIX_N")
    assert "No Docker engine answers" in result.stderr
    assert [(cell["status"], cell["runtime"]) for cell in result.cells] == [("pass", "local"), ("skip", "local")]
    assert result.code == 0
    assert no_engine.run("--only=image=debian:12").code == 3
    assert no_engine.run("--runtime=docker").code == 3


def test_doctor_gives_a_remedy_for_what_is_missing(no_engine):
    result = no_engine.command("doctor", "--json")
    checks = {check["name"]: check for check in result.document["checks"]}
    assert (result.code, result.document["runtime"]) == (0, "local")
    assert "DOCKER_HOST" in checks["docker"]["remedy"]


def test_doctor_finds_the_engine(in_docker):
    result = in_docker.command("doctor", "--json", "--image", in_docker.image)
    assert (result.code, result.document["runtime"]) == (0, "docker")


def test_without_a_terminal_the_output_is_plain_and_ends_with_each_failure(local):
    local.matrix(matrix={"a": ["[red]", "y"], "b": ["1", "2"]}, build='test "$MATRIX_B$MATRIX_A" != 2y || gcc absent.c')
    result = local.command("run", "m.yaml", *local.flags)
    rows = [line.replace("│", " ").split() for line in result.stdout.splitlines() if line.startswith("│")]
    assert rows == [["a", "b", "1", "b", "2"], ["[red]", "pass", "pass"], ["y", "pass", "fail"]]
    assert "fail at build: a=y b=2" in result.stdout
    assert "absent.c" in result.stdout
    assert "log: results/runs/" in result.stdout
    assert "\x1b" not in result.stdout


def test_a_terminal_gets_a_live_table(local):
    local.matrix(matrix={"n": ["1"]}, build="sleep $MATRIX_N.5")
    ours, theirs = pty.openpty()
    env = {name: value for name, value in os.environ.items() if name != "CI"} | {
        "TERM": "xterm",
        "PYTHONPATH": str(ROOT),
    }
    command = [sys.executable, "-m", "orchestrator", "run", "m.yaml", *local.flags]
    with subprocess.Popen(command, cwd=local.folder, env=env, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        with pytest.raises(OSError):  # how a terminal says that its program has ended
            while True:
                screen += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 0
    assert screen.count(b"0 of 1 done") > 2
    assert b"stage" in screen
