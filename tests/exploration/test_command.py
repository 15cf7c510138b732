"""`cudamatrix explore`, with a real compiler."""

import csv
import io
import json
import signal
import sys
from dataclasses import replace
from xml.etree import ElementTree as xml

import pytest

from orchestrator import api
from orchestrator.errors import InputError
from orchestrator.publishing.selection import Standing
from orchestrator.reports.changes import compare
from orchestrator.reports.model import Report
from orchestrator.reports.ranges import Ranges
from orchestrator.store.results import Results
from tests.helpers.needs import require, require_programs
from tests.helpers.project import Project, wait_until

SOURCE = """
    #if A >= 4 && B <= 2
    int broken = removed_name;
    #endif
    int main(void) { return 0; }
"""
KEYS = {
    "source": {"path": "src"},
    "matrix": {"a": [5, 1, 2, 3, 4], "b": [1, 2, 3, 4]},
    "compiles_cuda": False,
    "build": "cc -fsyntax-only -DA=$MATRIX_A -DB=$MATRIX_B main.c",
}
TRUTH = {(a, b): "fail" if a in "45" and b in "12" else "pass" for a in "12345" for b in "1234"}
RANGE = "It fails at build (compile-error) with a from 4 on and b up to 2"


def start(project, *flags):
    return project.start("explore", "m.yaml", "--json", *project.flags, *flags)


def explore(project, *flags):
    return project.finish(start(project, *flags))


def statuses(cells):
    return {(cell["axes"]["a"], cell["axes"]["b"]): cell["status"] for cell in cells}


def built(result):
    return [cell for cell in result.cells if not cell["cached"]]


def prepare(project, **keys):
    project.write("src/main.c", SOURCE)
    project.matrix(**KEYS | keys)


@pytest.fixture(scope="module")
def explored(tmp_path_factory):
    """A project, a first exploration that its budget ended, and a second that went on from it."""
    require(sys.platform == "linux", "the local runtime needs Linux")
    require_programs("cc")
    prepare(project := Project(tmp_path_factory.mktemp("explored"), "--runtime", "local"))
    return project, explore(project, "--budget", "3"), explore(project)


def stored(result):
    return Results(result.results).load(result.document["id"])


def test_a_budget_bounds_the_builds_and_leaves_cells_unknown(explored):
    _, short, _ = explored
    found = short.document["exploration"]
    assert len(short.cells) == found["builds"] == 3
    assert found["unknown"] == 17 - len(short.document["inferred"]) > 0
    assert statuses(short.document["inferred"]).items() <= TRUTH.items()
    assert "unknown, as the budget of 3 builds is spent" in short.stderr
    assert replace(stored(short), cells=()).exit_code == 3


def test_it_goes_on_from_stored_results_and_finds_the_region(explored):
    _, short, whole = explored
    ran, inferred = statuses(whole.cells), statuses(whole.document["inferred"])
    assert statuses(cell for cell in whole.cells if cell["cached"]) == statuses(short.cells)
    assert whole.document["resumes"] == short.document["id"]  # so that results in doubt are not built again either
    assert ran | inferred == TRUTH and inferred and ran.keys().isdisjoint(inferred)
    assert whole.code == 1 and RANGE in whole.stderr and "a>=1,<=3  b>=1,<=4" in whole.stderr
    assert whole.document["planned"] == [cell["id"] for cell in whole.cells]


@pytest.mark.parametrize("kind", ["md", "html", "svg", "junit", "csv"])
def test_a_format_has_the_ranges_and_only_the_cells_that_ran(explored, kind):
    whole = explored[2]
    text, count = api.report(stored(whole), kind, results=whole.results), len(whole.cells)
    words = " ".join(xml.fromstring(text).itertext()) if kind == "svg" else text
    shown = {
        "md": lambda: sum(line.count("✓") + line.count("✗") for line in text.splitlines() if line.startswith("|")),
        "html": lambda: text.count("<td><a id="),
        "svg": lambda: text.count('rx="4"'),
        "junit": lambda: text.count("<testcase"),
        "csv": lambda: len(list(csv.DictReader(io.StringIO(text)))),
    }
    assert shown[kind]() == count
    assert "the cells that explore ran" in (words := " ".join(words.split()))
    assert kind == "csv" or (RANGE in words and f"{count} of 20 possible cells ran" in words)
    assert kind not in ("md", "html") or "- when: {a: [4, 5], b: [1, 2]}\n    stage: build\n" in text


def test_it_is_published_and_compared_as_a_part_of_the_matrix(explored):
    project, short, whole = explored
    assert project.command("publish", "--site", "site", "--readme", "README.md").code == 0
    badge, run = json.loads((project.folder / "site/badge.json").read_text()), stored(whole)
    passes = sum(cell.status == "pass" for cell in run.cells)
    assert badge["message"].startswith(f"{passes} pass, ") and "part of the matrix" in badge["message"]
    assert RANGE in (project.folder / "README.md").read_text()
    changes = compare(run, stored(short))
    assert not changes.groups and changes.not_run_now == len(run.cells) - 3

    # Ranges do not outlive a later result that may contradict them.
    later = replace(run, id="3", exploration=None, only=("a=1",), cells=run.cells[:1], planned=run.planned[:1])
    mixed = Standing([run, later]).run
    assert mixed.is_partial and mixed.finished and not Report(mixed, whole.results).ranges.sentences
    fewer = replace(run, id="3", cells=run.cells[:1], planned=run.planned[:1])
    assert Standing([run, fewer]).run.exploration and len(Standing([run, fewer]).run.cells) == 1
    assert len(Standing([replace(run, exploration=None), fewer]).run.cells) == len(run.cells)
    with pytest.raises(InputError, match="is no shard"):
        api.merge(whole.results, results=project.folder / "merged")


def test_the_entries_make_it_expected_and_a_second_time_builds_nothing(explored):
    project, _, whole = explored
    entries = Ranges(stored(whole)).known_failures
    text = "".join(f"{key}: {json.dumps(value)}\n" for key, value in KEYS.items())
    file = project.write("m.yaml", text + "\n".join(entries))
    again = api.explore(file, runtime="local", budget=1, results=whole.results)
    assert "removed_name" in entries[-1]
    assert again.exit_code == 0 and all(cell.cached for cell in again.cells)
    assert len(again.cells) == len(whole.cells) and len(again.inferred) == len(whole.document["inferred"])


@pytest.mark.torch
def test_an_inferred_failure_must_be_as_its_entry_expects(local):
    grid = {"a": [3, 4, 5, 6], "b": [0, 1, 2]}
    prepare(local, matrix=grid)
    cell = next(each["axes"] for each in explore(local).document["inferred"] if each["status"] == "fail")
    prepare(local, matrix=grid, known_failures=[{"when": cell, "log_contains": "other"}, {"when": {"a": [4, 5, 6]}}])
    result = explore(local)
    assert result.code == 1 and all(cell["as_expected"] for cell in result.cells)
    case = xml.fromstring(api.report(stored(result), "junit", results=result.results)).find(".//failure")
    assert case.get("message") == "known_failures does not cover 1 inferred failure."


@pytest.mark.parametrize(("status", "stage"), [("error", "build"), ("skip", "build"), ("built", "smoke")])
def test_a_failure_outlives_an_exploration_that_could_not_have_shown_it(explored, status, stage):
    run = replace(stored(explored[2]), steps=("build", "smoke"))
    failed = replace(run, cells=tuple(replace(cell, stage=cell.stage and stage) for cell in run.cells))
    later = replace(run, id="3", cells=tuple(replace(cell, status=status, diagnosis=None) for cell in run.cells))
    assert Standing([failed, later]).run.failed_stages == {stage}


@pytest.mark.torch
def test_it_never_infers_the_opposite_of_a_known_or_an_earlier_failure(local):
    keys = {"matrix": {"a": [1, 2, 3], "b": [1, 2, 3]}, "compiles_cuda": False, "build": "echo $MATRIX_A $MATRIX_B"}
    local.matrix(**keys)
    cell = explore(local).document["inferred"][0]["axes"]
    keys["build"] = f"[ $MATRIX_A$MATRIX_B != {cell['a']}{cell['b']} ]"
    for known in ([{"when": cell}], []):  # the second time, a result tells of it, though that no longer holds
        local.matrix(**keys | {"build": f"{keys['build']} # {len(known)}"}, known_failures=known)
        assert [each["axes"] for each in explore(local).cells if each["status"] == "fail"] == [cell]


def test_impossible_cells_cost_nothing_and_a_timeout_implies_nothing(local):
    grid = {"a": [1, 2], "include": [{"cuda": "12.1", "gcc": "14"}]}
    local.matrix(matrix=grid, compiles_cuda=False, timeout="1s", build='[ "$MATRIX_A" = 1 ] || sleep 60')
    found = (result := explore(local)).document["exploration"]
    assert (found["possible"], found["impossible"], found["known_failures"]) == (2, 1, [])
    assert "There is no verdict with a 2." in result.stderr


@pytest.mark.torch
def test_stale_results_are_not_used_and_not_all_built_again(local):
    prepare(local)
    assert len(local.run().cells) == 20
    assert len(built(again := explore(local))) == 0 and len(again.cells) == 20
    local.write("src/main.c", "int main(void) { return 0; }")
    mended = explore(local)
    assert mended.code == 0 and len(built(mended)) == len(mended.cells) < 12


@pytest.mark.torch
def test_it_resumes_after_ctrl_c_and_a_run_does_not_take_it_for_its_own(local):
    prepare(local, check="sleep 0.5")
    process = start(local, "-j", "1")
    wait_until(lambda: len(list(local.folder.glob("results/runs/*/cells/*.json"))) >= 3)
    process.send_signal(signal.SIGINT)
    first = local.finish(process)
    assert first.code == 130 and not first.document["finished"] and first.document["exploration"]["unknown"]
    assert local.run("--only", "a=1", "--only", "b=1").document["resumes"] is None
    second = explore(local)
    assert second.document["resumes"] == first.document["id"]
    assert statuses(cell for cell in second.cells if cell["cached"]).items() >= statuses(first.cells).items()
    assert statuses(second.cells + second.document["inferred"]) == TRUTH


@pytest.mark.torch
def test_a_readme_follows_a_later_exploration(local):
    prepare(local)
    for source, says in ((SOURCE, RANGE), ("int main(void) { return 0; }", "It builds in every possible cell")):
        local.write("src/main.c", source)
        explore(local)
        assert local.command("publish", "--readme", "README.md").code == 0
        assert says in (local.folder / "README.md").read_text()


@pytest.mark.torch
def test_it_offers_fix_for_a_failure_that_a_rule_knows(local):
    error = """k.cu(1): error: class "cudaDeviceProp" has no member "clockRate\""""
    local.matrix(matrix={"a": [1, 2]}, compiles_cuda=False, build=f"[ $MATRIX_A = 1 ] || ! echo '{error}'")
    assert "cudamatrix fix m.yaml --only a=2" in explore(local).stderr


@pytest.mark.torch
def test_entries_keep_to_the_cells_that_only_left(local):
    prepare(local)
    found = explore(local, "--only", "b=1").document["exploration"]
    assert [entry["when"] for entry in found["known_failures"]] == [{"b": ["1"], "a": ["4", "5"]}]
