"""`cudamatrix bisect`, on real git with real compilers."""

import shlex
import signal
import subprocess

import pytest

from tests.helpers.needs import require_programs

FINE = "int main(void) { return 0; }\n"
BROKEN = "int main(void) { return missing; }\n"
OTHERWISE = "#include <absent.h>\n"


def history(project, sources):
    return [project.commit({"a.c": text, "n": str(at)}, f"Change {at}") for at, text in enumerate(sources)]


def bisect(project, good, bad, *flags, **keys):
    if keys or not (project.folder / "m.yaml").exists():
        project.matrix(**{"source": {"git": "repo"}, "build": "gcc *.c", **keys})
    return project.command("bisect", "m.yaml", "--json", "--good", good, "--bad", bad, *project.flags, *flags)


def answer(result):
    return tuple(result.document[key] for key in ("verdict", "kind", "last_old", "first_new"))


def ran_in_full(result):
    return {probe["value"] for probe in result.document["probes"] if not (probe["cached"] or probe["replayed"])}


def test_a_break_is_found_past_another_failure_and_the_report_repeats_it(local):
    local.env["CUDAMATRIX_OBJECT_LIMIT"] = "0"  # so that the middle commit is tried
    commits = history(local, [FINE] * 3 + [OTHERWISE] * 4 + [FINE] * 2 + [BROKEN] * 3)
    local.git("mv", "a.c", "renamed.c")
    local.commit({})
    local.write("repo/renamed.c", "an edit that is not committed")
    result = bisect(local, commits[0][:8], "main")
    assert (result.code, answer(result)) == (0, ("found", "break", commits[8], commits[9]))
    assert "skip" in [probe["verdict"] for probe in result.document["probes"]]
    assert local.git("status", "--short") == "M renamed.c"

    report = (result.results / "bisects" / result.document["id"] / "report.md").read_text()
    for part in (commits[9], "Change 9", "- `a.c`", "missing", "gcc ", "local runtime"):
        assert part in report
    assert str(local.folder) not in report
    again = local.command(*shlex.split(report.split("```sh\n")[1].splitlines()[0])[1:], "--json")
    assert answer(again) == answer(result)
    assert ran_in_full(again) >= {commits[8], commits[9]}


def test_a_stretch_that_hides_the_change_gives_a_range_unless_any_failure_counts(local):
    commits = history(local, [FINE] * 2 + [OTHERWISE] * 2 + [BROKEN] * 2)
    result = bisect(local, commits[0], commits[-1])
    assert (result.code, answer(result)) == (0, ("range", "break", None, None))
    assert result.document["candidates"] == commits[2:5]
    for match in ("any", r"absent\.h|missing"):
        assert bisect(local, commits[0], commits[-1], "--match", match).document["first_new"] == commits[2]


def test_a_fix_is_found_and_wrong_ends_are_not_reproduced(local):
    commits = history(local, [BROKEN] * 3 + [FINE] * 2)
    assert answer(bisect(local, "main", commits[0])) == ("found", "fix", commits[2], commits[3])
    for good, bad, why in ((0, 4, "The bad end passes"), (0, 1, "The good end fails too")):
        result = bisect(local, commits[good], commits[bad])
        assert (result.code, result.document["verdict"]) == (1, "not-reproduced")
        assert why in result.stderr


def test_it_goes_down_into_a_merge_from_a_good_end_on_another_branch_of_a_shallow_clone(local):
    history(local, [FINE] * 2)
    local.git("checkout", "-qb", "release")
    good = local.commit({"notes": "1"})
    local.git("checkout", "-qb", "feature", "main")
    side = [local.commit({"b.c": text}) for text in ("int b;", "int b = missing;", "long b = missing;")]
    local.git("checkout", "-q", "main")
    local.commit({"n": "later"})
    local.git("merge", "-q", "--no-ff", "-m", "Merge", "feature")
    local.commit({"n": "last"})
    subprocess.run(
        ["git", "clone", "-q", "--depth=1", f"file://{local.folder}/repo", local.folder / "thin"], check=True
    )
    result = bisect(local, good, "HEAD", source={"git": "thin"})
    assert answer(result) == ("found", "break", side[0], side[1])
    assert local.git("rev-list", "--count", "--all", repository="thin") == "1"


def test_the_hosts_trouble_is_retried_then_stops_the_search_which_goes_on_later(local):
    commits = history(local, [FINE] * 6 + [BROKEN] * 3)
    fault = local.write("fault", "")
    local.env["CUDAMATRIX_OBJECT_LIMIT"] = "0"  # a replay would go round the fault
    build = f"if [ $(cat n) = 4 ] && [ -e '{fault}' ]; then echo x >> '{fault}'; kill -9 $$; fi; gcc a.c"
    stopped = bisect(local, commits[0], "main", "--fresh", build=build)
    assert (stopped.code, stopped.document["verdict"], stopped.document["first_new"]) == (3, None, None)
    assert commits[4] in stopped.document["error"]
    assert len(fault.read_text().split()) >= 2
    fault.unlink()
    resumed = bisect(local, commits[0], "main", "--fresh")
    assert resumed.document["first_new"] == commits[6]
    assert [probe["cached"] for probe in resumed.document["probes"]] == [True, True, False, False, False]
    assert not any(probe["cached"] for probe in bisect(local, commits[0], "main", "--fresh").document["probes"])


def test_an_interrupted_bisect_resumes_and_reuses_the_matrixs_results(project):
    commits = [project.commit({"n": str(at)}) for at in range(5)]
    keys = {"source": {"git": "repo"}, "matrix": {"commit": [commits[0], "main"]}}
    # A proxy setting reaches the steps and is no part of a result's key, so it can hold the first bisect alone.
    hold = 'case "$(cat n) ${no_proxy-}" in 3*hold.invalid) echo waiting; sleep 300 ;; esac'
    keys["build"] = f"{hold}; [ $(cat n) -lt 3 ] || cat absent"
    ran = project.run(**keys)
    (offered,) = [line for line in ran.stderr.splitlines() if line.startswith("To find the change")]
    words = [*shlex.split(offered.partition(": ")[2])[1:], "--json"]
    usual = dict(project.env)
    project.env["no_proxy"] = f"{usual.get('no_proxy', 'localhost')},hold.invalid"
    process = project.start(*words)
    project.env = usual
    project.wait_for_log("waiting")
    process.send_signal(signal.SIGINT)
    interrupted = project.finish(process)
    assert (interrupted.code, [probe["cached"] for probe in interrupted.document["probes"]]) == (
        130,
        [False, True, False],  # the run's pass is reused, and not its failure, which is no compiler's
    )
    resumed = project.command(*words).document
    assert (resumed["id"], resumed["first_new"]) == (interrupted.document["id"], commits[3])
    assert [probe["cached"] for probe in resumed["probes"]] == [True, True, False, False]  # the two sides run anew


def test_a_flaky_test_cannot_move_the_blame(local):
    """The culprit fails too seldom for --repeat to see, until its pass is what the answer rests on."""
    commits = [local.commit({"every": str(every), "n": str(at)}) for at, every in enumerate([9999, 9999, 7, 2, 2])]
    check = "echo >> runs; [ $(($(wc -l < runs) % $(cat every))) != 0 ]"
    result = bisect(local, commits[0], "main", "--repeat=4", build="true", check=check)
    assert (result.document["first_new"], result.document["confidence"] >= 0.99) == (commits[2], True)
    seen = [line.split()[1] for line in result.stderr.splitlines() if line.startswith(f"{commits[2][:12]}: ")]
    assert (seen[0], seen.count("bad")) == ("good", 2)


@pytest.mark.torch
def test_versions_are_searched_in_their_own_order_and_other_values_as_listed(local):
    keys = {"source": {"path": "src"}, "build": "case $MATRIX_V in 1.10|2.0|slow|fast) cat absent;; esac"}
    local.write("src/a", "")
    result = bisect(local, "1.2", "2.0", "--axis=v", matrix={"v": ["2.0", "1.10", "1.9", "1.2"]}, **keys)
    assert answer(result) == ("found", "break", "1.9", "1.10")
    result = bisect(local, "on", "slow", "--axis=v", matrix={"v": ["slow", "fast", "off", "on"]}, **keys)
    assert answer(result) == ("found", "fix", "fast", "off")
    keys["build"] = "[ $MATRIX_V = 0.1 ]"
    result = bisect(local, "0.1", "0.5", "--axis=v", matrix={"v": ["0.1", "0.25", "0.3", "0.5"]}, **keys)
    assert result.document["first_new"] == "0.25"
    assert bisect(local, "0.1", "0.4", "--axis=v").document["first_new"] == "0.25"


@pytest.mark.parametrize(
    ("listed", "good", "bad", "culprit"),
    [(["sm_90", "sm_86", "sm_80"], "sm_80", "sm_90", "sm_86"), (["80", "90a", "90", "8.6"], "8.0", "sm_90a", "8.6")],
)
def test_other_spellings_keep_their_versions_order(local, listed, good, bad, culprit):
    local.matrix(matrix={"sm": listed}, build="[ $CUDAARCHS = 80 ]")
    result = bisect(local, good, bad, "--axis=sm")
    assert (result.document["kind"], result.document["first_new"]) == ("break", culprit)


@pytest.mark.parametrize("failing", ["int f(void) {{ return no_{}; }}", "// exit {}"])
def test_an_error_that_the_build_tolerates_is_not_hunted(local, failing):
    first, second = failing.format("first"), failing.format("second")
    commits = history(local, [FINE, FINE, *[first] * 4, FINE, second, second])
    probe = "echo '#include <optional.h>' > probe.c; gcc -c probe.c || true"
    refuse = 'if grep -q exit a.c; then echo "ValueError: $(cat a.c)"; exit 1; fi'
    result = bisect(local, commits[0], "main", build=[probe, refuse, "gcc -c a.c"])
    assert answer(result) == ("found", "break", commits[6], commits[7])
    assert "second" in result.document["probes"][0]["outcome"]["diagnosis"]["line"]


def test_one_of_ctests_failures_is_not_taken_for_another(local):
    require_programs("ctest")
    tests = "".join(f"add_test({name} grep -qv {name} a.c)\n" for name in ("add", "mul"))
    local.write("repo/CTestTestfile.cmake", tests)
    commits = history(local, ["fine", "fine", *["add"] * 4, "fine", "mul", "mul"])
    result = bisect(local, commits[0], "main", build="true", check="ctest")
    assert answer(result) == ("found", "break", commits[6], commits[7])


@pytest.mark.parametrize(
    ("check", "other", "hunted"),
    [
        (["grep -qv one a.c", "grep -qv two a.c"], "one", "two"),
        ("echo testing; exit $(cat a.c)", "2", "5"),
        ("grep 0 a.c || { echo error: test $(cat a.c) failed; false; }", "2", "7"),
        ('x=$(cat a.c); [ $x = 0 ] || { echo "int $x = n;" > $x.c; gcc -c $x.c; }', "b", "c"),
    ],
)
def test_another_failure_that_looks_alike_is_not_blamed(local, check, other, hunted):
    commits = history(local, ["0", other, other, hunted])
    result = bisect(local, commits[0], "main", build="true", check=check)
    assert (result.document["verdict"], result.document["candidates"]) == ("range", commits[1:])


def test_a_commit_that_cannot_be_tried_is_stepped_past(local):
    commits = history(local, [FINE] * 4 + [BROKEN])
    local.env["CUDAMATRIX_OBJECT_LIMIT"] = "0"  # a replay would go round the fault
    build = "[ $(cat n) != 2 ] || kill -9 $$; gcc $PWD/a.c"
    assert f"--skip {commits[2]}" in bisect(local, commits[0], "main", build=build).document["error"]
    result = bisect(local, commits[0], "main", "--skip=main~2")
    assert (result.document["first_new"], "\na.c:1:" in result.stderr) == (commits[4], True)


def test_a_smoke_step_that_cannot_run_is_no_verdict(local):
    local.env["CUDA_VISIBLE_DEVICES"] = ""
    result = bisect(local, history(local, [FINE] * 2)[0], "main", smoke="false")
    assert (result.code, result.document["verdict"]) == (3, None)


def test_a_later_step_is_hunted_past_a_broken_build_and_an_earlier_one_past_a_broken_check(local):
    wrong = "int main(void) { return 1; }\n"
    commits = history(local, [FINE, BROKEN, FINE, wrong, wrong, BROKEN])
    assert bisect(local, commits[0], commits[4], check="./a.out").document["first_new"] == commits[3]
    assert bisect(local, commits[2], commits[5]).document["first_new"] == commits[5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["main", "main", "--only=x=1"], "same"),
        (["nope", "main", "--only=x=1"], "nope"),
        (["main~", "main"], "needs one cell, and 2 are left. Choose one: --only x=1"),
        (["main~", "main", "--only=x=1", "--match=("], "not a regular expression"),
        (["1", "2", "--axis=xx"], "Did you mean 'x'?"),
        (["1", "two", "--axis=x"], "its place is not known"),
        (["1", "2", "--axis=release"], "needs a pypi source"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(local, arguments, message):
    history(local, [FINE, BROKEN])
    result = bisect(local, *arguments, matrix={"x": ["1", "2"]}, build="gcc -DX=$MATRIX_X a.c")
    assert (result.code, message in result.stderr) == (2, True)


def test_an_axis_that_nothing_reads_is_not_searched(local):
    history(local, [FINE])
    result = bisect(local, "1", "2", "--axis=llvm", matrix={"llvm": ["1", "2"]})
    assert (result.code, "llvm" in result.stderr) == (2, True)
