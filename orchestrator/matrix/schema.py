"""The shape of a matrix file, and the message for a file that does not have it.

A validator's message ends up in front of the user, after the file and line. An optional key has an empty default and
does not accept None, so a key typed with no value is refused.
"""

import json
import math
import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from orchestrator.axes.registry import AXES
from orchestrator.matrix.messages import listing, nearest, quoted, suggestion
from orchestrator.matrix.model import CONTROL_CHARACTER, DEFAULT_TIMEOUT, SANITIZERS, STEP_NAMES, variable_name
from orchestrator.matrix.yaml_file import QUOTE_IT, Document

_NUMBER = r"([0-9]+(?:\.[0-9]+)?)"
_DURATION = re.compile(rf"(?:{_NUMBER} ?h ?)?(?:{_NUMBER} ?m ?)?(?:{_NUMBER} ?s)?")
T = TypeVar("T")
TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_EXAMPLES = {"when": "{cuda: 12.1}, or {} for every cell", "build": "the command that builds the code"}


def parse_duration(text: str) -> float | None:
    """The seconds in `90s`, `1h30m`, `1.5h` or a bare number; None unless it is a positive time."""
    found = _DURATION.fullmatch(text + "s" if re.fullmatch(_NUMBER, text) else text)
    if not found:
        return None
    hours, minutes, seconds = (float(part or 0) for part in found.groups())
    total = hours * 3600 + minutes * 60 + seconds
    return total if 0 < total < math.inf else None


def _as_list(value: object) -> object:
    return value if value is None or isinstance(value, list) else [value]


def _one_line(text: str) -> str:
    if CONTROL_CHARACTER.search(text):
        raise ValueError("this value holds a line break or another control character. Write it on one line.")
    return text


def _variable(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        shown = name.partition("=")[0] + "=..." if "=" in name else name  # what follows may be a secret
        raise ValueError(f"{quoted(shown)} is not a variable name. Use letters, digits and '_', with no digit first.")
    return name


def _not_reserved(name: str) -> str:
    if name.startswith(prefix := variable_name("")):
        raise ValueError(f"{quoted(name)} starts with {prefix}, which is kept for axes. Rename it, or make it an axis.")
    return name


def _project_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", name):
        raise ValueError(
            f"{quoted(name)} is not a project name. Give the name alone, and versions in a 'release' axis."
        )
    return name


def _one_of(choices: Collection[str], problem: str) -> AfterValidator:
    def check(name: str) -> str:
        if name not in choices:
            raise ValueError(f"{problem} {quoted(name)}. {suggestion(name, choices)}")
        return name

    return AfterValidator(check)


def _truth(value: object) -> bool:
    if (word := str(value).lower()) not in TRUTHS:
        raise ValueError("this value is neither true nor false. Write one of those.")
    return TRUTHS[word]


def _seconds(value: object) -> float:
    seconds = parse_duration(value) if isinstance(value, str) else None
    if seconds is None:
        raise ValueError("'timeout' is not a positive length of time. Write it like 90s, 30m, 2h or 1h30m.")
    return seconds


Many = Annotated[list[T], BeforeValidator(_as_list)]
Text = Annotated[str, Field(pattern=r"\S")]
Line = Annotated[Text, AfterValidator(_one_line)]
Variable = Annotated[str, AfterValidator(_variable)]
Values = Annotated[list[str], Field(min_length=1), BeforeValidator(_as_list)]
Commands = Annotated[list[Text], Field(min_length=1), BeforeValidator(_as_list)]


class StrictSchema(BaseModel):
    """A mapping with fixed keys. A subclass has a comment, as its docstring would go into the JSON Schema."""

    model_config = ConfigDict(extra="forbid", strict=True)


class SourceSchema(StrictSchema):
    # The `source` key.
    git: Line = Field(default="", description="A repository: a URL, or a path relative to this file.")
    path: Line = Field(default="", description="A folder, taken as it is now.")
    pypi: Annotated[str, AfterValidator(_project_name)] = Field(
        default="", description="A project on PyPI. The `release` axis chooses its source releases."
    )
    paths: Many[Line] = Field(default=[], description="Only these parts of the source are copied.")

    @model_validator(mode="after")
    def _has_one_origin(self) -> "SourceSchema":
        given = [key for key in ("git", "path", "pypi") if key in self.model_fields_set]
        if len(given) != 1:
            raise ValueError(f"'source' has {listing(given) or 'no origin'}. Give exactly one of git, path and pypi.")
        return self


class AxesSchema(StrictSchema):
    """Every key but `exclude` and `include` is an axis."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Values] = Field(init=False)

    exclude: Many[Annotated[dict[str, Values], Field(min_length=1)]] = Field(
        default=[], description="Cells to leave out. A partial match is enough."
    )
    include: Many[dict[str, Values]] = Field(default=[], description="Cells to add. A list in an entry expands.")


class EnvironmentSchema(StrictSchema):
    # The `environment` key.
    template: Line = Field(default="", description="A Dockerfile template, which may extend a shipped one.")
    apt: Many[Text] = Field(default=[], description="Packages to install with apt. Needs an `image` or `jetpack`.")
    yum: Many[Text] = Field(default=[], description="Packages to install with yum or dnf. Needs an `image`.")
    conda: Many[Text] = Field(default=[], description="Packages to install from conda-forge.")
    pip: Many[Text] = Field(default=[], description="Packages to install with pip.")
    env: dict[Annotated[Variable, AfterValidator(_not_reserved)], str] = Field(
        default={}, description="Variables to set. No name may start with MATRIX_."
    )


class KnownFailureSchema(StrictSchema):
    # An entry of `known_failures`.
    when: dict[str, Values] = Field(description="The cells that fail: axes and their values, or {} for every cell.")
    log_contains: Text = Field(default="", description="Text that the log must hold.")
    stage: Annotated[str, _one_of(STEP_NAMES, "unknown stage")] = Field(
        default="", description="The step that must be the one to fail: build, check or smoke."
    )


class FileSchema(StrictSchema):
    # The whole file.
    name: Line = Field(default="", description="The title of the results. Default: the file's name.")
    source: SourceSchema = Field(
        default=SourceSchema.model_construct(), description="The code under test: exactly one of git, path and pypi."
    )
    matrix: AxesSchema = Field(
        default=AxesSchema(), description="The axes. The cells are their product, less `exclude`, plus `include`."
    )
    environment: EnvironmentSchema = Field(
        default=EnvironmentSchema(), description="What to add to each cell. Values see the axes as Jinja variables."
    )
    catalog: Line = Field(default="", description="A file that adds to the catalog of versions.")
    secrets: Many[Variable] = Field(default=[], description="Names of your environment variables that steps may see.")
    draft: Annotated[bool, BeforeValidator(_truth)] = Field(
        default=False, description="true while the steps are as `init` wrote them: what they may break is an error."
    )
    untrusted: Annotated[bool, BeforeValidator(_truth)] = Field(
        default=False, description="true for a stranger's commands or code: the cells get nothing private of yours."
    )
    files: Many[Line] = Field(
        default=[], description="Files or folders beside this file, to copy into the work folder."
    )
    patches: Many[Line] = Field(
        default=[], description="Patch files beside this file. Each is applied to every cell's source that it fits."
    )
    build: Commands = Field(description="Builds the code: a script, or a list of commands.")
    artifacts: Many[Line] = Field(
        default=[], description="Files to keep after the build, as patterns. Wheels are installed before `check`."
    )
    check: Commands = Field(default=[], description="Tests the build with no GPU: a script, or a list of commands.")
    smoke: Commands = Field(default=[], description="Tests the build on a GPU: a script, or a list of commands.")
    compiles_cuda: Annotated[bool, BeforeValidator(_truth)] = Field(
        default=True, description="false for a build that is meant to compile no CUDA: a host-only or a JIT project."
    )
    gpu_in_build: Annotated[bool, BeforeValidator(_truth)] = Field(
        default=False, description="true for a build that asks whether there is a GPU, or which one."
    )
    sanitize: Annotated[str, _one_of(SANITIZERS, "compute-sanitizer has no tool")] = Field(
        default="", description="A tool of compute-sanitizer to run the smoke step under, such as memcheck."
    )
    timeout: Annotated[float, BeforeValidator(_seconds)] = Field(
        default=DEFAULT_TIMEOUT, description="The time allowed for each step: 90s, 30m or 1h30m. Default: 6h."
    )
    known_failures: Many[KnownFailureSchema] = Field(
        default=[], description="Failures that you expect. The first match wins."
    )


# The keys of each section.
_KEYS = {
    "": tuple(FileSchema.model_fields),
    "source": tuple(SourceSchema.model_fields),
    "matrix": (*AxesSchema.model_fields, *AXES),
    "environment": tuple(EnvironmentSchema.model_fields),
    "known_failures": tuple(KnownFailureSchema.model_fields),
}
_SETTINGS = (*_KEYS[""], *_KEYS["environment"])


def validate(document: Document) -> FileSchema:
    """Check a document against the schema. Raises `InputError` for its first fault."""
    try:
        return FileSchema.model_validate(document.data())
    except ValidationError as error:
        first = first_fault(error)
    match first:
        case {"loc": ("matrix", key, _), "type": "string_type", "input": dict()}:
            raise document.fault(("matrix", key), _not_an_axis(key))
        case {"loc": ("matrix", "include" | "exclude", int(), str(key), *_), "input": dict()} if key in _SETTINGS:
            raise document.fault(first["loc"][:4], _not_for_one_cell(key))
    raise document.fault(first["loc"], _message(first))


def first_fault(error: ValidationError) -> Mapping[str, Any]:
    """The fault to report. A misspelt key also leaves a required one missing, and the spelling is the cause."""
    faults = error.errors(include_url=False)
    return min(faults, key=lambda found: (found["type"] != "extra_forbidden", found["type"] == "missing"))


def _message(found: Mapping[str, Any]) -> str:
    kind, location, value = found["type"], found["loc"], found["input"]
    keys = [step for step in location if isinstance(step, str)]
    if not keys:
        return "this is not a mapping of keys to values. A matrix file needs at least 'build: COMMAND'."
    key = keys[-1]
    subject = f"an entry of {quoted(key)}" if isinstance(location[-1], int) else quoted(key)
    if kind == "extra_forbidden":
        return _unknown_key(key, section=keys[0] if len(keys) > 1 else "")
    if kind == "missing":
        return f"the key {subject} is missing. Add it, with {_EXAMPLES[key]}."
    if value is None and ":" in key:
        return f"{subject} has no value. Put a space after the ':'."
    if value is None or kind in ("too_short", "string_pattern_mismatch"):
        return f"{subject} is empty. Give it a value{'' if key in _EXAMPLES else ', or remove it'}."
    if kind == "value_error":
        return str(found["ctx"]["error"])
    if kind == "string_type" and isinstance(value, dict):
        return f"YAML reads {subject} as a mapping, because of a ': ' or braces in it. {QUOTE_IT}"
    if kind == "string_type":
        return f"{subject} must be text, not a list. Remove the brackets or the '-'; if they are part of it, quote it."
    if kind == "model_type":
        return f"{subject} must be a mapping. Write 'key: value' pairs, with keys among {listing(_KEYS[key])}."
    if kind == "dict_type":
        return f"{subject} must be a mapping. Write 'name: value' pairs, with a space after each ':'."
    return f"{subject} is not valid ({found['msg']}). Correct it."


def _unknown_key(key: str, section: str) -> str:
    home = next((name for name, keys in _KEYS.items() if key in keys), None)
    if home is None:
        return f"unknown key {quoted(key)}. {suggestion(key, _KEYS[section])}"
    where = f"under {quoted(home)}" if home else "to the top level"
    return f"unknown key {quoted(key)} here. Move it {where}."


def _not_an_axis(key: str) -> str:
    """Explain a key under `matrix` that holds mappings: it is more likely misspelt or misplaced than an axis."""
    if close := nearest(key, AxesSchema.model_fields):
        return f"unknown key {quoted(key)}. Did you mean {quoted(close)}?"
    if key in _KEYS[""]:
        return _unknown_key(key, section="matrix")
    return f"the axis {quoted(key)} holds a mapping, as only 'exclude' and 'include' may. Quote a value with ': '."


def _not_for_one_cell(key: str) -> str:
    return (
        f"{quoted(key)} cannot be set for one cell: this entry takes only axis values. Give it an axis of your own, "
        "such as 'flags: -O3', and read that as $MATRIX_FLAGS in a step, or as \"{{ flags }}\" under 'environment'."
    )


def json_schema() -> str:
    """The shape as a JSON Schema, for editors. Rules across keys are left to the loader."""
    schema = FileSchema.model_json_schema(schema_generator=_AsEditorsRead)
    axes = schema["$defs"]["AxesSchema"]
    values = axes["additionalProperties"]
    axes["properties"] |= {name: {"description": axis.description, **values} for name, axis in AXES.items()}
    values["description"] = "An axis of your own. Steps see it as $MATRIX_<AXIS>, and something must read it."
    keys = schema["properties"]
    keys["sanitize"] = {"description": keys["sanitize"]["description"], "enum": list(SANITIZERS)}
    for switch in ("compiles_cuda", "gpu_in_build", "draft", "untrusted"):
        keys[switch] = {"description": keys[switch]["description"], "enum": [True, False, *TRUTHS]}
    schema["dependentRequired"] = {"sanitize": ["smoke"]}
    schema["patternProperties"] = {"^x-": {"description": "Ignored: a home for YAML anchors."}}
    heading = {"$schema": _AsEditorsRead.schema_dialect, "title": "cudamatrix matrix file"}
    return json.dumps(heading | schema | heading, indent=2)


class _AsEditorsRead(GenerateJsonSchema):
    """Makes a schema for editors. They see `12.4`, `true` and `~` as other types, where the loader sees text."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean", "null"]}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        """A length of time."""
        return {"type": ["string", "number"]}

    def list_schema(self, schema: core_schema.ListSchema) -> JsonSchemaValue:
        """A lone value will do for any list."""
        listed = super().list_schema(schema)
        return {"anyOf": [listed["items"], listed]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """An empty default means that the key is left out, so an editor must not offer it."""
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: object) -> bool:
        return False
