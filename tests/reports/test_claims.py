"""A report claims no more than the run showed, and does not say whose machine it was."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from orchestrator.cli.report import report
from orchestrator.diagnosis.findings import Finding
from orchestrator.errors import Category, InputError
from orchestrator.reports.changes import compare
from orchestrator.reports.formats import FORMATS
from orchestrator.reports.html import Entry, index_page
from orchestrator.reports.model import Report
from orchestrator.reports.public import public_text
from orchestrator.store.finding import find_stored
from orchestrator.store.records import Outcome, Run


def run_of(steps=("build",), **cell):
    return Run(1, "id", "m", "2026", "2026", steps=steps, planned=("c",), cells=(Outcome("c", {"a": "1"}, **cell),))


def test_a_step_that_only_one_run_has_is_neither_a_fix_nor_a_regression():
    without, failing = run_of(status="pass"), run_of(("build", "smoke"), status="fail", stage="smoke")
    assert [list(compare(*pair).groups) for pair in ((without, failing), (failing, without))] == [["Other changes"]] * 2


@pytest.mark.parametrize(("summary", "look"), [("2 pass", "pass"), ("2 built", "built"), ("2 fail (known)", "known")])
def test_only_a_pass_looks_like_one_in_the_index(summary, look):
    page = index_page([Entry("run", "m", "2026", summary, "x", True)])
    assert page.count('class="status ') == page.count(f'class="status {look}"') > 0


@pytest.mark.parametrize("kind", ["md", "html", "csv", "junit"])
def test_a_home_folder_is_not_named(kind):
    run = run_of(status="skip", reason="nothing in /home/alice/ext or -I/Users/alice/include")
    assert "alice" not in FORMATS[kind](Report.of(run, Path()))


@pytest.mark.parametrize(
    ("home", "text", "shown"),
    [
        ("/scratch/al/", "-I/scratch/al/a.h in /scratch/al.", "-I~/a.h in ~."),
        ("/scratch/al", "/scratch/alice /scratch/al.b /opt/scratch/al", "/scratch/alice /scratch/al.b /opt/scratch/al"),
        ("/home", "/home/alice/a.h", "~/a.h"),
        ("/tmp", "/tmp/a.h", "/tmp/a.h"),
        ("/", "/usr/a.h in /", "/usr/a.h in /"),
    ],
)
def test_the_callers_home_is_masked_wherever_it_is(monkeypatch, home, text, shown):
    monkeypatch.setenv("HOME", home)
    assert public_text(text) == shown


def test_a_finding_is_said_once():
    finding = Finding(when={"a": ("1",)}, category=Category("unknown"), cells=("c",))
    shown = Report.of(replace(run_of(status="fail"), findings=(finding, finding)), Path())
    assert FORMATS["md"](shown).count("It fails when") == 1
    assert "It fails when" in FORMATS["html"](shown)


def test_a_matrix_file_is_not_called_a_damaged_run(tmp_path):
    with pytest.raises(InputError, match="a matrix, not a stored run"):
        find_stored(tmp_path, "m.yaml")


def test_against_is_not_ignored_for_a_bisect(monkeypatch):
    monkeypatch.setattr("orchestrator.store.finding.find_stored", lambda *_: (SimpleNamespace(id="b"), None))
    with pytest.raises(InputError, match="b is a bisect"):
        report("b", against="previous")
