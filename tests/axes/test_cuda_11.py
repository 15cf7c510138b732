"""nvcc 11.2 and 11.8 for real, in stand-ins that the `cuda` axis takes in place of NVIDIA's images."""

import json
import shutil
import uuid

import pytest

from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.versions import Sm
from tests.helpers.old_cuda import TOOLKITS, load_stand_in
from tests.helpers.project import ROOT, Project

pytestmark = pytest.mark.torch

CATALOG = load_catalog()
KERNEL = "__global__ void scale(float *x) { x[threadIdx.x] *= 2; }\n"
BUILD = "nvcc -arch=sm_$CUDAARCHS -c k.cu"


@pytest.fixture(scope="module")
def stand_ins(engine, made_images):
    """They have names of their own, so that no image of NVIDIA's on the engine is replaced."""
    registry = f"cudamatrix-test/{uuid.uuid4().hex[:12]}"
    images = {cuda: load_stand_in(engine, cuda, registry) for cuda in TOOLKITS}
    made_images.extend(images.values())
    return images


@pytest.fixture
def project(tmp_path, stand_ins):
    project = Project(tmp_path, "--runtime", "docker")
    project.env["CUDA_VISIBLE_DEVICES"] = ""
    project.write("images.yaml", json.dumps({"cuda": {cuda: {"image": name} for cuda, name in stand_ins.items()}}))
    project.write("src/k.cu", KERNEL)
    return project


@pytest.fixture
def shipped(project):
    """The shipped matrix of pybind11's bug, with nothing changed but the catalog."""
    shutil.copytree(ROOT / "matrices/pybind11-operators", project.folder / "pybind11-operators")
    project.write("m.yaml", (ROOT / "matrices/pybind11-operators.yaml").read_text() + "catalog: images.yaml\n")
    return project


@pytest.mark.parametrize("cuda", TOOLKITS)
def test_the_catalogs_rules_are_nvccs(engine, stand_ins, cuda):
    def output(script):
        command = ["sh", "-c", f"touch empty.cu; exec 2>&1; {script}; true"]
        return engine.containers.run(stand_ins[cuda], command, remove=True, network_mode="none").decode()

    targets = {Sm.parse(name).digits: not CATALOG.cannot_target(cuda, Sm.parse(name)) for name in CATALOG.sm}
    tries = f"for sm in {' '.join(targets)}; do nvcc --dryrun -c -arch=sm_$sm empty.cu 2>/dev/null && echo $sm; done"
    assert output(tries).split() == [sm for sm, is_known in targets.items() if is_known]

    row = CATALOG.cuda[cuda]
    for gcc, refused in ((row.gcc_max, False), (row.gcc_max + 1, True)):
        said = output(f"nvcc -E -o /dev/null -Xcompiler -U__GNUC__,-D__GNUC__={gcc} empty.cu")
        assert ("unsupported GNU version" in said) == refused
    assert f"must be less than {row.clang_max + 1} " in output("cat /usr/local/cuda/include/crt/host_config.h")
    assert f"V{CATALOG.nvcc[TOOLKITS[cuda][0]]}\n" in output("nvcc --version")


def test_versions_device_code_and_the_compiler_cache(project):
    keys = {"catalog": "images.yaml", "source": {"path": "src"}, "matrix": {"cuda": ["11.2", "11.8.0"], "sm": "3.5"}}
    first = project.run(**keys, build=BUILD)
    assert first.verdicts == [("pass", None)] * 2
    assert [cell["versions"]["nvcc"] for cell in first.cells] == ["11.2.152", "11.8.89"]
    assert [cell["versions"]["python"][:4] for cell in first.cells] == ["3.11"] * 2
    assert [cell["device_code"] for cell in first.cells] == [{"targets": ["3.5"], "ptx": ["3.5"], "kernels": 1}] * 2
    second = project.run(**keys, build=[BUILD, "true"])
    assert [(cell["compiles"]["total"], cell["compiles"]["cached"]) for cell in second.cells] == [(1, 1)] * 2
    assert [cell["device_code"] for cell in second.cells] == [cell["device_code"] for cell in first.cells]


def test_an_image_with_another_toolkit_gives_no_verdict(project, engine, stand_ins, made_images):
    name = f"cudamatrix-test/{uuid.uuid4().hex[:12]}:latest"
    engine.api.tag(stand_ins["11.2"], name)
    made_images.append(name)
    cells = project.run(matrix={"image": name, "cuda": ["11.2.2", "11.2.1", "11.8"]}, build="true").cells
    assert [cell["status"] for cell in cells] == ["pass", "error", "error"]
    assert "11.2.1 (nvcc 11.2.142) but has nvcc 11.2.152" in cells[1]["diagnosis"]["line"]
    assert "CUDA 11.8 but has 11.2" in cells[2]["diagnosis"]["line"]


def test_gcc_python_and_apt_work_on_top(project):
    project.write("src/k.cu", f"#include <zlib.h>\n{KERNEL}int main() {{ return !zlibVersion(); }}\n")
    cell = project.run(
        catalog="images.yaml",
        source={"path": "src"},
        matrix={"cuda": "11.8", "gcc": "10", "python": "3.10"},
        environment={"apt": ["zlib1g-dev"]},
        build="nvcc k.cu -lz && ./a.out",
    ).cell
    assert (cell["status"], cell["versions"]["gcc"][:3], cell["versions"]["python"][:5]) == ("pass", "10.", "3.10.")


def test_run_finds_pybind11s_bug(shipped):
    result = shipped.run("--only=cuda=11.2", "--only=cuda=11.8")
    assert [cell["status"] for cell in result.cells] == ["built", "built", "fail", "built"]
    failed = result.cells[2]
    assert (result.code, failed["known_failure"], failed["diagnosis"]["category"]) == (0, True, "compile-error")


def test_bisect_finds_the_release_that_fixed_it(shipped):
    ends = ["--only=cuda=11.8", "--axis=pybind11", "--bad=2.9.0", "--good=2.11.1"]
    found = shipped.command("bisect", "m.yaml", "--json", *ends, *shipped.flags).document
    assert (found["verdict"], found["kind"]) == ("found", "fix")
    assert (found["last_old"], found["first_new"]) == ("2.10.0", "2.10.1")


@pytest.mark.parametrize("cuda", TOOLKITS)
def test_a_bisect_replays_the_call_that_failed(project, cuda):
    texts = [KERNEL + "int slip = undeclared;\n" * (at >= 5) + f"int version = {at};\n" for at in range(12)]
    commits = [project.commit({"k.cu": text}) for text in texts]
    project.matrix(catalog="images.yaml", source={"git": "repo"}, matrix={"cuda": cuda}, build=["sleep 8", BUILD])
    found = project.command(
        "bisect", "m.yaml", "--json", "--good", commits[0], "--bad", "main", *project.flags
    ).document
    assert found["first_new"] == commits[5]
    assert any(probe["replayed"] for probe in found["probes"])
