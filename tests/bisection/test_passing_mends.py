"""A break that something else mended for a while is not the answer, and a good end that fails misleads no guess."""

import pytest

from orchestrator.bisection.conditions import Conditions
from orchestrator.sources.git.source import GitSource
from orchestrator.support.activity import Activity
from tests.bisection.test_command import answer, bisect
from tests.bisection.test_replay import BROKEN, FINE, MAKEFILE, commits_of
from tests.helpers.project import Project

pytestmark = pytest.mark.usefixtures("own_environment")

HEADERS = {"a.h": '#include "b.h"\n', "b.h": "", "c.h": "enum { missing };\n"}
FLAGGED = {"Makefile": f"{MAKEFILE}CFLAGS = -Dmissing=1\n"}
GUARDED = {"a.c": '#include "a.h"\n', "a.h": f"#ifdef OLD\n{BROKEN}#endif\n"}
OLD = {"Makefile": f"{MAKEFILE}CFLAGS = -DOLD\n"}
slower = pytest.mark.torch


@pytest.mark.parametrize(
    ("mended", "relapsed"),
    [
        pytest.param(FLAGGED, {}, id="a flag"),
        pytest.param(
            {"b.h": '#include "c.h"\n'}, {"b.h": '#include "c.h"\n', "a.h": ""}, id="a header's header", marks=slower
        ),
        pytest.param(FLAGGED, FLAGGED | {"b.h": "#undef missing\n"}, id="a flag that a header overrides", marks=slower),
        pytest.param({"Makefile": "all: first.o\n"}, {}, id="the file is left out", marks=slower),
    ],
)
def test_the_commit_at_which_the_break_came_back_is_named(local, mended, relapsed):
    fine, broken = (HEADERS | {"a.c": f'#include "a.h"\n{text}'} for text in (FINE, BROKEN))
    commits = commits_of(local, [fine, *[broken] * 4, *[broken | mended] * 2, *[broken | relapsed] * 2])
    result = bisect(local, commits[0], "main", "--jobs=1", build="make")
    assert answer(result) == ("found", "break", commits[6], commits[7])
    assert result.document["undone"] == [commits[1]]


@slower
def test_so_it_is_for_an_error_of_the_linker(local):
    source = {"a.c": "double cos(double);\nint main(int count, char** words) { return cos(count); }\n"}
    plain, linked = ({"Makefile": f"all: a\nLDLIBS = {libraries}\n"} for libraries in ("", "-lm"))
    commits = commits_of(
        local, [plain | {"a.c": "int main(void) {}\n"}, *[plain | source] * 5, linked | source, plain | source]
    )
    result = bisect(local, commits[0], "main", "--jobs=1", build="make")
    assert answer(result) == ("found", "break", commits[6], commits[7])


@pytest.mark.parametrize(
    ("flags", "stretches"),
    [
        (["", "-DA", "-DA -DB", "-DA -DB # -DC", "-DA -DB"], []),
        (["", "-DA", "-DA -DB", "-DA -DB", "-DB", ""], [[2, 3]]),
        (["-Werror", "", "-Werror", "-Werror -O2", "-Werror"], [[1], [3]]),
    ],
    ids=["options that stay", "one try for two options", "one after another"],
)
def test_only_options_that_come_and_go_cost_a_probe(tmp_path, flags, stretches):
    repo, activity = Project(tmp_path), Activity()
    commits = [repo.commit({"Makefile": f"VERSION = 2.{at}\nCFLAGS = {each}\n"}) for at, each in enumerate(flags)]
    conditions = Conditions(GitSource(str(tmp_path / "repo")).fullest_repository(activity), activity)
    assert [list(map(commits.index, each)) for each in conditions.stretches(commits)] == stretches


def test_a_fix_is_not_found_if_the_good_end_has_the_failure_again(local):
    broken = GUARDED | {"a.c": GUARDED["a.c"] + BROKEN}
    commits = commits_of(local, [broken, broken, GUARDED, GUARDED, GUARDED | OLD])
    result = bisect(local, "main", commits[0], "--jobs=1", build="make")
    assert result.document["verdict"] == "not-reproduced"


@pytest.mark.parametrize("is_good_end_bad", [pytest.param(False, marks=slower), True])
def test_a_commit_on_a_branch_is_not_blamed_if_the_main_line_failed_before_its_merge(local, is_good_end_bad):
    (fork,) = commits_of(local, [GUARDED | (OLD if is_good_end_bad else {})])
    local.git("checkout", "-qb", "side")
    local.commit({"Makefile": MAKEFILE})
    local.commit({"a.c": GUARDED["a.c"] + BROKEN})
    local.git("checkout", "-q", "main")
    first = local.commit(OLD | {"n": "1"})
    local.git("merge", "-q", "--no-edit", "side")
    result = bisect(local, fork, "main", "--jobs=1", build="make").document
    assert (result["verdict"], result["first_new"]) == (
        ("not-reproduced", None) if is_good_end_bad else ("found", first)
    )
