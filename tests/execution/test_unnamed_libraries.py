"""A part of NVIDIA's software that the cell lacks, where no message says that it is missing."""

from types import SimpleNamespace

import pytest

from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.toolkit import needs_in_output, needs_in_probes
from orchestrator.errors import Category
from orchestrator.execution.missing_toolkit import with_missing_part
from orchestrator.execution.plan import Planner
from orchestrator.execution.verdict import Verdict, make_diagnosis
from orchestrator.matrix.load import load_matrix

NVML = "cuda-nvml-dev"


def packages(needs):
    return [package for need in needs for package in need.packages]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("#if __has_include(<nvml.h>)", [NVML]),
        ("if(TARGET CUDA::nvml)", [NVML]),
        ("IF (NOT CUDA_nvml_LIBRARY)", [NVML]),
        ("find_library(FOUND\n  NAMES nvidia-ml\n  HINTS ${HOME})", [NVML]),
        ("check_include_file_cxx(nvml.h HAVE_IT)", [NVML]),
        ("AC_CHECK_HEADERS([nvml.h])", [NVML]),
        ("ifneq ($(wildcard $(CUDA)/include/nvml.h),)", [NVML]),
        ("if os.path.exists(join(home, 'include', 'nvml.h')):", [NVML]),
        ('[ -f "$CUDA_HOME/include/nvml.h" ] && flags=-DHAVE_IT', [NVML]),
        ("if(USE_NVML)\n  target_link_libraries(a CUDA::nvml)", []),
        ("#if __has_include(<span>)\n#include <nvml.h>", []),
    ],
)
def test_a_source_that_asks_whether_a_library_is_there_needs_it(text, wanted):
    assert packages(needs_in_probes(load_catalog(), "12.4", [text])) == wanted


@pytest.mark.parametrize(
    ("output", "wanted"),
    [
        ("a.o: undefined reference to `nvmlInit_v2'", [NVML]),
        ("ImportError: a.so: undefined symbol: cublasLtCreate", ["libcublas-dev"]),
        ("ld.lld: error: undefined symbol: nvJitLinkCreate", ["libnvjitlink-dev"]),
        ("a.o: undefined reference to `cublas_helper'", []),
        ("a.o: undefined reference to `cudaMalloc'", []),
    ],
)
def test_an_undefined_function_names_its_library(output, wanted):
    assert packages(needs_in_output(load_catalog(), "12.4", output)) == wanted


def test_code_for_an_optional_library_is_compiled(local):
    local.write("a.cpp", "#if __has_include(<cuda_profiler_api.h>)\nint a = b;\n#endif\n")
    first = local.run(files=["a.cpp"], matrix={"cuda": "12.4"}, build='g++ -I"$CUDA_HOME/include" -c a.cpp')
    assert (first.cell["status"], first.cell["added_libraries"]) == ("fail", ["cuda-profiler-api"])
    assert first.log().count("==> build\n") == 1


def test_a_driver_function_that_the_stub_lacks_is_no_verdict(local):
    local.write("cuda/bin/nvcc", "#!/bin/sh\necho 'release 13.4, V13.4.1'\n").chmod(0o755)
    local.write("cuda/include/cuda.h", "int cuInit(); int cuNewer();")
    local.write("cuda/lib64/stubs/libcuda.so", "cuInit")
    local.env["CUDA_HOME"] = str(local.folder / "cuda")
    local.write("a.c", "int CALL(); int main() { return CALL(); }")
    axes = {"call": ["cuNewer", "cuInit", "cuTypo"]}
    result = local.run(files=["a.c"], matrix=axes, build="cc a.c -DCALL=$MATRIX_CALL")
    assert [cell["status"] for cell in result.cells] == ["error", "fail", "fail"]


def test_the_cudnn_that_tensorrt_9_needs_is_no_verdict(tmp_path):
    said = "ld: warning: libcudnn.so.8, needed by /usr/lib/libnvinfer_plugin.so, not found (try using -rpath)"
    failure = Verdict("fail", "build", make_diagnosis(Category.LINK_ERROR, "undefined reference to `cudnnCreate'"))

    def status(axes):
        file = tmp_path / "m.yaml"
        file.write_text(f"matrix: {{image: 'nvidia/cuda:12.2.2-devel-ubuntu22.04', {axes}}}\nbuild: make")
        planner = Planner(load_matrix(file))
        prepared = SimpleNamespace(job=planner.jobs()[0], context=SimpleNamespace(planner=planner))
        return with_missing_part(failure, SimpleNamespace(name="build", prepared=prepared), said).status

    assert [status(axes) for axes in ("tensorrt: 9.3", "tensorrt: 9.3, cudnn: 9.1", "")] == ["error", "fail", "fail"]
