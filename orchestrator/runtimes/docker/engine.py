"""The connection to one Docker engine, and what its faults mean."""

import errno
import io
import os
import re
import ssl
import tarfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from typing import Any

import urllib3
from docker.constants import MINIMUM_DOCKER_API_VERSION
from docker.errors import APIError, DockerException, NotFound
from docker.types import Mount

from orchestrator.errors import Category, HostLost, InfrastructureError
from orchestrator.runtimes.base import HOST_TIMEOUT_SECONDS, Host
from orchestrator.runtimes.docker.connection import Address, Link, callers_address
from orchestrator.runtimes.install_errors import fault_from
from orchestrator.runtimes.jetson import CHIP_FILE, RELEASE_FILE, Jetson, read_jetson, this_jetson
from orchestrator.support.hashing import digest
from orchestrator.support.owner import this_process

# MERGED Reads, through an engine alone, the two files that tell which Jetson its host is.
_EMPTY_IMAGE = "cudamatrix/empty"


def jetson_behind(api: Any, labels: dict[str, str], root: str = "") -> Jetson | None:
    release = _host_file(api, f"{root}/{RELEASE_FILE}", labels)
    return read_jetson(release, _host_file(api, f"{root}/{CHIP_FILE}", labels)) if release else None


def _host_file(api: Any, path: str, labels: dict[str, str]) -> bytes:
    """From a container that is never started, so nothing need be pulled. Empty if there is no such file."""
    if not api.images(_EMPTY_IMAGE):
        api.import_image_from_data(bytes(2 * tarfile.BLOCKSIZE), repository=_EMPTY_IMAGE)
    config = api.create_host_config(mounts=[Mount("/file", path, "bind", read_only=True)])
    name = f"cudamatrix-{uuid.uuid4().hex[:16]}"
    try:
        api.create_container(_EMPTY_IMAGE, "none", name=name, labels=labels, host_config=config)
        with tarfile.open(fileobj=io.BytesIO(b"".join(api.get_archive(name, "/file")[0]))) as tar:
            content = tar.extractfile("file")
            return content.read() if content else b""
    except (APIError, tarfile.TarError):
        return b""
    finally:
        with suppress(APIError):
            api.remove_container(name, force=True)


OWNER_LABEL = "cudamatrix.owner"

_CALL_SECONDS = 3600  # committing gigabytes gives no sign of life
_FILE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.ENOENT, errno.EACCES, errno.EIO, errno.EROFS, errno.EMFILE)


class Engine:
    """`strays` are our containers that could not be removed, as the link was down."""

    def __init__(self, address: Address | None = None) -> None:
        address = address or callers_address()
        self.link = Link(address)
        self.strays: set[str] = set()
        self.is_local = "unix://" in address.url
        self._local = threading.local()
        try:
            wait = min(address.timeout, HOST_TIMEOUT_SECONDS)
            self._version: str = self.link.client(MINIMUM_DOCKER_API_VERSION, wait).version(False)["ApiVersion"]
            self.info: dict[str, Any] = self.link.client(self._version, wait).info()
        except Exception as error:  # each transport has exceptions of its own
            cause, remedy = self.link.dialer.explain(_root_cause(error))
            self.link.close()
            others = "" if address.name else " DOCKER_HOST names another engine, and `--runtime local` needs none."
            raise InfrastructureError(f"No Docker engine answers ({cause}).", hint=remedy + others) from None
        if self.info.get("OSType", "linux") != "linux":
            raise InfrastructureError("The Docker engine does not run Linux containers.", hint="Use one that does.")
        self.link.watch()
        # Engines on one machine can have the same id.
        self.identity = digest(self.info.get("ID"), self.info["Name"], self.info.get("DockerRootDir"))
        self.host = Host(
            address.name or self.info["Name"],
            self.info["Architecture"],
            self.info["NCPU"],
            self.info["MemTotal"],
            f"Docker {self.info['ServerVersion']}",
            self._jetson(),
        )
        # The host's network reaches whatever the caller's does, a proxy or an index on loopback included.
        self.network = os.environ.get("CUDAMATRIX_NETWORK") or "host"

    @property
    def api(self) -> Any:
        """This thread's client, as the SDK's are not thread-safe."""
        if not hasattr(self._local, "api"):
            self._local.api = self.link.client(self._version, _CALL_SECONDS)
        return self._local.api

    def _jetson(self) -> Jetson | None:
        if self.info["Architecture"] != "aarch64":
            return None
        with faults():
            return (self.is_local and this_jetson()) or jetson_behind(self.api, {OWNER_LABEL: this_process()})

    def image(self, name: str) -> dict[str, Any] | None:
        with faults():
            try:
                return dict(self.api.inspect_image(name))
            except NotFound:
                return None


@contextmanager
def faults() -> Iterator[None]:
    """Raise whatever the SDK or its transport raises as an `InfrastructureError`."""
    try:
        yield
    except APIError as error:
        raise engine_fault(str(error.explanation or error)) from None
    except (DockerException, OSError, HTTPException, urllib3.exceptions.HTTPError) as error:
        if getattr(error, "errno", None) in _FILE_FAULTS and not isinstance(error, ssl.SSLError):
            raise  # a file of ours, not the connection
        raise HostLost(_root_cause(error)) from None


def engine_fault(said: str, default: Category = Category.UNKNOWN, hint: str = "") -> InfrastructureError:
    said = " ".join(said.split())
    cause = fault_from(f"Error response from daemon: {said}".encode(), default, hint)
    return InfrastructureError(f"Docker: {said}", cause.category, hint=cause.hint, transient=cause.transient)


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return re.sub(r"^\[Errno -?\d+\] ", "", str(error)) or type(error).__name__
