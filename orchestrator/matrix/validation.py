"""Checks a document against the schema, and words the first fault for a person."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from orchestrator.matrix.messages import listing, nearest, quoted, suggestion
from orchestrator.matrix.model import MEANINGFUL_AXES
from orchestrator.matrix.schema import AxesSchema, EnvironmentSchema, FileSchema, KnownFailureSchema, SourceSchema
from orchestrator.matrix.yaml_file import QUOTE_IT, Document

_KEYS = {
    "": tuple(FileSchema.model_fields),
    "source": tuple(SourceSchema.model_fields),
    "matrix": (*AxesSchema.model_fields, *MEANINGFUL_AXES),
    "environment": tuple(EnvironmentSchema.model_fields),
    "known_failures": tuple(KnownFailureSchema.model_fields),
}
_EXAMPLES = {"when": "{cuda: 12.1}, or {} for every cell", "build": "the command that builds the code"}


def validate(document: Document) -> FileSchema:
    try:
        return FileSchema.model_validate(document.data())
    except ValidationError as error:
        first = first_fault(error)
    route = first["loc"]
    if first["type"] == "string_type" and isinstance(first["input"], dict) and route[0] == "matrix" and len(route) == 3:
        raise document.fault(route[:2], _not_an_axis(str(route[1])))
    raise document.fault(route, _message(first))


def first_fault(error: ValidationError) -> Mapping[str, Any]:
    """A misspelt key also leaves a required one missing, and the spelling is the cause."""
    faults = error.errors(include_url=False)
    return min(faults, key=lambda found: (found["type"] != "extra_forbidden", found["type"] == "missing"))


def _message(found: Mapping[str, Any]) -> str:
    kind, route, value = found["type"], found["loc"], found["input"]
    keys = [step for step in route if isinstance(step, str)]
    if not keys:
        return "this is not a mapping of keys to values. A matrix file needs at least 'build: COMMAND'."
    key = keys[-1]
    subject = f"an entry of {quoted(key)}" if isinstance(route[-1], int) else quoted(key)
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
    return f"unknown key {quoted(key)} here. Move it {f'under {quoted(home)}' if home else 'to the top level'}."


def _not_an_axis(key: str) -> str:
    """A key under `matrix` that holds mappings is more likely a misspelt or misplaced key than an axis."""
    if close := nearest(key, AxesSchema.model_fields):
        return f"unknown key {quoted(key)}. Did you mean {quoted(close)}?"
    if key in _KEYS[""]:
        return _unknown_key(key, section="matrix")
    return f"the axis {quoted(key)} holds a mapping, as only 'exclude' and 'include' may. Quote a value with ': '."
