# What probes say on each host. `smi` is the output of our query of nvidia-smi, less the GPUs' ids, and `release` and
# `chip` are a Jetson's files.

# Recorded on hardware by us.
h200:
  smi: 0, GPU-h200, 580.178.04, NVIDIA H200, 9.0

# Recorded by their owners, in the GitHub threads that are named.
workstation:  # triton-inference-server/server#8070, with the columns in our order
  smi: |
    0, GPU-titan, 570.86.15, NVIDIA TITAN V, 7.0
    1, GPU-ada, 570.86.15, NVIDIA RTX 5880 Ada Generation, 8.9
xavier-nx:  # ArduCAM/MIPI_Camera#108, which does not give the chip
  architecture: aarch64
  release: "# R32 (release), REVISION: 5.1, GCID: 26202423, BOARD: t186ref, EABI: aarch64, DATE: Fri Feb 19 16:50:29 UTC 2021"

# Recorded chips, under releases that are written in the same form.
orin:  # NVIDIA/jetson-gpio#125
  architecture: aarch64
  release: "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic, EABI: aarch64"
  chip: "nvidia,p3737-0000+p3701-0005\0nvidia,p3701-0005\0nvidia,tegra234\0nvidia,tegra23x\0"
tx1:  # rbonghi/jetson_stats#48
  architecture: aarch64
  release: "# R28 (release), REVISION: 2.0, GCID: 1, BOARD: t210ref, EABI: aarch64"
  chip: "nvidia,jetson-cv\0nvidia,tegra210\0"

# Written from the formats that NVIDIA documents.
mixed:
  smi: |
    0, GPU-t4, 535.183.01, Tesla T4, 7.5
    1, GPU-a100, 535.183.01, NVIDIA A100-SXM4-40GB, 8.0
old-driver:
  smi: 0, GPU-v100, 470.82.01, Tesla V100-SXM2-16GB
grace:
  architecture: aarch64
  smi: 0, GPU-gh200, 570.86.15, NVIDIA GH200 480GB, 9.0
no-gpu:
  smi: "sh: nvidia-smi: not found"
broken:
  smi: "Failed to initialize NVML: Driver/library version mismatch"
xavier:
  architecture: aarch64
  release: "# R35 (release), REVISION: 4.1, GCID: 1, BOARD: t186ref, EABI: aarch64"
  chip: nvidia,tegra194
nano:
  architecture: aarch64
  release: "# R32 (release), REVISION: 7.1, GCID: 1, BOARD: t210ref, EABI: aarch64"
  chip: nvidia,tegra210
