"""Steps and their verdicts, on both runtimes."""

import signal
import socket

import pytest

from tests.helpers.project import is_running, wait_until


def test_each_stage_fails_on_its_own_and_the_rest_go_on(project):
    steps = {name: f'test "$MATRIX_BREAK" != {name}' for name in ("build", "check")}
    result = project.run(matrix={"break": ["build", "check", "nothing"]}, **steps)
    assert result.verdicts == [("fail", "build"), ("fail", "check"), ("pass", None)]
    assert [cell["as_expected"] for cell in result.cells] == [False, False, True]
    assert result.code == 1
    assert result.cells[0]["diagnosis"]["line"] == "The build step exited with 1 and printed nothing."


def test_no_gpu_means_built_and_the_smoke_step_never_runs(project):
    result = project.run(build="true", smoke="echo launched")
    assert (result.code, result.cell["status"], result.cell["gpu"]) == (0, "built", None)
    assert "launched" not in result.log()
    insisting = project.run("--require-gpu")
    assert (insisting.code, insisting.verdicts) == (3, [("error", "smoke")])


def test_every_command_and_every_part_of_a_pipe_counts(project):
    commands = [
        'test "$MATRIX_CASE" != pipe | cat',
        'test "$MATRIX_CASE" != and && true',
        '! test "$MATRIX_CASE" = not',
    ]
    result = project.run(
        matrix={"case": ["pipe", "and", "not", "fine"]}, build=[*commands, "mkdir sub", "cd sub", "test ! -d sub"]
    )
    assert [status for status, _ in result.verdicts] == ["fail", "fail", "fail", "pass"]


def test_axis_values_stay_text(project):
    values = ["$(touch hacked)", "a b'c\"d", "two\nlines", "`false`; exit 9", "[bold]{{ 1 }}", "é"]
    result = project.run(
        matrix={"odd-one": values},
        environment={"env": {"COPY": "{{ odd_one }}"}},
        build=['printf "<%s>\\n" "$MATRIX_ODD_ONE"', 'test "$COPY" = "$MATRIX_ODD_ONE"', "test ! -e hacked"],
    )
    assert result.code == 0
    for index, value in enumerate(values):
        assert f"<{value}>" in result.log(index)


def test_a_cell_keeps_its_files_to_itself(project):
    project.write("src/given.txt", "given\n")
    project.write("extra.txt", "extra\n")
    result = project.run(
        "--jobs=1",
        source={"path": "src"},
        files=["extra.txt"],
        matrix={"n": ["1", "2"]},
        build=['test ! -e made -a ! -e "$HOME/made"', "grep -v changed given.txt", 'touch made "$HOME/made"'],
        check=['test -e made -a -e "$HOME/made"', "cat extra.txt", "echo changed by $MATRIX_N > given.txt"],
    )
    assert result.verdicts == [("pass", None)] * 2
    assert (project.folder / "src/given.txt").read_text() == "given\n"


@pytest.mark.parametrize(("step", "status", "code"), [("build", "error", 3), ("check", "fail", 1)])
def test_a_deadline_ends_the_step_and_all_that_it_started(project, step, status, code):
    stubborn = "trap '' TERM; set -m; sleep 4711 & echo started-$?; sleep 4711"
    result = project.run(**{"build": "true", step: stubborn}, timeout="3s")
    assert (result.code, result.verdicts) == (code, [(status, step)])
    assert result.cell["diagnosis"]["category"] == "timeout"
    assert "started-0" in result.log() and not is_running("sleep 4711")
    if status == "fail":
        assert result.cell["reuse"]["doubt"]


@pytest.mark.parametrize("step", ["build", "check"])
def test_a_step_that_ran_out_of_time_is_run_again(local, step):
    once = f"test -e {local.folder}/tried || {{ touch {local.folder}/tried; sleep 300; }}"
    assert local.run(**{"build": "true", step: once}, timeout="2s").cell["diagnosis"]["category"] == "timeout"
    assert local.run().verdicts == [("pass", None)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing_running_and_keeps_finished_cells(project, number):
    project.matrix(matrix={"wait": ["0", "4712", "4713"]}, build='echo "waiting $MATRIX_WAIT"; sleep "$MATRIX_WAIT"')
    process = project.start_run("--jobs=1")
    project.wait_for_log("waiting 4712")  # which also shows that the log is streamed
    process.send_signal(number)
    result = project.finish(process)
    assert (result.code, result.verdicts, result.document["finished"]) == (130, [("pass", None)], None)
    assert not is_running("sleep 4712")
    assert project.run("--only=wait=0").cell["cached"]


def test_the_next_run_ends_what_a_killed_run_left(project):
    project.matrix(build="sleep 4714")
    process = project.start_run()
    wait_until(lambda: is_running("sleep 4714"))
    process.kill()
    process.communicate()
    assert project.run(build="true").code == 0
    assert not is_running("sleep 4714")


def test_a_living_run_is_left_alone(project):
    """Its step waits for a line from this test. If it were ended and tried again, nothing would listen."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        project.matrix(build=f"read -r line </dev/tcp/127.0.0.1/{server.getsockname()[1]}")
        first = project.start_run()
        step, _ = server.accept()
    with step:
        assert project.run(build="true").code == 0
        step.sendall(b"go\n")
        assert project.finish(first).verdicts == [("pass", None)]


def test_secrets_reach_steps_and_nothing_stored(project):
    project.env |= {"TOKEN": "hunter2-s3cret", "UNLISTED": "private"}
    result = project.run(
        secrets=["TOKEN"],
        build=['test -z "${UNLISTED-}"', 'printf %s "${TOKEN%-*}"; sleep 0.3; echo "-${TOKEN#*-}"'],
        check='echo "error: bad token $TOKEN"; false',
    )
    assert result.verdicts == [("fail", "check")]
    assert result.cell["diagnosis"]["line"] == "error: bad token ***"
    stored = b"".join(path.read_bytes() for path in result.results.rglob("*") if path.is_file())
    assert b"hunter2" not in stored + (result.stdout + result.stderr).encode()


def test_a_killed_compiler_is_no_verdict(project):
    result = project.run(build="sh -c 'kill -9 $$'")
    assert (result.code, result.verdicts) == (3, [("error", "build")])
    assert result.cell["diagnosis"]["category"] == "out-of-memory"


def test_repeat_counts_failures_on_one_build(project):
    flaky = "echo x >> tries; test $(grep -c x tries) != 2"
    assert project.run(build="echo compiled", check=flaky).code == 0
    result = project.run("--repeat=4")
    assert (result.verdicts, result.cell["repeats"]) == ([("fail", "check")], {"runs": 4, "failures": 1})
    assert result.log().count("compiled") == 1
    assert project.run().verdicts == [("pass", None)]


def test_a_remark_that_there_is_no_gpu_does_not_excuse_a_check(local):
    remark = "2024-05-01 10:00:00.1: E cuda_driver.cc:268] failed call to cuInit: CUDA_ERROR_NO_DEVICE"
    result = local.run(build="true", check=f"echo '{remark}'; echo 'ValueError: shapes differ'; false")
    assert (result.verdicts, result.cell["diagnosis"]["line"]) == ([("fail", "check")], "ValueError: shapes differ")


def test_the_target_is_set_for_every_build_system(project):
    result = project.run(
        matrix={"sm": ["8.6", "90", "sm_120"]}, build='echo "$TORCH_CUDA_ARCH_LIST/$CUDAARCHS"; test "$MAX_JOBS" -ge 1'
    )
    assert [result.log(index).split()[-1] for index in range(3)] == ["8.6/86", "9.0/90", "12.0/120"]


def test_a_network_fault_is_retried_and_a_compile_error_is_not(local):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        fetch = f"git ls-remote http://127.0.0.1:{unused.getsockname()[1]}/x.git"
        local.write("bad.c", "int main( {\n")
        result = local.run(
            files=["bad.c"],
            matrix={"kind": ["network", "code"]},
            build=f'if [ "$MATRIX_KIND" = code ]; then gcc -c bad.c; else {fetch}; fi',
        )
    assert [(cell["status"], cell["diagnosis"]["category"]) for cell in result.cells] == [
        ("error", "network"),
        ("fail", "compile-error"),
    ]
    assert [result.log(index).count("==> build\n") for index in (0, 1)] == [3, 1]
    cause = result.cells[1]["diagnosis"]
    assert result.log(1).splitlines()[cause["line_number"] - 1].startswith("bad.c:1:")
    assert result.code == 1


def test_a_command_that_ends_the_shell_does_not_excuse_the_rest(project):
    first = "case $MATRIX_HOW in exit) exit 0;; exec) exec true;; quiet) exec >/dev/null 2>&1 7>&1;; esac"
    result = project.run(matrix={"how": ["exit", "exec", "quiet"]}, build=["echo once >> n", first, "false"])
    assert result.verdicts == [("fail", "build")] * 3
    result = project.run(
        build=["echo once >> n", first, "test $(grep -c once n) = 1"], matrix={"how": ["exit", "quiet"]}
    )
    assert result.verdicts == [("pass", None)] * 2


def test_a_step_that_never_started_is_no_verdict(project):
    assert project.run(build="true # " + "x" * 140_000).verdicts == [("error", "build")]
    assert project.run(build='rm -r "$PWD"', check="true").cell["status"] == "error"


def test_a_failure_stands_when_a_later_repeat_meets_a_host_fault(local):
    result = local.run("--repeat=3", build="true", check="test ! -e tried || kill -9 $$; touch tried; false")
    assert (result.verdicts, result.cell["repeats"]) == ([("fail", "check")], {"runs": 2, "failures": 1})


def test_the_hosts_limits_and_ports_are_not_the_codes_fault(local):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        programs = [
            f"import socket; socket.create_server({taken.getsockname()})",
            "files = [open('/dev/null') for _ in range(99)]",
        ]
        result = local.run(matrix={"program": programs}, build='ulimit -n 64; python -c "$MATRIX_PROGRAM"')
    assert result.verdicts == [("error", "build")] * 2
    assert [result.log(index).count("==> build\n") for index in (0, 1)] == [3, 1]


def test_a_traced_secret_is_masked(local):
    local.env["TOKEN"] = "it's-hunter2"
    assert "hunter2" not in local.run(secrets=["TOKEN"], build='set -x; test -n "$TOKEN"').log()


def test_a_reader_that_leaves_does_not_change_the_exit_code(local):
    local.matrix(build="sleep 1")
    process = local.start("run", "m.yaml", *local.flags)
    process.stdout.close()
    assert process.wait() == 0
