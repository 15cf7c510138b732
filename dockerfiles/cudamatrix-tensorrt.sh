#!/bin/sh
# Installs one version of TensorRT.
#
#   tensorrt.sh apt VERSION [CUDA [L4T]]   from NVIDIA's apt repositories. CUDA defaults to that of the image's nvcc.
#                                          With a release of L4T, such as 39.2, the Jetsons' repository is tried too.
#   tensorrt.sh archive VERSION CUDA       from NVIDIA's archive, into /opt/cudamatrix/tensorrt
set -e

repositories=${CUDAMATRIX_NVIDIA_REPOSITORIES:-https://developer.download.nvidia.com/compute}
jetson_repository=${CUDAMATRIX_JETSON_REPOSITORY:-https://repo.download.nvidia.com/jetson}
archives=${CUDAMATRIX_TENSORRT_ARCHIVES:-https://developer.nvidia.com/downloads/compute/machine-learning/tensorrt}

from_apt() {
  [ -n "$cuda" ] || cuda=$(cuda_of_nvcc)
  apt_update
  for next_source in add_nvidia_repository add_repository_package add_jetson_repository; do
    [ -n "$(best_build libnvinfer-dev "$version")" ] || "$next_source"
  done
  build=$(best_build libnvinfer-dev "$version")
  if [ -z "$build" ]; then
    echo "E: Version '$version for CUDA ${cuda:-any}' for 'libnvinfer-dev' was not found" >&2
    exit 1
  fi

  # Without pins, apt gives each dependency its newest version, which may be for another CUDA.
  pin tensorrt "$build" 'libnvinfer* libnvonnxparsers* libnvparsers* python3-libnvinfer* tensorrt*'
  for cudnn in libcudnn7 libcudnn8; do
    cudnn_build=$(dpkg-query -W -f '${Version}' "$cudnn" 2>/dev/null) || :
    pin "$cudnn" "${cudnn_build:-$(best_build "$cudnn" "${cudnn#libcudnn}")}" "$cudnn $cudnn-dev"
  done
  set -- "libnvinfer-dev=$build"
  for name in libnvinfer-plugin-dev libnvonnxparsers-dev; do
    if versions_of "$name" | grep -qxF "$build"; then set -- "$@" "$name=$build"; fi
  done
  apt_get --allow-downgrades --allow-change-held-packages "$@"

  # These hold the address of a mirror, with its password.
  apt-get clean
  rm -rf /etc/apt/sources.list.d/cudamatrix.list /var/lib/apt/lists/*
}

apt_update() { sh /opt/cudamatrix/packages.sh apt-update; }

apt_get() { DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"; }

cuda_of_nvcc() {
  { nvcc --version || /usr/local/cuda/bin/nvcc --version; } 2>/dev/null | sed -n 's/.*release \([0-9.]*\),.*/\1/p'
}

# The versions of a package that apt offers, newest first.
versions_of() {
  apt-cache show "$1" 2>/dev/null | sed -n 's/^Version: //p' | sort -rV
}

# best_build PACKAGE VERSION: the build for the cell's own CUDA, or else the newest for its major version.
best_build() {
  offered=$(versions_of "$1" | grep "^$(echo "$2" | sed 's/[.]/[.]/g')[.-]") || return 0
  { echo "$offered" | grep "+cuda$cuda\$" || echo "$offered" | grep "+cuda${cuda%.*}"; } | head -n 1
}

# pin NAME VERSION PACKAGES
pin() {
  [ -n "$2" ] || return 0
  printf 'Package: %s\nPin: version %s\nPin-Priority: 1001\n' "$3" "$2" >"/etc/apt/preferences.d/00-cudamatrix-$1"
}

# add_source URL SUITE..., unless the image has it: apt refuses a second entry for one whose first names a key.
add_source() {
  if ! grep -rhsv '^ *#' /etc/apt/sources.list* | grep -qF "${1#*://}"; then
    echo "deb $*" >>/etc/apt/sources.list.d/cudamatrix.list
    apt_update
  fi
}

# TensorRT before 8 has a repository of its own, which ends at Ubuntu 18.04. Those packages serve later systems too.
add_nvidia_repository() {
  kind=cuda system=$(. /etc/os-release && echo "$ID$VERSION_ID" | tr -d .)
  if [ "${version%%.*}" -lt 8 ]; then
    kind=machine-learning
    case $system in ubuntu[2-9]*) system=ubuntu1804 ;; esac
  fi
  add_source "$repositories/$kind/repos/$system/$(uname -m | sed s/aarch64/sbsa/)" /
}

# TensorRT 3 and 4, whose packages are numbered 4.0 and 4.1, come inside a package that holds a repository.
add_repository_package() {
  case $version in 4.0*) release=3.0 ;; 4.1*) release=4.0 ;; *) return 0 ;; esac
  holder=$(apt-cache pkgnames nvinfer-runtime-trt-repo- | grep -e "-$release[.].*-cuda$cuda\$" | sort -rV | head -n 1)
  [ -n "$holder" ] || return 0
  apt_get "$holder"
  apt_update
}

# A JetPack may have an update of TensorRT that was never released for other machines.
add_jetson_repository() {
  [ -n "$l4t" ] || return 0
  /usr/lib/apt/apt-helper download-file "$jetson_repository/jetson-ota-public.asc" /tmp/jetson-ota-public.asc
  mv /tmp/jetson-ota-public.asc /etc/apt/trusted.gpg.d/
  add_source "$jetson_repository/common" "r$l4t" main
}

# It leaves out the static libraries, the samples and their data. tar before 1.31 does not know zstd.
from_archive() {
  path=$(archive_path)
  case $path in *.zst) packer=zstd ;; *) packer=gzip ;; esac
  for program in curl "$packer"; do
    command -v "$program" >/dev/null || install_program "$program"
  done
  mkdir -p /opt/cudamatrix/tensorrt
  cd /opt/cudamatrix/tensorrt
  curl -fsSL -o archive "$archives/$path"
  tar -xf archive --use-compress-program="$packer" --no-same-owner --strip-components=1 \
    --exclude='*_static.a' --exclude='*/samples' --exclude='*/data'
  rm archive
  test -f include/NvInfer.h
}

# NVIDIA's names have changed over time. An archive for arm64 named a system until 10.7.
archive_path() {
  cpu=$(uname -m) system=Linux folder=$(echo "$version" | cut -d . -f 1-3)
  case $cpu:$version in
    x86_64:9.*) system=linux ;;
    aarch64:9.* | aarch64:10.[0-3].*) system=Ubuntu-22.04 ;;
    aarch64:10.[4-6].*) system=Ubuntu-24.04 ;;
  esac
  case $version in
    9.*) echo "$folder/tensorrt-$version.$system.$cpu-gnu.cuda-$cuda.tar.gz" ;;
    10.*) echo "$folder/tars/TensorRT-$version.$system.$cpu-gnu.cuda-$cuda.tar.gz" ;;
    *) echo "$folder/tars/TensorRT-Enterprise-$version-Linux-$cpu-cuda-$cuda-Release-external.tar.zst" ;;
  esac
}

install_program() {
  if command -v apt-get >/dev/null; then manager=apt; else manager=yum; fi
  sh /opt/cudamatrix/packages.sh "$manager" "$1"
}

origin=$1 version=$2 cuda=$3 l4t=$4
case $origin in
  apt) from_apt ;;
  archive) from_archive ;;
  *) echo "error: $origin is not apt or archive" >&2 && exit 2 ;;
esac
