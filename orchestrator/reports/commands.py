"""Commands that a report offers its reader."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator.axes.registry import AXES, as_version
from orchestrator.matrix.axes import SOURCE_AXES
from orchestrator.rewrites.rules import rules_for
from orchestrator.store.records import Run


def bisect_words(file: str, axis: str, only: Sequence[str], flags: Mapping[str, object]) -> tuple[str, ...]:
    """A bisect's command line, but for --good and --bad. A flag that is false or None is left out."""
    return ("cudamatrix", "bisect", file, *_only(only), *(("--axis", axis) if axis != "commit" else ()), *_given(flags))


def suggested_bisects(run: Run, file: Path, flags: Mapping[str, object]) -> list[str]:
    """For each finding with a neighbour that works, the bisect between them. One on commits is preferred."""
    cells = {cell.id: cell for cell in run.cells}
    commands = []
    for pairs in filter(None, (finding.nearest for finding in run.findings)):
        pair = min(pairs, key=lambda pair: (pair.axis not in SOURCE_AXES, pair.axis in AXES))
        bad, good = cells[pair.fails].axes, cells[pair.works].axes
        only = [f"{axis}={value}" for axis, value in bad.items() if axis != pair.axis]
        are_versions = pair.axis not in SOURCE_AXES and all(
            re.fullmatch(r"\d+(\.\d+)*", as_version(pair.axis, each[pair.axis])) for each in (good, bad)
        )
        words = bisect_words(str(file), pair.axis, only, {**flags, "--every-version": are_versions})
        commands.append(shlex.join([*words, "--good", good[pair.axis], "--bad", bad[pair.axis]]))
    return list(dict.fromkeys(commands))


def suggested_fixes(run: Run, file: Path, flags: Mapping[str, object]) -> list[str]:
    """For each set of rules that knows a failure, the `fix` of the last such cell, which is usually the newest."""
    commands = {}
    for cell in run.cells:
        if cell.status == "fail" and cell.diagnosis and (rules := rules_for(cell.diagnosis)):
            only = _only([f"{axis}={value}" for axis, value in cell.axes.items()])
            commands[tuple(rule.name for rule in rules)] = ["cudamatrix", "fix", str(file), *only, *_given(flags)]
    return list(map(shlex.join, commands.values()))


def _only(choices: Sequence[str]) -> list[str]:
    return [word for choice in choices for word in ("--only", choice)]


def _given(flags: Mapping[str, object]) -> list[str]:
    return [name if value is True else f"{name}={value}" for name, value in flags.items() if value]
