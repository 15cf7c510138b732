"""Where an address leads: a URL, git's `host:path` shorthand, a path or a host's name."""

import ipaddress
import os
import re

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*://[^/]*)(.*)", re.DOTALL)
_SHORTHAND = re.compile(r"([^/:]+:)(.*)", re.DOTALL)
_NETWORK_URL = re.compile(r"(?:https?|ssh|git|git\+ssh|ssh\+git)://.*|[^/:]+:(?!:|//).*", re.DOTALL)


def is_path(location: str) -> bool:
    return not _SHORTHAND.match(location)


def is_on_this_machine(location: str) -> bool:
    return is_path(location) or location.startswith("file://")


def is_on_the_network(location: str) -> bool:
    """False for a remote helper too, as that could do anything."""
    return bool(_NETWORK_URL.fullmatch(location))


def resolve_url(url: str, parent: str) -> str:
    """A submodule's URL, which may be relative to its parent's. It cannot climb out of the parent's host."""
    if not url.startswith(("./", "../")):
        return url
    match = _URL.match(parent) or _SHORTHAND.match(parent)
    if not match:
        return os.path.normpath(os.path.join(parent, url))
    host, path = match.groups()
    root = "/" if "://" in host or path.startswith("/") else ""
    return host + root + os.path.normpath(f"/{path}/{url}").lstrip("/")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
