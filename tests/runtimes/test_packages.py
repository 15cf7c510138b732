"""Python packages in cells with no image, on both runtimes."""

import os
import sys

import pytest

from tests.helpers.index import certificate, serving, wheel


@pytest.fixture
def bare(project):
    project.image = None
    return project


@pytest.mark.torch
def test_a_private_index_behind_the_callers_ca_serves_environments_and_steps(bare, tmp_path):
    pem, key = certificate(tmp_path)
    name = f"shared_{tmp_path.name[-1]}{abs(hash(pem.read_text()))}"
    files = wheel(name, "1.0") | wheel("own", "1.0")
    with serving(files, "me:pa55w0rd", (pem, key)) as url:
        bare.env |= {"PIP_INDEX_URL": url, "SSL_CERT_FILE": str(pem), "PIP_CERT": str(pem)}
        build = [
            "! python -c 'import own' 2>/dev/null",
            'echo "cell $MATRIX_N"',
            "pip install own",
            f"python -c 'import {name} as m; assert m.VERSION < \"9\"'",
        ]
        change = f"echo 'VERSION = \"9\"' >> $(python -c 'import {name} as m; print(m.__file__)')"
        result = bare.run(
            "--jobs=1", matrix={"n": ["1", "2"]}, environment={"pip": [f"{name}<3"]}, build=build, check=change
        )
        assert result.verdicts == [("pass", None)] * 2
        assert "pa55w0rd" not in result.log()

        files |= wheel(name, "2.0")
        found = [
            bare.run("--only=n=1", *flags).cell["packages"][name.replace("_", "-")] for flags in ([], ["--refresh"])
        ]
        assert found == ["1.0", "2.0"]


def test_a_package_that_does_not_exist_is_an_error(bare):
    with serving({}) as url:
        bare.env["PIP_INDEX_URL"] = url
        result = bare.run(environment={"pip": ["absent"]}, build="true")
    assert (result.code, result.verdicts) == (3, [("error", "environment")])
    assert result.cell["diagnosis"]["category"] == "dependency"


def test_a_conda_package_that_does_not_exist_is_an_error(local):
    result = local.run(matrix={"gcc": ["99"]}, build="true")
    assert (result.verdicts, result.cell["diagnosis"]["category"]) == ([("error", "environment")], "dependency")


@pytest.mark.torch
def test_cmake_finds_the_toolkit_and_a_library_left_out_of_it_is_no_verdict(local):
    local.write("src/k.cu", "#ifdef BLAS\n#include <cublas_v2.h>\n#endif\n__global__ void k() {}\nint main() {}\n")
    local.write(
        "src/CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.20)
        project(k CXX CUDA)
        find_package(CUDAToolkit REQUIRED)
        add_executable(k k.cu)
        target_link_libraries(k CUDA::cudart)
        """,
    )
    result = local.run(
        source={"path": "src"},
        matrix={"cuda": ["12.4"], "flag": ["PLAIN", "BLAS"]},
        environment={"conda": ["cmake"]},
        build=['CUDAFLAGS="-D$MATRIX_FLAG" cmake -B out', "cmake --build out"],
        check=["out/k", 'test -f "$CUDA_HOME/include/cuda_runtime.h" -a -f "$CUDA_HOME/lib64/libcudart.so"'],
    )
    assert result.verdicts == [("pass", None), ("pass", None)]
    assert result.cells[1]["added_libraries"] == ["libcublas-dev"]


@pytest.mark.torch
def test_cmakes_older_search_finds_an_nvcc_that_compiles_and_links(local):
    local.write("src/k.cu", "__global__ void k() {}\nint main() {}\n")
    local.write(
        "src/CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.5)
        project(k CXX)
        find_package(CUDA REQUIRED)
        set(CUDA_SEPARABLE_COMPILATION ON)
        cuda_add_executable(k k.cu)
        target_link_libraries(k ${CUDA_TOOLKIT_ROOT_DIR}/lib64/libcudadevrt.a)
        """,
    )
    cell = local.run(
        source={"path": "src"},
        matrix={"cuda": ["12.4"]},
        environment={"conda": ["cmake<4"]},
        build=["cmake -B out", "cmake --build out"],
    ).cell
    assert (cell["status"], cell["device_code"]["kernels"]) == ("pass", 1)


def test_another_index_is_another_environment(bare):
    found = []
    for version in ("1.0", "2.0"):
        with serving(wheel("moving", version)) as url:
            bare.env["PIP_INDEX_URL"] = url
            found.append(bare.run(environment={"pip": ["moving"]}, build="true").cell["packages"]["moving"])
    assert found == ["1.0", "2.0"]


def test_the_hosts_python_commands_see_what_the_cell_installed(local, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=":")
    local.write("test_it.py", "def test_it():\n    import only_here\n")
    with serving(wheel("only_here", "1.0")) as url:
        local.env["PIP_INDEX_URL"] = url
        assert local.run(files=["test_it.py"], build="pip install only_here", check="pytest").code == 0
