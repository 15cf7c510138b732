"""A smoke step passes only by a launch that the driver accepted. The driver is a stand-in; tests/gpu has a real one."""

import pytest

from orchestrator import smoke
from orchestrator.execution import kernels
from orchestrator.execution.compiled import Compiled
from tests.helpers.gpu import give_gpus


@pytest.fixture
def host(local, monkeypatch):
    return give_gpus(local, monkeypatch, "0, GPU-kernels, 580.65.06, NVIDIA H100 PCIe, 9.0")


def by_way(result):
    return {cell["axes"]["way"]: (cell["status"], *cell["kernels"].values()) for cell in result.cells}


def test_each_way_of_reaching_the_driver_is_seen(host):
    expected = {
        "launch k": ("pass", 1, 0, 0),
        "launch k linked": ("pass", 1, 0, 0),
        "launch k by-address; launch k; launch other": ("pass", 2, 0, 0),
        "env -i $(command -v launch)": ("pass", 1, 0, 0),
        "LD_PRELOAD=libm.so.6 launch": ("pass", 1, 0, 0),
        "launch k captured-and-replayed": ("pass", 1, 0, 0),
        "launch k captured": ("built", 0, 0, 0),
        "echo all tests skipped": ("built", 0, 0, 0),
        "launch k refused": ("fail", 0, 0, 1),
        "launch k refused; launch k; launch big refused": ("pass", 1, 0, 1),
        "launch; false": ("fail", 1, 0, 0),
        "launch $((1 << 60)) bytes || { echo 'CUDA error: out of memory'; false; }": ("fail", 0, 0, 0),
        "launch $((1 << 30)) bytes || { echo 'CUDA error: out of memory'; false; }": ("error", 0, 0, 0),
    }
    result = host.run(matrix={"way": list(expected)}, build="launch in-the-build", smoke='eval "$MATRIX_WAY"')
    assert by_way(result) == expected
    assert (result.cells[7]["reason"], result.cells[7]["gpu"]) == (
        "the smoke step launched no kernel",
        "NVIDIA H100 PCIe",
    )
    assert result.cells[8]["diagnosis"]["category"] == "kernel-error"
    assert "refused every launch of 1" in result.cells[9]["warnings"][0]

    insisted = host.run("--require-gpu", "--only=way=echo all tests skipped")
    assert (insisted.code, insisted.cell["cached"], insisted.verdicts) == (3, True, [("error", "smoke")])


def test_a_test_must_launch_a_kernel_that_the_build_made(host):
    host.write("src/k.cu", "".join(f'extern "C" __global__ void {name}() {{}}\n' for name in ("one", "two", "three")))
    expected = {
        "launch one; launch torchs": ("pass", 2, 1, 0),
        "launch torchs": ("built", 1, 0, 0),
        "launch torchs; launch one refused": ("fail", 1, 0, 1),
    }
    result = host.run(
        source={"path": "src"},
        matrix={"cuda": "12.4", "way": list(expected)},
        build="nvcc -arch=sm_90 -c k.cu",
        smoke='eval "$MATRIX_WAY"',
        known_failures=[{"when": {"way": "launch torchs; launch one refused"}, "log_contains": "refused every launch"}],
    )
    assert (by_way(result), result.code) == (expected, 0)
    assert "none of the build's kernels, only 1 of other code, such as torchs" in result.cells[1]["reason"]


def test_a_cell_that_lacks_the_sanitizer_gets_no_verdict(host):
    host.env["CUDA_HOME"] = str(host.folder)
    result = host.run(environment={"env": {"PATH": "/nowhere"}}, build="true", smoke="true", sanitize="memcheck")
    assert result.verdicts == [("error", "smoke")]
    assert "no compute-sanitizer" in result.cell["diagnosis"]["line"]


def test_launches_that_could_not_be_observed_make_no_pass():
    verdict = kernels.judge(None, Compiled(), is_ready_made=False)
    assert (verdict.status, "could not be observed" in verdict.reason) == ("built", True)


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (["cudamatrix-smoke cuda torch"], True),
        (["# the basics\nnvidia-smi && PYTHONPATH=. cudamatrix-smoke apex", "cudamatrix-smoke cuda"], True),
        (["cudamatrix-smoke cuda", "pytest"], False),
        (["cudamatrix-smoke cuda && ./test"], False),
        (["echo $(./test); cudamatrix-smoke cuda"], False),
        (["echo hello"], False),
    ],
)
def test_a_step_of_ready_made_tests_alone_is_told_from_the_users_own(commands, expected):
    assert smoke.is_only(commands) is expected


@pytest.mark.parametrize(
    ("mangled", "name"),
    [
        ("_Z4fillPi", "fill"),
        ("_ZN2at6native13reduce_kernelILi512EEEvT1_", "at::native::reduce_kernel"),
        ("_ZN34_GLOBAL__N__707ef1dd_4_k_cu__Z1kPi2anEPi", "an"),
        ("triton_add_0", "triton_add_0"),
    ],
)
def test_a_kernels_name_is_made_readable(mangled, name):
    assert kernels.readable(mangled) == name
