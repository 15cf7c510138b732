"""A smoke step is judged by the kernels that it really launched."""

import shutil
from pathlib import Path

import pytest

from tests.helpers.project import ROOT

pytestmark = pytest.mark.gpu

PROGRAMS = Path(__file__).with_name("programs")
SKIPPED = "import pytest\n\n@pytest.mark.skip('no CUDA')\ndef test_kernel(): assert False\n"


def seen(result):
    """Each cell's status and its own kernels that were launched, by the way that it launches them."""
    print(*(result.log(index)[-1500:] for index in range(len(result.cells))), sep="\n")
    return {cell["axes"]["way"]: (cell["status"], cell["kernels"] and cell["kernels"]["own"]) for cell in result.cells}


@pytest.fixture
def ways(gpu_project):
    gpu_project.write("src/ways.cu", (PROGRAMS / "ways.cu").read_text())
    return gpu_project


def test_only_a_launch_that_the_driver_accepted_makes_a_pass(ways):
    expected = {
        "./ways right": ("pass", 2),
        "./ways child": ("pass", 2),
        "env -i LD_LIBRARY_PATH=$LD_LIBRARY_PATH ./ways right": ("pass", 2),
        "./ways graph": ("pass", 2),
        "./ways graph-not-launched": ("built", 0),
        "./ways cpu": ("built", 0),
        "python3 -m pytest test_skipped.py": ("built", 0),
        "echo -n 'CUDA error: '; ./ways absurd-size": ("fail", 0),
        "./ways refused": ("fail", 0),
    }
    ways.write("src/test_skipped.py", SKIPPED)
    build = "nvcc -arch=sm_$CUDAARCHS ways.cu -o ways"
    result = ways.run(source={"path": "src"}, matrix={"way": list(expected)}, build=build, smoke='eval "$MATRIX_WAY"')
    assert seen(result) == expected
    assert all(cell["device_code"]["kernels"] == 3 for cell in result.cells)
    assert result.cells[-1]["kernels"] == {"launched": 0, "own": 0, "refused": 1}
    assert "fill got error 1" in result.cells[-1]["diagnosis"]["line"]


def test_launches_are_seen_however_the_program_was_built(ways):
    target = "-arch=sm_$CUDAARCHS"
    expected = {
        f"{target} --default-stream per-thread": ("pass", 2),
        f"{target} -cudart shared -Xlinker -rpath=$CUDA_HOME/lib64": ("pass", 2),
        f"{target} -rdc=true": ("pass", 2),
        "-gencode arch=compute_$CUDAARCHS,code=compute_$CUDAARCHS": ("pass", 2),
        "-gencode arch=compute_$other,code=sm_$other": ("fail", 0),
    }
    build = ['if [ "$CUDAARCHS" = 75 ]; then other=80; else other=75; fi', 'eval "nvcc $MATRIX_WAY ways.cu -o ways"']
    smoke = ["./ways right", "./ways graph"]
    assert seen(ways.run(source={"path": "src"}, matrix={"way": list(expected)}, build=build, smoke=smoke)) == expected


def test_a_write_out_of_bounds_fails_under_the_sanitizer(ways):
    expected = {"right": ("pass", 2), "out-of-bounds": ("fail", 1), "cpu": ("built", 0), "refused": ("fail", 0)}
    result = ways.run(
        source={"path": "src"},
        matrix={"way": list(expected)},
        build="nvcc -arch=sm_$CUDAARCHS -lineinfo ways.cu -o ways",
        smoke=["./ways $MATRIX_WAY", "echo done"],
        sanitize="memcheck",
    )
    assert seen(result) == expected
    cause = result.cells[1]["diagnosis"]
    assert (cause["category"], "Invalid __global__ write" in cause["line"]) == ("kernel-error", True)


def test_a_torch_extension_must_launch_its_own_kernel_and_may_use_the_profiler(gpu_project):
    pytest.importorskip("torch")
    expected = {"plain": ("pass", 1), "only-torch": ("built", 0), "profiler": ("pass", 1), "graph": ("pass", 1)}
    shutil.copytree(ROOT / "matrices/torch-header", gpu_project.folder / "src")
    shutil.copy(PROGRAMS / "with_torch.py", gpu_project.folder / "src")
    result = gpu_project.run(
        source={"path": "src"},
        matrix={"way": list(expected)},
        build=["echo '#include <ATen/ATen.h>' > chosen_header.h", "python3 setup.py build_ext --inplace"],
        smoke="python3 with_torch.py $MATRIX_WAY",
    )
    assert seen(result) == expected
    assert result.cells[1]["kernels"]["launched"] > 0
    assert "none of the build's kernels" in result.cells[1]["reason"]
