// Runs y = 3x + y on the GPU.
#include "cudamatrix_checks.h"

__global__ void cudamatrix_saxpy(int count, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = a * x[i] + y[i];
}

int main() {
  const int count = 1000, threads = 256;
  std::vector<float> x(count), y(count), expected(count);
  for (int i = 0; i < count; ++i) {
    x[i] = i + 1;
    y[i] = i % 7;
    expected[i] = 3 * x[i] + y[i];
  }
  float* device_x = to_device(x);
  float* device_y = to_device(y);
  cudamatrix_saxpy<<<(count + threads - 1) / threads, threads>>>(count, 3, device_x, device_y);
  compare("cuda", device_y, expected);
  return 0;
}
