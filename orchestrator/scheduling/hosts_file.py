"""Reads the file that `--hosts` names."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import SplitResult, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from orchestrator.errors import InputError
from orchestrator.matrix.messages import quoted, suggestion
from orchestrator.matrix.schema import Line, StrictSchema, first_fault, parse_duration
from orchestrator.matrix.yaml_file import Document, KeyPath
from orchestrator.runtimes.base import HOST_TIMEOUT_SECONDS
from orchestrator.runtimes.docker.connection import Address, Tls
from orchestrator.support.urls import is_loopback

_MAX_HOSTS = 1000
_MAX_JOBS = 1000
_URL_FORMS = "Write unix:///PATH, ssh://USER@HOST or tcp://HOST:PORT."
_EXAMPLE = "Write it like `hosts: [{name: big, url: ssh://me@big}]`."
_SWITCH = {"true": True, "yes": True, "false": False, "no": False}
_SCHEME_OF_KEY = {"tls": "tcp", "insecure": "tcp", "ssh_config": "ssh"}
_WANTED = {
    "jobs": f"Give a whole number from 1 to {_MAX_JOBS:,}.",
    "insecure": "Give true or false.",
    "timeout": "Give a length of time of up to a day, such as 30s or 2m.",
}


@dataclass(frozen=True)
class ListedHost:
    """One host of a hosts file."""

    address: Address
    jobs: int | None = None


def read_hosts(path: Path) -> list[ListedHost]:
    document = Document(path)
    found: dict[str, ListedHost] = {}
    for index, entry in enumerate(_validate(document)):
        host = _HostReader(document, ("hosts", index), entry).read()
        if (name := host.address.name) in found:
            raise document.fault(("hosts", index, "name"), f"two hosts are called {quoted(name)}. Give each a 'name'.")
        found[name] = host
    return list(found.values())


def _not_a_switch(text: str) -> str:
    if text.lower() in _SWITCH:
        raise ValueError(
            "'tls' is not a switch. Name the folder of ca.pem, cert.pem and key.pem, "
            "or write 'insecure: true' for no TLS."
        )
    return text


def _seconds(value: object) -> object:
    """A duration in seconds. What is not one of up to a day stays text, which the schema refuses."""
    seconds = parse_duration(value) if isinstance(value, str) else None
    return seconds if seconds and seconds <= 24 * 3600 else value


def _as_hosts(value: object) -> object:
    return [value] if isinstance(value, dict) and "url" in value else value


class _HostSchema(StrictSchema):
    """The shape of one host in the file."""

    name: Line = ""
    url: Line
    jobs: Annotated[int, Field(strict=False, ge=1, le=_MAX_JOBS)] = 0
    tls: Annotated[Line, AfterValidator(_not_a_switch)] = ""
    insecure: Annotated[bool, BeforeValidator(lambda value: _SWITCH.get(str(value).lower(), value))] = False
    ssh_config: Line = ""
    timeout: Annotated[float, BeforeValidator(_seconds)] = HOST_TIMEOUT_SECONDS


class _HostsSchema(StrictSchema):
    """The shape of the file."""

    hosts: Annotated[list[_HostSchema], Field(min_length=1, max_length=_MAX_HOSTS), BeforeValidator(_as_hosts)]


def _validate(document: Document) -> list[_HostSchema]:
    try:
        return _HostsSchema.model_validate(document.data()).hosts
    except ValidationError as error:
        first = first_fault(error)
    raise document.fault(first["loc"], _host_message(first) if len(first["loc"]) > 1 else _file_message(first))


def _file_message(found: Mapping[str, Any]) -> str:
    if not found["loc"]:
        return f"this is not a mapping with the key 'hosts'. {_EXAMPLE}"
    if found["type"] == "extra_forbidden":
        (key,) = found["loc"]
        remedy = "Indent it under a host." if key in _HostSchema.model_fields else suggestion(key, ["hosts"])
        if isinstance(found["input"], dict):
            remedy += " A key that holds an anchor must start with 'x-'."
        return f"unknown key {quoted(key)}. {remedy}"
    if found["type"] == "too_long":
        return f"there are over {_MAX_HOSTS:,} hosts. List fewer, or use --ray."
    return f"'hosts' must list at least one host. {_EXAMPLE}"


def _host_message(found: Mapping[str, Any]) -> str:
    kind, key, value = found["type"], found["loc"][-1], found["input"]
    if kind == "model_type":
        return f"a host must be a mapping. {_EXAMPLE}"
    if kind == "extra_forbidden":
        return f"unknown key {quoted(key)}. {suggestion(key, _HostSchema.model_fields)}"
    if kind == "missing":
        return f"this host has no 'url'. {_URL_FORMS}"
    if kind == "value_error":
        return str(found["ctx"]["error"])
    if key in _WANTED and isinstance(value, str):
        return f"{quoted(key)} is {quoted(value)}. {_WANTED[key]}"
    return f"{quoted(key)} needs one value. Give it one, or remove it."


class _HostReader:
    """Checks one entry of the file beyond its shape, and makes its `ListedHost`."""

    def __init__(self, document: Document, key_path: KeyPath, given: _HostSchema) -> None:
        self._document, self._key_path, self._given = document, key_path, given

    def read(self) -> ListedHost:
        url, given = self._url(), self._given
        for key, scheme in _SCHEME_OF_KEY.items():
            if key in given.model_fields_set and url.scheme != scheme:
                raise self._fault(key, f"{quoted(key)} is only for a {scheme}:// URL. Remove it.")
        address = Address(
            f"unix://{self._path(given.url.partition('://')[2])}" if url.scheme == "unix" else url.geturl(),
            given.name or url.hostname or "local",
            self._tls(url) if url.scheme == "tcp" else None,
            self._existing("ssh_config", self._path(given.ssh_config)) if given.ssh_config else None,
            given.timeout,
        )
        return ListedHost(address, given.jobs or None)

    def _url(self) -> SplitResult:
        text = self._given.url
        try:
            url = urlsplit(text)
            is_whole = url.path if url.scheme == "unix" else url.port != 0 and url.hostname
        except ValueError:
            is_whole = None
        if not is_whole or url.scheme not in ("unix", "ssh", "tcp") or "://" not in text:
            raise self._fault("url", f"{quoted(text)} is not an engine's URL. {_URL_FORMS}")
        if url.scheme == "unix" and url.netloc in ("var", "run") and not self._path(url.netloc).exists():
            raise self._fault("url", f"this path lacks its first slash. Write unix:///{url.netloc}{url.path}.")
        if url.scheme != "unix" and url.password is not None:
            raise self._fault("url", "the URL holds a password. Use an SSH key, or TLS certificates.")
        if url.scheme != "unix" and not re.fullmatch(r"(\w[\w.@+-]*@)?[\w\[][\w.:%\]-]*", url.netloc):
            raise self._fault("url", f"{quoted(url.netloc)} is not a user and a host name. {_URL_FORMS}")
        return url

    def _tls(self, url: SplitResult) -> Tls | None:
        if self._given.insecure:
            if self._given.tls:
                raise self._fault("insecure", "'insecure' means no TLS at all. Remove it, or 'tls'.")
            return None
        if folder := self._given.tls or os.environ.get("DOCKER_CERT_PATH"):
            base = self._path(folder) if self._given.tls else Path(folder)
            ca, certificate, key = (str(self._existing("tls", base / f"{name}.pem")) for name in ("ca", "cert", "key"))
            return Tls(ca, (certificate, key))
        if is_loopback(str(url.hostname)):
            return None
        raise self._fault(
            "url",
            f"plain TCP would give anyone on the network root on {url.hostname}. Use ssh://, or add 'tls: FOLDER' "
            "for the folder of ca.pem, cert.pem and key.pem. If you do want plain TCP, add 'insecure: true'.",
        )

    def _path(self, text: str) -> Path:
        return self._document.path.absolute().parent / os.path.expanduser(text)

    def _existing(self, key: str, path: Path) -> Path:
        if not os.path.isfile(path):
            raise self._fault(key, f"there is no file {quoted(str(path))}. A path is relative to this file.")
        return path

    def _fault(self, key: str, message: str) -> InputError:
        return self._document.fault((*self._key_path, key), message)
