"""`build`, `check` and `smoke`, and the slips with which a step would not do what it says."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from orchestrator.errors import InputError
from orchestrator.matrix.axes import AXIS_NAME, SOURCE_AXES
from orchestrator.matrix.document import Document
from orchestrator.matrix.folding import lost_line
from orchestrator.matrix.model import STEP_NAMES, Located, Step, variable_name
from orchestrator.matrix.schema import FileSchema
from orchestrator.matrix.scripts import mentions, takes_in_variables, without_comments
from orchestrator.matrix.wording import fault, quoted

_PLACEHOLDER = re.compile(rf"\{{\{{-?\s*(?:matrix\.)?({AXIS_NAME})\s*(?:\|[^{{}}]*|-)?\}}\}}")
_GITHUB_EXPRESSION = re.compile(r"\$\{\{\s*(?:matrix|github|env|secrets|vars|runner|inputs|steps|needs)\.[^{}]*\}\}")
_PREFIX = variable_name("")


def read_steps(document: Document, schema: FileSchema, axes: Collection[str]) -> tuple[Step, ...]:
    steps = tuple(Step(name, tuple(commands)) for name in STEP_NAMES if (commands := getattr(schema, name)))
    for step in steps:
        _refuse_placeholders(document, step, axes)
        _refuse_joined_lines(document, step)
        if not any(without_comments(command).strip() for command in step.commands):
            remedy = "Give it a command" + ("." if step.name == "build" else ", or remove it.")
            raise document.fault((step.name,), f"{quoted(step.name)} holds only comments, so it runs nothing. {remedy}")
    for name in STEP_NAMES:
        if " " in schema.environment.env.get(name, "") and not getattr(schema, name):
            raise document.fault(
                ("environment", "env", name),
                f"{quoted(name)} is a variable here, so it would never run. Move the step to the top level.",
            )
    return steps


def require_smoke_step(document: Document, schema: FileSchema, gpu_axis: str | None) -> None:
    """For the keys that only a smoke step gives a meaning. `gpu_axis` is the place of that axis."""
    if schema.smoke:
        return
    if gpu_axis:
        raise fault(
            gpu_axis,
            "only a 'smoke' step uses a GPU, and there is none, so the axis 'gpu' would try nothing. "
            "Add that step, or use 'sm' to only compile for a GPU.",
        )
    if schema.sanitize:
        raise document.fault(
            ("sanitize",), "'sanitize' checks the 'smoke' step, and there is none. Add that step, or remove the key."
        )


def borrowed_variables(
    document: Document, schema: FileSchema, steps: Collection[Step], axes: Collection[str]
) -> Iterator[Located]:
    """The `MATRIX_` variables that a step reads, and that only a template or a file can give. Others are refused."""
    given = {*map(variable_name, axes), *schema.secrets}
    # A bisect and --only add these axes.
    given |= {variable_name(axis) for axis, kind in SOURCE_AXES.items() if getattr(schema.source, kind)}
    for step in steps:
        found = [(index, mention) for index, command in enumerate(step.commands) for mention in mentions(command)]
        known = given | {mention.name for _, mention in found if mention.may_set}
        for index, mention in found:
            if mention.name in known or not (mention.is_needed or _meant_axis(mention.name, axes)):
                continue
            known.add(mention.name)
            variable = Located(mention.name, document.where_inside((step.name, index), mention.name))
            if not (schema.environment.template or any(map(takes_in_variables, step.commands))):
                raise unknown_variable(variable, axes)
            yield variable


def unknown_variable(variable: Located, axes: Collection[str]) -> InputError:
    name = variable.text
    if meant := _meant_axis(name, axes):
        remedy = f"Did you mean ${{{variable_name(meant)}}}?"
    else:
        axis = quoted(name.removeprefix(_PREFIX).lower())
        remedy = f"Add the axis {axis} under 'matrix', or write ${{{name}:-}} if it may be unset."
    return fault(variable.where, f"no axis gives ${name}, so this step would read nothing. {remedy}")


def _meant_axis(variable: str, axes: Collection[str]) -> str | None:
    """The axis whose variable this is a slip for."""
    by_word = {variable_name(axis).removeprefix(_PREFIX): axis for axis in axes}
    word = re.sub(r"_VERSION$|_$", "", variable.removeprefix(_PREFIX).upper())
    close = get_close_matches(word, by_word, 1, 0.8)
    return by_word[close[0]] if close else None


def _refuse_placeholders(document: Document, step: Step, axes: Collection[str]) -> None:
    spellings = {*axes, *(axis.replace("-", "_") for axis in axes)}
    for index, command in enumerate(step.commands):
        for found in _PLACEHOLDER.finditer(command):
            if found[1] in spellings:
                raise fault(
                    document.where_inside((step.name, index), found[0]),
                    f"steps are not templates, so {quoted(found[0])} would not be filled in. "
                    f"Write ${variable_name(found[1])} instead.",
                )
        if expression := _GITHUB_EXPRESSION.search(without_comments(command)):
            raise fault(
                document.where_inside((step.name, index), expression[0]),
                f"only GitHub Actions fills in {quoted(expression[0])}. "
                "Use a shell variable: an axis's, or one from 'secrets' or 'environment.env'.",
            )


def _refuse_joined_lines(document: Document, step: Step) -> None:
    for index in range(len(step.commands)):
        if join := lost_line(document.joins((step.name, index))):
            if join.is_plain:
                remedy = "Put '|' before the lines if they are a script, or '>' if they are one command."
            else:
                remedy = "Write the step as a '|' block, and end a line with '\\' where its command goes on."
            raise fault(
                f"{document.path}:{join.line}",
                f"YAML joins this line of {quoted(step.name)} to the next with a space, "
                f"so they would not run as written. {remedy}",
            )
