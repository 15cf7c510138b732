"""How cells share and choose GPUs. The GPU is a stand-in; tests/gpu has the real thing."""

from types import SimpleNamespace

import pytest

from orchestrator.runtimes.base import Host
from orchestrator.scheduling.worker import Worker
from tests.helpers.gpu import give_gpus

A100 = "0, GPU-aaa, 580.65.06, NVIDIA A100-SXM4-80GB, 8.0"
H100 = "1, GPU-bbb, 580.65.06, NVIDIA H100 PCIe, 9.0"


@pytest.fixture
def host(local, monkeypatch):
    return give_gpus(local, monkeypatch, A100, H100)


def test_only_smoke_sees_a_gpu_and_one_cell_at_a_time(host):
    busy = host.folder / "busy"
    result = host.run(
        "--jobs=3",
        matrix={"n": ["1", "2", "3"]},
        build='test -z "$CUDA_VISIBLE_DEVICES" -a "$CUDAARCHS" = 80',
        smoke=[
            'test "$CUDA_VISIBLE_DEVICES" = GPU-aaa',
            f"mkdir '{busy}'",
            "sleep 0.5",
            f"rmdir '{busy}'",
            "launch $MATRIX_N",
        ],
    )
    assert [(cell["status"], cell["gpu"]) for cell in result.cells] == [("pass", "NVIDIA A100-SXM4-80GB")] * 3


def test_a_cell_gets_a_gpu_that_suits_it_or_none(host):
    wanted = [{"gpu": "h100"}, {"gpu": "A10"}, {"sm": "9.0"}, {"sm": "8.6"}]
    result = host.run(matrix={"include": wanted}, build="true", smoke="launch")
    assert [cell["gpu"] for cell in result.cells] == ["NVIDIA H100 PCIe", None, "NVIDIA H100 PCIe", None]
    assert [cell["status"] for cell in result.cells] == ["pass", "built", "pass", "built"]


def test_built_is_reused_until_a_gpu_is_there_and_a_pass_until_the_driver_changes(host):
    def run(gpus):
        host.write("gpus", gpus)
        cell = host.run(matrix={"sm": ["8.0"]}, build="true", smoke="launch").cell
        return cell["status"], cell["cached"]

    history = ["No devices were found", "No devices were found", A100, A100, A100.replace("580", "590")]
    expected = [("built", False), ("built", True), ("pass", False), ("pass", True), ("pass", False)]
    assert list(map(run, history)) == expected


def test_a_broken_driver_is_the_hosts_error(host):
    mismatch = "Failed to initialize NVML: Driver/library version mismatch"
    during = host.run(build="true", smoke=f"echo '{mismatch}' > '{host.folder}/gpus'; false")
    before = host.run(build="true", smoke="false")
    for result in (during, before):
        assert (result.code, result.verdicts) == (3, [("error", "smoke")])
        assert mismatch in result.cell["diagnosis"]["line"]


def test_a_driver_too_old_for_the_toolkit_gives_built(host):
    said = "RuntimeError: CUDA error: CUDA driver version is insufficient for CUDA runtime version"
    cell = host.run(build="true", smoke=f"echo '{said}'; false").cell
    assert (cell["status"], cell["gpu"]) == ("built", None)
    assert "too old" in cell["reason"]


@pytest.mark.parametrize(
    ("cpus", "gib", "slots", "compilers", "alone"), [(2, 24, 2, 1, 2), (16, 128, 4, 4, 16), (6, 4, 1, 2, 2)]
)
def test_the_budget_keeps_within_cores_and_memory(cpus, gib, slots, compilers, alone):
    described = SimpleNamespace(name="local", host=Host("h", "x86_64", cpus, gib << 30, ""))
    worker = Worker(described, None, 30, print, is_listed=False)
    assert (worker.slots, worker.compilers(100), worker.compilers(1)) == (slots, compilers, alone)
