"""A result is not reused where something beside its key may have changed."""

import http.server
import signal
import threading

import pytest

from tests.helpers.needs import require_programs


@pytest.fixture
def server():
    """It answers with its `body`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.server.body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as started:
        started.body = b"old\n"
        threading.Thread(target=started.serve_forever, daemon=True).start()
        yield started
        started.shutdown()


def download(server):
    return f"exec 3<>/dev/tcp/127.0.0.1/{server.server_port}; printf 'GET /\\r\\n\\r\\n' >&3; read -r word <&3"


def outcomes(result):
    return [(cell["status"], cell["cached"]) for cell in result.cells]


def test_a_step_that_downloads_runs_again(project, server):
    ways = [download(server), "word=old"]
    keys = {"matrix": {"way": ways}, "build": ['eval "$MATRIX_WAY"', "[ $word = old ]"]}
    assert outcomes(project.run(**keys)) == [("pass", False)] * 2
    server.body = b"new\n"
    again = project.run()
    assert [cell["cached"] for cell in again.cells] == [False, True]
    assert again.cells[0]["status"] != "pass"


def test_a_server_of_the_cells_own_costs_no_reuse(local):
    talk = "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    local.run(build=f'python3 -c "{talk}"')
    assert outcomes(local.run()) == [("pass", True)]


def test_a_local_cell_runs_again_when_a_file_that_it_read_on_the_host_changes(local):
    require_programs("gcc")
    host = local.folder / "host"
    for name in ("include/deep/value.h", "linked/value.h", "python/module.py", "listed/one", "untouched/file"):
        local.write(f"host/{name}", "\n")
    local.write("src/a.c", "#include <deep/value.h>\n")
    (local.folder / "src/link").symlink_to(host / "linked")
    (host / "current").symlink_to("python")
    ways = [
        f"CPATH={host}/include gcc -c a.c",
        "! grep . link/value.h",
        f"PYTHONPATH={host}/python python3 -c 'import module'",
        f"[ $(ls {host}/listed | wc -l) = 1 ]",
        f"env -i /bin/sh -c '[ ! -e {host}/later ]'",
        f"[ $(readlink -f {host}/current) = {host}/python ]",
        f"cat {host}/untouched/file",
    ]
    local.run(source={"path": "src"}, matrix={"way": ways}, build='eval "$MATRIX_WAY"')
    assert outcomes(local.run()) == [("pass", True)] * 7
    (host / "current").unlink()
    (host / "current").symlink_to("listed")
    for name in (
        "include/deep/value.h",
        "linked/value.h",
        "python/module.py",
        "listed/two",
        "later",
        "untouched/other",
    ):
        local.write(f"host/{name}", "#error broken\nraise SystemExit(1)\n")
    assert outcomes(local.run()) == [("fail", False)] * 6 + [("pass", True)]


def test_only_a_compilers_failure_is_reused(local):
    require_programs("gcc")
    local.write("a.c", "int broken = nothing;\n")
    keys = {"files": ["a.c"], "matrix": {"at": ["compiler", "script", "check"]}, "check": "false"}
    local.run(**keys, build="case $MATRIX_AT in compiler) gcc -c a.c ;; script) false ;; esac")
    assert outcomes(local.run()) == [("fail", True), ("fail", False), ("fail", False)]


def test_a_static_program_cannot_be_watched_so_its_cell_runs_again(local):
    require_programs("gcc")
    local.write("a.c", "int main() { return 0; }\n")
    local.run(
        files=["a.c"],
        matrix={"link": ["-static", "-pie"]},
        build="gcc -fPIC $MATRIX_LINK a.c && PATH=$PWD:$PATH env a.out",
    )
    assert outcomes(local.run()) == [("pass", False), ("pass", True)]


def test_an_interrupted_run_resumes_once_with_results_that_are_in_doubt(local, server):
    wait = f"while [ $MATRIX_N = 2 ] && [ ! -e {local.folder}/go ]; do echo waiting; sleep 0.1; done"
    local.matrix(matrix={"n": ["1", "2"]}, build=[download(server), wait])
    interrupted = local.start_run("--jobs=1")
    local.wait_for_log("waiting")
    interrupted.send_signal(signal.SIGINT)
    assert local.finish(interrupted).code == 130
    local.write("go", "")
    assert outcomes(local.run()) == [("pass", True), ("pass", False)]
    assert outcomes(local.run()) == [("pass", False), ("pass", False)]


def test_a_failure_is_not_reused_once_the_file_that_it_missed_is_there_and_left_out(local):
    require_programs("gcc")
    local.write("src/a.c", '#include "vendor/v.h"\n')
    local.write("src/.gitignore", "vendor/\n")
    local.run(source={"path": "src"}, build="gcc -c a.c")
    assert outcomes(local.run()) == [("fail", True)]
    local.write("src/vendor/v.h", "")
    assert outcomes(local.run()) == [("error", False)]
