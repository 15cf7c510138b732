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
    9.2: {cuda: [11, 12]}
    9.7: {cuda: [11, 12]}
    9.8: {cuda: [11, 12]}
    9.9: {cuda: [11, 12]}
    9.10: {cuda: [11, 12]}
    9.12: {cuda: [12, 13]}
    9.17: {cuda: [12, 13]}
    9.20: {cuda: [12, 13]}
  nccl:
    2.7: {cuda: [9, 10, 11]}
    2.9: {cuda: [10, 11]}
    2.11: {cuda: [10, 11]}
    2.12: {cuda: [10, 11]}
    2.14: {cuda: [10, 11]}
    2.22: {cuda: [11, 12]}
    2.26: {cuda: [11, 12]}
    2.27: {cuda: [11, 12, 13]}
    2.29: {cuda: [12, 13]}
    2.30: {cuda: [12, 13]}
    2.32: {cuda: [12, 13]}
