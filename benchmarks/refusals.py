"""What the whole command costs when its input is past a limit."""

import os
from pathlib import Path
from unittest.mock import patch

from benchmarks.bench import Bench, Cost, weighed
from benchmarks.oversized import ARCHIVES, MATRICES


def measure(bench: Bench) -> None:
    few = slice(1 if bench.small else None)
    for name, (text, cause) in list(MATRICES.items())[few]:
        file = bench.folder() / "oversized.yaml"
        file.write_text(f"build: make\n{text}")
        _add(bench, f"a matrix: {name}", weighed("plan", file, refusal=cause))
    folder = bench.folder()
    with (folder / "weights").open("wb") as weights:
        weights.truncate(30 * 10**9)
    file = bench.matrix_file(source={"path": str(folder)}, build="true")
    _add(bench, "a folder of 30 GB", weighed(*_run(file), refusal="over the limit of 20.0 GB"))
    for suffix, archives in list(ARCHIVES.items())[few]:
        for name, make in list(archives.items())[few]:
            file = bench.matrix_file(source={"pypi": "oversized"}, build="true")
            file.with_name(f"oversized-1.0.{suffix}").write_bytes(make())
            cache = str(file.parent / "cache")
            with patch.dict(os.environ, PIP_NO_INDEX="1", PIP_FIND_LINKS=str(file.parent), CUDAMATRIX_CACHE=cache):
                cost = weighed(*_run(file), refusal="more than 8 GiB or 500,000 files")
            # An archive has no target, as it takes as long as reading it up to the limit does.
            bench.table.add(f"a {suffix}: {name}", "time to refuse", cost.seconds)
            bench.table.add(f"a {suffix}: {name}", "peak memory", cost.megabytes, "MB")


def _run(file: Path) -> tuple[str | Path, ...]:
    return "run", file, "--runtime", "local", "--results", file.parent / "results"


def _add(bench: Bench, title: str, cost: Cost) -> None:
    bench.table.add(title, "time to refuse", cost.seconds, under=2)
    bench.table.add(title, "peak memory", cost.megabytes, "MB", under=200)
