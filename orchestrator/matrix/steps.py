"""`build`, `check` and `smoke`."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from orchestrator.matrix.axes import AXIS_NAME
from orchestrator.matrix.document import Document
from orchestrator.matrix.model import STEP_NAMES, Step, variable_name
from orchestrator.matrix.schema import FileSchema
from orchestrator.matrix.wording import fault, quoted

_PLACEHOLDER = re.compile(rf"\{{\{{-?\s*(?:matrix\.)?({AXIS_NAME})\s*(?:\|[^{{}}]*|-)?\}}\}}")


def read_steps(document: Document, schema: FileSchema, axes: Collection[str]) -> tuple[Step, ...]:
    steps = tuple(Step(name, tuple(commands)) for name in STEP_NAMES if (commands := getattr(schema, name)))
    spellings = {*axes, *(axis.replace("-", "_") for axis in axes)}
    for step in steps:
        for index, command in enumerate(step.commands):
            for found in _PLACEHOLDER.finditer(command):
                if found[1] in spellings:
                    raise fault(
                        document.where_inside((step.name, index), found[0]),
                        f"steps are not templates, so {quoted(found[0])} would not be filled in. "
                        f"Write ${variable_name(found[1])} instead.",
                    )
    return steps


def doubtful_commands(document: Document, steps: Iterable[Step]) -> Iterator[str]:
    """A script that lacks its `|` runs as one command, which may well succeed."""
    for step in steps:
        for route in ((step.name, index) for index in range(len(step.commands))):
            if document.is_folded(route):
                yield (
                    f"{Path(document.where(route)).name}: YAML joins these lines of {quoted(step.name)} into one "
                    "command. Put '|' before them if they are several, or '>' if they are one."
                )
