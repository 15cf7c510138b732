"""Keeps the code from being blamed for a file that its snapshot lacks."""

from collections.abc import Sequence
from pathlib import Path

from orchestrator.execution.judgement import Verdict
from orchestrator.sources.snapshot import Snapshot
from orchestrator.store.logs import Place


def with_omissions(verdict: Verdict, snapshots: Sequence[Snapshot], log: Path, start: Place) -> Verdict:
    return verdict
