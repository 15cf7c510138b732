# 2018, on a Jetson TX2: a TensorFlow build ran for 15,251 s, then failed because JetPack 3.1 has TensorRT 2.1 and the
# converter uses layers that came with 3.0. Only the target that failed is built here.
# NVIDIA has no image for JetPack 3. The local/jetpack names stand for images of your own, each with that JetPack's
# CUDA, cuDNN and TensorRT, and with a Bazel that suits TensorFlow 1.8 on its PATH.
name: tensorflow
source:
  git: https://github.com/tensorflow/tensorflow.git
matrix:
  include:
    - {jetpack: 3.1, image: "local/jetpack:3.1", sm: 6.2, commit: v1.8.0}
    - {jetpack: 3.2, image: "local/jetpack:3.2", sm: 6.2, commit: v1.8.0}
    - {jetpack: 3.3, image: "local/jetpack:3.3", sm: 6.2, commit: v1.8.0}
environment:
  apt: [g++, python, python-dev, python-numpy]
  env:
    PYTHON_BIN_PATH: /usr/bin/python
    TF_NEED_CUDA: 1
    TF_NEED_TENSORRT: 1
    TF_CUDA_VERSION: "{{ '8.0' if jetpack == '3.1' else '9.0' }}"
    TF_CUDNN_VERSION: "{{ '6' if jetpack == '3.1' else '7' }}"
    TF_CUDA_COMPUTE_CAPABILITIES: "{{ sm }}"
    TF_NCCL_VERSION: 1.3
    CUDNN_INSTALL_PATH: /usr/lib/aarch64-linux-gnu
    TENSORRT_INSTALL_PATH: /usr/lib/aarch64-linux-gnu
build:
  # With no input, each remaining question takes its default.
  - CUDA_TOOLKIT_PATH="$CUDA_HOME" ./configure </dev/null
  - bazel --batch build --config=cuda --jobs="$MAX_JOBS" //tensorflow/contrib/tensorrt:trt_conversion
compiles_cuda: false # this target is host code alone
known_failures:
  - when: {jetpack: 3.1}
    stage: build
    log_contains: "'IShuffleLayer' is not a member of 'nvinfer1'"
