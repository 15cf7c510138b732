sources:
  - "OE4T/meta-tegra: recipe versions, by branch"
  - "jetson_stats: jetson_variables.py"
  - "jetson-containers: l4t_version.py, scripts/docker_base.sh, docs/setup.md and packages/pytorch"

x-tx: &tx {sm: [6.2, 5.3]}
x-four: &four {sm: [7.2, 6.2, 5.3]}
x-five: &five {sm: [8.7, 7.2]}
x-six: &six {sm: 8.7}
x-seven: &seven {sm: 11.0}

jetpack:
  3.1: {<<: *tx, l4t: 28.1, system: ubuntu16.04, cuda: 8.0, cudnn: 6.0, tensorrt: 2.1}
  3.2: {<<: *tx, l4t: 28.2, system: ubuntu16.04, cuda: 9.0, cudnn: 7.0.5, tensorrt: 3.0.4}
  3.2.1: {<<: *tx, l4t: 28.2.1, system: ubuntu16.04, cuda: 9.0, cudnn: 7.0.5, tensorrt: 3.0.4}
  3.3: {<<: *tx, l4t: 28.2.1, system: ubuntu16.04, cuda: 9.0, cudnn: 7.1.5, tensorrt: 4.0}
  3.3.3: {<<: *tx, l4t: 28.4, system: ubuntu16.04, cuda: 9.0, cudnn: 7.1.5, tensorrt: 4.0}
  4.1.1: {<<: *four, l4t: 31.1, system: ubuntu18.04, cuda: 10.0, cudnn: 7.3.1, tensorrt: 5.0.3}
  4.2: {<<: *four, l4t: 32.1, system: ubuntu18.04, cuda: 10.0, cudnn: 7.3.1, tensorrt: 5.0.6}
  4.2.1: {<<: *four, l4t: 32.2.0, system: ubuntu18.04, cuda: 10.0, cudnn: 7.5.0, tensorrt: 5.1.6, image: l4t-base:r32.2}
  4.2.2: {<<: *four, l4t: 32.2.1, system: ubuntu18.04, cuda: 10.0, cudnn: 7.5.0, tensorrt: 5.1.6, image: l4t-base:r32.2.1}
  4.2.3: {<<: *four, l4t: 32.2.3, system: ubuntu18.04, cuda: 10.0, cudnn: 7.5.0, tensorrt: 5.1.6, image: l4t-base:r32.2.3, unverified: true}
  4.3: {<<: *four, l4t: 32.3.1, system: ubuntu18.04, cuda: 10.0, cudnn: 7.6.3, tensorrt: 6.0.1, image: l4t-base:r32.3.1}
  4.4: {<<: *four, l4t: 32.4.3, system: ubuntu18.04, cuda: 10.2, cudnn: 8.0.0, tensorrt: 7.1.3, image: l4t-base:r32.4.3, torch: 1.6}
  4.4.1: {<<: *four, l4t: 32.4.4, system: ubuntu18.04, cuda: 10.2, cudnn: 8.0.0, tensorrt: 7.1.3, image: l4t-base:r32.4.4, torch: 1.6}
  4.5: {<<: *four, l4t: 32.5.0, system: ubuntu18.04, cuda: 10.2, cudnn: 8.0.0, tensorrt: 7.1.3, image: l4t-base:r32.5.0, torch: [1.6, 1.7]}
  4.5.1: {<<: *four, l4t: 32.5.1, system: ubuntu18.04, cuda: 10.2, cudnn: 8.0.0, tensorrt: 7.1.3, image: l4t-base:r32.5.0, torch: [1.6, 1.7]}
  4.6: {<<: *four, l4t: 32.6.1, system: ubuntu18.04, cuda: 10.2, cudnn: 8.2.1, tensorrt: 8.0.1, image: l4t-base:r32.6.1, torch: [1.8, 1.9]}
  4.6.1: {<<: *four, l4t: 32.7.1, system: ubuntu18.04, cuda: 10.2, cudnn: 8.2.1, tensorrt: 8.2.1, image: l4t-base:r32.7.1, torch: [1.9, 1.10]}
  4.6.2: {<<: *four, l4t: 32.7.2, system: ubuntu18.04, cuda: 10.2, cudnn: 8.2.1, tensorrt: 8.2.1, image: l4t-base:r32.7.1, torch: [1.9, 1.10]}
  4.6.3: {<<: *four, l4t: 32.7.3, system: ubuntu18.04, cuda: 10.2, cudnn: 8.2.1, tensorrt: 8.2.1, image: l4t-base:r32.7.1, torch: [1.9, 1.10]}
  4.6.4: {<<: *four, l4t: 32.7.4, system: ubuntu18.04, cuda: 10.2, cudnn: 8.2.1, tensorrt: 8.2.1, image: l4t-base:r32.7.1, torch: [1.9, 1.10]}
  4.6.5: {<<: *four, l4t: 32.7.5, system: ubuntu18.04, cuda: 10.2, cudnn: 8.2.1, tensorrt: 8.2.1, image: l4t-base:r32.7.1, torch: [1.9, 1.10]}
  4.6.6: {<<: *four, l4t: 32.7.6, system: ubuntu18.04, cuda: 10.2, cudnn: 8.2.1, tensorrt: 8.2.1, image: l4t-base:r32.7.1, torch: [1.9, 1.10]}
  5.0.1: {<<: *five, l4t: 34.1.1, system: ubuntu20.04, cuda: 11.4, cudnn: 8.3.2, tensorrt: 8.4.0, torch: [1.11, 1.12], torch_tag: r34.1.1}
  5.0.2: {<<: *five, l4t: 35.1.0, system: ubuntu20.04, cuda: 11.4, cudnn: 8.4.1, tensorrt: 8.4.1, image: l4t-jetpack:r35.1.0, torch: [1.11, 1.12, 1.13]}
  5.1: {<<: *five, l4t: 35.2.1, system: ubuntu20.04, cuda: 11.4, cudnn: 8.6.0, tensorrt: 8.5.2, image: l4t-jetpack:r35.2.1, torch: 2.0}
  5.1.1: {<<: *five, l4t: 35.3.1, system: ubuntu20.04, cuda: 11.4, cudnn: 8.6.0, tensorrt: 8.5.2, image: l4t-jetpack:r35.3.1, torch: 2.0, torch_tag: r35.2.1}
  5.1.2: {<<: *five, l4t: 35.4.1, system: ubuntu20.04, cuda: 11.4, cudnn: 8.6.0, tensorrt: 8.5.2, image: l4t-jetpack:r35.4.1, torch: 2.0, torch_tag: r35.2.1}
  5.1.3: {<<: *five, l4t: 35.5.0, system: ubuntu20.04, cuda: 11.4, cudnn: 8.6.0, tensorrt: 8.5.2, image: l4t-jetpack:r35.4.1, torch: 2.0, torch_tag: r35.2.1}
  5.1.4: {<<: *five, l4t: 35.6.0, system: ubuntu20.04, cuda: 11.4, cudnn: 8.6.0, tensorrt: 8.5.2, image: l4t-jetpack:r35.4.1, torch: 2.0, torch_tag: r35.2.1}
  5.1.5: {<<: *five, l4t: 35.6.1, system: ubuntu20.04, cuda: 11.4, cudnn: 8.6.0, tensorrt: 8.5.2, image: l4t-jetpack:r35.4.1, torch: 2.0, torch_tag: r35.2.1}
  5.1.6: {<<: *five, l4t: 35.6.4, system: ubuntu20.04, cuda: 11.4, cudnn: 8.6.0, tensorrt: 8.5.2, image: l4t-jetpack:r35.4.1, torch: 2.0, torch_tag: r35.2.1}
  6.0: {<<: *six, l4t: 36.3.0, system: ubuntu22.04, cuda: 12.2, cudnn: 8.9.4, tensorrt: 8.6.2, image: l4t-jetpack:r36.3.0}
  6.1: {<<: *six, l4t: 36.4.0, system: ubuntu22.04, cuda: 12.6, cudnn: 9.3.0, tensorrt: 10.3.0, image: l4t-jetpack:r36.4.0, torch_index: jp6/cu126}
  6.2: {<<: *six, l4t: 36.4.3, system: ubuntu22.04, cuda: 12.6, cudnn: 9.3.0, tensorrt: 10.3.0, image: l4t-jetpack:r36.4.0, torch_index: jp6/cu126}
  6.2.1: {<<: *six, l4t: 36.4.4, system: ubuntu22.04, cuda: 12.6, cudnn: 9.3.0, tensorrt: 10.3.0, image: l4t-jetpack:r36.4.0, torch_index: jp6/cu126}
  6.2.2: {<<: *six, l4t: 36.5.0, system: ubuntu22.04, cuda: 12.6, cudnn: 9.3.0, tensorrt: 10.3.0, image: l4t-jetpack:r36.4.0, torch_index: jp6/cu126}
  7.0: {<<: *seven, l4t: 38.2, system: ubuntu24.04, cuda: 13.0, cudnn: 9.12.0, tensorrt: 10.13.3, image: cuda:13.0.1-devel-ubuntu24.04, torch_index: sbsa/cu130}
  7.1: {<<: *seven, l4t: 38.4.0, system: ubuntu24.04, cuda: 13.0, cudnn: 9.12.0, tensorrt: 10.13.3, image: cuda:13.0.1-devel-ubuntu24.04, torch_index: sbsa/cu130}
  7.2: {<<: *seven, l4t: 39.2.0, system: ubuntu24.04, cuda: 13.2, cudnn: 9.20.0, tensorrt: 10.16.2, image: cuda:13.2.0-devel-ubuntu24.04, sm: [11.0, 8.7]}

# By the name in the device tree.
jetsons:
  tegra210: {model: Jetson TX1 or Nano, sm: 5.3}
  tegra186: {model: Jetson TX2, sm: 6.2}
  tegra194: {model: Jetson Xavier, sm: 7.2}
  tegra234: {model: Jetson Orin, sm: 8.7}
  tegra264: {model: Jetson Thor, sm: 11.0}
