sources:
  - "pytorch: RELEASE.md, the list of previous versions, and test-infra's build matrix"
  - the wheels that the default package index lists for each release, and the torch/version.py in them
  - "spack-packages: py_torch/package.py; setuptools issue 4385"

x-old: &old {needs: [numpy<2, setuptools<59.6], cuda_arm: []}
x-before-2.2: &before-2-2 {needs: [numpy<2, "setuptools!=70.*,<82"], cuda_arm: []}
x-bare-on-arm: &bare-on-arm {cuda_arm: 12.4, form_arm: bare}
x-manylinux: &manylinux {glibc: 2.28}
x-from-3.10: &from-3-10 {<<: *manylinux, python: [3.10, 3.11, 3.12, 3.13, 3.14], free_threaded: [3.13t, 3.14t]}
x-before-3.15: &before-3-15 {<<: *from-3-10, free_threaded: 3.14t, python_maybe: [3.15, 3.15t]}
x-from-3.11: &from-3-11 {<<: *manylinux, python: [3.11, 3.12, 3.13, 3.14, 3.15], free_threaded: [3.14t, 3.15t]}

torch:
  1.0: {<<: *old, last: 1.0.1, python: [2.7, 3.5, 3.6, 3.7], cuda: [8.0, 9.0, 10.0], default: 9.0, form: plain}
  1.1: {<<: *old, last: 1.1.0, python: [2.7, 3.5, 3.6, 3.7], cuda: [9.0, 10.0], default: 9.0, form: plain}
  1.2: {<<: *old, last: 1.2.0, python: [2.7, 3.5, 3.6, 3.7], cuda: [9.2, 10.0], default: 10.0, form: links}
  1.3: {<<: *old, last: 1.3.1, python: [2.7, 3.5, 3.6, 3.7], cuda: [9.2, 10.0, 10.1], default: 10.1, form: links}
  1.4: {<<: *old, last: 1.4.0, python: [2.7, 3.5, 3.6, 3.7, 3.8], cuda: [9.2, 10.0, 10.1], default: 10.1, form: links}
  1.5: {<<: *old, last: 1.5.1, python: [3.5, 3.6, 3.7, 3.8], cuda: [9.2, 10.1, 10.2], default: 10.2, form: links}
  1.6: {<<: *old, last: 1.6.0, python: [3.6, 3.7, 3.8], cuda: [9.2, 10.1, 10.2], default: 10.2, form: links}
  1.7: {<<: *old, last: 1.7.1, python: [3.6, 3.7, 3.8, 3.9], cuda: [9.2, 10.1, 10.2, 11.0], default: 10.2, form: links}
  1.7.0: {python: [3.6, 3.7, 3.8]}
  1.8: {<<: *old, last: 1.8.1, python: [3.6, 3.7, 3.8, 3.9], cuda: [10.1, 10.2, 11.1], default: 10.2, form: links}
  1.8.2: {cuda: [10.2, 11.1], form: index, folder: lts/1.8}
  1.9: {<<: *old, last: 1.9.1, python: [3.6, 3.7, 3.8, 3.9], cuda: [10.2, 11.1], default: 10.2, form: links}
  1.10: {<<: *old, last: 1.10.2, python: [3.6, 3.7, 3.8, 3.9], cuda: [10.2, 11.1, 11.3], default: 10.2, form: links}
  1.11: {<<: *before-2-2, last: 1.11.0, python: [3.7, 3.8, 3.9, 3.10], cuda: [10.2, 11.3, 11.5], default: 10.2}
  1.12: {<<: *before-2-2, last: 1.12.1, python: [3.7, 3.8, 3.9, 3.10], cuda: [10.2, 11.3, 11.6], default: 10.2}
  1.13:
    {<<: *before-2-2, last: 1.13.1, python: [3.7, 3.8, 3.9, 3.10], python_maybe: 3.11, cuda: [11.6, 11.7], default: 11.7}
  2.0: {<<: *before-2-2, last: 2.0.1, python: [3.8, 3.9, 3.10, 3.11], cuda: [11.7, 11.8], default: 11.7}
  2.1: {<<: *before-2-2, last: 2.1.2, python: [3.8, 3.9, 3.10, 3.11], cuda: [11.8, 12.1], default: 12.1}
  2.2: {needs: numpy<2, last: 2.2.2, python: &from-3-8 [3.8, 3.9, 3.10, 3.11, 3.12], cuda: [11.8, 12.1], default: 12.1, cuda_arm: []}
  2.3: {last: 2.3.1, python: *from-3-8, cuda: [11.8, 12.1], default: 12.1, cuda_arm: []}
  2.4: {<<: *bare-on-arm, last: 2.4.1, python: *from-3-8, cuda: [11.8, 12.1, 12.4], default: 12.1}
  2.5:
    {<<: *bare-on-arm, last: 2.5.1, python: [3.9, 3.10, 3.11, 3.12], python_maybe: 3.13, cuda: [11.8, 12.1, 12.4], default: 12.4}
  2.6:
    <<: *manylinux
    glibc_for: 12.6
    last: 2.6.0
    python: &from-3-9 [3.9, 3.10, 3.11, 3.12, 3.13]
    python_maybe: 3.13t
    cuda: [11.8, 12.4, 12.6]
    default: 12.4
    cuda_arm: 12.6
  2.7:
    {<<: *manylinux, last: 2.7.1, python: *from-3-9, free_threaded: 3.13t, cuda: [11.8, 12.6, 12.8], default: 12.6, cuda_arm: 12.8}
  2.8:
    {<<: *manylinux, last: 2.8.0, python: *from-3-9, free_threaded: 3.13t, cuda: [12.6, 12.8, 12.9], default: 12.8, cuda_arm: 12.9}
  2.9: {<<: *from-3-10, last: 2.9.1, cuda: &to-13-0 [12.6, 12.8, 12.9, 13.0], default: 12.8, cuda_arm: *to-13-0}
  2.10: {<<: *from-3-10, last: 2.10.0, cuda: *to-13-0, default: 12.8, cuda_arm: *to-13-0}
  2.11: {<<: *from-3-10, last: 2.11.0, cuda: *to-13-0, default: 13.0}
  2.12: {<<: *from-3-10, last: 2.12.1, free_threaded: 3.14t, cuda: [12.6, 12.9, 13.0, 13.2], default: 13.0}
  2.12.0: {free_threaded: [3.13t, 3.14t], cuda: [12.6, 13.0, 13.2], cuda_unverified: true}
  2.13: {<<: *before-3-15, last: 2.13.0, cuda: [12.6, 12.9, 13.0, 13.2], default: 13.0}
  2.14: {<<: *before-3-15, last: 2.14.1, cuda: [12.6, 13.0, 13.2], default: 13.0}
  2.15: {<<: *from-3-11, last: 2.15.0, cuda: [13.2, 13.4], default: 13.2, cuda_unverified: true}
  2.16: {<<: *from-3-11, last: 2.16.0, cuda: [13.2], default: 13.2, cuda_unverified: true}
