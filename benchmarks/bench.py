"""What every benchmark is handed, and how a command is timed."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.table import Table
from benchmarks.workload import Workload, generate

CUDAMATRIX = (sys.executable, "-m", "orchestrator")

# A child's peak memory starts at its parent's, so a small process stands between.
_WEIGH = """
import resource, subprocess, sys, time
started = time.perf_counter()
ended = subprocess.run(sys.argv[2:], capture_output=True, text=True)
said, refusal = ended.stdout + ended.stderr, sys.argv[1]
if bool(ended.returncode) != bool(refusal) or refusal not in " ".join(said.split()):
    sys.exit(f"exit code {ended.returncode}: {said[-2000:]}")
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


class BenchmarkError(Exception):
    """A contender failed or gave a wrong answer, so its time means nothing."""


@dataclass(frozen=True)
class Timed:
    seconds: float
    output: str

    @property
    def document(self) -> Any:
        return json.loads(self.output)


def timed(*words: str | Path, cwd: Path | None = None) -> Timed:
    command = list(map(str, words))
    started = time.perf_counter()
    ended = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - started
    if ended.returncode:
        said = f"{ended.stdout[-2000:]}\n{ended.stderr[-4000:]}"
        raise BenchmarkError(f"{shlex.join(command)} exited {ended.returncode}:\n{said}")
    return Timed(seconds, ended.stdout)


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def weighed(*words: str | Path, refusal: str = "") -> Cost:
    """Of a cudamatrix command, with the programs that it starts. The memory is the peak of the largest.

    With `refusal`, the command must fail and say those words.
    """
    return Cost(*map(float, timed(sys.executable, "-c", _WEIGH, refusal, *CUDAMATRIX, *words).output.split()))


def require(holds: bool, complaint: str) -> None:
    if not holds:
        raise BenchmarkError(complaint)


@dataclass(frozen=True)
class Bench:
    root: Path
    table: Table
    seeds: list[int]
    small: bool
    thrust: bool

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.root))

    def workload(self, seed: int) -> Workload:
        repository = self.folder() / "project"
        size = {"files": 4, "commits": 8} if self.small else {}
        return generate(repository, seed, **size, thrust=self.thrust)

    def matrix_file(self, **keys: object) -> Path:
        """In a folder of its own, which gives it results of its own too."""
        file = self.folder() / "benchmark.yaml"
        file.write_text(json.dumps(keys))
        return file


def cudamatrix(command: str, file: Path, *flags: str, runtime: str = "docker") -> Timed:
    return timed(
        *CUDAMATRIX, command, file, "--runtime", runtime, "--results", file.parent / "results", "--json", *flags
    )
