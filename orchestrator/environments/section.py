"""The matrix's `environment` section, rendered and checked for one cell."""

import re
import shlex
from collections.abc import Sequence

from orchestrator.catalog.target_list import TargetList
from orchestrator.environments.jinja import reads, render_value, sandbox
from orchestrator.errors import InputError
from orchestrator.matrix.model import Cell, EnvironmentSection, Located
from orchestrator.support.redaction import url_secrets, without_credentials


def variables(section: EnvironmentSection, cell: Cell) -> dict[str, str]:
    """The values of `environment.env`."""
    for name, value in section.env.items():
        if re.search(rf"\$\{{?{name}\b", value.text):
            raise InputError(
                f"{value.where}: ${name} is not expanded here, as values are plain text. "
                f"Use `export {name}=...` in a step, or ENV in a template."
            )
    values = {name: render_value(value, cell) for name, value in section.env.items()}
    for name in ("TORCH_CUDA_ARCH_LIST", "CUDAARCHS"):
        if name in values and (sm := TargetList.parse(cell.axes.get("sm", ""))):
            value = section.env[name]
            given = TargetList.parse(values[name])
            if not (given and given.architectures == sm.architectures) and not reads(sandbox().parse(value.text), "sm"):
                raise InputError(
                    f"{value.where}: {name} is {values[name]!r}, so the cell {cell.label} would not be built for "
                    "its `sm`. Remove the variable, which that axis sets, or make it from {{ sm }}."
                )
    return values


def image_variables(section: EnvironmentSection, cell: Cell) -> dict[str, str]:
    """The variables that a Dockerfile can hold."""
    env = {name: value for name, value in variables(section, cell).items() if not {"\n", "\r"} & set(value)}
    for name, value in env.items():
        if _holds_password(value):
            raise InputError(
                f"{section.env[name].where}: the password in the URL of {name} would be stored in the image. "
                f"Set {name} in your own environment, and list it in `secrets`."
            )
    return env


def pip_arguments(section: EnvironmentSection, cell: Cell) -> tuple[str, ...]:
    """The words of `environment.pip`. An option is split from its value, but a requirement is one, spaces and all."""
    arguments = []
    for entry in packages(section.pip, cell):
        try:
            arguments += shlex.split(entry) if entry.startswith("-") else [entry]
        except ValueError:
            arguments.append(entry)
    return tuple(arguments)


def packages(entries: Sequence[Located], cell: Cell) -> list[str]:
    """Render a list of packages. An entry that renders as nothing is left out, so it can be conditional."""
    texts = []
    for entry in entries:
        text = render_value(entry, cell).strip()
        if text.startswith("-") and not entry.text.lstrip().startswith(("-", "{%")):
            raise InputError(f"{entry.where}: {text!r} is an option, not a package. Check the axis value.")
        if {"\n", "\r"} & set(text):
            raise InputError(f"{entry.where}: {text!r} holds a line break. Give each package its own list entry.")
        if _holds_password(text):
            raise InputError(
                f"{entry.where}: a password in a package's URL would be stored in the image. "
                "Put the index in PIP_EXTRA_INDEX_URL, or install the package in a step, with `secrets`."
            )
        if text:
            texts.append(text)
    return texts


def _holds_password(text: str) -> bool:
    """Whether a URL in it has a secret. A lone name before the @ is a token, except for SSH."""
    text = re.sub(r"ssh://[\w.-]+@", "", text)
    return without_credentials(text) != text or bool(url_secrets(text))
