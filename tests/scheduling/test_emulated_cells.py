"""JetPack cells on a real engine that emulates arm64."""

import json
import os
import subprocess
from contextlib import ExitStack

import pytest

from benchmarks.images import tiny_root
from tests.helpers.arm64 import BINFMT, emulating_engine, load_jetpack_image
from tests.helpers.debian import bootstrap
from tests.helpers.lab import sh
from tests.helpers.needs import require_programs
from tests.helpers.project import Project, wait_until
from tests.helpers.registry import running_registry

pytestmark = pytest.mark.torch

IMAGE = "local/jetpack:test"
KERNEL = """
#ifdef WITH_AVX
#include <immintrin.h>
#endif
__global__ void twice(float *x) { x[threadIdx.x] *= 2; }
"""


@pytest.fixture(scope="module")
def emulator():
    with ExitStack() as stack:
        daemon, namespaces = emulating_engine(stack)
        load_jetpack_image(daemon.client, IMAGE)
        yield daemon, namespaces


@pytest.fixture
def jetpack(emulator, tmp_path):
    """A project whose cells are for a JetPack that has the stand-in's toolkit."""

    class JetPackProject(Project):
        def matrix(self, matrix=None, **keys):
            keys = {"catalog": "catalog.yaml", "compiles_cuda": False, **keys}
            super().matrix(matrix={"jetpack": "5.1.2", **(matrix or {})}, **keys)

    project = JetPackProject(tmp_path, image=IMAGE)
    project.write("catalog.yaml", "jetpack: {5.1.2: {cuda: 11.8}}")
    project.env["DOCKER_HOST"] = emulator[0].url
    return project


def test_a_kernel_builds_for_an_orin_and_an_x86_intrinsic_fails(jetpack):
    jetpack.write("k.cu", KERNEL)
    keys = {"files": ["k.cu"], "build": "nvcc -D$MATRIX_WITH -c k.cu", "smoke": "false", "compiles_cuda": True}
    built, failed = jetpack.run(matrix={"sm": "8.7", "with": ["NOTHING", "WITH_AVX"]}, **keys).cells
    assert (built["status"], built["emulated"], built["machine"], built["gpu"]) == ("built", True, "aarch64", None)
    assert built["device_code"] == {"targets": ["8.7"], "ptx": ["8.7"], "kernels": 1}
    assert (built["versions"]["cuda"], built["reuse"]["doubt"]) == ("11.8", "")
    assert (failed["status"], failed["emulated"]) == ("fail", True)
    assert "immintrin.h" in failed["diagnosis"]["line"]
    again = jetpack.run().cells
    assert [(cell["status"], cell["cached"], cell["emulated"]) for cell in again] == [
        ("built", True, True),
        ("fail", True, True),
    ]


def test_only_the_codes_own_failures_are_verdicts(jetpack):
    jetpack.write("sign.c", "#include <assert.h>\nint main() { char c = -1; assert(c < 0); }")
    jetpack.write("driver.c", "int main() {}")
    jetpack.write("Makefile", "all:\n\t@sh -c 'kill -SEGV $$$$'\n")
    scripts = {
        "nothing": ("true", "built"),
        "signed-char": ("gcc sign.c -o sign && ./sign", "fail"),
        "x86-option": ("gcc -mavx2 driver.c", "fail"),
        "killed": ("kill -KILL $$", "error"),
        "crashed": ("kill -SEGV $$", "error"),
        "crashed-under-make": ("make", "error"),
        "driver": ("gcc driver.c -lcuda", "error"),
    }
    cases = "".join(f"{name}) {script} ;;\n" for name, (script, _) in scripts.items())
    keys = {"files": ["sign.c", "driver.c", "Makefile"], "check": f"case $MATRIX_CASE in\n{cases}esac"}
    cells = jetpack.run(matrix={"case": list(scripts)}, build="true", **keys).cells
    assert {cell["axes"]["case"]: cell["status"] for cell in cells} == {k: v for k, (_, v) in scripts.items()}


def test_a_step_has_ten_times_as_long_and_running_out_is_no_verdict(jetpack):
    cell = jetpack.run(build="sleep 1", check="sleep 600", timeout="0.5s").cell
    assert (cell["status"], cell["stage"]) == ("error", "check")
    assert "after 5 s" in cell["diagnosis"]["line"]


def test_shell_and_bisect_work_in_an_emulated_cell(jetpack):
    commits = [
        jetpack.commit({"a.c": text}) for text in ("int a;", "#include <immintrin.h>", "#include <immintrin.h>\n")
    ]
    jetpack.matrix(source={"git": "repo"}, build="gcc -c a.c")
    assert jetpack.command("shell", "m.yaml", "-c", "uname -m").stdout == "aarch64\n"
    found = jetpack.command("bisect", "m.yaml", "--good", commits[0], "--bad", commits[2], "--json").document
    assert found["first_new"] == commits[1]
    assert all(probe["outcome"]["emulated"] for probe in found["probes"])


def test_a_name_with_an_image_for_each_cpu_serves_both_kinds_of_cell(jetpack, emulator, tmp_path):
    require_programs("docker-registry")
    daemon, namespaces = emulator
    arm64 = bootstrap(12, ["coreutils", "dash"], architecture="arm64", options=["--variant=extract"]).read_bytes()
    with running_registry(tmp_path) as registry:
        x86 = registry.push("x86", tiny_root("uname"), "amd64")
        registry.push_list("both", x86, registry.push("arm64", arm64, "arm64"))
    both, only_x86 = f"{registry.repository}:both", f"{registry.repository}:x86"
    serve = [*namespaces.enter, "docker-registry", "serve", tmp_path / "config.yml"]  # where the engine reaches it
    jetpack.image = None
    with subprocess.Popen(serve, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as served, ExitStack() as stack:
        stack.callback(served.kill)
        wait_until(lambda: "LISTEN" in sh(*namespaces.enter, "ss", "-lt"))
        daemon.client.images.pull(both)
        cells = [{"image": both}, *({"image": name, "jetpack": "9.0"} for name in (both, only_x86))]
        Project.matrix(jetpack, matrix={"include": cells}, build="uname -m", compiles_cuda=False)
        result = jetpack.run()
    assert result.verdicts == [("pass", None), ("built", None), ("error", "environment")]
    assert "x86_64" in result.log(0)
    assert "aarch64" in result.log(1)
    assert result.cells[2]["diagnosis"]["category"] == "image-unavailable"
    assert daemon.client.api.inspect_image(both)["Architecture"] == "amd64"


def test_with_emulation_off_the_cell_is_skipped_and_doctor_has_the_remedy(jetpack, emulator):
    def doctors_line():
        checks = jetpack.command("doctor", "--runtime=docker", "--image", IMAGE, "--json").document["checks"]
        return next(check for check in checks if check["name"] == "docker arm64")

    assert doctors_line()["ok"]
    emulator[1].run(f"echo 0 >{BINFMT}/status")
    try:
        cell, line = jetpack.run(build="true").cell, doctors_line()
    finally:
        emulator[1].run(f"echo 1 >{BINFMT}/status")
    assert (cell["status"], cell["emulated"]) == ("skip", False)
    assert "turn on arm64 emulation" in cell["reason"]
    assert not line["ok"]
    assert "qemu-user-static" in line["remedy"]


def test_of_several_hosts_the_one_that_emulates_gets_the_cell(jetpack, emulator, engine):
    hosts = [{"name": "plain", "url": os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")}]
    jetpack.write("hosts.yaml", json.dumps({"hosts": [*hosts, {"name": "emulating", "url": emulator[0].url}]}))
    cell = jetpack.run("--hosts", "hosts.yaml", build="true").cell
    assert (cell["status"], cell["host"]) == ("built", "emulating")
