"""Wherever a cell is shown, it is said that its source was patched, and with what."""

from dataclasses import replace
from pathlib import Path

import pytest

from orchestrator.cli.publish import publish
from orchestrator.reports.bisect import plain_text
from orchestrator.reports.changes import compare
from orchestrator.reports.formats import FORMATS, render
from orchestrator.reports.model import Report
from orchestrator.reports.terminal import report_text
from orchestrator.store.lookup import find_stored
from orchestrator.store.records import Outcome, Patched, Run
from tests.helpers import wheel_site
from tests.helpers.project import ROOT

PATCHES = (Patched("old-torch.patch", "a" * 64), Patched("thrust.patch", "b" * 64))


def run_of(patches, status="pass", **fields):
    cells = (Outcome("c1", {"a": "1"}, status, patches=patches, **fields), Outcome("c2", {"a": "2"}, "pass"))
    return Run(1, "id", "m", "2026", "2026", steps=("build",), planned=("c1", "c2"), cells=cells)


@pytest.mark.parametrize("kind", ["table", *FORMATS])
def test_each_format_names_the_patches(kind):
    def shown(run):
        return report_text(Report(run, Path())) if kind == "table" else render(run, Path(), kind)

    assert all(patch.name in shown(run_of(PATCHES)) for patch in PATCHES)
    assert "patched" not in shown(run_of(()))


def test_the_table_marks_only_the_patched_cell_and_a_comparison_names_the_patch():
    report = Report(run_of(PATCHES), Path())
    assert report.remarks == {"c1": ["patched"], "c2": []}
    assert report.summary == "2 pass (build only, patched source)"
    (fix,) = compare(run_of((), "fail", stage="build"), report.run).fixes
    assert "patch old-torch.patch none -> aaaaaaaaaaaa" in fix.summary()


def test_a_bisect_says_which_probes_were_patched_and_whether_its_two_sides_differ():
    bisect, results = find_stored(ROOT / "tests/store/format-1", "20261225-174126")

    def patched(is_patched):
        probes = (replace(p, outcome=replace(p.outcome, patches=PATCHES[: is_patched(p)])) for p in bisect.probes)
        return replace(bisect, probes=tuple(probes))

    every, some = patched(lambda _: True), patched(lambda probe: probe.verdict == "good")
    count = len(bisect.probes)
    for text in (plain_text(every), render(every, results.folder, "md"), render(every, results.folder, "html")):
        assert f"old-torch.patch ({count} of {count} probes)" in text and "different patches" not in text
    assert "different patches" in plain_text(some) and "patched" not in plain_text(bisect)


def test_the_wheels_page_names_the_patches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDAMATRIX_CACHE", str(tmp_path / "cache"))
    wheel_site.store(1, wheel_site.cell(wheel_site.wheel("one"), patches=PATCHES))
    publish(site=wheel_site.SITE, wheels=True)
    page = (wheel_site.SITE / "wheels/index.html").read_text()
    assert "It was built from patched source: old-torch.patch, thrust.patch." in page
    assert "patched source" in (wheel_site.SITE / "badge.json").read_text()
