#!/bin/sh
# Runs in a Debian root that has non-free. Unpacks its CUDA toolkit into /usr/local/cuda, as NVIDIA's images have it.
set -e
release=$1 gcc=$2
home=/usr/local/cuda-$release target=targets/x86_64-linux libraries=./usr/lib/x86_64-linux-gnu
mkdir /tmp/cuda && cd /tmp/cuda
apt-get -qq -o APT::Sandbox::User=root download nvidia-cuda-toolkit nvidia-cuda-dev libcudart11.0
dpkg-deb -x nvidia-cuda-toolkit_*.deb .
dpkg-deb -x libcudart11.0_*.deb .
# Only the start of this package is read: it holds gigabytes, and the headers come first.
contents() { dpkg-deb --fsys-tarfile nvidia-cuda-dev_*.deb 2>/dev/null; }
contents | head -c 100M | tar -x ./usr/include 2>/dev/null || test -f usr/include/cuda_runtime.h
contents | tar -x --occurrence $libraries/libcudadevrt.a $libraries/libcudart_static.a

mkdir -p "$home/bin" "$home/nvvm/bin" "$home/$target/lib/stubs"
own=usr/lib/nvidia-cuda-toolkit
mv usr/bin/* "$home/bin"
mv $own/bin/nvcc $own/bin/crt "$home/bin"
mv $own/bin/cicc "$home/nvvm/bin"
mv $own/libdevice "$home/nvvm"
mv usr/include "$home/$target"
mv $libraries/libcudart.so.* $libraries/libcudadevrt.a $libraries/libcudart_static.a "$home/$target/lib"
ln -s libcudart.so.11.0 "$home/$target/lib/libcudart.so"
ln -s $target/include "$home/include"
ln -s $target/lib "$home/lib64"
ln -s "$home" /usr/local/cuda
cat >"$home/bin/nvcc.profile" <<'END'
TOP = $(_HERE_)/..
NVVMIR_LIBRARY_DIR = $(TOP)/$(_NVVM_BRANCH_)/libdevice
PATH += $(TOP)/$(_NVVM_BRANCH_)/bin:$(_HERE_):
INCLUDES += "-I$(TOP)/$(_TARGET_DIR_)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/$(_TARGET_DIR_)/lib/stubs" "-L$(TOP)/$(_TARGET_DIR_)/lib"
END
echo "$home/$target/lib" >/etc/ld.so.conf.d/cuda.conf
ldconfig

for name in gcc cc; do ln -sf "gcc-$gcc" /usr/bin/$name; done
for name in g++ c++; do ln -sf "g++-$gcc" /usr/bin/$name; done
rm -r /tmp/cuda
