"""What a cell without the report's error says about the report."""

from types import SimpleNamespace

import pytest

from orchestrator.errors import Category
from orchestrator.reproduction.case import open_case
from orchestrator.reproduction.issue import Issue
from orchestrator.reproduction.messages import in_report
from orchestrator.reproduction.trials import Trial
from orchestrator.reproduction.verdict import conclude
from orchestrator.scheduling.connect import Target
from orchestrator.store.records import Compiles
from tests.helpers.project import Project

ERROR = 'gain.cu(1): error: identifier "unit_gain" is undefined'
RAISED = 'Traceback (most recent call last):\n  File "train.py", line 3, in f\n    y = gain.run(x)\n{}'


@pytest.fixture
def verdict(tmp_path):
    """The verdict on a report, if the reporter's cell ends with this error, or with none."""
    project = Project(tmp_path)
    project.commit({"Makefile": "all:\n\tnvcc -c gain.cu\n", "gain.cu": "__global__ void gain() {}\n"})
    project.git("tag", "v1.0")

    def judge(words, log, seen="", compiled=("gain.cu:1",), unbuilt=0):
        issue = Issue(f"{words}\nCUDA 12.4\n```\n{log}\n```\n")
        case = open_case(issue, project.folder / "repo", None, Target(runtime="local"), lambda *_: None)
        cause = SimpleNamespace(category=Category.COMPILE_ERROR, line=seen) if seen else None
        outcome = SimpleNamespace(status="fail" if seen else "pass", stage="build", diagnosis=cause, gpu="H100")
        outcome.compiles = Compiles(1, 0, reported=compiled, unbuilt=unbuilt)
        return conclude(case, [Trial(case.candidates[0], outcome, in_report(seen), None)]).verdict

    return judge


@pytest.mark.parametrize(
    "log",
    [
        ERROR,
        "nvcc fatal   : Unsupported gpu architecture 'compute_35'",
        "/usr/bin/ld: cannot find -lcudart",
        "ValueError: no such mode as 'fast'\nmake: *** [Makefile:2: all] Error 1",
    ],
)
def test_a_build_that_passes_settles_an_error_of_the_build(verdict, log):
    assert verdict("v1.0 fails.", log) == "not-reproduced"


@pytest.mark.parametrize(
    "log",
    [
        RAISED.format("RuntimeError: expected scalar type Float but found Half"),
        RAISED.format("RuntimeError: CUDA error: an illegal memory access was encountered"),
        "$ make\n$ ./gain\ngain: gain.cu:9: int main(): Assertion `n_items > 0' failed.",
        "./gain: error while loading shared libraries: libcudart.so.12: cannot open shared object file",
    ],
)
def test_it_settles_no_error_of_a_program_that_was_not_run(verdict, log):
    assert verdict("v1.0 fails.", log) == "no-verdict"


@pytest.mark.parametrize("words", ["It fails at commit 3fa81c07d.", "v2.3 fails."])
def test_it_settles_nothing_about_a_version_that_the_repository_lacks(verdict, words):
    assert verdict(words, ERROR) == "no-verdict"


def test_the_same_words_with_no_place_are_not_a_different_failure(verdict):
    words = "error: too few arguments in function call"
    assert verdict("v1.0 fails.", words, f"gain.cu(1): {words}") == "no-verdict"
    assert verdict("v1.0 fails.", words, ERROR) == "different-failure"


IN_HEADER = "/home/ann/wren/src/gain.h:7:3: error: 'unit_gain' was not declared in this scope"
IN_LIBRARY = "/usr/include/c++/11/bits/std_function.h:435:145: error: parameter packs not expanded with '...':"
UNPLACED = "/usr/bin/ld: cannot find -lcudnn\nmake: *** [Makefile:2: all] Error 1"


@pytest.mark.parametrize(
    ("log", "compiled", "expected"),
    [
        (IN_HEADER, ["src/gain.h:7"], "not-reproduced"),
        (IN_HEADER, ["tests/gain.h:7"], "no-verdict"),
        (f"In file included from loss.cpp:1:\n{IN_HEADER}", ["src/gain.h:7"], "no-verdict"),
        (f"In file included from loss.cpp:1:\n{IN_HEADER}", ["src/gain.h:7", "loss.cpp:0"], "not-reproduced"),
        (IN_LIBRARY, ["/std_function.h:435"], "no-verdict"),
        (f"{IN_LIBRARY}\nmake: *** [Makefile:9: a.o] Error 1", ["/std_function.h:435", "o/a.o:0"], "not-reproduced"),
        (UNPLACED, [], "no-verdict"),
        (f"$ make\n{UNPLACED}", [], "no-verdict"),
        ("$ make\nnvcc fatal   : Unsupported gpu architecture 'compute_35'", [], "not-reproduced"),
        ("loss.cpp:(.text+0x9): undefined reference to `unit_gain()'", ["src/loss.cpp:0"], "not-reproduced"),
    ],
)
def test_a_build_of_some_sources_settles_only_an_error_in_those(verdict, log, compiled, expected):
    assert verdict("v1.0 fails.", log, compiled=compiled, unbuilt=1) == expected
