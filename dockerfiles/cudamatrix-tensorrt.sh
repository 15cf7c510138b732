#!/bin/sh
# Installs one version of TensorRT.
#
#   tensorrt.sh apt VERSION [CUDA]   from NVIDIA's apt repository; CUDA defaults to that of the image's nvcc
#   tensorrt.sh archive PATH         from NVIDIA's archive, into /opt/cudamatrix/tensorrt
set -e

repositories=${CUDAMATRIX_NVIDIA_REPOSITORIES:-https://developer.download.nvidia.com/compute}
archives=${CUDAMATRIX_TENSORRT_ARCHIVES:-https://developer.nvidia.com/downloads/compute/machine-learning/tensorrt}

from_apt() {
  version=$1 cuda=${2:-$(cuda_of_nvcc)}
  sh /opt/cudamatrix/packages.sh apt-update
  pin=$(best_build)
  if [ -z "$pin" ]; then
    add_repository
    pin=$(best_build)
  fi
  if [ -z "$pin" ]; then
    echo "E: Version '$version for CUDA ${cuda:-any}' for 'libnvinfer-dev' was not found" >&2
    exit 1
  fi

  # One pin for every package of TensorRT: without it, apt gives each dependency its newest version.
  printf 'Package: %s\nPin: version %s\nPin-Priority: 1001\n' \
    'libnvinfer* libnvonnxparsers* libnvparsers* python3-libnvinfer* tensorrt*' "$pin" \
    >/etc/apt/preferences.d/00-cudamatrix-tensorrt
  set -- "libnvinfer-dev=$pin"
  for name in libnvinfer-plugin-dev libnvonnxparsers-dev; do
    if versions_of "$name" | grep -qxF "$pin"; then set -- "$@" "$name=$pin"; fi
  done
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    --allow-downgrades --allow-change-held-packages "$@"

  # These hold the address of a mirror, with its password.
  apt-get clean
  rm -rf /etc/apt/sources.list.d/cudamatrix.list /var/lib/apt/lists/*
}

cuda_of_nvcc() {
  { nvcc --version || /usr/local/cuda/bin/nvcc --version; } 2>/dev/null | sed -n 's/.*release \([0-9.]*\),.*/\1/p'
}

# The versions of a package that apt offers, newest first.
versions_of() {
  apt-cache show "$1" 2>/dev/null | sed -n 's/^Version: //p' | sort -rV
}

# The build for the cell's own CUDA, or else the newest for its major version.
best_build() {
  offered=$(versions_of libnvinfer-dev | grep "^$(echo "$version" | sed 's/[.]/[.]/g')[.-]") || return 0
  { echo "$offered" | grep "+cuda$cuda\$" || echo "$offered" | grep "+cuda${cuda%.*}"; } | head -n 1
}

# Adds NVIDIA's repository unless the image has it: apt refuses a second entry for one whose first names a key.
add_repository() {
  kind=cuda
  [ "${version%%.*}" -ge 8 ] || kind=machine-learning
  system=$(. /etc/os-release && echo "$ID$VERSION_ID" | tr -d .)
  url=$repositories/$kind/repos/$system/$(uname -m | sed s/aarch64/sbsa/)
  if ! grep -rhsv '^ *#' /etc/apt/sources.list* | grep -qF "${url#*://}"; then
    echo "deb $url /" >/etc/apt/sources.list.d/cudamatrix.list
    sh /opt/cudamatrix/packages.sh apt-update
  fi
}

# It leaves out the static libraries, the samples and their data. tar before 1.31 does not know zstd.
from_archive() {
  case $1 in *.zst) packer=zstd ;; *) packer=gzip ;; esac
  if ! command -v "$packer" >/dev/null && command -v yum >/dev/null; then
    sh /opt/cudamatrix/packages.sh yum "$packer"
  fi
  mkdir -p /opt/cudamatrix/tensorrt
  cd /opt/cudamatrix/tensorrt
  curl -fsSL -o archive "$archives/$1"
  tar -xf archive --use-compress-program="$packer" --no-same-owner --strip-components=1 \
    --exclude='*_static.a' --exclude='*/samples' --exclude='*/data'
  rm archive
  test -f include/NvInfer.h
}

command=$1
shift
case $command in
  apt) from_apt "$@" ;;
  archive) from_archive "$@" ;;
  *) echo "error: $command is not apt or archive" >&2 && exit 2 ;;
esac
