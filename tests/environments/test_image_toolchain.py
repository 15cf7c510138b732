"""A toolchain from conda-forge in a container: /usr/local/cuda, and the image's own headers and libraries."""

import pytest

from tests.helpers.project import Project

pytestmark = pytest.mark.torch

DEVELOPMENT = ["python3-dev", "libbz2-dev", "libedit-dev", "libicu-dev", "libjsoncpp-dev", "cmake", "make"]
PROGRAM = """
#include <bzlib.h>
#include <histedit.h>
#include <sys/stat.h>
#include <unicode/uversion.h>
#include <cstdlib>
#include <thread>
int main() {
  struct stat root;
  UVersionInfo version;
  u_getVersion(version);
  std::thread([] { history_end(history_init()); }).join();
  return stat("/", &root) || !BZ2_bzlibVersion() || version[0] != U_ICU_VERSION_MAJOR_NUM || __GLIBC_MINOR__ != 36;
}
"""
EXTENSION = """
#include <Python.h>
#include <iostream>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ext"};
PyMODINIT_FUNC PyInit_ext() { std::cout << "imported" << std::endl; return PyModule_Create(&definition); }
"""
CMAKE = """
cmake_minimum_required(VERSION 3.18)
project(a CXX)
find_package(BZip2 REQUIRED)
find_package(Threads REQUIRED)
find_package(jsoncpp CONFIG REQUIRED)
find_library(EDIT edit REQUIRED)
find_library(ICU icuuc REQUIRED NO_CMAKE_ENVIRONMENT_PATH)
find_path(HEADERS histedit.h REQUIRED)
add_executable(a a.cpp)
target_include_directories(a SYSTEM PRIVATE ${HEADERS})
target_link_libraries(a BZip2::BZip2 Threads::Threads ${EDIT} ${ICU})
"""
JSON = "#include <jsoncpp/json/json.h>\nint main() { return Json::Value(1).asInt() - 1; }\n"
KERNEL = "#include <cuda.h>\n__global__ void k() {}\nint main(int n, char **) { return n > 1 && cuInit(0); }\n"

# As in NVIDIA's images, with cuDNN where older ones have it.
OLD_TOOLKIT = """
FROM {{ image }}
RUN old=/usr/local/cuda-{{ old }} && mkdir -p $old/bin $old/targets/x86_64-linux/lib && cd $old \\
 && mkdir targets/x86_64-linux/include \\
 && ln -s targets/x86_64-linux/include include && ln -s targets/x86_64-linux/lib lib64 \\
 && printf '#!/bin/sh\\necho release {{ old }}, V{{ old }}.1\\n' >bin/nvcc \\
 && cp bin/nvcc bin/nvprune && chmod +x bin/* \\
 && echo '#error old' >include/cublas_v2.h && echo '#define CUDNN_MAJOR 8' >include/cudnn.h \\
 && for name in libcudart.so libcudart.so.{{ old[:2] }} libcublas.so libcublas.so.{{ old[:2] }}; do \\
      cp /lib/*/libz.so.1 lib64/$name; done \\
 && ln -s $old /etc/alternatives/cuda && ln -s /etc/alternatives/cuda /usr/local/cuda \\
 && echo $old/targets/x86_64-linux/lib >/etc/ld.so.conf.d/989_cuda.conf && ldconfig
ENV PATH=/usr/local/cuda-{{ old }}/bin:/usr/local/cuda/bin:$PATH LIBRARY_PATH=/usr/local/cuda/lib64/stubs
USER nobody
"""


@pytest.fixture
def docker(tmp_path, engine):
    return Project(tmp_path, "--runtime", "docker")


@pytest.mark.parametrize("compiler", [{"gcc": "12"}, {"gcc": "14"}, {"clang": "14"}, {"clang": "17"}], ids=str)
def test_a_compiler_sees_the_images_headers_and_libraries(docker, make_debian, compiler):
    for name, text in {"a.cpp": PROGRAM, "ext.cpp": EXTENSION, "CMakeLists.txt": CMAKE}.items():
        docker.write(f"src/{name}", text)
    result = docker.run(
        source={"path": "src"},
        matrix={"image": make_debian(12, DEVELOPMENT), **compiler},
        build=[
            "$CXX a.cpp -o a -pthread -lbz2 -ledit -licuuc",
            "$CXX -shared -fPIC $(python3-config --includes) ext.cpp -o ext.so",
            "cmake -B build && make -C build",
        ],
        check=["./a && build/a", """python3 -c 'import ctypes; ctypes.CDLL("libstdc++.so.6"); import ext'"""],
    )
    assert result.verdicts == [("pass", None)], result.log()


@pytest.mark.parametrize("compiler", [{"gcc": "12"}, {"clang": "17"}], ids=str)
def test_an_image_needs_no_c_headers_of_its_own(docker, debian_image, compiler):
    docker.write("a.cpp", JSON)
    result = docker.run(
        files=["a.cpp"],
        matrix={"image": debian_image, **compiler},
        environment={"apt": ["libjsoncpp-dev"]},
        build=["test ! -e /usr/include/stdio.h", "$CXX a.cpp -o a -ljsoncpp"],
        check="./a",
    )
    assert result.verdicts == [("pass", None)], result.log()


def test_the_images_headers_go_with_its_libraries_and_not_with_pythons(docker, make_debian):
    docker.write("a.cpp", PROGRAM)
    axes = {"image": make_debian(12, DEVELOPMENT), "gcc": "12", "python": "3.11"}
    result = docker.run(files=["a.cpp"], matrix=axes, build="$CXX a.cpp -o a -lbz2 -ledit -licuuc", check="./a")
    assert result.verdicts == [("pass", None)], result.log()


def test_an_image_may_keep_its_libraries_in_lib64(docker, make_debian):
    moves = (
        "cd /usr/lib/x86_64-linux-gnu && mv *crt*.o libbz2.so* /usr/lib64 && ln -sf libbz2.so.1 /usr/lib64/libbz2.so"
    )
    docker.write("template/Dockerfile.j2", f"FROM {{{{ image }}}}\nRUN {moves} && cp -P /usr/lib64/libbz2.so.1* .\n")
    docker.write("a.cpp", PROGRAM)
    result = docker.run(
        files=["a.cpp"],
        matrix={"image": make_debian(12, DEVELOPMENT), "gcc": "12"},
        environment={"template": "template/Dockerfile.j2"},
        build="$CXX a.cpp -o a -lbz2 -ledit -licuuc && ./a",
    )
    assert result.verdicts == [("pass", None)], result.log()


@pytest.mark.parametrize(("release", "glibc"), [(11, "31"), (13, "3[49]")])
def test_nvcc_gets_the_images_c_headers_if_it_can_read_them(docker, make_debian, release, glibc):
    docker.write("a.cu", f"#include <bzlib.h>\n{KERNEL}const char *version = BZ2_bzlibVersion();\n")
    result = docker.run(
        files=["a.cu"],
        matrix={"image": make_debian(release), "cuda": "12.4"},
        environment={"apt": ["libbz2-dev"]},
        build="nvcc a.cu -lcuda -lbz2 -I/usr/include/$(uname -m)-linux-gnu",
        check=f"g++ -E -dM -include features.h - </dev/null | grep '__GLIBC_MINOR__ {glibc}'",
    )
    assert result.verdicts == [("pass", None)], result.log()


def test_the_toolkit_is_in_usr_local_cuda(docker):
    docker.write("a.cu", KERNEL)
    result = docker.run(
        files=["a.cu"],
        matrix={"cuda": "12.4"},
        build="/usr/local/cuda/bin/nvcc a.cu -L/usr/local/cuda/lib64/stubs -lcuda",
        check=[
            "ls /usr/local/cuda-12.4/include/cuda.h /usr/local/cuda/lib64/stubs/libcuda.so",
            "grep 12.4 /usr/local/cuda/version.json",
            "ldconfig -p >known && grep /usr/local/cuda/lib64/libcudart.so.12 known && ! grep stubs known",
        ],
    )
    assert (result.verdicts, result.cell["device_code"]["kernels"]) == ([("pass", None)], 1), result.log()


def test_the_images_own_toolkit_does_not_show_through(docker, make_debian):
    docker.write("template/Dockerfile.j2", OLD_TOOLKIT)
    docker.write("a.cu", f"#include <cudnn.h>\n#include <bzlib.h>\n{KERNEL}")
    result = docker.run(
        files=["a.cu"],
        matrix={"image": make_debian(12, DEVELOPMENT), "cuda": "12.4", "old": ["11.8", "12.1"]},
        environment={"template": "template/Dockerfile.j2"},
        build="/usr/local/cuda/bin/nvcc a.cu -lcuda -lbz2",
        check=[
            "/usr/local/cuda/bin/nvcc --version | grep 12.4",
            "! grep -s 'echo release' /usr/local/cuda*/bin/*",  # to ask for nvprune would add the real one
            "find /usr/local/cuda*/ -name '*cublas*' -printf 'left %f\\n'",
        ],
    )
    assert result.verdicts == [("pass", None)] * 2, result.log()
    left = [[line for line in result.log(index).splitlines() if line.startswith("left ")] for index in range(2)]
    assert left == [["left libcublas.so.11"], []]  # for the image's programs that were built with CUDA 11
