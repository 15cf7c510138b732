sources:
  - the series that conda-forge has of each library
  - NVIDIA's wheels of it on the default package index, which are named for their CUDA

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
