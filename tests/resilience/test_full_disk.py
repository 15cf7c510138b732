"""Disks that are really full. tests/resilience/test_engine.py has the engine's."""

from contextlib import suppress

from tests.helpers.project import ROOT, Project, files_in


def fill(folder):
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))
    return folder / "filler"


def test_a_full_results_folder_is_named_and_costs_no_finished_cell(local, small_disk):
    results = small_disk(local.folder / "results", 1)
    loud = f"test $MATRIX_N = 1 || test -e '{local.folder}/quiet' || seq 300000"
    stopped = local.run("--jobs=1", matrix={"n": ["1", "2"]}, build=loud)
    assert stopped.code == 3
    assert f"No room is left in {results}." in stopped.stderr and "CUDAMATRIX_CACHE" not in stopped.stderr
    assert [cell["status"] for cell in local.command("report", "--json").cells] == ["pass"]

    max(results.rglob("*.log"), key=lambda log: log.stat().st_size).unlink()
    local.write("quiet", "")
    assert [(cell["status"], cell["cached"]) for cell in local.run().cells] == [("pass", True), ("pass", False)]


def test_a_full_cache_is_an_error_and_can_be_cleaned(local, cache, small_disk):
    small_disk(cache, 8)
    local.commit({"a": "1"})
    assert local.run(source={"git": (local.folder / "repo").as_uri()}, build="true").code == 0
    local.commit({"a": "2"})
    fill(cache)
    result = local.run()
    assert (result.code, result.cell["status"], result.cell["diagnosis"]["category"]) == (3, "error", "disk-full")
    assert "CUDAMATRIX_CACHE" in result.stderr
    assert local.command("clean", "--runtime=local", "--json").document["freed"]
    (cache / "filler").unlink()
    assert local.run().verdicts == [("pass", None)]


def test_a_full_work_folder_is_no_verdict_even_if_the_step_hides_it(local, cache, small_disk):
    small_disk(cache / "local/cells", 4)
    builds = [
        "head -c 9M /dev/zero > big",
        "head -c 9M /dev/zero > big 2> log || { cat log; exit 1; }",
        "head -c 9M /dev/zero > a.h 2>&- || true; echo 'a.h:9:1: error: expected declaration'; exit 1",
        "head -c 1M /dev/zero > big; exit 1",
    ]
    cases = "".join(f"{number}) {build};; " for number, build in enumerate(builds))
    result = local.run("--jobs=1", matrix={"n": list("0123")}, build=f"case $MATRIX_N in {cases} esac")
    assert result.verdicts == [("error", "build")] * 3 + [("fail", "build")]
    assert [cell["diagnosis"]["category"] for cell in result.cells[:3]] == ["disk-full"] * 3


def test_a_full_disk_costs_a_readme_no_byte(tmp_path, small_disk):
    project = Project(small_disk(tmp_path / "project", 1))
    project.write("README.md", "Words of the author's.\n")
    fill(project.folder)
    before = files_in(project.folder)
    result = project.command("publish", f"--results={ROOT}/tests/store/format-1", "--readme=README.md")
    assert result.code and "No space left" in result.stderr
    assert files_in(project.folder) == before
