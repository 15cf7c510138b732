"""Reads `build`, `check` and `smoke`, and refuses the slips with which a step would not do what it says."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from orchestrator.errors import InputError
from orchestrator.matrix.axes import AXIS_NAME, SOURCE_AXES, Listed
from orchestrator.matrix.messages import fault, quoted
from orchestrator.matrix.model import STEP_NAMES, Located, Step, variable_name
from orchestrator.matrix.schema import FileSchema
from orchestrator.matrix.scripts import mentions, takes_in_variables, without_comments
from orchestrator.matrix.yaml_file import Document, Join

_PLACEHOLDER = re.compile(rf"\{{\{{-?\s*(?:matrix\.)?({AXIS_NAME})\s*(?:\|[^{{}}]*|-)?\}}\}}")
_GITHUB_EXPRESSION = re.compile(r"\$\{\{\s*(?:matrix|github|env|secrets|vars|runner|inputs|steps|needs)\.[^{}]*\}\}")
_PREFIX = variable_name("")

# For telling whether two lines that YAML has joined are one command or two.
_ENDS_OPEN = re.compile(r"(?:[;&|({]|(?:^|;)\s*(?:then|do|else))$")
_CONTINUES = re.compile(r"--?\w|-- |&&|[|;)]|\d?[<>]")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_SEPARATOR = re.compile(r"&&|[;|]")
_PREAMBLE = re.compile(r"^\s*(?:(?:\w+=\S*|sudo)\s+)*")

# Commands that never take another command as their arguments.
_BUILT_IN = re.compile(r"echo|printf|cd|export|set|unset|source|true|false|:|exit|test|\[\[?|mkdir")
_TOOL = re.compile(
    r"c?make|ctest|ninja|meson|nvcc|gcc|g\+\+|cc|c\+\+|python[\d.]*|pip3?|pytest|git|cudamatrix-smoke|nvidia-smi"
    r"|apt|apt-get|yum|dnf|wget|curl|tar|unzip|ls|cp|mv|rm|ln|cat|sed|grep|chmod|touch|patch|diff|df"
)
# Commands that are no use as the arguments of any other.
_ONLY_FIRST = re.compile(r"echo|printf|cd|export|unset|exit|\[\[?")
# A tool's name may also be a package or a target, but not with one of these after it.
_TOOL_ARGUMENT = re.compile(r"-.*|install|build|test|check|all|\.{1,2}|.*\.(?:py|cu|c|cc|cpp)")
_OPTION_THAT_MAY_TAKE_A_VALUE = re.compile(r"-[A-Za-z-]+")

# Of a longer command, only this much of each end is looked at.
_MAX_END_LENGTH = 500


def read_steps(document: Document, schema: FileSchema, listed: Listed, axes: Collection[str]) -> tuple[Step, ...]:
    steps = tuple(Step(name, tuple(commands)) for name in STEP_NAMES if (commands := getattr(schema, name)))
    for step in steps:
        _refuse_placeholders(document, step, axes)
        _refuse_joined_lines(document, step)
        if not any(without_comments(command).strip() for command in step.commands):
            remedy = "Give it a command." if step.name == "build" else "Give it a command, or remove it."
            raise document.fault((step.name,), f"{quoted(step.name)} holds only comments, so it runs nothing. {remedy}")
    for name in STEP_NAMES:
        if " " in schema.environment.env.get(name, "") and not getattr(schema, name):
            raise document.fault(
                ("environment", "env", name),
                f"{quoted(name)} is a variable here, so it would never run. Move the step to the top level.",
            )
    if "gpu" in listed.declared and not schema.smoke:
        raise fault(
            listed.declared["gpu"],
            "only a 'smoke' step uses a GPU, and there is none, so the axis 'gpu' would try nothing. "
            "Add that step, or use 'sm' to only compile for a GPU.",
        )
    if schema.sanitize and not schema.smoke:
        raise document.fault(
            ("sanitize",), "'sanitize' checks the 'smoke' step, and there is none. Add that step, or remove the key."
        )
    return steps


def undefined_variables(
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
        if join := _lost_line(document.joins((step.name, index))):
            if join.is_plain:
                remedy = "Put '|' before the lines if they are a script, or '>' if they are one command."
            else:
                remedy = "Write the step as a '|' block, and end a line with '\\' where its command goes on."
            raise fault(
                f"{document.path}:{join.line}",
                f"YAML joins this line of {quoted(step.name)} to the next with a space, "
                f"so they would not run as written. {remedy}",
            )


def _lost_line(joins: Sequence[Join]) -> Join | None:
    """The first join after which a command would become the arguments of another, as when a script lacks its `|`.

    With `>` or quotes the lines are said to be one command, which is doubted only on clear evidence.
    """
    is_by_hand = not all(join.is_wrapped for join in joins)
    joined_lines = {join.line for join in joins}
    command = ""
    for join in joins:
        before = join.before.strip()
        so_far = f"{command} {before}" if join.line - 1 in joined_lines else before
        command = _SEPARATOR.split(_QUOTED.sub("_", so_far))[-1]
        if len(command) > 2 * _MAX_END_LENGTH:
            command = f"{command[:_MAX_END_LENGTH]} {command[-_MAX_END_LENGTH:]}"
        if is_by_hand and (before.endswith("\\") or without_comments(before) != before):
            return join
        if _ENDS_OPEN.search(before) or _CONTINUES.match(join.after):
            continue
        if _starts_a_command(command, join.after) or (join.is_plain and is_by_hand):
            return join
    return None


def _starts_a_command(command: str, line: str) -> bool:
    """Whether `line` is clearly not more arguments of `command`."""
    so_far, words = _PREAMBLE.sub("", command).split(), _PREAMBLE.sub("", line).split()
    if not (so_far and words) or command.count('"') % 2 or command.count("'") % 2:
        return False
    first = so_far[0]
    word, *arguments = words
    is_known = bool(_BUILT_IN.fullmatch(word) or _TOOL.fullmatch(word) or word in ("sh", "bash"))
    if _BUILT_IN.fullmatch(first):
        return is_known or (word.startswith("./") and first != "mkdir")
    if _OPTION_THAT_MAY_TAKE_A_VALUE.fullmatch(so_far[-1]) and so_far[-1] not in ("-j", "-q", "-v"):
        return False
    if not _TOOL.fullmatch(first):  # it may be one that runs another, as `timeout` does
        return bool(_ONLY_FIRST.fullmatch(word)) or (word == first and "=" not in first)
    if word.startswith("./"):
        return first == "make" or word[2:] in so_far or word in so_far
    if word == "test":
        return bool(arguments) and first not in ("make", "ninja", "cmake", "pytest")
    if "install" in so_far and not _BUILT_IN.fullmatch(word):
        return is_known and bool(arguments) and bool(_TOOL_ARGUMENT.fullmatch(arguments[0]))
    return is_known
