"""`cudamatrix fix`, with the host's compiler. A "new" library stops including the headers that the code forgets."""

import shlex
import subprocess
from pathlib import Path

import pytest

from orchestrator import api
from orchestrator.fixing.report import lines_of
from tests.helpers.needs import require_programs

SOURCES = {
    "a.cpp": "#include <library.h>\nint widest() { return INT_MAX; }\n",
    "b.cpp": "#include <library.h>\nint widest();\nint main() { return FLT_MAX < widest(); }\n",
    "old/library.h": "#include <cfloat>\n#include <climits>\n",
    "new/library.h": "\n",
}
BUILD = "for name in a b; do g++ -I$MATRIX_LIBRARY -c $name.cpp; done; g++ a.o b.o -o program"


@pytest.fixture
def code(local):
    require_programs("g++", "patch")

    def write(changed=None, library=("old", "new"), **keys):
        local.commit(SOURCES | (changed or {}))
        keys = {"build": BUILD, "check": "./program", "compiles_cuda": False, **keys}
        local.matrix(source={"path": "repo"}, matrix={"library": list(library)}, **keys)
        return local

    return write


def fix(project, *flags):
    return project.command("fix", "m.yaml", "--only", "library=new", "--json", *project.flags, *flags)


def course(result):
    return [(each["purpose"], each["outcome"]["status"]) for each in result.document["attempts"]]


def assert_no_patch(result):
    assert (result.code, result.document["verdict"], result.document["patch"]) == (1, "not-fixed", None)
    assert not list(result.results.rglob("*.patch"))


def test_the_command_that_a_run_prints_mends_one_error_after_another(code):
    project = code()
    run = project.run()
    command = shlex.split(run.stderr.partition("may mend this: ")[2].splitlines()[0])
    result = project.command(*command[1:], "--json")
    assert (result.code, result.document["verdict"], result.document["kernel_ran"]) == (0, "fixed", False)
    assert course(result) == [
        ("failing", "fail"),
        ("rewritten", "fail"),
        ("rewritten", "pass"),
        ("other", "pass"),
        ("other-patched", "pass"),
    ]
    assert "No kernel ran" in result.stderr
    assert project.git("status", "--porcelain") == ""
    assert str(result.results) not in next(result.results.rglob("fix.json")).read_text()
    assert [each.name for each in (result.results / "runs").iterdir()] == [run.document["id"]]

    subprocess.run(
        shlex.split(result.stderr.partition("of the source: ")[2].splitlines()[0]), cwd=project.folder / "repo"
    )
    assert project.git("diff", "--numstat").split() == ["1", "0", "a.cpp", "1", "0", "b.cpp"]
    assert project.run().verdicts == [("pass", None)] * 2


def test_the_patch_follows_those_of_the_matrix(code):
    project = code({"a.cpp": "#include <library.h>\nint widest() { return ??; }\n"}, patches=["first.patch"])
    project.write(
        "first.patch",
        "--- a/a.cpp\n+++ b/a.cpp\n@@ -2 +2 @@\n-int widest() { return ??; }\n+int widest() { return INT_MAX; }\n",
    )
    results = project.folder / "results"
    found = api.fix(api.load(project.folder / "m.yaml", only="library=new"), results=results, runtime="local", budget=0)
    assert (found.verdict, found.nearest) == ("fixed", None)
    assert [each.name for each in found.attempts[-1].outcome.patches] == ["first.patch", "fix.patch"]
    assert b"??" not in Path(found.patch).read_bytes()
    assert "patch -p1" not in "".join(lines_of(found, results))  # it would not apply to the source as it is


def test_a_patch_of_the_listed_files_applies_beside_the_matrix(code):
    project = code(build="g++ -I$MATRIX_LIBRARY -c b.cpp", check="true", files=["b.cpp"])
    project.write("b.cpp", SOURCES["b.cpp"])
    result = fix(project, "--budget", "0")
    command = result.stderr.partition("in the matrix file's folder: ")[2].splitlines()[0]
    subprocess.run(shlex.split(command), cwd=project.folder, check=True)
    assert "<cfloat>" in (project.folder / "b.cpp").read_text()


def test_no_patch_is_offered_if_the_check_then_fails(code):
    result = fix(code(check='./program && test "$MATRIX_LIBRARY" = old'))
    assert_no_patch(result)
    assert result.document["rules"]
    assert result.document["nearest"] == {"library": "old"}
    assert "With the rewrites: fail at check" in result.stderr


def test_no_patch_is_offered_if_it_breaks_a_cell_that_worked(code):
    old = {"old/library.h": "#include <float.h>\n#include <limits.h>\n", "old/cfloat": "#error too old for this\n"}
    result = fix(code(old))
    assert_no_patch(result)
    assert course(result)[-2:] == [("other", "pass"), ("other-patched", "fail")]


def test_with_no_rule_it_gives_the_nearest_cell_that_works(code):
    header = SOURCES["old/library.h"] + "#error not this one\n"
    broken = {"new/library.h": header, "newer/library.h": header}
    result = fix(code(broken, library=("old", "new", "newer")))
    assert_no_patch(result)
    assert (result.document["rules"], result.document["nearest"]) == ([], {"library": "old"})
    assert "it works with library=old" in result.stderr


def test_a_patch_with_no_cell_to_compare_says_so(code):
    result = fix(code(library=["new"], smoke="./program"), "--budget", "1")
    assert (result.document["verdict"], result.document["nearest"]) == ("fixed", None)
    assert course(result)[-1] == ("rewritten", "built")
    assert "No kernel ran" in result.stderr and "not known to keep older versions working" in result.stderr


@pytest.mark.parametrize(("build", "status"), [("true", "pass"), ("a-program-that-nobody-has", "error")])
def test_a_cell_that_does_not_fail_is_left_alone(code, build, status):
    result = fix(code(build=f"{build} $MATRIX_LIBRARY", check="true"))
    assert_no_patch(result)
    assert course(result) == [("failing", status)]


def test_it_takes_one_cell(code):
    result = code().command("fix", "m.yaml")
    assert result.code == 2
    assert "--only library=new" in result.stderr
