sources:
  - NVIDIA's CUDA toolkit release notes, and its container-images/cuda repository
  - "spack-packages: build_systems/cuda.py and packages/cuda/package.py"
  - "torch: utils/cpp_extension.py"
  - nvcc from conda-forge, which the tests hold these rows to

cuda:
  8.0: {gcc_max: 5, driver: 367.48, image: 8.0-devel-ubuntu16.04}
  9.0: {gcc_max: 6, driver: 384.81, image: 9.0-devel-ubuntu16.04}
  9.1: {gcc_max: 6, driver: 387.26, image: 9.1-devel-ubuntu16.04}
  9.2: {gcc_max: 7, driver: 396.26, image: 9.2-devel-ubuntu18.04}
  10.0: {gcc_max: 7, driver: 410.48, image: 10.0-devel-ubuntu18.04}
  10.1: {gcc_max: 8, clang_max: 8, driver: 418.39, image: 10.1-devel-ubuntu18.04}
  10.2: {gcc_max: 8, clang_max: 8, driver: 440.33, image: 10.2-devel-ubuntu18.04}
  11.0: {gcc_min: 5, gcc_max: 9, clang_max: 9, driver: 450.36.06, image: 11.0.3-devel-ubuntu20.04}
  11.1: {gcc_min: 5, gcc_safe: 9, gcc_max: 10, clang_max: 11, driver: 450.80.02, image: 11.1.1-devel-ubuntu20.04}
  11.2: {gcc_min: 5, gcc_safe: 9, gcc_max: 10, clang_max: 11, driver: 450.80.02, image: 11.2.2-devel-ubuntu20.04}
  11.3: {gcc_min: 5, gcc_safe: 9, gcc_max: 10, clang_max: 11, driver: 450.80.02, image: 11.3.1-devel-ubuntu20.04}
  11.4: {gcc_min: 6, gcc_safe: 10, gcc_max: 11, clang_max: 12, driver: 450.80.02, image: 11.4.3-devel-ubuntu20.04}
  11.5: {gcc_min: 6, gcc_safe: 10, gcc_max: 11, clang_max: 12, driver: 450.80.02, image: 11.5.2-devel-ubuntu20.04}
  11.6: {gcc_min: 6, gcc_max: 11, clang_max: 13, driver: 450.80.02, image: 11.6.2-devel-ubuntu20.04}
  11.7: {gcc_min: 6, gcc_max: 11, clang_max: 13, driver: 450.80.02, image: 11.7.1-devel-ubuntu22.04}
  11.8: {gcc_min: 6, gcc_max: 11, clang_max: 14, driver: 450.80.02, image: 11.8.0-devel-ubuntu22.04}
  12.0: {gcc_min: 6, gcc_max: 12, clang_max: 14, driver: 525.60.13, image: 12.0.1-devel-ubuntu22.04}
  12.1: {gcc_min: 6, gcc_max: 12, clang_max: 15, driver: 525.60.13, image: 12.1.1-devel-ubuntu22.04}
  12.2: {gcc_min: 6, gcc_max: 12, clang_max: 15, driver: 525.60.13, image: 12.2.2-devel-ubuntu22.04}
  12.3: {gcc_min: 6, gcc_safe: 12, gcc_max: 13, clang_max: 16, driver: 525.60.13, image: 12.3.2-devel-ubuntu22.04}
  12.4: {gcc_min: 6, gcc_max: 13, clang_max: 17, driver: 525.60.13, image: 12.4.1-devel-ubuntu22.04}
  12.5: {gcc_min: 6, gcc_max: 13, clang_max: 17, driver: 525.60.13, image: 12.5.1-devel-ubuntu22.04}
  12.6: {gcc_min: 6, gcc_max: 13, clang_max: 18, driver: 525.60.13, image: 12.6.3-devel-ubuntu22.04}
  12.8: {gcc_min: 6, gcc_max: 14, clang_max: 19, driver: 525.60.13, image: 12.8.1-devel-ubuntu22.04}
  12.9: {gcc_min: 6, gcc_max: 14, clang_max: 19, driver: 525.60.13, image: 12.9.1-devel-ubuntu22.04}
  13.0: {gcc_min: 6, gcc_max: 15, clang_max: 20, driver: 580, image: 13.0.2-devel-ubuntu24.04}
  13.1: {gcc_min: 6, gcc_max: 15, clang_max: 21, driver: 580, image: 13.1.1-devel-ubuntu24.04}
  13.2: {gcc_min: 6, gcc_max: 15, clang_max: 21, driver: 580, image: 13.2.1-devel-ubuntu24.04}
  13.3: {gcc_min: 6, gcc_max: 15, driver: 580, image: 13.3.0-devel-ubuntu24.04}
  13.4: {gcc_safe: 15, gcc_max: 16, driver: 580}
  13.5: {driver: 580, unverified: true}
