"""`gpu_in_build`. The GPU and torch are stand-ins; tests/gpu/test_gpu_in_build.py has the real ones."""

import re

from tests.helpers.gpu import give_gpus

TORCH = {
    "torch/__init__.py": "from torch import cuda, version\n",
    "torch/version.py": "import os\ncuda = os.environ.get('BUILT_FOR', '12.4')\n",
    "torch/cuda.py": "def is_available():\n    return False\n",
}
ASK = """
import torch
assert torch.cuda.is_available(), "Install CUDA first."
print("capability", torch.cuda.get_device_capability(), "of", torch.cuda.device_count())
"""


def with_torch(project):
    for name, text in (TORCH | {"ask.py": ASK}).items():
        project.write(name, text)
    return {"files": ["torch", "ask.py"], "build": "PYTHONPATH=. python ask.py"}


def test_with_no_gpu_torch_describes_the_cells_target_in_the_build_alone(local):
    keys = with_torch(local) | {"matrix": {"sm": "8.6"}, "check": "! python ask.py", "smoke": "true"}
    local.env["CUDA_VISIBLE_DEVICES"] = ""
    result = local.run(gpu_in_build=True, **keys)
    assert (result.cell["status"], result.cell["build_gpu"]) == ("built", "simulated")
    assert "capability (8, 6) of 1" in result.log()
    assert any("no GPU" in each and "8.6" in each for each in result.cell["warnings"])

    cell = local.run(**keys).cell
    assert (cell["status"], cell["stage"], cell["build_gpu"]) == ("error", "build", None)
    assert "gpu_in_build" in cell["diagnosis"]["hint"]


def test_a_command_that_asserts_a_gpu_gives_no_verdict_without_one(local):
    keys = with_torch(local) | {"build": "python -c 'import torch; assert torch.cuda.is_available()'"}
    assert local.run(**keys).verdicts == [("error", "build")]


def test_a_torch_for_the_cpu_still_sees_no_gpu(local):
    keys = with_torch(local) | {"build": "! BUILT_FOR= python ask.py"}
    local.env["CUDA_VISIBLE_DEVICES"] = ""
    assert local.run(gpu_in_build=True, **keys).cell["status"] == "pass"


def test_a_cell_holds_its_gpu_from_the_build_to_the_smoke_step(local, monkeypatch):
    host = give_gpus(local, monkeypatch, "0, GPU-aaa, 580.65.06, NVIDIA A100, 8.0")
    busy = host.folder / "busy"
    result = host.run(
        "--jobs=2",
        gpu_in_build=True,
        matrix={"n": ["1", "2"]},
        build=['test "$CUDA_VISIBLE_DEVICES" = GPU-aaa', f"mkdir '{busy}'", "echo jobs=$MAX_JOBS", "sleep 0.3"],
        smoke=[f"rmdir '{busy}'", "launch $MATRIX_N"],
    )
    assert [(cell["status"], cell["build_gpu"]) for cell in result.cells] == [("pass", "real")] * 2
    alone = host.run(gpu_in_build=True, build="echo jobs=$MAX_JOBS")
    assert re.findall(r"jobs=\d+", result.log(0) + result.log(1)) == re.findall(r"jobs=\d+", alone.log()) * 2


def test_a_build_for_one_gpu_is_not_reused_for_another(local, monkeypatch):
    host = give_gpus(local, monkeypatch, "0, GPU-aaa, 580.65.06, NVIDIA A100, 8.0")
    assert not host.run(gpu_in_build=True, build="true").cell["cached"]
    assert host.run().cell["cached"]
    host.write("gpus", "0, GPU-aaa, 580.65.06, NVIDIA A30, 8.0\n")
    assert not host.run().cell["cached"]
    host.write("gpus", "0, GPU-aaa, 590.44.01, NVIDIA A30, 8.0\n")
    assert not host.run().cell["cached"]


def test_a_step_that_may_have_missed_a_real_gpu_is_no_fail(local):
    ways = [
        "python -c 'import torch; torch.cuda.get_device_properties(0).L2_cache_size'",
        "echo \"nvcc fatal   : Value 'sm_' is not defined for option 'gpu-architecture'\"; false",
        "echo 'RuntimeError: Found no NVIDIA driver on your system.'; false",
        "echo 'k.cu(3): error: identifier \"x\" is undefined'; false",
    ]
    keys = with_torch(local) | {"matrix": {"way": ways}, "build": 'eval "$MATRIX_WAY"'}
    local.env["CUDA_VISIBLE_DEVICES"] = ""
    cells = local.run(gpu_in_build=True, **keys).cells
    assert [cell["status"] for cell in cells] == ["error", "error", "error", "fail"]
    assert all("only simulated" in cell["diagnosis"]["hint"] for cell in cells[:3])


def test_a_build_never_loses_its_real_gpu_to_another_target(local, monkeypatch):
    host = give_gpus(local, monkeypatch, "0, GPU-aaa, 580.65.06, NVIDIA H100 PCIe, 9.0")
    build = "[ $CUDAARCHS = 75 ] || { echo 'ValueError: Unknown CUDA arch (9.0) or GPU not supported'; false; }"
    assert host.run(gpu_in_build=True, build=build).verdicts == [("error", "build")]
