"""Reaches an engine on a Unix socket, over TCP and TLS, or through the `ssh` program.

We open the connections ourselves: the SDK's SSH transports read little of the user's config, or cannot be interrupted.
"""

import atexit
import os
import pwd
import re
import shlex
import socket
import ssl
import struct
import subprocess
import tempfile
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import docker
import urllib3
from docker.constants import MINIMUM_DOCKER_API_VERSION
from docker.context import ContextAPI
from docker.errors import DockerException
from docker.transport.basehttpadapter import BaseHTTPAdapter
from docker.utils import kwargs_from_env

from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.base import HOST_TIMEOUT_SECONDS
from orchestrator.runtimes.docker import podman
from orchestrator.support.files import read_or_empty, remove_tree
from orchestrator.support.redaction import without_credentials

# No link to this machine's engine can be cut, so silence only means that it is busy.
_NEAR_TIMEOUT = 3600.0
_CONNECT_SECONDS = 10
_BEAT_SECONDS = 2
_KEPT_CONNECTIONS = 4  # sshd allows ten on one login, and each running command takes another


@dataclass(frozen=True)
class Tls:
    """The certificates for an engine."""

    ca: str | None  # with none, the system's authorities are trusted
    certificate: tuple[str, str] | None
    verify: bool = True


@dataclass(frozen=True)
class Address:
    """Where an engine is, and what proves that it is the right one."""

    url: str
    name: str = ""  # replaces the engine's own
    tls: Tls | None = None
    ssh_config: Path | None = None
    timeout: float = HOST_TIMEOUT_SECONDS  # a host that is silent for this long is lost


def callers_address() -> Address:
    """The engine that the `docker` command would use, or else Podman."""
    try:
        given = kwargs_from_env()
        if "base_url" not in given:
            name = os.environ.get("DOCKER_CONTEXT")
            context = ContextAPI.get_context(name)
            if not context:
                raise DockerException(f"there is no Docker context {name or 'of the configured name'}")
            given = {"base_url": str(context.Host), "tls": context.TLSConfig}
            if context.name == "default" and (path := podman.socket_in_place_of_dockers()):
                given = {"base_url": f"unix://{path}"}
        url = urlsplit(given["base_url"] if "://" in given["base_url"] else f"tcp://{given['base_url']}")
        is_near = url.scheme.endswith("unix")
        if not is_near and (url.scheme not in ("tcp", "http", "https", "ssh") or not url.netloc or url.port == 0):
            raise DockerException(f"{without_credentials(given['base_url'])!r} is not an engine's URL")
    except Exception as error:  # for a damaged context, the SDK raises a bare Exception
        raise InfrastructureError(
            f"No Docker engine answers ({error}).", hint="Check DOCKER_CONTEXT, DOCKER_HOST and DOCKER_CERT_PATH."
        ) from None
    files = given.get("tls")
    tls = Tls(files.ca_cert, files.cert, bool(files.verify)) if files else None
    return Address(given["base_url"], tls=tls, timeout=_NEAR_TIMEOUT if is_near else HOST_TIMEOUT_SECONDS)


class Link:
    """All connections to one engine. When it falls silent they are cut, so that no call waits for ever."""

    def __init__(self, address: Address) -> None:
        self.dialer = _dialer_for(address)
        self.is_down = False
        self.losses = 0  # the times that it went down
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._guard = threading.Lock()  # of `_sockets`
        self._checking = threading.Lock()  # one ping at a time; taken before `_guard`
        self._checked = 0.0
        self._closed = threading.Event()
        self.pool = _Pool(self._dial)
        self._pinger = _Pool(self.dialer.dial).client(MINIMUM_DOCKER_API_VERSION, address.timeout)

    def watch(self) -> None:
        """The heartbeat: check the engine until the link is closed."""
        while not self._closed.wait(_BEAT_SECONDS):
            self.check()

    def check(self) -> None:
        """Bring `is_down` up to date. Callers that had to wait share one answer."""
        asked = time.monotonic()
        with self._checking:
            if self._checked > asked or self._closed.is_set():
                return
            answers = self._answers()
            if not answers and not self.is_down:
                self.losses += 1
            self.is_down, self._checked = not answers, time.monotonic()
            if not answers:
                self._cut()

    def close(self) -> None:
        self._closed.set()
        self._cut()

    def _answers(self) -> bool:
        """Ping it, and again after a quick failure, which may be that of an old connection alone."""
        began = time.monotonic()
        for _ in range(2):
            with suppress(Exception):  # each transport has exceptions of its own
                return bool(self._pinger.get(f"{self._pinger.base_url}/_ping", timeout=self._pinger.timeout).ok)
            if time.monotonic() - began > 1:
                break
        return False

    def _dial(self) -> socket.socket:
        if self.is_down:
            raise ConnectionError("it has stopped answering")
        connection = self.dialer.dial()
        with self._guard:
            self._sockets.add(connection)
        return connection

    def _cut(self) -> None:
        with self._guard:
            connections = list(self._sockets)
        for connection in connections:
            with suppress(OSError):  # or a request that is still unsent would arrive when the link is back
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            cut(connection)
        self.dialer.hang_up()


def cut(connection: socket.socket) -> None:
    """Shut a connection down, which wakes a thread that is waiting on it."""
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


class _Dialer(ABC):
    """Opens connections by one kind of transport."""

    @abstractmethod
    def dial(self) -> socket.socket: ...

    @abstractmethod
    def explain(self, cause: str) -> tuple[str, str]:
        """Why no engine answered, and the remedy."""

    def hang_up(self) -> None:  # noqa: B027
        """End whatever outlives a connection."""


def _dialer_for(address: Address) -> _Dialer:
    scheme, _, rest = address.url.rpartition("://")
    if scheme.endswith("unix"):
        return _Unix(f"/{rest.lstrip('/') or 'var/run/docker.sock'}")
    if scheme == "ssh":
        return _Ssh(address)
    default_tls = Tls(None, None) if scheme == "https" else None
    return _Tcp(rest, address.tls or default_tls)


class _Unix(_Dialer):
    """Dials a socket on this machine."""

    def __init__(self, path: str) -> None:
        self._path = path

    def dial(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(self._path)
        except OSError:
            connection.close()
            raise
        return connection

    def explain(self, cause: str) -> tuple[str, str]:
        if self._path == str(podman.own_socket()):  # the command is in the cause, which `--runtime auto` shows alone
            return f"Podman's service is not running: `{podman.start_command()}` starts it", "Start that service."
        return cause, f"Start Docker, and check that your user may use {self._path}."


class _Tcp(_Dialer):
    """Dials a port, with or without TLS."""

    def __init__(self, netloc: str, tls: Tls | None) -> None:
        self._url, self._tls = urlsplit(f"//{netloc}"), tls
        self._has_shaken_hands = False

    def dial(self) -> socket.socket:
        name = self._url.hostname or "127.0.0.1"
        context = self._tls and _tls_context(self._tls)
        connection = socket.create_connection((name, self._url.port or (2376 if context else 2375)), _CONNECT_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if context:
            connection = context.wrap_socket(connection, server_hostname=name)
            self._has_shaken_hands = True
        connection.settimeout(None)
        return connection

    def explain(self, cause: str) -> tuple[str, str]:
        lowered = cause.lower()
        if "certificate verify failed" in lowered:
            reason = cause.partition("verify failed: ")[2].partition(" (_ssl")[0].rstrip(".")
            remedy = "Check ca.pem, and that the URL has its certificate's name."
            return f"its certificate is not trusted: {reason}", remedy
        # In TLS 1.3 the server judges our certificate after the handshake, and may hang up before we read why.
        if "alert" in lowered or (self._has_shaken_hands and re.search("eof|reset|broken pipe|closed", lowered)):
            return "it refused our certificate", "Use a cert.pem and key.pem that the engine's authority has signed."
        if "wrong version number" in lowered or "record layer failure" in lowered:
            return "it does not speak TLS", "Start that engine with --tlsverify, or reach it over ssh://."
        if not self._tls and lowered.startswith("400 "):
            return "it speaks only TLS", "Name the folder of its certificates, with `tls` or DOCKER_CERT_PATH."
        return cause, "Check the address, that the engine listens there, and any certificates."


def _tls_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with suppress(OSError):  # raised below, or the user would be shown OpenSSL's error as the root cause
        if not tls.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif tls.ca:
            context.load_verify_locations(tls.ca)
        else:
            context.load_default_certs()
        if tls.certificate:
            context.load_cert_chain(*tls.certificate, password=b"")
        return context
    raise ConnectionError("our certificate files are damaged, encrypted, or not a pair")


class _Ssh(_Dialer):
    """Dials through `ssh`. Each connection is a `docker system dial-stdio` on the host, and they share one login."""

    def __init__(self, address: Address) -> None:
        self._address, self._url = address, urlsplit(address.url)
        # A socket's path may have about 100 bytes, which TMPDIR may use up.
        self._folder = Path(tempfile.mkdtemp(prefix="cudamatrix-ssh-", dir="/tmp"))
        self._children: set[subprocess.Popen[bytes]] = set()
        atexit.register(remove_tree, self._folder)
        atexit.register(self.hang_up)

    def dial(self) -> socket.socket:
        self._children.difference_update([child for child in self._children.copy() if child.poll() is not None])
        path = unquote(self._url.path).rstrip("/")
        remote = shlex.join(["docker", *([f"--host=unix://{path}"] if path else []), "system", "dial-stdio"])
        ours, theirs = socket.socketpair()
        with theirs, (self._folder / "stderr").open("ab") as stderr:
            end = theirs.fileno()
            # In its own session, so that Ctrl-C leaves it to carry the clean-up.
            ssh = subprocess.Popen([*self._ssh(), remote], stdin=end, stdout=end, stderr=stderr, start_new_session=True)
            self._children.add(ssh)
        return ours

    def explain(self, cause: str) -> tuple[str, str]:
        for child in self._children.copy():
            with suppress(subprocess.TimeoutExpired):
                child.wait(1)
        stderr = read_or_empty(self._folder / "stderr").decode(errors="replace")
        login = shlex.join(["ssh", *self._destination()])
        if "HAS CHANGED" in stderr:
            return "its host key has changed", "If that is as it should be, replace the key in your known_hosts."
        if "Host key verification failed" in stderr:
            return "its host key is not known", f"Run `{login}` once, and check the key."
        if "Permission denied (" in stderr:
            return "it refused the login", f"`{login}` must work with no prompt: use a key, and ssh-agent."
        if lines := stderr.strip().splitlines():
            return lines[-1].rstrip("."), f"Check that `{login} docker info` works."
        return cause, f"Check that OpenSSH is installed here, and that `{login} docker info` works."

    def hang_up(self) -> None:
        for child in self._children.copy():
            child.kill()
            child.wait()
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                self._ssh("-O", "exit"), stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=False
            )

    def _ssh(self, *more: str) -> list[str]:
        options = {
            "BatchMode": "yes",
            "ClearAllForwardings": "yes",
            "ConnectTimeout": _CONNECT_SECONDS,
            "ControlMaster": "auto",
            "ControlPath": self._folder / "login",
            "ControlPersist": 20,  # so it also ends if we are killed
            "RemoteCommand": "none",
            "ServerAliveInterval": 15,
        }
        return ["ssh", "-T", *(f"-o{name}={value}" for name, value in options.items()), *more, *self._destination()]

    def _destination(self) -> list[str]:
        url, config = self._url, self._address.ssh_config or _config_in_home()
        given = {"-F": config, "-p": url.port, "-l": url.username and unquote(url.username)}
        # `hostname` would be in lower case, and an alias in the config may not be.
        name = url.netloc.rpartition("@")[2].removesuffix(f":{url.port}").strip("[]")
        return [*(str(word) for flag, value in given.items() if value for word in (flag, value)), "--", name]


def _config_in_home() -> Path | None:
    """The SSH config in $HOME, where that has been moved, as in CI containers: OpenSSH does not follow it."""
    config = Path.home() / ".ssh/config"
    with suppress(KeyError):
        if Path.home() == Path(pwd.getpwuid(os.getuid()).pw_dir):
            return None
    return config if config.is_file() else None


class _Pool(BaseHTTPAdapter):
    """One pool for all URLs and threads. The SDK keeps one for each URL, and an SSH connection is slow to open."""

    def __init__(self, dial: Callable[[], socket.socket]) -> None:
        class Connection(urllib3.connection.HTTPConnection):
            """HTTP over a socket that we dial."""

            def connect(self) -> None:
                self.sock = dial()

        super().__init__()
        self._pool = urllib3.HTTPConnectionPool("localhost", maxsize=_KEPT_CONNECTIONS)
        self._pool.ConnectionCls = Connection

    def client(self, version: str, timeout: float) -> Any:
        client = docker.APIClient("unix:///unused", version, timeout)  # type: ignore[arg-type]
        client.trust_env = False
        client.mount("http+docker://", self)
        return client

    def get_connection(self, *_: object, **__: object) -> urllib3.HTTPConnectionPool:
        return self._pool

    def request_url(self, request: Any, proxies: object) -> str:
        return str(request.path_url)
