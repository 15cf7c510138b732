# Rules for build files. docs/rewrites.md explains each field. A rule's name is in `fix`'s JSON, so it must not change.

cmake-minimum:
  summary: Declare that the project works with the policies of CMake 3.5, as CMake 4 requires.
  breakages: [cmake-policy-too-old]
  note: CMake 3.12 and later now use the new behaviour of the policies up to 3.5.
  edits:
    - find: '(?i:cmake_minimum_required|cmake_policy)\s*\(\s*VERSION\s+(?P<it>(?P<old>(?:2\.\d+|3\.[0-4])(?:\.\d+)*))(?=[\s)])'
      put: $old...3.5
      within: build
  example:
    file: CMakeLists.txt
    error: "CMake Error at CMakeLists.txt:1 (cmake_minimum_required):\n  Compatibility with CMake < 3.5 has been removed from CMake."
    build: cmake -S . -B build
    diff: |2
      -cmake_minimum_required(VERSION 2.8.12 FATAL_ERROR)
      +cmake_minimum_required(VERSION 2.8.12...3.5 FATAL_ERROR)
       project(blur NONE)

dropped-target:
  summary: Take the GPU targets that this toolkit has dropped out of the build files.
  error: "(?:Unsupported gpu architecture|Unknown arch name|Value) '(?:compute|sm)_(?:[1-6]\\d|7[02]|101)'|Unknown CUDA (?:arch \\(|Architecture Name )(?:[1-6]\\.|7\\.[02]|10\\.1)"
  program: targets
  example:
    file: Makefile
    error: "nvcc fatal   : Unsupported gpu architecture 'compute_60'"
    build: touch empty.cu && make
    diff: |2
      -FLAGS += -gencode arch=compute_60,code=sm_60  # Pascal
      -FLAGS += -gencode arch=compute_70,code=sm_70
      +FLAGS += -gencode arch=compute_75,code=sm_75
       FLAGS += -gencode arch=compute_80,code=sm_80
       all: ; nvcc $(FLAGS) -fatbin empty.cu

older-standard:
  summary: Raise the C++ standard in the build files to the one that the headers need.
  breakages: [older-standard, torch-c++*, cccl-c++*]
  program: standard
  example:
    file: Makefile
    error: 'cpp_dialect.h:41:6: error: #error Thrust requires at least C++17. Define CCCL_IGNORE_DEPRECATED_CPP_DIALECT to suppress this message.'
    build: echo '#include <thrust/version.h>' > a.cu && echo '#include <thrust/pair.h>' >> a.cu && make
    diff: |2
      -FLAGS = -O2 -std=c++14
      +FLAGS = -O2 -std=c++17
       all: ; nvcc $(FLAGS) -E a.cu -o a.ii

nvtx3:
  summary: Use NVTX 3, which has the same functions and needs no library.
  breakages: [nvtx2]
  note: NVTX 3 comes with CUDA 10 and later.
  edits:
    - {find: '#\s*include\s*[<"](?P<it>(?P<name>nvToolsExt\w*\.h))[>"]', put: nvtx3/$name}
    - {find: '-lnvToolsExt\b', put: -ldl, within: build}
  example:
    error: 'a.cu:1:10: fatal error: nvToolsExt.h: No such file or directory'
    diff: |2
      -#include <nvToolsExt.h>
      +#include <nvtx3/nvToolsExt.h>
       void mark() { nvtxMarkA("start"); }
