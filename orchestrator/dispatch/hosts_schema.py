"""The shape of a hosts file, and the words for a file that does not have it."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from orchestrator.matrix.document import Document
from orchestrator.matrix.durations import parse_duration
from orchestrator.matrix.schema import Line, Section
from orchestrator.matrix.validation import first_fault
from orchestrator.matrix.wording import quoted, suggestion
from orchestrator.runtimes.api import PATIENCE

MOST_HOSTS = 1000
MOST_JOBS = 1000
URL_FORMS = "Write unix:///PATH, ssh://USER@HOST or tcp://HOST:PORT."

_EXAMPLE = "Write it like `hosts: [{name: big, url: ssh://me@big}]`."
_SWITCH = {"true": True, "yes": True, "false": False, "no": False}
_WANTED = {
    "jobs": f"Give a whole number from 1 to {MOST_JOBS:,}.",
    "insecure": "Give true or false.",
    "timeout": "Give a length of time of up to a day, such as 30s or 2m.",
}


def _not_a_switch(text: str) -> str:
    if text.lower() in _SWITCH:
        raise ValueError(
            "'tls' is not a switch. Name the folder of ca.pem, cert.pem and key.pem, "
            "or write 'insecure: true' for no TLS."
        )
    return text


def _seconds(value: object) -> object:
    """What is not a time of up to a day stays text, which the schema refuses."""
    seconds = parse_duration(value) if isinstance(value, str) else None
    return seconds if seconds and seconds <= 24 * 3600 else value


def _as_hosts(value: object) -> object:
    return [value] if isinstance(value, dict) and "url" in value else value


class HostSchema(Section):
    name: Line = ""
    url: Line
    jobs: Annotated[int, Field(strict=False, ge=1, le=MOST_JOBS)] = 0
    tls: Annotated[Line, AfterValidator(_not_a_switch)] = ""
    insecure: Annotated[bool, BeforeValidator(lambda value: _SWITCH.get(str(value).lower(), value))] = False
    ssh_config: Line = ""
    timeout: Annotated[float, BeforeValidator(_seconds)] = PATIENCE


class _FileSchema(Section):
    hosts: Annotated[list[HostSchema], Field(min_length=1, max_length=MOST_HOSTS), BeforeValidator(_as_hosts)]


def validate_hosts(document: Document) -> list[HostSchema]:
    try:
        return _FileSchema.model_validate(document.data()).hosts
    except ValidationError as error:
        first = first_fault(error)
    raise document.fault(first["loc"], _in_host(first) if len(first["loc"]) > 1 else _in_file(first))


def _in_file(found: Mapping[str, Any]) -> str:
    if not found["loc"]:
        return f"this is not a mapping with the key 'hosts'. {_EXAMPLE}"
    if found["type"] == "extra_forbidden":
        (key,) = found["loc"]
        remedy = "Indent it under a host." if key in HostSchema.model_fields else suggestion(key, ["hosts"])
        remedy += " A key that holds an anchor must start with 'x-'." * isinstance(found["input"], dict)
        return f"unknown key {quoted(key)}. {remedy}"
    if found["type"] == "too_long":
        return f"there are over {MOST_HOSTS:,} hosts. List fewer, or use --ray."
    return f"'hosts' must list at least one host. {_EXAMPLE}"


def _in_host(found: Mapping[str, Any]) -> str:
    kind, key, value = found["type"], found["loc"][-1], found["input"]
    if kind == "model_type":
        return f"a host must be a mapping. {_EXAMPLE}"
    if kind == "extra_forbidden":
        return f"unknown key {quoted(key)}. {suggestion(key, HostSchema.model_fields)}"
    if kind == "missing":
        return f"this host has no 'url'. {URL_FORMS}"
    if kind == "value_error":
        return str(found["ctx"]["error"])
    if key in _WANTED and isinstance(value, str):
        return f"{quoted(key)} is {quoted(value)}. {_WANTED[key]}"
    return f"{quoted(key)} needs one value. Give it one, or remove it."
