# A real bug, pybind11's issue 4193. nvcc 11.4 to 11.8 cannot compile a binding of `py::self + py::self`, until
# pybind11 2.10.1 works around it. CUDA 11 comes in NVIDIA's images, of some gigabytes each. To find the fix:
#
#   cudamatrix bisect pybind11-operators.yaml --only cuda=11.8 --axis pybind11 --bad 2.9.0 --good 2.11.1
name: pybind11-operators
source:
  path: pybind11-operators
matrix:
  cuda: [11.2, 11.8, 12.4]
  python: 3.10
  pybind11: [2.10.0, 2.11.1]
environment:
  pip: ["pybind11=={{ pybind11 }}"]
build: >
  nvcc -std=c++14 -arch=sm_$CUDAARCHS -shared -Xcompiler -fPIC
  $(python -m pybind11 --includes) vectors.cu -o vectors.so
check: python -c "import vectors"
smoke: python smoke.py
timeout: 15m
known_failures:
  - when: {cuda: 11.8, pybind11: 2.10.0}
    stage: build
    log_contains: no matching function for call to
