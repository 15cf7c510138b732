import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from orchestrator.errors import InputError
from orchestrator.store.bisects import BisectStore
from orchestrator.store.records import Outcome
from orchestrator.store.result_index import FolderIndex
from orchestrator.store.results import Results
from orchestrator.support.files import RESULTS_MARKER
from tests.helpers.project import ROOT


def test_a_killed_run_opens_with_the_outcomes_that_arrived(tmp_path):
    results = Results(tmp_path)
    run = results.begin("m", ("build",), ("1.0-a", "1.0-b"))
    results.record(run, outcome := Outcome("1.0-b", {"x": "1.0"}, "pass"))
    loaded = results.load(run.id)
    assert (loaded.cells, loaded.finished, loaded.planned) == ((outcome,), None, ("1.0-a", "1.0-b"))


def test_a_newer_format_is_refused_and_left_as_it_is(tmp_path):
    (tmp_path / RESULTS_MARKER).write_text('{"format": 2}')
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        Results(tmp_path).begin("m", (), ())
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"format": 2}']


def test_the_kept_format_1_run_opens_whole():
    results = Results(ROOT / "results/quickstart")
    (folder,) = (results.folder / "runs").iterdir()
    run = results.load(folder.name)
    assert (run.format, run.exit_code, len(run.cells)) == (1, 0, 8)
    (failed,) = [cell for cell in run.cells if cell.status == "fail"]
    log = (results.folder / failed.log).read_text().splitlines()
    assert "cast.h:45:120" in log[failed.diagnosis.line_number - 1]
    assert run.findings[0].when == {"cuda": ("12.1",), "gcc": ("12",), "pybind11": ("2.11.1",)}


def test_a_damaged_outcome_does_not_close_the_rest_of_its_run(tmp_path):
    results = Results(tmp_path)
    run = results.begin("m", ("build",), ("a", "b"))
    results.record(run, outcome := Outcome("a", {}, "pass"))
    (tmp_path / "runs" / run.id / "cells/b.json").touch()
    assert results.load(run.id).cells == (outcome,)


def test_a_run_that_ends_while_it_is_read_loses_no_cell(tmp_path, monkeypatch):
    results, read = Results(tmp_path), Path.read_bytes
    run = results.begin("m", ("build",), ("a",))
    results.record(run, outcome := Outcome("a", {}, "pass"))

    def read_as_it_ends(path):
        if path.parent.name == "cells":
            results.end(replace(run, cells=(outcome,)), finished=True)
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", read_as_it_ends)
    assert results.load(run.id).cells == (outcome,)


def test_a_finished_record_is_synced_with_its_folders_and_single_cells_are_not(tmp_path, monkeypatch):
    results, sync, synced = Results(tmp_path / "results"), os.fsync, []
    monkeypatch.setattr(os, "fsync", lambda descriptor: (synced.append(os.fstat(descriptor).st_ino), sync(descriptor)))
    run, bisect = results.begin("m", ("build",), ("a",)), BisectStore(results).begin("request", "m", "x", "1", "2")
    synced.clear()
    results.record(run, Outcome("a", {}, "pass"))
    assert not synced
    results.end(run, finished=True)
    BisectStore(results).finish(bisect)
    for record in (f"results/runs/{run.id}/run.json", f"results/bisects/{bisect.id}/bisect.json"):
        assert {(tmp_path / path).stat().st_ino for path in (record, *Path(record).parents)} <= set(synced)


def test_git_shows_a_projects_own_results_and_not_ours(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    results = Results(tmp_path / "results")
    run = results.begin("m", ("build",), ("a",))
    FolderIndex(results).supersede("inputs", Outcome("a", {}, "pass"), [])
    BisectStore(results).finish(BisectStore(results).begin("request", "m", "x", "1", "2"))
    (own := tmp_path / "results/runs/9/run.json").parent.mkdir()
    own.write_text('{"loss": 0.1}')
    status = subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=tmp_path, text=True)
    assert status == "?? results/runs/9/run.json\n"
    assert results.run_ids() == [run.id]

    Results(own.parent).begin("m", (), ())
    assert not (own.parent / ".gitignore").exists()
