"""The `clang` axis, with the real clang and nvcc."""

import pytest

from tests.helpers.project import Project

PROGRAM = """
#include <cstdio>
#include <string>
__global__ void k(int *out) { *out = 1; }
int main() {
#ifdef __clang__
  std::string host = "clang " + std::to_string(__clang_major__);
#else
  std::string host = "gcc";
#endif
  std::printf("host: %s\\n", host.c_str());
}
"""
CELL = {"cuda": "12.4", "clang": "17"}
BUILD = ["nvcc $MATRIX_FLAGS -c a.cu", "nvcc a.o -o a -cudart shared -Xlinker -rpath=/elsewhere && ./a"]


@pytest.mark.torch
def test_nvcc_takes_clang_and_the_cache_keeps_the_compilers_apart(local, own_environment):
    local.write("a.cu", f"{PROGRAM}// {local.folder}\n")
    flags = ["-O1", "-O1 ", "-O1 -ccbin g++", "-O1 -ccbin g++ -Dstd=("]
    result = local.run("--jobs=1", files=["a.cu"], matrix=CELL | {"flags": flags}, build=BUILD)
    assert result.verdicts == [("pass", None)] * 2 + [("error", "build")] * 2
    assert [cell["compiles"]["cached"] for cell in result.cells] == [0, 1, 0, 0]
    assert ["host: clang 17" in result.log(index) for index in range(3)] == [True, True, False]
    assert "redefinition" not in result.log(2)
    assert (result.cells[0]["versions"]["clang"][:3], "gcc" in result.cells[0]["versions"]) == ("17.", False)
    for cell in result.cells[2:]:  # whether or not the other compiler made anything
        assert cell["diagnosis"]["line"].startswith("The cell asks for clang 17 but has GCC 1")


@pytest.mark.torch
def test_another_compiler_may_make_probes_and_tools_but_not_the_product(local):
    local.write("a.c", "int main(void) { return 0; }\n")
    helpers = "cp a.c conftest.c && gcc -c conftest.c && ! gcc -c -Dint=+ conftest.c && rm conftest.* && gcc a.c"
    ways = [f"{helpers} && cc -c a.c", helpers, "cc -c a.c && NVCC_APPEND_FLAGS='-ccbin g++' nvcc -ptx a.cu"]
    result = local.run(files=["a.c"], matrix=CELL | {"way": ways}, build=["touch a.cu", 'eval "$MATRIX_WAY"'])
    assert result.verdicts == [("pass", None)] + [("error", "build")] * 2
    assert all("asks for clang 17 but has GCC" in cell["diagnosis"]["line"] for cell in result.cells[1:])


@pytest.mark.torch
@pytest.mark.parametrize("clang", ["14", "17"])
def test_make_cmake_and_openmp_get_clang_in_a_container(tmp_path, engine, clang):
    project = Project(tmp_path, "--runtime", "docker")
    project.write("a.cu", PROGRAM)
    project.write("b.cpp", "#include <omp.h>\nint main() { return omp_get_max_threads() < 1; }\n")
    project.write(
        "CMakeLists.txt", "cmake_minimum_required(VERSION 3.18)\nproject(a CXX CUDA)\nadd_executable(a a.cu)\n"
    )
    result = project.run(
        files=["a.cu", "b.cpp", "CMakeLists.txt"],
        matrix=CELL | {"clang": clang},
        environment={"conda": ["cmake"], "env": {"NVCC_PREPEND_FLAGS": "-O1"}},
        build=["cmake -B build && make -C build", "make b CXXFLAGS=-fopenmp", "c++ --version", "nvcc a.cu -o a"],
        check="./b && ./a && build/a",
    )
    assert result.verdicts == [("pass", None)]
    assert (result.log().count(f"host: clang {clang}"), f"clang version {clang}" in result.log()) == (2, True)


@pytest.mark.torch
def test_the_drivers_stub_links_as_it_does_with_gcc(local):
    local.write("a.c", "int cuInit(unsigned);\nint main(void) { return cuInit(0); }\n")
    keys = {"matrix": CELL, "build": "cc a.c -lcuda", "check": "readelf -d a.out >dynamic && ! grep stubs dynamic"}
    result = local.run(files=["a.c"], compiles_cuda=False, **keys)
    assert result.verdicts == [("pass", None)], result.log()


@pytest.mark.torch
def test_a_gcc_cell_that_built_with_clang_has_no_verdict(local):
    local.write("a.c", "int a;\n")
    keys = {"matrix": {"gcc": "12"}, "environment": {"conda": ["clang=17"]}, "build": "clang -c a.c"}
    cell = local.run(files=["a.c"], **keys).cell
    assert (cell["status"], cell["diagnosis"]["line"]) == ("error", "The cell asks for GCC 12 but has clang 17.0.6.")
