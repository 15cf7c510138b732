"""Finds Podman's service, which speaks Docker's API, on a machine that has no Docker."""

import os
import shutil
import sys
from pathlib import Path

_DOCKER_SOCKET = Path("/var/run/docker.sock")
_SYSTEM_SOCKET = Path("/run/podman/podman.sock")
_SYSTEMD_FOLDER = Path("/run/systemd/system")  # there while systemd runs


def socket_in_place_of_dockers() -> Path | None:
    """The socket that Podman's service has, or would have once started. None where Docker is the engine to use."""
    if os.access(_DOCKER_SOCKET, os.W_OK):
        return None
    is_the_only_engine = shutil.which("podman") and not shutil.which("dockerd")
    return own_socket() if is_the_only_engine or os.access(own_socket(), os.W_OK) else None


def own_socket() -> Path:
    """Where `podman system service` listens for this user."""
    if os.geteuid() == 0:
        return _SYSTEM_SOCKET
    return Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.geteuid()}") / "podman/podman.sock"


def start_command() -> str:
    """The command that makes Podman answer."""
    if sys.platform != "linux":
        return "podman machine start"
    if not _SYSTEMD_FOLDER.exists():
        return f"mkdir -p {own_socket().parent} && podman system service --time=0 unix://{own_socket()} &"
    return f"systemctl {'--user ' if os.geteuid() else ''}enable --now podman.socket"
