"""What is installed in one of the host's package folders, and which of it is a copy of the project under test."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import Distribution
from pathlib import Path

from packaging.utils import canonicalize_name

from orchestrator.runtimes.local.project import Project

_METADATA = (".dist-info", ".egg-info", ".egg-link", ".egg")
_MODULE = re.compile(r"(\w+)(?:\.py|(?:\.[\w-]+)?\.so)?")
# The system's package manager keeps its own records.
_SYSTEM = ("/usr/lib/", "/usr/lib64/")


@dataclass(frozen=True)
class Installed:
    """A distribution, or a module that none claims, which has no `name`."""

    name: str | None
    modules: frozenset[str]
    entries: frozenset[str]  # its files and folders, by their paths from the package folder
    commands: frozenset[str] = frozenset()
    is_from_a_folder: bool = False  # and not from an index

    def is_copy_of(self, project: Project, folder: Path) -> bool:
        if self.name in project.distributions or self.modules & project.modules:
            return True
        if self.name:
            return self.is_from_a_folder and bool(self.modules & project.mentioned)
        if str(folder).startswith(_SYSTEM):
            return False
        # Nothing says where a loose module came from, so it must show that it is a dependency.
        return bool(self.modules & project.mentioned) or not self.modules & project.imported


def installed_in(folder: Path) -> list[Installed]:
    try:
        children = sorted(os.listdir(folder))
    except OSError:
        return []
    found = [_distribution(folder, child) for child in children if child.endswith(_METADATA)]
    claimed = {entry.partition("/")[0] for each in found for entry in each.entries}
    for child in set(children) - claimed:
        if child.endswith(".pth"):
            found += _loose_paths(folder / child)
        elif (module := _MODULE.fullmatch(child)) and not child.startswith(("__", "_virtualenv", "sitecustomize")):
            found.append(Installed(None, frozenset([module[1]]), frozenset([child])))
    return found


def paths_in(pth: Path) -> dict[str, Path]:
    """The folders that a .pth file adds, by their lines."""
    lines = [line for line in _text(pth).splitlines() if line.strip() and not line.startswith(("#", "import "))]
    return {line: Path(os.path.normpath(pth.parent / line.strip())) for line in lines}


def line_entry(pth: str, line: str) -> str:
    """The entry for one line of a .pth file, which several projects may share."""
    return f"{pth}/{line}"


def _distribution(folder: Path, child: str) -> Installed:
    name = canonicalize_name(re.sub(r"-\d.*", "", child.rpartition(".")[0]))
    if child.endswith(".egg-link"):  # the line in easy-install.pth tells the rest
        return Installed(name, frozenset(), frozenset([child]))
    metadata = folder / child / "EGG-INFO" if child.endswith(".egg") else folder / child
    files = [line.partition(",")[0] for line in _text(metadata / "RECORD").splitlines()]
    commands = {Path(file).name for file in files if file.startswith("../") and "/bin/" in file}
    commands.update(_entry_points(metadata))
    entries = {
        child,
        *(_entry(folder, top) for top in {tuple(file.split("/")[:2]) for file in files} if top[0] != ".."),
    }
    modules = {module[1] for entry in entries if "/" not in entry and (module := _MODULE.fullmatch(entry))}
    listed = {*_text(metadata / "top_level.txt").split()}
    if not files:
        listed = listed or {name.replace("-", "_")}
        entries.update(path.name for module in listed for path in (folder / module, *folder.glob(f"{module}.*")))
    modules.update(listed - {entry.partition("/")[0] for entry in entries if "/" in entry})
    for pth in (folder / entry for entry in entries if entry.endswith(".pth")):
        modules.update(module for path in paths_in(pth).values() for module in _modules_in(path))
    is_from_a_folder = '"dir_info"' in _text(metadata / "direct_url.json") and "conda" not in _text(
        metadata / "INSTALLER"
    )
    return Installed(name, frozenset(modules), frozenset(entries), frozenset(commands), is_from_a_folder)


def _entry(folder: Path, top: tuple[str, ...]) -> str:
    """Distributions share a folder that is no package, such as `nvidia`, so each has only its part of that."""
    return top[0] if (folder / top[0] / "__init__.py").exists() or top[0].endswith(_METADATA) else "/".join(top)


def _loose_paths(pth: Path) -> Iterator[Installed]:
    """`setup.py develop` leaves such lines, as do people. Another package folder is looked at by itself."""
    for line, path in paths_in(pth).items():
        if path.name.endswith(("-packages", ".egg")):
            continue
        metadata = next(path.glob("*.egg-info"), None)
        name = canonicalize_name(metadata.stem) if metadata else None
        commands = frozenset(_entry_points(metadata) if metadata else ())
        yield Installed(name, frozenset(_modules_in(path)), frozenset([line_entry(pth.name, line)]), commands, True)


def _entry_points(metadata: Path) -> list[str]:
    with suppress(OSError, ValueError, TypeError):
        return [each.name for each in Distribution.at(metadata).entry_points if each.group == "console_scripts"]
    return []


def _modules_in(folder: Path) -> Iterator[str]:
    with suppress(OSError):
        for child in os.listdir(folder):
            if (module := _MODULE.fullmatch(child)) and ("." in child or (folder / child / "__init__.py").exists()):
                yield module[1]


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
