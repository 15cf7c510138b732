sources:
  - Ubuntu's reference pages for the availability of GCC and Python
  - the package lists of each distribution

# Named as in the tags of nvidia/cuda. A fact that no source confirms is left out.
systems:
  ubuntu14.04: {python: 3.4}
  ubuntu16.04: {python: 3.5, glibc: 2.23}
  ubuntu18.04: {python: 3.6, glibc: 2.27}
  ubuntu20.04: {python: 3.8, glibc: 2.31}
  ubuntu22.04: {python: 3.10, glibc: 2.35}
  ubuntu24.04: {python: 3.12, glibc: 2.39}
  ubuntu26.04: {python: 3.14}
  centos7: {glibc: 2.17}
  ubi7: {glibc: 2.17}
  rockylinux8: {glibc: 2.28}
  ubi8: {glibc: 2.28}
  rockylinux9: {glibc: 2.34}
  ubi9: {glibc: 2.34}
