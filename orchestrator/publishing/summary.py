"""The step summary of GitHub Actions."""

import os
from pathlib import Path

from orchestrator.reports.markdown import markdown
from orchestrator.reports.model import Report

# GitHub drops a larger summary whole, with what other commands of the step have put in it.
_MAX_BYTES = 1 << 20
_MIN_FREE_BYTES = 1000


def write_step_summary(report: Report) -> str | None:
    """Appends the report. Returns what went wrong, if anything, as that must not change the run's verdict."""
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return None
    try:
        with Path(name).open("ab") as file:
            if (free := _MAX_BYTES - file.tell() - 2) < _MIN_FREE_BYTES:
                return "The step summary is full, so the table is not in it."
            file.write(f"\n{markdown(report, free)}".encode())
    except OSError as error:
        return f"Cannot write the step summary: {error}."
    return None
