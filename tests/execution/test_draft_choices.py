"""A compile error that comes of a draft's own options or versions is no `fail`."""

import pytest

from tests.bisection.test_command import bisect
from tests.helpers.needs import require_programs

slower = pytest.mark.torch
NEEDS_20 = "template <class T> concept Any = true;\n"
NEEDS_14 = "void f() throw(int);\n"
NEEDS_A_CHOICE = "#if defined(SINGLE)\ntypedef float real;\n#endif\nreal x;\n"


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        (NEEDS_20, "goes away with `-std=c++20`"),
        pytest.param(NEEDS_14, "goes away with `-std=c++14`", marks=slower),
        pytest.param("int table[SIZE];\n", "-DSIZE=VALUE", marks=slower),
        pytest.param(NEEDS_A_CHOICE + "int y = gone;\n", "goes away with `-DSINGLE`", marks=slower),
        ("#ifdef DEBUG\nint x;\n#endif\nint y = gone;\n", None),
    ],
)
def test_a_draft_that_calls_the_compiler_answers_for_its_options(local, source, remedy):
    require_programs("c++")
    local.write("a.cpp", source)
    cell = local.run(files="a.cpp", build="c++ -std=gnu++17 -fdiagnostics-color=always -c a.cpp", draft=True).cell
    assert cell["status"] == ("error" if remedy else "fail")
    assert not remedy or remedy in cell["diagnosis"]["hint"]


@pytest.mark.parametrize(
    ("source", "flags", "readme", "status"),
    [
        pytest.param(NEEDS_20, "", "", "fail", marks=slower),
        pytest.param(NEEDS_20, "", "make CXX='g++ -std=c++20'", "error", marks=slower),
        pytest.param("int table[SIZE];\n", "", "", "fail", marks=slower),
        pytest.param("int table[SIZE];\n", "", "make CPPFLAGS=-DSIZE=8", "error", marks=slower),
        ("int size = SIZE;\n", "-DSIZE=$(N)", "", "error"),
    ],
)
def test_the_projects_own_build_answers_for_them_unless_it_asks_the_user(local, source, flags, readme, status):
    require_programs("c++", "make")
    local.commit({"a.cpp": source, "Makefile": f"CXXFLAGS = {flags}\nall: a.o\n", "README.md": readme})
    assert local.run(source={"git": "repo"}, build="make", draft=True).cell["status"] == status


def test_the_error_of_a_bug_report_stays_a_fail(local):
    local.write("a.c", "int table[SIZE];\n")
    environment = {"env": {"CUDAMATRIX_REPORTED": "a.c:1 SIZE"}}
    assert local.run(files="a.c", build="cc -c a.c", draft=True, environment=environment).cell["status"] == "fail"


@slower
@pytest.mark.parametrize(
    ("package", "name", "status"),
    [
        ("fmt", "fmt::v8::string_view", "error"),
        ("fmt=8", "fmt::v8::string_view", "pass"),
        ("fmt=8", "fmt::gone", "fail"),
    ],
)
def test_a_package_whose_version_is_open_may_be_too_new(local, package, name, status):
    local.commit({"a.cpp": f"#include <fmt/core.h>\n{name} text;\n", "Makefile": "all: a.o\n"})
    keys = {"matrix": {"gcc": "14"}, "environment": {"conda": [package, "make"]}, "compiles_cuda": False}
    cell = local.run(source={"git": "repo"}, build="make", draft=True, **keys).cell
    assert cell["status"] == status
    assert status != "error" or "`fmt` from the newest release" in cell["diagnosis"]["hint"]


@slower
def test_a_bisect_steps_past_a_commit_that_the_draft_cannot_judge(local):
    broken = "int gone(); int main() { gone(); }\n"
    commits = [local.commit({"a.c": text}) for text in ["int main() {}\n", "int a[SIZE];\n", broken, broken]]
    result = bisect(local, commits[0], "main", build="cc a.c", draft=True).document
    assert (result["verdict"], result["candidates"]) == ("range", commits[1:3])
