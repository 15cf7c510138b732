"""Requests to a package index, made as the caller's pip would make them."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from os.path import commonpath
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from requests.utils import should_bypass_proxies

from orchestrator.errors import Category, InfrastructureError
from orchestrator.support.activity import Activity
from orchestrator.support.addresses import is_loopback
from orchestrator.support.cache import scratch_folder
from orchestrator.support.redaction import without_credentials

T = TypeVar("T")

_DEFAULT_TIMEOUT = 60.0


def shown(url: str) -> str:
    """A URL for a message. Its query may be a signature."""
    return without_credentials(url).partition("?")[0]


def is_trusted(url: str, trusted: Sequence[str]) -> bool:
    parts = urlsplit(url)
    hosts = (urlsplit(f"//{entry}") for entry in trusted)
    return any(host.hostname == parts.hostname and host.port in (None, parts.port) for host in hosts)


def is_secure(url: str, trusted: Sequence[str]) -> bool:
    """By pip's rule for the places that it looks in."""
    parts = urlsplit(url)
    return parts.scheme == "https" or is_loopback(parts.hostname or "") or is_trusted(url, trusted)


def refusal(url: str, status: int) -> InfrastructureError:
    transient = status >= 500 or status in (408, 429)
    remedy = "Try again later." if transient else "Check the URL and the login in pip's settings."
    return InfrastructureError(f"{shown(url)} answered HTTP {status}. {remedy}", Category.NETWORK, transient=transient)


class Client:
    """A login in one of `places` is sent to that server alone."""

    def __init__(self, variables: Mapping[str, str], ca_bundle: bytes, places: Sequence[str]) -> None:
        self._variables, self._ca_bundle, self._places = variables, ca_bundle, places
        self._timeout = _DEFAULT_TIMEOUT
        with suppress(ValueError):  # pip itself will say what is wrong with it
            self._timeout = float(variables.get("PIP_TIMEOUT") or variables.get("PIP_DEFAULT_TIMEOUT", ""))

    def get(
        self, url: str, headers: Mapping[str, str], read: Callable[[requests.Response], T], activity: Activity
    ) -> T:
        """One attempt. Errors are in our own words, as the library's may quote a login."""

        def request(bundle: Path | None) -> T:
            with requests.Session() as session:
                for scheme in ("http://", "https://"):
                    session.mount(scheme, _Adapter(self._variables, bundle, self._places))
                with session.get(url, headers=headers, stream=True, timeout=self._timeout) as response:
                    return read(response)

        with scratch_folder() as folder:
            (folder / "ca.pem").write_bytes(self._ca_bundle)
            try:
                return _abandonable(lambda: request(folder / "ca.pem" if self._ca_bundle else None), activity)
            except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
                raise _fault(url, error) from None


class _Adapter(HTTPAdapter):
    """Chooses the login, proxy and trust for each request, since a redirect may lead to another host."""

    def __init__(self, variables: Mapping[str, str], bundle: Path | None, places: Sequence[str]) -> None:
        super().__init__()
        self._variables, self._bundle, self._places = variables, bundle, places

    def send(self, request: requests.PreparedRequest, *_: Any, **options: Any) -> requests.Response:
        url, request = request.url or "", request.copy()
        if login := self._login(url):
            login(request)
        trusted = is_trusted(url, self._variables.get("PIP_TRUSTED_HOST", "").split())
        options["verify"] = not trusted and (str(self._bundle) if self._bundle else True)
        options["proxies"] = self._proxies(url)
        return super().send(request, **options)

    def _login(self, url: str) -> HTTPBasicAuth | None:
        """That of the place with the nearest path, where one server has several."""
        wanted = urlsplit(url)
        places = [
            place for place in map(urlsplit, self._places) if place.username and _origin(place) == _origin(wanted)
        ]
        if wanted.username or not places:
            return None
        place = max(places, key=lambda each: len(commonpath([each.path or "/", wanted.path or "/"])))
        return HTTPBasicAuth(unquote_to_bytes(place.username or ""), unquote_to_bytes(place.password or ""))

    def _proxies(self, url: str) -> dict[str, str]:
        if proxy := self._variables.get("PIP_PROXY"):
            return {"all": proxy}
        if should_bypass_proxies(url, self._variables.get("no_proxy")):
            return {}
        return {kind: proxy for kind in ("http", "https", "all") if (proxy := self._variables.get(f"{kind}_proxy"))}


def _origin(url: SplitResult) -> tuple[str, str | None, int]:
    return url.scheme, url.hostname, url.port or (443 if url.scheme == "https" else 80)


def _abandonable(work: Callable[[], T], activity: Activity) -> T:
    """Nothing can wake a name lookup or a connection attempt, so a cancelled run leaves it behind in a thread."""
    future: Future[T] = Future()
    over = threading.Event()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)
        over.set()

    with activity.cancellation.stopping(over.set):
        threading.Thread(target=run, daemon=True).start()
        over.wait()
    return future.result()


def _fault(url: str, error: Exception) -> InfrastructureError:
    transient = False
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        reason = "its certificate is not trusted. Name your CA bundle in PIP_CERT, or the host in PIP_TRUSTED_HOST"
    elif isinstance(error, ValueError):
        reason = "its URL, or the proxy's, is not valid. Correct pip's settings"
    else:
        reason, transient = f"{type(error).__name__}. Check the network, and pip's index and proxy settings", True
    return InfrastructureError(f"Cannot fetch {shown(url)}: {reason}.", Category.NETWORK, transient=transient)
