"""What the user is shown before anything of a report is fetched or run."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from orchestrator.errors import InfrastructureError
from orchestrator.execution import reported
from orchestrator.matrix.model import format_axes
from orchestrator.runtimes.registry import choose_runtime
from orchestrator.scaffold.draft import Draft, DraftCell, Value, jobs_of
from orchestrator.scheduling.connect import Target, untrusted_warnings

_LABEL_WIDTH = 9


def describe_draft(draft: Draft, cells: Sequence[DraftCell]) -> list[str]:
    """All that may be fetched, installed or run for these cells. No text is shortened, as its end could matter."""
    steps, jobs = draft.steps, jobs_of(replace(draft, cells=tuple(cells)))
    first, *others = (job.cell.axes for job in jobs)
    changes = [format_axes({axis: axes[axis] for axis in axes if axes[axis] != first.get(axis)}) for axes in others]
    rows = {
        "source": [_source(draft)],
        "cell": [format_axes(first)],
        "then": [", ".join(dict.fromkeys(filter(None, changes)))],
        "image": list(dict.fromkeys(job.recipe.image or "none: the toolchain is from conda-forge" for job in jobs)),
        "apt": [", ".join(value.text for value in steps.apt)],
        "yum": [", ".join(value.text for value in steps.yum)],
        "conda": [", ".join(value.text for value in steps.conda + steps.libraries)],
        "pip": [", ".join(value.text for value in steps.pip)],
        "env": [f"{name}={value.text}" for name, value in steps.env.items() if name != reported.VARIABLE],
        "build": _lines(steps.build),
        "keeps": _lines(steps.artifacts),
        "check": _lines(steps.check),
        "smoke": _lines(steps.smoke),
    }
    return [line for label, texts in rows.items() for line in _labelled(label, texts)]


def describe_target(target: Target) -> list[str]:
    """Where the cells will run, and what they can reach there."""
    if target.hosts:
        return list(_labelled("runs", [f"in containers on the hosts of {target.hosts}, with no secrets or logins"]))
    try:
        runtime, _ = choose_runtime(target.runtime, untrusted=True)
    except InfrastructureError as fault:
        return list(_labelled("runs", [f"in a container, with no secrets or logins. {fault}"]))
    with closing(runtime):
        where = "in a container, with no secrets or logins" if runtime.has_containers else "on this machine"
        return [*_labelled("runs", [where]), *_labelled("warning", untrusted_warnings([runtime]))]


def _source(draft: Draft) -> str:
    if not isinstance(draft.source, Path):
        return draft.source.text + (" from PyPI" if draft.source_kind == "pypi" else "")
    if draft.source_kind == "git":
        return f"the commits of {draft.source.resolve()}"
    return f"the files of {draft.source.resolve()}, less those that are hidden, ignored or untracked"


def _lines(values: Sequence[Value]) -> list[str]:
    return [line for value in values for line in value.text.split("\n")]


def _labelled(label: str, texts: Sequence[str]) -> Iterator[str]:
    for number, text in enumerate(filter(None, texts)):
        yield f"  {'' if number else label:{_LABEL_WIDTH}}{text}"
