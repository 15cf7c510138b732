// A Python extension with one class, whose + is a kernel.
#include <cuda_runtime.h>
#include <pybind11/operators.h>
#include <pybind11/pybind11.h>

#include <stdexcept>
#include <string>

namespace py = pybind11;

struct Vector {
  float x, y;
};

__global__ void add_kernel(Vector left, Vector right, Vector* sum) { *sum = {left.x + right.x, left.y + right.y}; }

static void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}

Vector operator+(const Vector& left, const Vector& right) {
  Vector sum, *on_device;
  check(cudaMalloc(&on_device, sizeof sum));
  add_kernel<<<1, 1>>>(left, right, on_device);
  check(cudaGetLastError());
  check(cudaMemcpy(&sum, on_device, sizeof sum, cudaMemcpyDeviceToHost));
  check(cudaFree(on_device));
  return sum;
}

PYBIND11_MODULE(vectors, module) {
  py::class_<Vector>(module, "Vector")
      .def(py::init<float, float>())
      .def_readonly("x", &Vector::x)
      .def_readonly("y", &Vector::y)
      .def(py::self + py::self);
}
