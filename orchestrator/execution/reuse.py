"""Decides whether a stored result with the right key still holds. In doubt, the cell runs again."""

from collections.abc import Sequence

from orchestrator.errors import Category
from orchestrator.execution.instruments import Inputs
from orchestrator.execution.judgement import Verdict
from orchestrator.observers import reads
from orchestrator.sources.snapshot import Reason, Snapshot
from orchestrator.store.records import Outcome, Reuse
from orchestrator.support.hashing import digest

# A compiler gives the same answer each time. A test, an index or a host's load may not.
_REPEATABLE = (
    Category.COMPILE_ERROR,
    Category.MISSING_HEADER,
    Category.LINK_ERROR,
    Category.UNSUPPORTED_COMPILER,
    Category.UNSUPPORTED_ARCH,
    Category.CUDA_MISMATCH,
)


def conditions(verdict: Verdict, inputs: Inputs, snapshots: Sequence[Snapshot], command: str, started_ns: int) -> Reuse:
    """Of a new result, whose steps began at `started_ns` by the system's clock."""
    doubt = inputs.doubt
    is_repeatable = verdict.stage == "build" and verdict.diagnosis and verdict.diagnosis.category in _REPEATABLE
    if verdict.status == "fail" and not is_repeatable:
        doubt = doubt or "such a failure may not happen again"
    if reads.changed_since(inputs.host_reads, started_ns):
        doubt = doubt or "a file of the host's changed while its steps read it"
    host_files = reads.keep(inputs.host_reads) if inputs.host_reads else ""
    # A file that the build missed may since have appeared where the snapshot leaves it out.
    left_out = _omissions(snapshots) if verdict.status == "fail" else ""
    return Reuse(doubt, command if doubt else "", host_files, left_out)


def still_holds(stored: Outcome, snapshots: Sequence[Snapshot], command: str) -> bool:
    reuse = stored.reuse
    if reuse.doubt and not (command and reuse.command == command):
        return False
    if reuse.left_out and reuse.left_out != _omissions(snapshots):
        return False
    return not reuse.host_files or reads.is_unchanged(reuse.host_files)


def _omissions(snapshots: Sequence[Snapshot]) -> str:
    """Those that are the user's own doing. Our results, and what lies around the source, come and go."""
    omissions = (each for snapshot in snapshots for each in snapshot.omissions)
    return digest([ascii(each) for each in omissions if each.reason not in (Reason.OWN_FOLDER, Reason.OUTSIDE)])
