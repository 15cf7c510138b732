"""The `Verdict` type, and a map of how a cell is judged. `steps.py` calls the checks.

    pass    Every step succeeded. If there is a smoke step, the driver accepted a launch of a kernel.
    built   The steps before smoke succeeded, but no GPU here suits, or none of the build's kernels was seen to run.
    fail    The code is at fault.
    error   No verdict: the host, the network or the environment is at fault, or the evidence is missing.
    skip    The cell cannot exist or has no host, so no step ran. Planning and placement decide that.

Each check can give a verdict, or overturn the one before. A failed build skips 12 to 16 and 18, and a timeout
all from 7 on.

    a step failed     1. blame.blame               `fail` or `error`, by its log and the state of the host; `built` if
                                                   the driver is too old for the smoke step.
                      2. jetson.excused            `error` if an emulator, or a board's missing driver, explains it.
                      3. with_missed_folder        `error` if a local step needed the toolkit in /usr/local/cuda.
    smoke failed      4. sanitizer.verdict_in      What compute-sanitizer found, if it ran, replaces that. A GPU that
                                                   has stopped answering makes it an `error`.
                      5. kernels.with_allocations  Lack of memory is a `fail` if the code asked for an absurd size.
    build succeeded   6. compiled.hidden_failure   `fail` if it went on past a .cu file that did not compile.
    any step ended    7. sought_part               `error` if it looked for a part of the toolkit that the cell lacks.
                      8. versions.verify_versions  `error` if the cell does not have what its axes say.
                      9. excuse_python_tools       `error` if the image's or the host's pip or setuptools decided it.
                     10. our_targets.excuse_target `error` if a tool refused a target that cudamatrix gave it.
                     11. simulated_gpu.excused     `error` if a step may have failed because its GPU was not real.
                     12. compiled.lacks_target     `error` if the device code is not for the cell's `sm`.
                     13. artifacts.changed_by      `error` if `check` or `smoke` replaced the code that is kept.
    build passed     14. artifacts.keep            `error` if a pattern matches nothing that the build made.
                     15. Attempt.install           Installing the wheels ends the build step, and is judged as it is.
                                                   `error` if wheels.refusal says that they cannot be tested here.
    smoke succeeded  16. kernels.judge             `pass`, `built` or `fail`, by the launches that the driver saw.
    a step had a GPU 17. excuse_torch              No `fail` if it needed torch's code for that GPU, and there is none.
    at the end       18. compiled.left_cuda_out    `error` if the source has CUDA and none was compiled.
    in a draft       19. drafted.excuse_draft      `error` if the steps that `init` wrote may have caused a `fail`.
                     20. excuse_choices            `error` if a missing option or an open version may have.

In a cell with `cuda: cpu`, cpu_cells.judge_smoke takes the place of the checks of a smoke step on a GPU.

These rules in `cell.py` apply outside the steps, and there are no others. Known failures never change a status.

    - Any exception is an `error`.
    - Steps that lack a part of the toolkit run again with it.
    - The use of a host's toolkit in place of the cell's is an `error`.
    - `built` becomes `error` with `--require-gpu`, or where the host's driver is broken.
    - An emulated cell's `pass` becomes `built`.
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
    lacks: tuple[str, ...] = ()  # packages of NVIDIA's toolkit whose addition may cure an `error`
    passed_on_cpu: bool = False  # it is `built`, and its smoke step succeeded in a cell with `cuda: cpu`


def make_diagnosis(category: Category, line: str, hint: str = "") -> Diagnosis:
    """A cause that we saw ourselves, rather than read in a log."""
    return Diagnosis(category, line, signature=digest(category, line)[:16], hint=hint)
