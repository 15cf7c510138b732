sources:
  - NVIDIA's CUDA toolkit release notes, and its container-images/cuda repository
  - "spack-packages: build_systems/cuda.py and packages/cuda/package.py"
  - "torch: utils/cpp_extension.py"
  - the requirements of each release of NVIDIA's cuda-toolkit package
  - nvcc from conda-forge, NVIDIA's wheels and Debian, which the tests hold these rows to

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
  13.3: {gcc_min: 6, gcc_max: 15, clang_max: 21, driver: 580, image: 13.3.0-devel-ubuntu24.04}
  13.4: {gcc_safe: 15, gcc_max: 16, clang_max: 22, driver: 580}
  13.5: {gcc_max: 16, clang_max: 22, driver: 580}

# The number that `nvcc --version` prints in each update. An update that changed only libraries keeps the one before.
nvcc: {
  11.0.2: 11.0.194, 11.0.3: 11.0.221,
  11.1.0: 11.1.74, 11.1.1: 11.1.105,
  11.2.0: 11.2.67, 11.2.1: 11.2.142, 11.2.2: 11.2.152,
  11.3.0: 11.3.58, 11.3.1: 11.3.109,
  11.4.0: 11.4.48, 11.4.1: 11.4.100, 11.4.2: 11.4.120, 11.4.3: 11.4.152, 11.4.4: 11.4.152,
  11.5.0: 11.5.50, 11.5.1: 11.5.119, 11.5.2: 11.5.119,
  11.6.0: 11.6.55, 11.6.1: 11.6.112, 11.6.2: 11.6.124,
  11.7.0: 11.7.64, 11.7.1: 11.7.99,
  11.8.0: 11.8.89,
  12.0.0: 12.0.76, 12.0.1: 12.0.140,
  12.1.0: 12.1.66, 12.1.1: 12.1.105,
  12.2.0: 12.2.91, 12.2.1: 12.2.128, 12.2.2: 12.2.140,
  12.3.0: 12.3.52, 12.3.1: 12.3.103, 12.3.2: 12.3.107,
  12.4.0: 12.4.99, 12.4.1: 12.4.131,
  12.5.0: 12.5.40, 12.5.1: 12.5.82,
  12.6.0: 12.6.20, 12.6.1: 12.6.68, 12.6.2: 12.6.77, 12.6.3: 12.6.85,
  12.8.0: 12.8.61, 12.8.1: 12.8.93, 12.8.2: 12.8.93,
  12.9.0: 12.9.41, 12.9.1: 12.9.86, 12.9.2: 12.9.86,
  13.0.0: 13.0.48, 13.0.1: 13.0.88, 13.0.2: 13.0.88, 13.0.3: 13.0.88,
  13.1.0: 13.1.80, 13.1.1: 13.1.115, 13.1.2: 13.1.115,
  13.2.0: 13.2.51, 13.2.1: 13.2.78, 13.2.2: 13.2.86,
  13.3.0: 13.3.33, 13.3.1: 13.3.73,
  13.4.1: 13.4.59, 13.4.2: 13.4.92, 13.4.3: 13.4.92,
  13.5.0: 13.5.37, 13.5.1: 13.5.79,
}
