import json
import os
import shutil
import signal
import socket

import pytest

from benchmarks.images import tiny_root
from tests.helpers.needs import require
from tests.helpers.project import ROOT

AWKWARD = """it's "$(touch /tmp/ran)" `touch /tmp/ran`; $HOME {{ x }} \\"""


@pytest.mark.torch
def test_the_quick_starts_failure_is_reproduced(runner):
    cell = ("--only=cuda=12.1", "--only=gcc=12", "--only=pybind11=2.11.1")
    assert runner.export(*cell, file=ROOT / "matrices/quickstart.yaml").code == 0
    code, said = runner.reproduce()
    assert code == 1
    assert "expected template-name" in said and "fail: the build step" in said


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        (["exit 0", "test -f made"], ("pass", None)),
        (["false && true", "true"], ("fail", "check")),
        (["exec true", "false | true"], ("fail", "check")),
    ],
)
def test_steps_end_as_in_a_run(runner, check, verdict):
    runner.write("src/value", AWKWARD)
    build = [
        'test "$MATRIX_WORD" = "$(cat value)"',
        'test "$PWD $CUDAARCHS $TORCH_CUDA_ARCH_LIST $CMAKE_BUILD_PARALLEL_LEVEL" = "/cudamatrix/work 75 7.5 17"',
        "shared='a\nb'",
        'test "$shared" && test ! -e /tmp/ran && touch made',
    ]
    keys = {"source": {"path": "src"}, "matrix": {"word": AWKWARD}, "environment": {"env": {"MAX_JOBS": "17"}}}
    assert runner.run("--runtime", "docker", build=build, check=check, **keys).verdicts == [verdict]
    assert runner.export().code == 0
    code, said = runner.reproduce()
    assert (code, "fail: the check step" in said) == ((0, False) if verdict[0] == "pass" else (1, True))


def test_a_template_gets_the_hosts_settings_and_keeps_no_password(runner, engine, make_image):
    runner.image = make_image(tiny_root(), 'ENTRYPOINT ["/bin/false"]')
    runner.write("env/run.sh", "the template's own")
    has_both = 'test -s "$SSL_CERT_FILE" && echo "$PIP_INDEX_URL" | grep -q "me:hunter[2]@"'
    runner.write("env/t.j2", f"FROM {{{{ image }}}}\nCOPY . /own/\nRUN true \\\n && {has_both}\nUSER 1234\n")
    runner.write("a.txt", "a")
    build = [
        has_both,
        'test "$TOKEN" = "a b" && test "$(id -u)" = 1234',
        "echo >>a.txt",
        "grep template /own/run.sh",
    ]
    keys = {"environment": {"template": "env/t.j2"}, "secrets": ["TOKEN"], "files": ["a.txt"]}
    assert runner.export(build=build, smoke="false", **keys).code == 0
    conf = runner.write("pip.conf", "[global]\nindex-url = https://me:hunter2@index.invalid/simple\n")
    code, said = runner.reproduce(TOKEN="a b", PIP_CONFIG_FILE=str(conf), PIP_INDEX_URL="", CUDA_VISIBLE_DEVICES="")
    assert code == 0 and "built, not run" in said and "==> pass" not in said
    assert "hunter2" not in said
    assert b"hunter2" not in b"".join(engine.api.get_image(runner.kept_image))
    code, said = runner.reproduce(CUDAMATRIX_OLD_UBUNTU="http://me:hunter2@mirror.invalid")
    assert code == 3 and "holds a password" in said


def test_smoke_runs_on_a_gpu_that_suits(runner):
    """The stand-in for Docker offers a GPU by --gpus alone."""
    shim = f"""
        #!/bin/sh
        case "$*" in
          *"--runtime nvidia"* | *"--device "*) exit 125 ;;
          *"--gpus all"*) printf '0, GPU-a, 570.1, NVIDIA A100, 8.0\\n1, GPU-b, 570.1, NVIDIA A10, 8.6\\n'; exit ;;
        esac
        for word; do
          shift
          case $word in --gpus) word=-e ;; device=GPU-b) word=ATTACHED=yes ;; esac
          set -- "$@" "$word"
        done
        exec {shutil.which("docker")} "$@"
    """
    runner.write("bin/docker", shim).chmod(0o755)
    steps = {"build": 'test -z "$ATTACHED" && echo "$CUDAARCHS" >made', "smoke": 'grep 86 made && test "$ATTACHED"'}
    assert runner.export(matrix={"gpu": "A10"}, **steps).code == 0
    code, said = runner.reproduce(PATH=f"{runner.folder}/bin:{os.environ['PATH']}", CUDA_VISIBLE_DEVICES="0,1")
    assert code == 0 and "exited with 0 on NVIDIA A10." in said and "==> pass" not in said


def test_an_unreachable_source_is_fetched_by_the_script(runner):
    runner.commit({"a.txt": "old"})
    runner.commit({"a.txt": "new"})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}/repo"
        source = {"git": f"http://me:hunter2@{address}"}
        result = runner.export("--json", source=source, matrix={"commit": "main^"}, build="grep old a.txt")
    assert "will fetch main^" in json.dumps(result.document["warnings"])
    assert "hunter2" not in result.stdout + (runner.out / "run.sh").read_text()
    rewrite = {"GIT_CONFIG_KEY_0": f"url.{runner.folder}/repo.insteadOf", "GIT_CONFIG_VALUE_0": f"http://{address}"}
    assert runner.reproduce(GIT_CONFIG_COUNT="1", **rewrite)[0] == 0


def test_an_interrupt_removes_the_container(runner, engine):
    assert runner.export(build="echo waiting; sleep 300").code == 0
    process = runner.start_script()
    assert "waiting\n" in process.stdout
    ours = {"name": f"cudamatrix-export-{process.pid}-"}
    assert engine.api.containers(filters=ours)
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 130
    assert not engine.api.containers(all=True, filters=ours)


def test_a_build_out_of_time_gives_no_verdict(runner):
    assert runner.export(build="sleep 300", timeout="1s").code == 0
    code, said = runner.reproduce()
    assert code == 3 and "ran out of time" in said


def test_the_hosts_trouble_gives_no_verdict_and_its_words_excuse_no_failure(runner):
    """One export serves every case, as the runner's secret chooses what the step does."""
    require(shutil.which("cc"), "there is no C compiler to build the observers")
    runner.write("src/.env", "")
    keys = {"source": {"path": "src"}, "secrets": ["ACT", "TOKEN"]}
    assert runner.export(build='eval "$ACT"', **keys).code == 0
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as listening:
        closed.bind(("127.0.0.1", 0))
        down, up = (f"(: </dev/tcp/127.0.0.1/{each.getsockname()[1]}) 2>/dev/null" for each in (closed, listening))
        cases = [
            (down, "set", 3, "could not reach 127.0.0.1:"),
            (f"{up}; echo HTTP 503; false", "set", 3, "trouble with a server"),
            ("false", "", 3, "the secret TOKEN is not set"),
            ("cat /dev/zero | true", "set", 3, "closed pipe"),
            ("cat .env", "set", 3, "missed .env"),
            ("echo Connection refused; cat other", "set", 1, "fail: the build step"),
            (f"{down} || echo 'a.cu(3): error: no such name'; false", "", 1, "fail: the build step"),
        ]
        for act, token, expected, words in cases:
            code, said = runner.reproduce(ACT=act, TOKEN=token)
            assert (code, words in said.splitlines()[-1]) == (expected, True), act


def test_nvcc_gets_the_cells_target_unless_it_names_one(runner, make_image):
    """echo stands in for nvcc, as only the arguments matter."""
    runner.image = make_image(tiny_root("echo", "ln", "mv", "readlink"))
    runner.write("t.j2", "FROM {{ image }}\nRUN mkdir -p /usr/local/bin && cp /bin/echo /usr/local/bin/nvcc\n")
    keys = {"matrix": {"sm": "8.6"}, "environment": {"template": "t.j2"}}
    assert runner.export(build=["nvcc -c a.cu", "nvcc -gencode x -c b.cu"], **keys).code == 0
    code, said = runner.reproduce()
    assert code == 0 and "\n-arch=sm_86 -c a.cu\n-gencode x -c b.cu\n" in said


def test_an_unreachable_apex_is_fetched_and_gets_its_target(runner):
    runner.commit({"setup.py": "apex"})
    blocks = ("system", "python", "toolchain", "torch", "check")
    empty = "".join(f"{{% block {name} %}}{{% endblock %}}" for name in blocks)
    apex = 'ADD cudamatrix-apex.tar /apex/\nARG CUDAMATRIX_TARGET\nRUN echo "$CUDAMATRIX_TARGET" >/apex/target\n'
    runner.write("t.j2", f'{{% extends "base.Dockerfile.j2" %}}{empty}{{% block apex %}}\n{apex}{{% endblock %}}')
    keys = {"matrix": {"apex": "main", "torch": "2.4.1+cu124", "sm": "8.0"}, "environment": {"template": "t.j2"}}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        runner.env["CUDAMATRIX_APEX_GIT"] = f"http://127.0.0.1:{closed.getsockname()[1]}/apex"
        assert runner.export(build="grep apex /apex/setup.py && grep 8.0 /apex/target", smoke="false", **keys).code == 0
    code, said = runner.reproduce(CUDAMATRIX_APEX_GIT=str(runner.folder / "repo"), CUDA_VISIBLE_DEVICES="")
    assert code == 0 and "built, not run" in said


@pytest.mark.torch
def test_an_export_has_the_cells_host_compiler_and_libraries(runner):
    runner.image = None
    runner.write(
        "a.cu", "#include <nccl.h>\nint main() { int version; return ncclGetVersion(&version) + !__clang__; }\n"
    )
    runner.export(
        files=["a.cu"],
        matrix={"cuda": "12.4", "clang": "17", "nccl": "2.26"},
        build="nvcc a.cu -lnccl",
        check="./a.out",
    )
    assert runner.reproduce()[0] == 0
