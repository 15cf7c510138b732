"""A virtual environment that sees the host's Python packages, and keeps what a cell installs to itself."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.runtimes.install_errors import must_succeed
from orchestrator.runtimes.local.host import HostPython
from orchestrator.support.activity import Activity
from orchestrator.support.processes import run_process

_PIP = 'exec "${0%/*}/python" -m pip "$@"'


def make_venv(python: HostPython, path: Path, activity: Activity) -> None:
    has_pip = any(Path(folder, "pip").is_dir() for folder in python.package_folders)
    command = [python.executable, "-m", "venv", *(["--without-pip"] if has_pip else []), str(path)]
    must_succeed(lambda inner: run_process(command, inner, timeout=600), activity)
    show_packages(path, python.package_folders, {})
    launchers = {script.name: f'exec "${{0%/*}}/python" {shlex.quote(str(script))} "$@"' for script in _scripts(python)}
    for name, line in (launchers | dict.fromkeys(("pip", "pip3"), _PIP)).items():
        if not os.path.lexists(launcher := path / "bin" / name):
            launcher.write_text(f"#!/bin/sh\n{line}\n")
            launcher.chmod(0o755)


def show_packages(venv: Path, folders: Sequence[str], views: Mapping[str, Path]) -> None:
    """Add the host's package folders to a venv's path. Where a folder has a view, that replaces it."""
    # --system-site-packages would miss them where the host's Python is itself a virtual environment.
    lines = [f"import site; site.addsitedir({str(views.get(folder, folder))!a})\n" for folder in folders]
    # A .pth file in one folder may have added another.
    lines += [f"import sys; sys.path[:] = filter({folder!a}.__ne__, sys.path)\n" for folder in views]
    (next(venv.glob("lib/*/site-packages")) / "zz-host-packages.pth").write_text("".join(lines))


def _scripts(python: HostPython) -> Iterator[Path]:
    """The host Python's commands, such as pytest. As they stand, they would see and change the host's packages."""
    home, user = Path(python.executable).parent, Path.home() / ".local/bin"
    own = os.path.realpath(python.executable)
    on_path = map(Path, dict.fromkeys([*reversed(os.get_exec_path()), str(home)]))
    for folder in (each for each in on_path if each in (home, user, Path("/usr/local/bin"))):
        for script in folder.glob("*"):
            with suppress(OSError), script.open("rb") as file:
                # pip writes the interpreter on the second line where its path is too long for the first.
                found = re.match(rb"#!(?:/bin/sh\n'''exec' \"?)? ?(/[^\s\"]+)", file.read(1024))
                named = Path(os.fsdecode(found[1])) if found else None
                if named and named.parent == home and os.path.realpath(named) == own:
                    yield script
