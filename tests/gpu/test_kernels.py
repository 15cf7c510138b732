"""The quick start's own kernel on a real GPU."""

import os
import shutil
import subprocess

import pytest

from tests.helpers.project import ROOT

pytestmark = pytest.mark.gpu

BUILD = """
arch=$CUDAARCHS
if [ "$MATRIX_KERNEL" = wrong-numbers ]; then sed -i 's/x\\[i\\] + y/x[i] - y/' saxpy.cu; fi
if [ "$MATRIX_KERNEL" = wrong-sm ]; then if [ "$arch" = 75 ]; then arch=80; else arch=75; fi; fi
nvcc -std=c++17 -gencode arch=compute_$arch,code=sm_$arch -shared -Xcompiler -fPIC \\
  $(python3 -m pybind11 --includes) saxpy.cu -o saxpy.so
"""


def test_a_right_kernel_passes_and_wrong_ones_fail_at_smoke(gpu_project):
    shutil.copytree(ROOT / "matrices/quickstart", gpu_project.folder / "src")
    result = gpu_project.run(
        source={"path": "src"},
        matrix={"kernel": ["right", "wrong-numbers", "wrong-sm"]},
        build=BUILD,
        check="! python3 smoke.py",  # it must find no GPU here
        smoke="python3 smoke.py",
    )
    assert result.verdicts == [("pass", None), ("fail", "smoke"), ("fail", "smoke")]
    models = subprocess.check_output(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], text=True)
    assert all(cell["gpu"] in models.splitlines() for cell in result.cells)
    assert "all 1000 numbers are right" in result.log(0)
    assert "element 1 is 2.0, not 4.0" in result.cells[1]["diagnosis"]["line"]
    assert result.cells[2]["diagnosis"]["category"] == "unsupported-arch"
    again = gpu_project.run()
    assert [(cell["cached"], cell["status"]) for cell in again.cells] == [
        (True, "pass"),
        (False, "fail"),
        (False, "fail"),
    ]


def test_a_listed_host_is_probed_and_gets_the_cells_that_its_gpu_suits(gpu_project):
    if not gpu_project.image:
        pytest.skip("hosts are Docker engines")
    url = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")
    gpu_project.write("hosts.yaml", f"hosts: [{{name: one, url: '{url}'}}, {{name: two, url: '{url}'}}]")
    shutil.copytree(ROOT / "matrices/quickstart", gpu_project.folder / "src")
    result = gpu_project.run(
        "--hosts=hosts.yaml",
        source={"path": "src"},
        matrix={"kernel": ["right", "wrong-numbers"]},
        build=BUILD,
        smoke="python3 smoke.py",
    )
    assert result.verdicts == [("pass", None), ("fail", "smoke")]
    doctor = gpu_project.command("doctor", "--hosts=hosts.yaml", "--image", gpu_project.image, "--json").document
    (found,) = [check for check in doctor["checks"] if check["name"] == "two GPU"]
    assert found["facts"]["gpus"][0]["model"] == result.cells[0]["gpu"]
