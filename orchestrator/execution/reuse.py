"""Decides whether a stored result with the right key still holds. In doubt, the cell runs again."""

from orchestrator.errors import Category
from orchestrator.execution.instruments import Inputs
from orchestrator.execution.judgement import Verdict
from orchestrator.observers import reads
from orchestrator.store.records import Outcome, Reuse

# A compiler gives the same answer each time. A test, an index or a host's load may not.
_REPEATABLE = (
    Category.COMPILE_ERROR,
    Category.MISSING_HEADER,
    Category.LINK_ERROR,
    Category.UNSUPPORTED_COMPILER,
    Category.UNSUPPORTED_ARCH,
    Category.CUDA_MISMATCH,
)


def conditions(verdict: Verdict, inputs: Inputs, command: str, started_ns: int) -> Reuse:
    """Of a new result, whose steps began at `started_ns` by the system's clock."""
    doubt = inputs.doubt
    is_repeatable = verdict.stage == "build" and verdict.diagnosis and verdict.diagnosis.category in _REPEATABLE
    if verdict.status == "fail" and not is_repeatable:
        doubt = doubt or "such a failure may not happen again"
    if reads.changed_since(inputs.host_reads, started_ns):
        doubt = doubt or "a file of the host's changed while its steps read it"
    return Reuse(doubt, command if doubt else "", reads.keep(inputs.host_reads) if inputs.host_reads else "")


def still_holds(stored: Outcome, command: str) -> bool:
    reuse = stored.reuse
    if reuse.doubt and not (command and reuse.command == command):
        return False
    return not reuse.host_files or reads.is_unchanged(reuse.host_files)
