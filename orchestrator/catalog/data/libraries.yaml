sources:
  - the series that conda-forge has of each library
  - NVIDIA's wheels of it on the default package index, which are named for their CUDA

# By library and series, the major versions of CUDA that it is built for. Keys are read as text, so 9.10 is not 9.1.
libraries:
  cudnn:
    7.6: {cuda: [9, 10]}
    8.0: {cuda: [10, 11]}
    8.1: {cuda: [10, 11]}
    8.2: {cuda: [10, 11]}
    8.3: {cuda: [10, 11]}
    8.4: {cuda: [10, 11]}
    8.9: {cuda: [11, 12]}
    9.0: {cuda: [11, 12]}
    9.1: {cuda: [11, 12]}
    9.2: {cuda: [11, 12]}
    9.3: {cuda: [11, 12]}
    9.4: {cuda: [11, 12]}
    9.5: {cuda: [11, 12]}
    9.6: {cuda: [11, 12]}
    9.7: {cuda: [11, 12]}
    9.8: {cuda: [11, 12]}
    9.9: {cuda: [11, 12]}
    9.10: {cuda: [11, 12]}
    9.11: {cuda: [12]}
    9.12: {cuda: [12, 13]}
    9.13: {cuda: [12, 13]}
    9.14: {cuda: [12, 13]}
    9.15: {cuda: [12, 13]}
    9.16: {cuda: [12, 13]}
    9.17: {cuda: [12, 13]}
    9.18: {cuda: [12, 13]}
    9.19: {cuda: [12, 13]}
    9.20: {cuda: [12, 13]}
    9.21: {cuda: [12, 13]}
    9.22: {cuda: [12, 13]}
    9.23: {cuda: [12, 13]}
    9.24: {cuda: [12, 13]}
    9.25: {cuda: [12, 13]}
    9.26: {cuda: [12, 13]}
    9.27: {cuda: [12, 13]}
    9.28: {cuda: [12, 13]}
    9.29: {cuda: [12, 13]}
  nccl:
    2.7: {cuda: [9, 10, 11]}
    2.9: {cuda: [10, 11]}
    2.11: {cuda: [10, 11]}
    2.12: {cuda: [10, 11]}
    2.14: {cuda: [10, 11]}
    2.18: {cuda: [11, 12]}
    2.19: {cuda: [11, 12]}
    2.20: {cuda: [11, 12]}
    2.21: {cuda: [11, 12]}
    2.22: {cuda: [11, 12]}
    2.23: {cuda: [11, 12]}
    2.24: {cuda: [11, 12]}
    2.25: {cuda: [11, 12]}
    2.26: {cuda: [11, 12]}
    2.27: {cuda: [11, 12, 13]}
    2.28: {cuda: [12, 13]}
    2.29: {cuda: [12, 13]}
    2.30: {cuda: [12, 13]}
    2.31: {cuda: [12, 13]}
    2.32: {cuda: [12, 13]}
