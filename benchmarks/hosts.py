"""Three engines as one fleet, with steps that only wait."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.bench import Bench, cudamatrix, weighed
from benchmarks.daemon import Daemon
from benchmarks.images import import_image, tiny_root

_ENGINES, _SLOTS = 3, 4
_IMAGE = "cudamatrix-benchmark/tiny"


def speed_up(bench: Bench) -> None:
    """Start-up is counted. The ideal is as many times faster than one slot as there are slots."""
    wait, rounds, slots = (1, 1, _ENGINES * _SLOTS) if bench.small else (10, 5, _ENGINES * _SLOTS)
    work = f"{slots * rounds} cells that wait {wait} s"
    with _fleet(bench) as hosts:
        one = cudamatrix("run", _matrix(bench, rounds, f"sleep {wait}"), "--hosts", str(hosts), "--jobs=1").seconds
        many = cudamatrix("run", _matrix(bench, rounds * slots, f"sleep {wait}"), "--hosts", str(hosts)).seconds
    bench.table.add(work, f"one slot, {rounds} of the cells", one)
    bench.table.add(work, f"{slots} slots on {_ENGINES} engines", many)
    bench.table.add(work, "share of the ideal speed-up", 100 * one / many, "%", at_least=85)
    bench.table.add(work, "share of the slots' time spent in steps", 100 * wait * rounds / many, "%")


def memory(bench: Bench) -> None:
    count = 12 if bench.small else 2000
    file = _matrix(bench, count, "true")
    with _fleet(bench) as hosts:
        cost = weighed("run", file, "--hosts", hosts, "--results", file.parent / "results")
    bench.table.add(f"{count:,} cells on {_ENGINES} engines", "time", cost.seconds)
    bench.table.add(
        f"{count:,} cells on {_ENGINES} engines", "the coordinator's peak memory", cost.megabytes, "MB", under=300
    )


def _matrix(bench: Bench, count: int, step: str) -> Path:
    return bench.matrix_file(matrix={"image": _IMAGE, "n": list(range(count))}, build=f"{step}; : $MATRIX_N")


@contextmanager
def _fleet(bench: Bench) -> Iterator[Path]:
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)))
        hosts = []
        for number in range(_ENGINES):
            daemon = Daemon(root / str(number))
            stack.callback(daemon.stop)
            import_image(daemon.client, tiny_root(), name=_IMAGE)
            hosts.append({"name": f"engine{number}", "url": daemon.url, "jobs": _SLOTS})
        file = bench.folder() / "hosts.yaml"
        file.write_text(json.dumps({"hosts": hosts}))
        yield file
