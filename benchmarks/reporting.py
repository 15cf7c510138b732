"""What it costs to explain and show a large result: a log full of errors, many cells' findings, and their page."""

import itertools
import json
import shutil
import time
from pathlib import Path

from benchmarks.bench import CUDAMATRIX, Bench, require, timed, weighed
from orchestrator.diagnosis.model import Diagnosis
from orchestrator.errors import Category
from orchestrator.store.records import FORMAT, Outcome, Run

_KILLED = "g++: fatal error: Killed signal terminated program cc1plus\n"
_FULL = "cp: a: No space left on device\n"

# A line that looks like a cause at first sight, and the real cause that hides among its copies.
_FLOODS = {
    "errors": ("a.c:{0}:1: error: 'x{0}' undeclared\n", _KILLED, Category.OUT_OF_MEMORY),
    "warnings": ("a.c:{0}:1: warning: No space left on device\n", _FULL, Category.DISK_FULL),
    "failed steps": ("step {0} failed\n", "Killed\n", Category.OUT_OF_MEMORY),
    "errors on one line": ("error {0} ", _FULL, Category.DISK_FULL),
}


def floods(bench: Bench) -> None:
    count = 1500 if bench.small else 150_000
    for name, (line, cause, category) in _FLOODS.items():
        log = bench.folder() / "build.log"
        log.write_text("".join(map(line.format, range(count))) + cause)
        found = timed(*CUDAMATRIX, "diagnose", log, "--json")
        require(found.document["category"] == category.value, f"the cause was missed among the {name}")
        bench.table.add(f"diagnose, {count:,} {name}", "time", found.seconds)


def findings(bench: Bench) -> None:
    count = 1000 if bench.small else 10_000
    shown = timed(*CUDAMATRIX, "report", _stored_run(bench, count), "--format", "md")
    require("It fails when" in shown.output, "the report has no finding")
    bench.table.add(f"findings and a table of {count:,} cells", "time", shown.seconds)


def page(bench: Bench) -> None:
    from playwright.sync_api import sync_playwright

    count = 1000 if bench.small else 5000
    work, file = f"a page of {count:,} cells", bench.folder() / "report.html"
    bench.table.add(work, "time to write", weighed("report", _stored_run(bench, count), "--output", file).seconds)
    bench.table.add(work, "size", file.stat().st_size / 1e6, "MB", under=2.5)
    require(bool(chromium := shutil.which("chromium")), "it needs chromium")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        tab.goto(file.as_uri())
        milliseconds = tab.evaluate("performance.getEntriesByType('navigation')[0].domComplete")
        bench.table.add(work, "time to load", milliseconds / 1000, under=15)
        started = time.perf_counter()
        tab.evaluate("document.querySelector('input[value=fail]').click(), document.body.offsetHeight")
        bench.table.add(work, "time to filter", time.perf_counter() - started, under=5)


def _stored_run(bench: Bench, count: int) -> Path:
    """A run over four axes, whose cells fail where three of them are equal."""
    cause = Diagnosis(Category.COMPILE_ERROR, "a.cu:3:1: error: no such kernel")
    cells = []
    for number, values in enumerate(itertools.product(range(10), range(10), range(10), range(count // 1000))):
        axes = dict(zip("abcd", map(str, values), strict=True))
        if len(set(values[:3])) == 1:
            cells.append(Outcome(f"c{number}", axes, "fail", "build", as_expected=False, diagnosis=cause))
        else:
            cells.append(Outcome(f"c{number}", axes, "pass", timings={"build": number / 7}))
    date, planned = "2026-01-02T03:04:05Z", tuple(cell.id for cell in cells)
    run = Run(FORMAT, "large", "large", date, date, steps=("build",), planned=planned, cells=tuple(cells))
    file = bench.folder() / "run.json"
    file.write_text(json.dumps(run.document()))
    return file
