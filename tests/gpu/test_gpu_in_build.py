"""A build that asks the real GPU what it is."""

import pytest

pytestmark = pytest.mark.gpu

KERNEL = """
__global__ void set(int *value) { *value = 7; }
int main() {
  int *value;
  cudaMallocManaged(&value, sizeof *value);
  set<<<1, 1>>>(value);
  return cudaDeviceSynchronize() || *value != 7;
}
"""


def test_the_build_sees_the_gpu_and_only_the_smoke_steps_launches_count(gpu_project):
    gpu_project.write("a.cu", KERNEL)
    build = ["python3 -c 'import torch; assert torch.cuda.is_available()'", "nvcc -arch=native a.cu", "./a.out"]
    keys = {"files": ["a.cu"], "build": build, "matrix": {"test": ["./a.out", "true"]}, "smoke": "$MATRIX_TEST"}
    cells = gpu_project.run(gpu_in_build=True, **keys).cells
    assert [(cell["status"], cell["build_gpu"]) for cell in cells] == [("pass", "real"), ("built", "real")]
    assert gpu_project.run(**keys).verdicts == [("error", "build")] * 2
