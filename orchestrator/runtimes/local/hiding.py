"""Hides the host's own copy of the project from a cell, so that only what the cell built can pass its checks."""

import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from orchestrator.runtimes.local.host_packages import Installed, line_entry, paths_in
from orchestrator.runtimes.local.project import Project, read_project
from orchestrator.runtimes.local.venv import show_packages
from orchestrator.support.activity import Activity

# Starts a line of the log, which then lists modules. The failure to import one of them is no verdict.
HIDDEN_IN_DOUBT = "of these, the source neither makes nor imports: "


def hide_host_copy(
    host: Mapping[Path, Sequence[Installed]],
    archives: Sequence[Path],
    prefix: Path,
    activity: Activity,
    *,
    is_venv: bool,
) -> None:
    """`host` has what each package folder holds. A prefix that is no venv sees only the host's commands."""
    if not archives:
        return
    project = Project()
    for archive in archives:
        project |= read_project(archive)
    copies = {folder: [each for each in found if each.is_copy_of(project, folder)] for folder, found in host.items()}
    hidden = [each for found in copies.values() for each in found]
    for command in {command for each in hidden for command in each.commands}:
        if is_venv or not os.path.lexists(prefix / "bin" / command):
            _block(prefix / "bin" / command)
    if not (hidden and is_venv):
        return
    names = sorted({name for each in hidden for name in ([each.name] if each.name else each.modules)})
    activity.note(f"hidden from the cell, as they may be the host's own copy of the project: {', '.join(names)}")
    unknown = {name for each in hidden if not each.name for name in each.modules} - project.modules - project.mentioned
    if unknown:
        activity.note(HIDDEN_IN_DOUBT + ", ".join(sorted(unknown)))
    views = {}
    for number, (folder, found) in enumerate(copies.items()):
        if found:
            views[str(folder)] = view = prefix / "host" / str(number) / folder.name
            _link_all_but(folder, view, {entry for each in found for entry in each.entries})
    show_packages(prefix, [str(folder) for folder in host], views)


def _block(command: Path) -> None:
    """It stands before the host's command on the PATH, until the build installs its own."""
    if command.name.startswith("python"):
        return
    message = f"{command.name}: the build did not install this command, and the host's own copy is not used"
    command.unlink(missing_ok=True)
    command.write_text(f"#!/bin/sh\necho {shlex.quote(message)} >&2\nexit 1\n")
    command.chmod(0o755)


def _link_all_but(folder: Path, view: Path, hidden: Collection[str]) -> None:
    """Tools that list a folder, as pip does, must not see the hidden entries either."""
    view.mkdir(parents=True)
    for child in os.listdir(folder):
        path = folder / child
        inside = {entry.partition("/")[2] for entry in hidden if entry.startswith(f"{child}/")}
        if child in hidden:
            continue
        if child.endswith(".pth") and path.is_file():
            (view / child).write_bytes(os.fsencode(_kept_lines(path, hidden)))
        elif inside and path.is_dir():
            _link_all_but(path, view / child, inside)
            if not set(os.listdir(view / child)) - {"__pycache__"}:  # it would import as an empty namespace
                (view / child / "__pycache__").unlink(missing_ok=True)
                (view / child).rmdir()
        else:
            (view / child).symlink_to(path)


def _kept_lines(pth: Path, hidden: Collection[str]) -> str:
    paths = paths_in(pth)
    lines = os.fsdecode(pth.read_bytes()).splitlines()
    kept = (line for line in lines if line_entry(pth.name, line) not in hidden)
    return "".join(f"{paths.get(line, line)}\n" for line in kept if not (line in paths and paths[line].name in hidden))
