sources:
  - NVIDIA's CUDA toolkit release notes
  - nvcc from conda-forge, which the tests hold these rows to

sm:
  2.0: {last: 8.0}
  2.1: {last: 8.0}
  3.0: {last: 10.2}
  3.2: {last: 10.2}
  3.5: {last: 11.8}
  3.7: {last: 11.8}
  5.0: {last: 12.9}
  5.2: {last: 12.9}
  5.3: {last: 12.9}
  6.0: {first: 8.0, last: 12.9}
  6.1: {first: 8.0, last: 12.9}
  6.2: {first: 8.0, last: 12.9}
  7.0: {first: 9.0, last: 12.9}
  7.2: {first: 9.0, last: 12.9}
  7.5: {first: 10.0}
  8.0: {first: 11.0}
  8.6: {first: 11.1}
  8.7: {first: 11.4}
  8.8: {first: 13.0}
  8.9: {first: 11.8}
  9.0: {first: 11.8}
  9.0a: {first: 12.0}
  10.0: {first: 12.8}
  10.1: {first: 12.8, last: 12.9}
  10.3: {first: 12.9}
  11.0: {first: 13.0}
  12.0: {first: 12.8}
  12.1: {first: 12.9}
