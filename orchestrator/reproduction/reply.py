"""The answer as Markdown, to paste into the issue. It names nothing of the machine that it was made on."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from orchestrator.execution import reported
from orchestrator.reports.bisect import short
from orchestrator.reports.markdown import block, code, text
from orchestrator.reports.privacy import Privacy, public_bisect
from orchestrator.reports.published import published_run, without_host_details
from orchestrator.reports.wording import explanation, shortened
from orchestrator.reproduction.case import Case
from orchestrator.reproduction.comparison import without_work_folder
from orchestrator.reproduction.trials import Trial
from orchestrator.reproduction.verdict import Conclusion
from orchestrator.scaffold.draft import Role
from orchestrator.scaffold.from_report.stack import cuda_of
from orchestrator.store.bisects import Bisect
from orchestrator.store.records import Outcome, Run
from orchestrator.support.text import counted

_HEADINGS = {
    "reproduced": "Reproduced",
    "different-failure": "A different failure",
    "not-reproduced": "Not reproduced",
    "no-verdict": "No verdict",
}
_SHOWN_VERSIONS = ("nvcc", "gcc", "clang", "python", "torch", "tensorrt")
_MAX_ERROR_LENGTH = 400
_MAX_TABLE_ERROR_LENGTH = 100


def write_reply(case: Case, run: Run, trials: Sequence[Trial], found: Conclusion, bisect: Bisect | None) -> str:
    privacy = Privacy.of(run)
    public = without_host_details(published_run(privacy.record(run)))
    outcomes = {private.id: shown for private, shown in zip(run.cells, public.cells, strict=True)}
    shown = [replace(trial, outcome=outcomes[trial.outcome.id]) for trial in trials]
    base = shown[trials.index(found.trial)]
    parts = [
        f"### {_HEADINGS[found.verdict]}",
        f"{found.reason} It ran with {_setup(base.outcome)}.",
        *_errors(case, base, privacy),
        *(_what_matters(base, shown) if found.verdict == "reproduced" else ()),
        *(_since(public_bisect(bisect)) if bisect else ()),
        *_table(base, shown),
        "How it was built:",
        block([privacy.text(line) for line in _commands(case)], "sh"),
        "Where this differs from the reported machine:",
        "\n".join(f"- {line}" for line in _differences(case, base, privacy)),
    ]
    return "\n\n".join(parts) + "\n"


def _setup(outcome: Outcome) -> str:
    """The cell's values, with the versions that were read inside it."""
    source = {"commit": outcome.commit, "release": outcome.release}
    read = {name: outcome.versions.get(name) for name in _SHOWN_VERSIONS}
    axes = {axis: value for axis, value in outcome.axes.items() if not (axis == "cuda" and read["nvcc"])}
    values = {**axes, **{name: value for name, value in (read | source).items() if value}}
    return ", ".join(code(f"{name} {shortened(value)}") for name, value in values.items())


def _errors(case: Case, base: Trial, privacy: Privacy) -> Iterator[str]:
    def quoted(line: str) -> str:
        return block([_clipped(privacy.text(without_work_folder(line)), _MAX_ERROR_LENGTH)])

    cause = base.outcome.diagnosis
    if base.match:
        yield quoted(base.match.seen.line)
        if cause and cause.hint and base.match.seen == base.errors[0]:
            yield f"Hint: {_with_code(cause.hint)}"
        return
    if case.errors:
        yield "The report has:"
        yield quoted(case.errors[0].line)
    if base.outcome.status in ("fail", "error", "skip"):
        yield "Here it stops with:"
        yield quoted(explanation(base.outcome))


def _what_matters(base: Trial, trials: Sequence[Trial]) -> Iterator[str]:
    others = [trial for trial in trials if trial is not base]
    cures = [_changes(trial, base) for trial in others if trial.gets_past(base)]
    same = [_changes(trial, base) for trial in others if trial.match]
    all_fail = all(trial.outcome.status == "fail" for trial in others)
    sentences = [f"**The error goes away with {', or with '.join(cures)}.**"] if cures else []
    sentences += [f"It stays with {', and with '.join(same)}."] if same else []
    sentences += ["No setup that was tried works."] if not cures and others and all_fail else []
    if sentences:
        yield " ".join(sentences)


def _since(bisect: Bisect) -> Iterator[str]:
    def named(value: str) -> str:
        subject = bisect.subjects.get(value)
        return code(short(bisect.axis, value)) + (f" ({text(subject)})" if subject else "")

    axis, probes = text(bisect.axis), counted(len(bisect.probes), "probe")
    if bisect.first_new and bisect.last_old:
        change, other = ("ends", "fails") if bisect.kind == "fix" else ("starts", "works")
        yield (
            f"**It {change} with {axis} {named(bisect.first_new)}.** "
            f"The one before, {code(short(bisect.axis, bisect.last_old))}, {other}. A bisect found that in {probes}."
        )
    elif bisect.candidates:
        first, last, count = named(bisect.candidates[0]), named(bisect.candidates[-1]), len(bisect.candidates)
        yield f"A bisect narrowed the change to {count} values of {axis}, from {first} to {last}."
    else:
        yield f"A bisect of {axis} gave no answer."


def _table(base: Trial, trials: Sequence[Trial]) -> Iterator[str]:
    if len(trials) == 1:
        return
    rows = [["as above", _result(base)]]
    rows += [[_changes(trial, base), _result(trial)] for trial in trials if trial is not base]
    lines = [["setup", "result"], ["---", "---"], *rows]
    yield "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _result(trial: Trial) -> str:
    outcome = trial.outcome
    if trial.match:
        return "the reported error"
    if outcome.status in ("pass", "built"):
        return "passes on a GPU" if outcome.status == "pass" and outcome.gpu else "builds"
    why = trial.errors[0].text if trial.errors and outcome.status == "fail" else explanation(outcome)
    why = code(_clipped(Privacy().text(why), _MAX_TABLE_ERROR_LENGTH))
    return f"another error: {why}" if outcome.status == "fail" else f"no verdict: {why}"


def _changes(trial: Trial, base: Trial) -> str:
    changes = trial.changes_from(base).items()
    return " and ".join(
        code(f"{axis} {shortened(value)}") if value else f"another {text(axis)}" for axis, value in changes
    )


def _commands(case: Case) -> list[str]:
    steps = case.draft.steps
    env = {name: value for name, value in steps.env.items() if name != reported.VARIABLE}
    exports = [f"export {name}={shlex.quote(value.text)}" for name, value in env.items()]
    return [*exports, *(line for step in (*steps.build, *steps.check, *steps.smoke) for line in step.text.splitlines())]


def _differences(case: Case, base: Trial, privacy: Privacy) -> Iterator[str]:
    draft, outcome = case.draft, base.outcome
    toolchain = "" if outcome.image else ", with the toolchain from conda-forge"
    yield f"This was a clean Linux environment{toolchain}{'' if outcome.gpu else ', and no GPU was used'}."
    yield from (text(privacy.text(difference.text)) for difference in draft.differences)
    if (theirs := cuda_of(draft.cells[0].axes)) and base.cell.role is Role.NEIGHBOUR:
        yield f"CUDA {text(theirs)} could not be installed here, so a near release took its place."
    for axis, value in base.cell.axes.items():
        if value.guess:
            guessed = code(f"{axis} {shortened(outcome.axes.get(axis))}")
            yield f"{guessed} is a guess: {_with_code(privacy.text(value.guess))}."
    if not draft.steps.is_from_report:
        yield "The commands are a guess, as the report gives none that could be used."


def _with_code(sentence: str) -> str:
    """A sentence whose backticks stay code."""
    return "".join(code(part) if index % 2 else text(part) for index, part in enumerate(sentence.split("`")))


def _clipped(line: str, length: int) -> str:
    return line if len(line) <= length else f"{line[: length - 4]} ..."
