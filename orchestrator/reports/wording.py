"""The words for outcomes and findings, the same in every format. They claim no more than the cells show."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import get_args

from orchestrator.diagnosis.findings import Finding, in_fixed_order
from orchestrator.diagnosis.model import Diagnosis
from orchestrator.matrix.model import matches
from orchestrator.store.records import Outcome, Run, Status
from orchestrator.support.text import counted

# A shape for each look, as colour alone must not tell them apart.
_SIGNS = {"pass": "\u2713", "built": "\u25cb", "fail": "\u2717", "known": "\u25b3", "error": "!", "skip": "\u2013"}

BUILD_ONLY = "build only"
PART = "part of the matrix"
EXPLORED = "the cells that explore ran"
PATCHED = "patched source"
_MAX_NAMED = 3

MEANINGS = {
    "pass": "every step passed",
    "built": "it builds, but none of its kernels was seen to run",
    "fail": "the code failed",
    "fail (known)": "it failed, as the matrix expects",
    "error": "no verdict: trouble with the host or the environment",
    "skip": "not tried",
}


def look(outcome: Outcome) -> str:
    """What decides its colour and its sign: its status, or `known` for a failure that was expected."""
    return "known" if outcome.status == "fail" and outcome.as_expected else outcome.status


def status_word(outcome: Outcome) -> str:
    if look(outcome) == "known":
        return "fail (known)"
    if outcome.status in ("pass", "built") and not outcome.as_expected:
        return f"{outcome.status} (unexpected)"
    return outcome.status


def status_sign(outcome: Outcome) -> str:
    return _SIGNS[look(outcome)]


def explanation(cell: Outcome) -> str:
    """The cause of a `fail` or an `error`, or the reason for a `built` or a `skip`."""
    return cell.diagnosis.line if cell.diagnosis else cell.reason or ""


def cause_lines(cause: Diagnosis) -> list[str]:
    """The cause's line, and the project's own line if that led there."""
    return [cause.line, f"from: {cause.origin}"] if cause.origin else [cause.line]


def shortened(value: str | None) -> str:
    """An axis value as a table shows it."""
    if value is None:
        return "-"
    return value[:12] if re.fullmatch(r"[0-9a-f]{40}", value) else value or '""'


def totals(outcomes: Iterable[Outcome]) -> str:
    counts = Counter((get_args(Status).index(outcome.status), status_word(outcome)) for outcome in outcomes)
    return ", ".join(f"{count} {word}" for (_, word), count in sorted(counts.items())) or "no cells finished"


def only_builds(run: Run) -> bool:
    return "smoke" not in run.steps


def is_partial(run: Run) -> bool:
    """Whether cells of its matrix may be missing from it."""
    return run.is_partial


def summary(run: Run, *more: str) -> str:
    """The totals, with what keeps them from saying more than they do."""
    limits = [BUILD_ONLY] if only_builds(run) and any(cell.status == "pass" for cell in run.cells) else []
    limits += [PATCHED] if any(cell.patches for cell in run.cells) else []
    limits += [PART] if run.is_partial else []
    return totals(run.cells) + (f" ({', '.join([*limits, *more])})" if limits or more else "")


def extent(run: Run) -> dict[str, str]:
    """Which part of its matrix a run has. It is empty for a whole run."""
    chosen = [f"only {' '.join(run.only)}"] if run.only else []
    chosen += [f"shard {run.shard}"] if run.shard and run.is_selection else []
    chosen += [EXPLORED] if run.exploration else []
    missing = "" if run.finished else progress(run)
    return {name: text for name, text in {"chosen": ", ".join(chosen), "unfinished": missing}.items() if text}


def progress(run: Run) -> str:
    """How far an unfinished run got. `explore` does not know how many cells it will need."""
    return counted(len(run.cells), "cell") if run.exploration else f"{len(run.cells)} of {len(run.planned)} cells"


def summary_counts(text: str, status: Status) -> bool:
    """Whether a summary counts such cells. A site and a README keep only its text, so its words cannot change."""
    return f" {status}" in text


def runtime(cell: Outcome) -> str:
    return " ".join(filter(None, ("emulated" if cell.emulated else "", cell.machine, cell.runtime)))


def resolved(cell: Outcome) -> list[str]:
    """The version that each value such as `latest` was."""
    release = {"release": cell.release} if cell.release and cell.axes.get("release") == "latest" else {}
    return [f"{axis} {version}" for axis, version in (cell.resolved | release).items()]


def patch_names(cell: Outcome) -> str:
    """The patches that its source was given. It is empty if there are none."""
    return ", ".join(patch.name for patch in cell.patches)


def launch_counts(cell: Outcome) -> list[str]:
    """What was seen to run on the GPU. It is empty where nothing could be observed."""
    if not (kernels := cell.kernels):
        return []
    if cell.device_code and cell.device_code.kernels:
        parts = [f"{kernels.own} of {cell.device_code.kernels} kernels launched"]
        parts += [counted(kernels.launched - kernels.own, "other")] if kernels.launched > kernels.own else []
    else:
        parts = [f"{counted(kernels.launched, 'kernel')} launched"]
    return parts + ([f"{kernels.refused} refused"] if kernels.refused else [])


def evidence(cell: Outcome) -> dict[str, str]:
    """The GPU code that the build made, and what of it ran."""
    code = cell.device_code
    found = {
        "kernels": ", ".join(launch_counts(cell)) or ("launches were not observed" if cell.gpu else ""),
        "kernels built": str(code.kernels) if code else "",
        "targets": ", ".join(code.targets) if code else "",
        "PTX": ", ".join(code.ptx) if code else "",
        "CPU": "emulated" if cell.emulated else "",
    }
    return {name: text for name, text in found.items() if text}


def notes(run: Run) -> list[str]:
    """What a reader of the table must know too: the patches, why cells are only built, and each warning."""
    built = [cell for cell in run.cells if cell.status == "built"]
    reasons: dict[str, list[Outcome]] = {}
    warnings: dict[str, list[Outcome]] = {}
    for cell in run.cells:
        if cell.status == "built":
            reasons.setdefault(cell.reason or "no reason is recorded", []).append(cell)
        for warning in dict.fromkeys(cell.warnings):
            warnings.setdefault(warning, []).append(cell)
    lines = []
    for names in dict.fromkeys(filter(None, map(patch_names, run.cells))):
        cells = [cell for cell in run.cells if patch_names(cell) == names]
        lines.append(f"{len(cells)} from {PATCHED}: {names}{_which(cells, run.cells)}")
    lines += [f"{len(cells)} built: {reason}{_which(cells, built)}" for reason, cells in reasons.items()]
    lines += [f"warning: {warning}{_which(cells, run.cells)}" for warning, cells in warnings.items()]
    for added in dict.fromkeys(cell.added_libraries for cell in run.cells if cell.added_libraries):
        cells = [cell for cell in run.cells if cell.added_libraries == added]
        lines.append(f"added to the toolkit: {', '.join(added)}{_which(cells, run.cells)}")
    unseen = [cell for cell in run.cells if cell.status == "pass" and not cell.kernels]
    if unseen and not only_builds(run):
        lines.append(f"{len(unseen)} pass with no record of a kernel's launch{_which(unseen, run.cells)}")
    return lines


def legend(run: Run) -> list[tuple[str, str, str]]:
    """The sign, word and meaning of each status that a run has."""
    signs = {status_word(cell).removesuffix(" (unexpected)"): status_sign(cell) for cell in run.cells}
    meanings = MEANINGS | ({"pass": "it builds; there is no smoke step to run it"} if only_builds(run) else {})
    return [(signs[word], word, meaning) for word, meaning in meanings.items() if word in signs]


def troubles(run: Run) -> list[list[Outcome]]:
    """Each failure alone. Cells that one fault of the host kept from running go together, as do those of a range."""
    groups: dict[object, list[Outcome]] = {}
    for cell in run.cells:
        if cell.diagnosis:
            key: object = (cell.stage, cell.diagnosis.line) if cell.status == "error" else cell.id
            if run.exploration and cell.status == "fail":
                key = (cell.stage, cell.diagnosis.signature or cell.id, status_word(cell))
            groups.setdefault(key, []).append(cell)
    return list(groups.values())


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    if minutes:
        return f"{minutes}m{rest:02}s"
    return f"{seconds:.1f}s" if seconds < 10 else f"{rest}s"


def moment(time: str) -> str:
    return time.replace("T", " ")[:16] + " UTC"


def sentence(finding: Finding, cells: Mapping[str, Outcome], *, is_partial: bool) -> str:
    """A finding in words. `cells` are by id. A partial run says nothing about the cells that it left out."""
    opening = "Among the cells that were run, it" if is_partial else "It"
    doubts = [*_doubts(finding), *_unnamed_toolkit(finding, cells)]
    return " ".join([f"{opening} fails {_where(finding, cells)}.", *doubts, *_remedy(finding, cells)])


def unnamed_cuda(cell: Outcome) -> str | None:
    """The release of CUDA that a cell got for its torch, if no axis chose it."""
    follows_torch = "torch" in cell.axes and cell.axes.keys().isdisjoint(("cuda", "image", "jetpack"))
    return cell.versions.get("cuda") if follows_torch else None


def _which(cells: Sequence[Outcome], among: Sequence[Outcome]) -> str:
    if len(cells) == len(among):
        return ""
    more = [f"and {len(cells) - _MAX_NAMED} more"] if len(cells) > _MAX_NAMED else []
    return f" ({'; '.join([*(cell.label for cell in cells[:_MAX_NAMED]), *more])})"


def _where(finding: Finding, cells: Mapping[str, Outcome]) -> str:
    """The condition that fails. Where several fit, it gives them all, and prefers none."""
    together = {axis: values for when in (finding.when, *finding.alternatives) for axis, values in when.items()}
    condition = " and ".join(f"{axis}={' or '.join(together[axis])}" for axis in in_fixed_order(together))
    condition += f" ({finding.category.value})"
    if others := [cells[name] for name in finding.unconfirmed if matches(together, cells[name].axes)]:
        count = counted(len(finding.cells), "cell")
        return f"in {count} with {condition}; the other such cells do not show this ({totals(others)})"
    return f"in the cells with {condition}" if finding.alternatives or finding.compilers else f"when {condition}"


def _doubts(finding: Finding) -> Iterator[str]:
    conditions = [set(when) for when in (finding.when, *finding.alternatives)]
    if suspects := in_fixed_order(set.union(*conditions) - set.intersection(*conditions)):
        names = f"{', '.join(suspects[:-1])} and {suspects[-1]}"
        yield f"The axes {names} change together here, so they cannot be told apart."
    if finding.compilers:
        yield f"These cells got {' or '.join(finding.compilers)}, which no axis names."
        yield "The compiler changes together with these values, so they cannot be told apart."


def _unnamed_toolkit(finding: Finding, cells: Mapping[str, Outcome]) -> Iterator[str]:
    failed = [cells[name] for name in finding.cells]
    got = {unnamed_cuda(cell) for cell in failed}
    # A cell that got further with the same CUDA would clear it.
    others = {unnamed_cuda(cell) for cell in cells.values() if cell.passed(failed[0].stage)}
    if "torch" in finding.when and None not in got and got.isdisjoint(others):
        yield f"CUDA changes together with torch here, to {' or '.join(sorted(map(str, got)))}, and may be the cause."


def _remedy(finding: Finding, cells: Mapping[str, Outcome]) -> Iterator[str]:
    changes = ", or with ".join(f"{each.axis}={cells[each.works].axes[each.axis]}" for each in finding.nearest)
    statuses = {cells[each.works].status for each in finding.nearest}
    if statuses == {"pass"}:
        yield f"It passes with {changes}."
    elif statuses:
        yield f"It {'gets further' if 'fail' in statuses else 'builds'} with {changes}."
