#!/bin/sh
# Makes the toolchain from conda-forge a part of the image, as if it had been installed there in the usual way.
#
#   toolchain.sh toolkit     puts its CUDA toolkit in /usr/local/cuda, in place of the image's own
#   toolchain.sh compiler    lets its compilers see the image's headers and libraries
set -e

for tool in cat cp grep ln ls mkdir mv readlink rm sed sort tail uname; do
  command -v "$tool" >/dev/null || { echo "The image has no $tool, so it is left as it is." && exit; }
done

prefix=/opt/cudamatrix/toolchain
multiarch=$(uname -m | sed s/ppc64le/powerpc64le/)-linux-gnu

toolkit() {
  version=$("$prefix/bin/nvcc" --version | sed -n 's/.*, V\([0-9.]*\).*/\1/p')
  if [ -d /usr/local/cuda ] && [ ! -L /usr/local/cuda ]; then mv /usr/local/cuda /usr/local/cuda-old; fi
  for old in /usr/local/cuda* /opt/cuda; do
    if [ -L "$old" ]; then rm "$old"; elif [ -d "$old/lib64" ]; then retire "$old"; fi
  done
  retire_debians
  rm -rf "/usr/local/cuda-${version%%.*}" "/usr/local/cuda-${version%.*}"
  mkdir -p /usr/local "$prefix/cuda/extras/CUPTI"
  for name in cuda "cuda-${version%%.*}" "cuda-${version%.*}"; do ln -s "$prefix/cuda" "/usr/local/$name"; done
  ln -s ../../include ../../lib64 "$prefix/cuda/extras/CUPTI"
  echo "{\"cuda\": {\"name\": \"CUDA SDK\", \"version\": \"$version\"}}" >"$prefix/cuda/version.json"
  tell_loader 000-cudamatrix-toolkit /usr/local/cuda/lib64
}

# Removes a toolkit, but for the other libraries that were unpacked into it. Programs of the image that were built for
# another major version still need its shared libraries, which no linker takes by those names.
retire() {
  for folder in include lib64; do
    for name in cudnn nccl cutensor cusparseLt cudss NvInfer NvOnnx nvinfer nvonnx nvToolsExt.so.; do # 12.9 dropped the last
      for file in "$1/$folder/$name"* "$1/$folder/lib$name"*; do
        [ ! -e "$file" ] || cp -P "$file" "$prefix/cuda/$folder/"
      done
    done
  done
  if [ -e "$1/lib64/libcudart.so.${version%%.*}" ]; then rm -rf "$1" && return; fi
  for file in "$1"/* "$1"/targets/*/* "$1"/lib64/*; do
    case ${file#"$1"/} in lib64 | targets | targets/*/lib | lib64/lib*.so.[0-9]*) ;; *) rm -rf "$file" ;; esac
  done
  tell_loader "zzz-cudamatrix-${1##*/}" "$1/lib64"
}

# Debian's and Ubuntu's own packages spread a toolkit over /usr. Its shared libraries are in other packages.
retire_debians() {
  dpkg -L nvidia-cuda-toolkit nvidia-cuda-dev libcupti-dev libcub-dev libthrust-dev libcu++-dev 2>/dev/null |
    while read -r file; do [ -d "$file" ] || rm -f "$file"; done
}

compiler() {
  sysroot=$(echo "$prefix"/*-conda-linux-gnu/sysroot)
  folders="/usr/local/lib /usr/lib/$multiarch /lib/$multiarch /usr/lib64 /usr/lib"
  headers="-idirafter /usr/local/include -idirafter /usr/include/$multiarch -idirafter /usr/include"
  linking="-rpath-link $prefix/lib"
  for folder in $folders; do linking="$linking -L$folder -rpath-link $folder"; done
  if accepts_images_c_headers; then use_images_c_library; else link_to_images_c_library; fi
  for folder in "$prefix"/lib/gcc/*/*/; do
    specs=$(cat "$folder/specs" 2>/dev/null || "$prefix/bin/gcc" -dumpspecs)
    printf '%s\n\n' "$specs" >"$folder/specs" # GCC wants exactly one empty line between entries
    printf '*%s:\n%s\n\n' cpp_unique_options "+ %{!nostdinc:$headers}" link_libgcc "+ $linking" \
      md_startfile_prefix "/usr/lib/$multiarch/" md_startfile_prefix_1 /usr/lib64/ >>"$folder/specs"
  done
  if [ -e "$prefix/bin/clang" ]; then
    for name in clang clang++; do # it reads the first of these that is there
      for file in "$prefix"/bin/*-linux-gnu-"$name.cfg"; do [ ! -e "$file" ] || printf '\n%s\n' "$headers" >>"$file"; done
      echo "$headers" >>"$prefix/bin/$name.cfg"
    done
    echo "$linking" >"$prefix/clang/linking"
  fi
  rm -f "$prefix/probe.cu"
  hide_duplicates
  share_cxx_library
}

# The image may have none, or ones that are too new: CUDA 12 and glibc 2.41 declare cospi in different ways.
accepts_images_c_headers() {
  [ -e /usr/include/stdio.h ] || return
  printf '#include <%s>\n' cmath cstdlib >"$prefix/probe.cu"
  set -- --sysroot=/ "-idirafter/usr/include/$multiarch"
  if command -v nvcc >/dev/null; then
    NVCC_APPEND_FLAGS=-allow-unsupported-compiler nvcc -Xcompiler "$1,$2" -ptx -o /dev/null "$prefix/probe.cu"
  else
    "$prefix/bin/c++" "$@" -fsyntax-only -x c++ "$prefix/probe.cu"
  fi
} >/dev/null 2>&1

# The headers and the libraries of one C library, which is the one that the image's other libraries were built with.
use_images_c_library() {
  rm -rf "$sysroot"
  ln -s / "$sysroot"
  for file in "$prefix"/lib/gcc/*/*/include-fixed/*; do # GCC's amended copies of the other C library's headers
    case ${file##*/} in limits.h | syslimits.h) ;; *) rm -rf "$file" ;; esac
  done
}

# Otherwise the toolchain's C headers come first, and hide the image's. But its libraries may need its newer symbols.
# glibc 2.33 changed how its headers call stat, so older headers do not fit a library from then on.
link_to_images_c_library() {
  for folder in $folders; do
    [ -e "$folder/libc.so.6" ] || continue
    if grep -q GLIBC_2.33 "$folder/libc.so.6" && ! grep -q GLIBC_2.33 "$sysroot/lib64/libc.so.6"; then
      linking="$linking --allow-shlib-undefined"
      return
    fi
    for file in "$sysroot"/lib64/*.so.[0-9]; do
      [ ! -e "$folder/${file##*/}" ] || ln -sf "$folder/${file##*/}" "$file"
    done
    return
  done
}

# Python brings libraries such as ICU and OpenSSL. The linker must not pair them with the image's headers.
hide_duplicates() {
  case ${C_INCLUDE_PATH-} in *"$prefix/include"*) return ;; esac # `environment.conda` puts their own headers first
  for file in "$prefix"/lib/lib*.so; do
    case $(readlink "$file") in "" | */* | libgcc* | libgomp* | libomp* | libstdc++* | libpython* | libcudnn* | libnccl*) continue ;; esac
    [ ! -e "/usr/lib/$multiarch/${file##*/}" ] && [ ! -e "/usr/lib64/${file##*/}" ] || rm "$file"
  done
}

# A process has one C++ library. The image's Python may load it before it loads what the newer compiler has built.
share_cxx_library() {
  newest=$(for file in "$prefix/lib" $folders; do ls "$file"/libstdc++.so.6.*[0-9] 2>/dev/null; done |
    sed 's/.*\.\([0-9]*\)$/\1 &/' | sort -n | tail -n 1)
  case $newest in *" $prefix/"*) ;; *) return ;; esac
  mkdir -p "$prefix/runtime"
  ln -s ../lib/libstdc++.so.6 ../lib/libgcc_s.so.1 "$prefix/runtime"
  tell_loader 000-cudamatrix-compiler "$prefix/runtime"
}

tell_loader() {
  mkdir -p /etc/ld.so.conf.d
  echo "$2" >"/etc/ld.so.conf.d/$1.conf"
  grep -qs ld.so.conf.d /etc/ld.so.conf || echo 'include /etc/ld.so.conf.d/*.conf' >>/etc/ld.so.conf
}

for part; do "$part"; done
PATH=$PATH:/sbin:/usr/sbin
! command -v ldconfig >/dev/null || ldconfig
