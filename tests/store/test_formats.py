"""`format-1` is a results folder as the first release wrote it. It must never be written again by a later one."""

import json
import shutil
from pathlib import Path

import pytest

from orchestrator import api
from orchestrator.errors import InputError
from orchestrator.reports.formats import FORMATS
from orchestrator.support.files import RESULTS_MARKER
from tests.helpers.project import Project, files_in

KEPT = Path(__file__).with_name("format-1")
(RUN,), (BISECT,) = KEPT.glob("runs/*"), KEPT.glob("bisects/*")
CAUSE = "warp_sum"


@pytest.fixture
def kept(tmp_path):
    shutil.copytree(KEPT, tmp_path / "results")
    return Project(tmp_path, "--runtime", "local")


def holds(whole, part):
    """Fields may have been added."""
    if isinstance(part, dict):
        return all(name in whole and holds(whole[name], value) for name, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_every_stored_field_is_reported_as_it_was():
    for file in (RUN / "run.json", BISECT / "bisect.json"):
        assert holds(json.loads(api.report(file.parent.name, "json", results=KEPT)), json.loads(file.read_text()))


@pytest.mark.parametrize("name", FORMATS)
def test_the_run_opens_in_every_format(name):
    text = api.report(None, name, results=KEPT)
    assert all(word in text for word in ("v1", "v5", "fail", "error", "skip", *[CAUSE] * (name != "svg")))


@pytest.mark.parametrize("name", ["md", "html"])
def test_the_bisect_opens_in_every_format(name):
    text = api.report(BISECT.name, name, results=KEPT)
    assert all(word in text for word in ("20585838b951", "Change 4", CAUSE))


def test_it_is_shown_and_published_whole_and_left_as_it_is(kept):
    assert "1 pass, 1 fail, 1 error, 1 skip" in kept.command("report").stdout
    published = kept.command("publish", "--site=site", "--readme=README.md", "--logs")
    assert (published.code, "Left out" in published.stdout) == (0, False)
    site = files_in(kept.folder / "site")
    for page in (f"runs/{RUN.name}/index.html", f"bisects/{BISECT.name}/index.html"):
        assert CAUSE.encode() in site[page] and page.encode() in site["index.html"]
    assert files_in(kept.folder / "site/runs" / RUN.name / "logs") == files_in(RUN / "logs")
    assert CAUSE in (kept.folder / "README.md").read_text()
    assert files_in(kept.folder / "results") == files_in(KEPT)


@pytest.mark.slow
def test_a_newer_folder_is_refused_by_every_command_and_left_as_it_is(kept):
    kept.write(f"results/{RESULTS_MARKER}", '{"format": 2}')
    kept.matrix(matrix={"n": ["1", "2"]}, build="echo $MATRIX_N")
    before = files_in(kept.folder)
    bisect = ("bisect", "m.yaml", "--axis=n", "--good=1", "--bad=2", *kept.flags)
    commands = [("run", "m.yaml", *kept.flags), bisect, ("report",), ("publish", "--site=site", "--readme=README.md")]
    for result in map(kept.finish, [kept.start(*command) for command in commands]):
        assert result.code == 2 and "format 2" in result.stderr and "Upgrade cudamatrix" in result.stderr
    assert files_in(kept.folder) == before


def test_publish_says_why_no_record_could_be_used(kept):
    for record in [*kept.folder.glob("results/runs/*/run.json"), *kept.folder.glob("results/bisects/*/bisect.json")]:
        record.write_text('{"format": 2}')
    result = kept.command("publish", "--site=site")
    assert result.code == 2 and "format 2" in result.stderr


def test_a_bisects_report_names_no_home_folder(kept):
    (record,) = kept.folder.glob("results/bisects/*/bisect.json")
    record.write_text(record.read_text().replace(CAUSE, f"/home/alice/{CAUSE}"))
    for kind in ("md", "html"):
        shown = api.report(record.parent.name, kind, results=kept.folder / "results")
        assert "~/" in shown and "alice" not in shown


@pytest.mark.parametrize("name", ["runs/29990101/run.json", "bisects/29990101/bisect.json"])
@pytest.mark.slow
def test_a_newer_record_is_refused_where_the_marker_was_not_copied(kept, name):
    (kept.folder / "results" / RESULTS_MARKER).unlink()
    kept.write(f"results/{name}", '{"format": 2}')
    kept.matrix(build="true")
    before = files_in(kept.folder)
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        api.run(kept.folder / "m.yaml", results=kept.folder / "results", runtime="local")
    assert kept.command("publish", "--site=site").code == 2
    assert files_in(kept.folder) == before
