"""`--only AXIS=VALUE`."""

from collections.abc import Mapping, Sequence

from orchestrator.matrix.axes import Listed
from orchestrator.matrix.messages import fault, quoted
from orchestrator.matrix.model import Axes, Condition, KnownFailure, matches
from orchestrator.matrix.schema import FileSchema
from orchestrator.matrix.yaml_file import Document, KeyPath


# MERGED `exclude` and `known_failures`: the parts of a file that pick out cells.
def read_excludes(document: Document, schema: FileSchema, listed: Listed) -> tuple[Condition, ...]:
    excludes = []
    for index, entry in enumerate(schema.matrix.exclude):
        route = ("matrix", "exclude", index)
        excludes.append(_condition(document, route, entry, listed))
        for axis, values in entry.items():
            for position, value in enumerate(values):
                if problem := listed.value_problem(axis, value):
                    raise document.fault((*route, axis, position), problem)
    return tuple(excludes)


def read_known_failures(document: Document, schema: FileSchema, listed: Listed) -> tuple[KnownFailure, ...]:
    known = []
    for index, entry in enumerate(schema.known_failures):
        route = ("known_failures", index)
        if entry.stage and not getattr(schema, entry.stage):
            raise document.fault(
                (*route, "stage"), f"there is no '{entry.stage}' step to fail. Add the step, or name another stage."
            )
        when = _condition(document, (*route, "when"), entry.when, listed)
        known.append(KnownFailure(when, entry.log_contains or None, entry.stage or None))
    return tuple(known)


def _condition(document: Document, route: KeyPath, entry: Mapping[str, list[str]], listed: Listed) -> Condition:
    for axis, values in entry.items():
        if problem := listed.axis_problem(axis) or listed.numbering_problem(axis, values):
            raise document.fault((*route, axis), problem)
    return {axis: listed.meant(axis, values) for axis, values in entry.items()}


OPTION = "--only"


def parse_only(options: Sequence[str], listed: Listed) -> Condition:
    wanted: dict[str, dict[str, None]] = {}
    for option in options:
        axis, equals, value = option.partition("=")
        if not (axis and equals):
            raise fault(OPTION, f"{quoted(option)} is not AXIS=VALUE. Write it like {OPTION} cuda=12.4.")
        if problem := listed.axis_problem(axis) or listed.value_problem(axis, value):
            raise fault(OPTION, problem + (f" Repeat {OPTION} for each value." if "," in value else ""))
        wanted.setdefault(axis, {})[value] = None
    return {axis: listed.meant(axis, values) for axis, values in wanted.items()}


def replacements(wanted: Condition, listed: Listed) -> Condition:
    """The axes for which an unlisted value is wanted, so that the wanted values stand in for the list."""
    return {axis: values for axis, values in wanted.items() if set(values) - listed.paths.get(axis, {}).keys()}


def select(combinations: Sequence[Axes], wanted: Condition) -> list[Axes]:
    chosen = [axes for axes in combinations if matches(wanted, axes)]
    if not chosen:
        asked = " and ".join(f"{axis} {' or '.join(map(quoted, values))}" for axis, values in wanted.items())
        raise fault(OPTION, f"no cell has {asked}. Drop an {OPTION}, or look at the matrix's 'exclude' and 'include'.")
    return chosen
