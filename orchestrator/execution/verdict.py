"""A cell's verdict, and where it is decided.

    pass    Every step succeeded. If there is a smoke step, the driver accepted a launch of a kernel.
    built   The steps before smoke succeeded, but no GPU could be used, or none of the build's kernels was seen to run.
    fail    The code is at fault.
    error   No verdict: the host, the network or the environment is at fault, or the evidence is missing.
    skip    The cell cannot exist or has no host, so no step ran. Planning and placement decide that.

`steps.py` runs the steps, and calls these checks in this order. Each can give a verdict, or overturn the one before.

    a step failed     1. blame.blame              `fail` or `error`? It holds the log, as `diagnosis/` reads it, against
                                                  `failed_step`, `missing_tools` and `missing_files`.
    smoke failed      2. sanitizer.verdict_in     What compute-sanitizer found, if it ran, replaces that.
                      3. kernels.with_allocations Lack of memory is a `fail` if the code asked for an absurd size.
    build succeeded   4. compiled.hidden_failure  `fail` if it went on past a .cu file that did not compile.
    any step ended    5. versions.verify_versions `error` if the cell does not have what its axes say.
                      6. compiled.lacks_target    `error` if the device code is not for the cell's `sm`.
    smoke succeeded   7. kernels.judge            `pass`, `built` or `fail`, by the launches that the driver saw.
    at the end        8. compiled.left_cuda_out   `error` if the source has CUDA and none was compiled.

An `InfrastructureError` at any point is an `error`, and `--require-gpu` makes `built` one: see `cell.py`.
Which categories are the host's fault is in `errors.py`.
"""

from dataclasses import dataclass

from orchestrator.diagnosis.model import Diagnosis
from orchestrator.errors import Category
from orchestrator.store.records import Status
from orchestrator.support.hashing import digest


@dataclass(frozen=True)
class Verdict:
    """A cell's status, with its grounds."""

    status: Status
    stage: str | None = None  # where a `fail` or an `error` happened
    diagnosis: Diagnosis | None = None  # its cause
    reason: str | None = None  # why a `built` is not a `pass`


def make_diagnosis(category: Category, line: str, hint: str = "") -> Diagnosis:
    """A cause that we saw ourselves, rather than read in a log."""
    return Diagnosis(category, line, signature=digest(category, line)[:16], hint=hint)
