"""Times cudamatrix beside its peers, and prints the figures against their targets.

`bisect`, `matrix`, `hits`, `overhead` and `artifacts` need a local Docker engine.
`pythons` and `environments` need one too, and download torch.
`hosts` and `memory` start three engines of their own, which needs root. `page` needs Chromium and playwright.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import (
    artifacts,
    bisecting,
    costs,
    environments,
    exploring,
    hits,
    hosts,
    limits,
    matrix,
    merging,
    pythons,
    refusals,
    reporting,
)
from benchmarks.bench import CONTENDERS, Bench, BenchmarkError
from benchmarks.table import Table
from benchmarks.workload import SHAPES
from orchestrator.errors import CudamatrixError

_BENCHMARKS: dict[str, Callable[[Bench], None]] = {
    "help": costs.help_text,
    "plan": costs.plan,
    "rerun": costs.rerun,
    "overhead": costs.overhead,
    "bisect": bisecting.measure,
    "matrix": matrix.measure,
    "explore": exploring.measure,
    "hits": hits.measure,
    "pythons": pythons.measure,
    "environments": environments.measure,
    "hosts": hosts.speed_up,
    "memory": hosts.memory,
    "limits": limits.measure,
    "artifacts": artifacts.measure,
    "refusals": refusals.measure,
    "floods": reporting.floods,
    "findings": reporting.findings,
    "merge": merging.measure,
    "page": reporting.page,
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*_BENCHMARKS, "all"])
    parser.add_argument("--small", action="store_true", help="tiny workloads, which only show that it all works")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also keep the figures here")

    race = parser.add_argument_group("bisect and matrix")
    race.add_argument("--workloads", nargs="+", choices=SHAPES, default=list(SHAPES), help="default: both")
    race.add_argument("--seeds", nargs="+", type=int, default=[1], metavar="N", help="matrix takes the first")
    race.add_argument(
        "--contenders",
        nargs="+",
        choices=[*CONTENDERS, "cold"],
        default=CONTENDERS,
        help="default: all but cold, which is `cudamatrix bisect` with nothing built",
    )
    race.add_argument("--runs", type=int, metavar="N", help="default: 3, or 1 with --small or for a run of 2 minutes")

    own = parser.add_argument_group("bisect of your own history, in place of the workloads")
    own.add_argument("--matrix", type=Path, metavar="FILE", help="with a git source, and no smoke step")
    own.add_argument("--good", metavar="REF")
    own.add_argument("--bad", metavar="REF", help="if it is the older, the fix is found")
    own.add_argument("--only", action="append", default=[], metavar="AXIS=VALUE", help="to leave one cell")
    own.add_argument("--answer", metavar="REF", help="the commit to find. Without it, the contenders must agree")

    asked = parser.parse_args()
    if any((asked.matrix, asked.good, asked.bad, asked.answer)) and not all((asked.matrix, asked.good, asked.bad)):
        parser.error("a history of your own needs --matrix, --good and --bad")
    if asked.runs is not None and asked.runs < 1:
        parser.error("--runs must be at least 1")
    return asked


def main() -> int:
    asked, benchmarks, exit_code = _arguments(), dict(_BENCHMARKS), 0
    if asked.matrix:
        question = bisecting.Question(asked.matrix, asked.good, asked.bad, tuple(asked.only), asked.answer)
        benchmarks["bisect"] = partial(bisecting.compare, work=f"bisect, {asked.matrix.stem}", question=question)
    with tempfile.TemporaryDirectory(prefix="cudamatrix-benchmark-") as root:
        bench = Bench(
            Path(root),
            Table(asked.json),
            small=asked.small,
            seeds=tuple(asked.seeds),
            shapes=tuple(asked.workloads),
            contenders=tuple(asked.contenders),
            runs=asked.runs or (1 if asked.small else 3),
        )
        for name in benchmarks if "all" in asked.names else asked.names:
            try:
                benchmarks[name](bench)
            except (BenchmarkError, CudamatrixError) as fault:
                print(f"{name}: {fault}", file=sys.stderr, flush=True)
                exit_code = 1
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
