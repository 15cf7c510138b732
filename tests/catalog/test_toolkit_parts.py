"""Which part of NVIDIA's toolkit a message or a source file asks for."""

import pytest

from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.toolkit import needs_in_output, needs_in_sources

HEADER = "a.cu:1:10: fatal error: {}: No such file or directory"
LOADER = "./a: error while loading shared libraries: {}: cannot open shared object file: No such file or directory"
TARGET = 'CMake Error at CMakeLists.txt:5:\n  Target "a" links to:\n\n    {}\n\n  but the target was not found.'


def packages(needs):
    return " ".join(sorted({package for need in needs for package in need.packages}))


@pytest.mark.parametrize(
    ("cuda", "output", "wanted"),
    [
        ("12.4", HEADER.format("cublasLt.h"), "libcublas-dev"),
        ("12.4", HEADER.format("curand_kernel.h"), "libcurand-dev"),
        ("12.4", HEADER.format("cuda_profiler_api.h"), "cuda-profiler-api"),
        ("13.0", HEADER.format("nvtx3/nvToolsExt.h"), "cuda-nvtx-dev"),
        ("12.4", HEADER.format("nvToolsExt.h"), "cuda-nvtx-dev"),
        ("12.4", "a.cpp:1:10: fatal error: 'nvml.h' file not found", "cuda-nvml-dev"),
        (
            "12.4",
            'a.cu(1): error: cannot open source file "cusolverDn.h"',
            "libcublas-dev libcusolver-dev libcusparse-dev",
        ),
        ("12.4", "/usr/bin/ld: cannot find -lnvidia-ml: No such file or directory", "cuda-nvml-dev"),
        ("12.4", "/usr/bin/ld: cannot find -lcufft_static", "libcufft-dev libcufft-static"),
        ("12.4", "make: *** No rule to make target '/usr/local/cuda/lib64/libnppc.so', needed by 'a'.", "libnpp-dev"),
        ("12.4", LOADER.format("libcufft.so.11"), "libcufft-dev"),
        ("12.4", "OSError: libnvJitLink.so.12: cannot open shared object file", "libnvjitlink-dev"),
        ("12.4", TARGET.format("CUDA::nvrtc"), "cuda-nvrtc-dev"),
        ("12.4", "but they are set to NOTFOUND.\nCUDA_cublas_LIBRARY (ADVANCED)\n    linked by", "libcublas-dev"),
        ("12.4", "  Could not find RANDOM using the following names: curand", "libcurand-dev"),
        ("12.4", "checking for cufile.h... no", "libcufile-dev"),
        ("12.4", "bash: line 1: cu++filt: command not found", "cuda-cuxxfilt"),
        # The project's own files, and libraries that are only mentioned.
        ("12.4", HEADER.format("cublas_wrappers.h"), ""),
        ("12.4", HEADER.format("utils/cublas.h"), ""),
        ("12.4", "cublas.h:1:10: fatal error: mine.h: No such file or directory", ""),
        ("12.4", "g++ a.o -lcublas\na.o: undefined reference to `mine'", ""),
        ("12.4", '-- Unable to find cublas_v2.h in either "/cuda/include" or "/math_libs/include"', ""),
        # What this release does not have.
        ("12.9", HEADER.format("nvToolsExt.h"), ""),
        ("13.0", TARGET.format("CUDA::nvToolsExt"), ""),
        ("12.1", HEADER.format("nvFatbin.h"), ""),
        ("12.4", "ld: cannot find -lnppicom", ""),
        ("12.4", "CUDA_cublas_device_LIBRARY (ADVANCED)", ""),
        ("12.4", LOADER.format("libcublas.so.11"), ""),
        ("12.4", LOADER.format("libnvidia-ml.so.1"), ""),
    ],
)
def test_only_the_releases_own_files_are_asked_for(cuda, output, wanted):
    assert packages(needs_in_output(load_catalog(), cuda, output)) == wanted


def test_a_source_names_its_includes_and_what_it_links():
    texts = ["#include <curand.h>\n// as cusparse does", "LIBS = -lcufft", "target_link_libraries(a CUDA::nvjpeg)"]
    assert packages(needs_in_sources(load_catalog(), "12.4", texts)) == "libcufft-dev libcurand-dev libnvjpeg-dev"
