"""Reads the file that `--hosts` names."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from orchestrator.dispatch.hosts_schema import URL_FORMS, HostSchema, validate_hosts
from orchestrator.errors import InputError
from orchestrator.matrix.document import Document, Route
from orchestrator.matrix.wording import quoted
from orchestrator.runtimes.docker.address import Address, Tls
from orchestrator.support.addresses import is_loopback

_SCHEME_OF_KEY = {"tls": "tcp", "insecure": "tcp", "ssh_config": "ssh"}


@dataclass(frozen=True)
class Listed:
    address: Address
    jobs: int | None = None


def read_hosts(path: Path) -> list[Listed]:
    document = Document.read(path)
    found: dict[str, Listed] = {}
    for index, entry in enumerate(validate_hosts(document)):
        host = _Entry(document, ("hosts", index), entry).read()
        if (name := host.address.name) in found:
            raise document.fault(("hosts", index, "name"), f"two hosts are called {quoted(name)}. Give each a 'name'.")
        found[name] = host
    return list(found.values())


class _Entry:
    def __init__(self, document: Document, route: Route, given: HostSchema) -> None:
        self._document, self._route, self._given = document, route, given

    def read(self) -> Listed:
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
        return Listed(address, given.jobs or None)

    def _url(self) -> SplitResult:
        text = self._given.url
        try:
            url = urlsplit(text)
            is_whole = url.path if url.scheme == "unix" else url.port != 0 and url.hostname
        except ValueError:
            is_whole = None
        if not is_whole or url.scheme not in ("unix", "ssh", "tcp") or "://" not in text:
            raise self._fault("url", f"{quoted(text)} is not an engine's URL. {URL_FORMS}")
        if url.scheme == "unix" and url.netloc in ("var", "run") and not self._path(url.netloc).exists():
            raise self._fault("url", f"this path lacks its first slash. Write unix:///{url.netloc}{url.path}.")
        if url.scheme != "unix" and url.password is not None:
            raise self._fault("url", "the URL holds a password. Use an SSH key, or TLS certificates.")
        if url.scheme != "unix" and not re.fullmatch(r"(\w[\w.@+-]*@)?[\w\[][\w.:%\]-]*", url.netloc):
            raise self._fault("url", f"{quoted(url.netloc)} is not a user and a host name. {URL_FORMS}")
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
        return self._document.fault((*self._route, key), message)
