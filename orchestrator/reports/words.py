"""The words for outcomes, the same in every report."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from orchestrator.store.records import Outcome, Run, Status

_SIGNS = {"pass": "\u2713", "built": "\u25cb", "fail": "\u2717", "known": "\u25b3", "error": "!", "skip": "\u2013"}

_CACHE = r"/[^\s'\"=:]{0,1000}/"
_WORK_FOLDER = re.compile(_CACHE + r"(?:scratch/[0-9a-f]+-\d+-\d+_\w+|local/cells/[0-9a-f]{16})/(?:work/)?")
_PREFIX = re.compile(_CACHE + r"local/(?:workplace|originals)/[\w-]{48}")

MEANINGS = {
    "pass": "every step passed",
    "built": "it builds, but no kernel was run",
    "fail": "the code failed",
    "fail (known)": "it failed, as the matrix expects",
    "error": "no verdict: trouble with the host or the environment",
    "skip": "not tried",
}


def portable_text(text: str) -> str:
    """Without the local runtime's folders, which say whose machine it was and nothing else."""
    if "/scratch/" not in text and "/local/" not in text:  # far quicker to rule out
        return text
    return _PREFIX.sub("$PREFIX", _WORK_FOLDER.sub("", text))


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
    """A shape for each status, as colour alone must not tell them apart."""
    return _SIGNS[look(outcome)]


def totals(outcomes: Iterable[Outcome]) -> str:
    counts = Counter((get_args(Status).index(outcome.status), status_word(outcome)) for outcome in outcomes)
    return ", ".join(f"{count} {word}" for (_, word), count in sorted(counts.items())) or "no cells finished"


def legend(run: Run) -> list[tuple[str, str, str]]:
    """The sign, word and meaning of each status that a run has."""
    signs = {status_word(cell).removesuffix(" (unexpected)"): status_sign(cell) for cell in run.cells}
    meanings = MEANINGS | ({} if "smoke" in run.steps else {"pass": "every step passed; none of them had a GPU"})
    return [(signs[word], word, meaning) for word, meaning in meanings.items() if word in signs]


def troubles(run: Run) -> list[list[Outcome]]:
    """Each failure alone. Cells that one fault of the host kept from running go together."""
    groups: dict[object, list[Outcome]] = {}
    for cell in run.cells:
        if cell.diagnosis:
            key = (cell.stage, cell.diagnosis.line) if cell.status == "error" else cell.id
            groups.setdefault(key, []).append(cell)
    return list(groups.values())


def condition(when: Mapping[str, Sequence[str]]) -> str:
    return " and ".join(f"{axis}={' or '.join(values)}" for axis, values in when.items())


def finding_sentences(run: Run) -> list[str]:
    cells, sentences = {cell.id: cell for cell in run.cells}, []
    for finding in (finding for finding in run.findings if finding.when):
        changes = [f"{each.axis}={cells[each.works].axes[each.axis]}" for each in finding.nearest]
        statuses = {cells[each.works].status for each in finding.nearest}
        verb = "passes" if statuses == {"pass"} else "gets further" if "fail" in statuses else "builds"
        works = f" It {verb} with {', or with '.join(changes)}." if changes else ""
        sentences.append(f"It fails when {condition(finding.when)} ({finding.category.value}).{works}")
    return sentences


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{seconds:.1f}s" if seconds < 10 else f"{rest}s"
