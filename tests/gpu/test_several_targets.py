"""Several targets in one build, and PTX that the driver must compile, on a real GPU of sm 8.0 or later."""

import subprocess

import pytest

from orchestrator.catalog.versions import Sm

pytestmark = pytest.mark.gpu

PROGRAM = """
#include <cstdio>
__global__ void report(int *arch) {
#ifdef __CUDA_ARCH__
  *arch = __CUDA_ARCH__;
#endif
}
int main() {
  int *arch;
  if (cudaMallocManaged(&arch, sizeof(int))) return 1;
  report<<<1, 1>>>(arch);
  cudaError_t status = cudaGetLastError();
  if (!status) status = cudaDeviceSynchronize();
  printf("%s: ran the code for %d\\n", cudaGetErrorString(status), *arch);
  return status != cudaSuccess;
}
"""


@pytest.fixture
def own(gpu_project):
    """The GPU's compute capability. The fixture before it skips where there is none."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    sm = Sm.parse(subprocess.check_output(query, text=True).split()[0])
    if sm.major < 8:
        pytest.skip("needs a GPU of sm 8.0 or later")
    return sm


def test_the_gpu_runs_its_machine_code_or_else_the_ptx(gpu_project, own):
    gpu_project.write("src/k.cu", PROGRAM)
    ran = {f"7.5;{own}": own.digits, f"75-virtual;{own.digits}-real": own.digits, "75-virtual": "75", "7.5+PTX": "75"}
    result = gpu_project.run(
        source={"path": "src"}, matrix={"sm": [*ran, "75-real"]}, build="nvcc k.cu -o k", smoke="./k"
    )
    assert [cell["status"] for cell in result.cells] == ["pass"] * len(ran) + ["built"]
    for index, digits in enumerate(ran.values()):
        assert f"ran the code for {digits}0" in result.log(index)
        assert result.cells[index]["kernels"]["own"] == 1
    assert result.cells[2]["device_code"] == {"targets": [], "ptx": ["7.5"], "kernels": 1}


def test_a_build_that_leaves_out_the_ptx_is_not_blamed_for_the_gpu(gpu_project, own):
    gpu_project.write("src/k.cu", PROGRAM)
    build = "nvcc -gencode arch=compute_75,code=sm_75 k.cu -o k"
    result = gpu_project.run(source={"path": "src"}, matrix={"sm": "7.5+PTX"}, build=build, smoke="./k")
    assert result.verdicts == [("error", "build")]


def test_the_ready_made_kernel_is_compiled_for_the_list(gpu_project, own):
    result = gpu_project.run(
        matrix={"sm": [f"7.5;{own}+PTX", "75-virtual"]}, build="true", smoke="cudamatrix-smoke cuda"
    )
    assert result.verdicts == [("pass", None)] * 2


def test_a_torch_that_has_code_for_the_gpu_excuses_nothing(gpu_project):
    smoke = (
        "python3 -c 'import torch; raise RuntimeError(\"no kernel image is available for execution on the device\")'"
    )
    assert gpu_project.run(build="true", smoke=smoke).verdicts == [("fail", "smoke")]
