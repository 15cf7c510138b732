"""What the whole command costs when its input is past a limit."""

import os
from unittest.mock import patch

from benchmarks.bench import Bench, Cost, weighed
from benchmarks.oversized import ARCHIVES, MATRICES


def measure(bench: Bench) -> None:
    few = slice(1 if bench.small else None)
    for name, (text, cause) in list(MATRICES.items())[few]:
        file = bench.folder() / "oversized.yaml"
        file.write_text(f"build: make\n{text}")
        _add(bench, f"a matrix: {name}", weighed("plan", file, refusal=cause))
    for suffix, archives in list(ARCHIVES.items())[few]:
        for name, make in list(archives.items())[few]:
            file = bench.matrix_file(source={"pypi": "oversized"}, build="true")
            file.with_name(f"oversized-1.0.{suffix}").write_bytes(make())
            words = ("run", file, "--runtime", "local", "--results", file.parent / "results")
            cache = str(file.parent / "cache")
            with patch.dict(os.environ, PIP_NO_INDEX="1", PIP_FIND_LINKS=str(file.parent), CUDAMATRIX_CACHE=cache):
                _add(bench, f"a {suffix}: {name}", weighed(*words, refusal="more than 8 GiB or 500,000 files"))


def _add(bench: Bench, title: str, cost: Cost) -> None:
    bench.table.add(title, "time to refuse", cost.seconds, under=2)
    bench.table.add(title, "peak memory", cost.megabytes, "MB", under=200)
