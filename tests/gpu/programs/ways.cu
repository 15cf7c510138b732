// One program with many ways to launch a kernel, or to seem to. Its argument chooses one. None checks its launches.
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <string>

__global__ void fill(int* values) { values[threadIdx.x] = 7; }
static __global__ void twice(int* values) { values[threadIdx.x] *= 2; }
template <int step> __global__ void never(int* values) { values[0] += step; }
template __global__ void never<1>(int*);

int main(int, char** arguments) {
  const std::string way = arguments[1];
  if (way == "cpu") return puts("no GPU in use, so the CPU did it") < 0;
  if (way == "child" && fork()) return wait(nullptr) < 0;
  int* values;
  if (way == "absurd-size") return puts(cudaGetErrorString(cudaMalloc(&values, size_t{1} << 60))) >= 0;
  cudaMalloc(&values, 32 * sizeof(int));
  if (way == "right" || way == "child") {
    fill<<<1, 32>>>(values);
    twice<<<1, 32>>>(values);
  }
  if (way == "refused") fill<<<1, 4096>>>(values);
  if (way == "out-of-bounds") fill<<<1, 33>>>(values);
  if (way == "graph" || way == "graph-not-launched") {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    fill<<<1, 32, 0, stream>>>(values);
    twice<<<1, 32, 0, stream>>>(values);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    if (way == "graph") cudaGraphLaunch(executable, stream);
  }
  cudaDeviceSynchronize();
  return 0;
}
