"""The sandbox in which `environment` values and Dockerfile templates see a cell's axes."""

import re
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from orchestrator.axes.jetpack import is_l4t
from orchestrator.axes.registry import as_version
from orchestrator.errors import InputError
from orchestrator.matrix.model import Axes, Cell, Located

# A comparison with a number this high is with sm_20 and up, or with a release of L4T.
_OTHER_NUMBERING = re.compile(r"(?<![\d.])(?:[2-9]\d|\d{3})")


def sandbox(**options: Any) -> ImmutableSandboxedEnvironment:
    environment = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True, **options)
    environment.tests["version"] = _is_version
    return environment


def variables(axes: Axes) -> dict[str, object]:
    """What a template sees of a cell: each axis by its name, and all of them as `axes`."""
    values = {name: _AxisValue(value) for name, value in axes.items()}
    for name, value in values.items():
        value.axis = name
    return {"axes": values, **{name.replace("-", "_"): value for name, value in values.items()}}


def render_value(value: Located, cell: Cell) -> str:
    if "{" not in value.text:
        return value.text
    try:
        words = _words(value.text)  # cells that agree on the axes among these share one rendering
        read = (pair for pair in cell.axes.items() if "axes" in words or pair[0].replace("-", "_") in words)
        return _render(value.text, tuple(read))
    except Exception as error:  # an expression can raise anything
        raise template_error(value.where, error, cell) from None


def reads(tree: nodes.Template, axis: str) -> bool:
    """Whether a template reads an axis, as `sm`, `axes.sm` or `axes["sm"]`."""
    names = [node for node in tree.find_all(nodes.Name) if node.name == axis]
    keys = [node.arg for node in tree.find_all(nodes.Getitem)]
    keys += [argument for call in tree.find_all(nodes.Call) for argument in call.args[:1]]
    return (
        (bool(names) and all(node.ctx == "load" for node in names))
        or any(node.attr == axis for node in tree.find_all(nodes.Getattr))
        or any(isinstance(key, nodes.Const) and key.value == axis for key in keys)
    )


def template_error(where: str, error: Exception, cell: Cell) -> InputError:
    if isinstance(error, jinja2.TemplateSyntaxError):
        return InputError(f"{where}: {str(error.message).rstrip('.')}. Mend the Jinja syntax.")
    if isinstance(error, jinja2.UndefinedError):
        return InputError(
            f"{where}: {error.message} in the cell {cell.label}. "
            "Give every cell that axis, or test it with `is defined`."
        )
    cause = str(error).rstrip(".")
    return InputError(f"{where}: the template fails for the cell {cell.label}: {cause}. Mend the expression.")


class _AxisValue(str):
    """An axis value that knows its axis, which decides how it is read as a version."""

    axis = ""


def _is_version(value: object, wanted: str) -> bool:
    """The Jinja test in `cuda is version('>=12.1,<13')`. A bare version matches itself and its updates."""
    try:
        specifier = SpecifierSet(f"=={wanted}.*" if str(wanted)[:1].isdigit() else wanted)
        if isinstance(value, _AxisValue) and value.axis == "cuda" and as_version("cuda", value) == "cpu":
            return False  # as it is in no range
        return specifier.contains(Version(_numbered_like(value, wanted)), prereleases=True)
    except InvalidSpecifier:
        raise ValueError(f"{wanted!r} is not a comparison such as '>=12.1'") from None
    except InvalidVersion:
        raise ValueError(f"{str(value)!r} is not a version") from None


def _numbered_like(value: object, wanted: str) -> str:
    """The value as a version, in the numbering that `wanted` uses."""
    axis = value.axis if isinstance(value, _AxisValue) else ""
    is_high = bool(_OTHER_NUMBERING.search(str(wanted)))
    if axis == "jetpack" and is_l4t(str(value)) != is_high:
        raise ValueError(f"one of {value!r} and {wanted!r} is a JetPack and the other a release of L4T")
    version = as_version(axis, str(value))
    return version.replace(".", "") if axis == "sm" and is_high else version


@lru_cache(maxsize=4096)
def _render(text: str, axes: tuple[tuple[str, str], ...]) -> str:
    return _compile(text).render(variables(dict(axes)))


@lru_cache(maxsize=1024)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))


@lru_cache(maxsize=1024)
def _compile(text: str) -> jinja2.Template:
    return sandbox().from_string(text)
