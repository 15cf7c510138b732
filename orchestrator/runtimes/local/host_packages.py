"""Shows a cell the host's Python packages, through a venv, but hides the host's own copy of the project.

So only what the cell built can pass its checks. The copy is found by the names that the source goes by.
"""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from importlib.metadata import Distribution, distributions
from pathlib import Path, PurePosixPath

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.installers import must_succeed
from orchestrator.sources.folder.build_products import SOURCES
from orchestrator.sources.mentions import texts_in_archive
from orchestrator.support.activity import Activity
from orchestrator.support.files import read_or_empty
from orchestrator.support.processes import run_process

# Starts a line of the log, which then lists modules. The failure to import one of them is no verdict.
HIDDEN_IN_DOUBT = "of these, the source neither makes nor imports: "

_ASK_PYTHON = "import json, sys; print(json.dumps([sys.executable, [p for p in sys.path if p.endswith('-packages')]]))"
_PIP = 'exec "${0%/*}/python" -m pip "$@"'
_NOT_THE_PROJECT = re.compile(
    r"(?:^|/)(?:\.cudamatrix|third[_-]?party|3rd[_-]?party|extern(?:als?)?|_?vendor(?:ed)?|_?deps|submodules|tests?)/",
    re.IGNORECASE,
)
# Many projects have modules with the first of these names, and files that are called after the others.
_SHARED_NAMES = {
    *("benchmarks", "build", "conftest", "docs", "examples", "main", "scripts", "setup", "src", "test", "tests"),
    *("tools", "utils"),
}
_DEPENDENCIES = {
    *("cmake", "cuda", "cupy", "ninja", "numba", "numpy", "pybind11", "pytest", "tensorrt", "torch", "triton"),
}

_DISTRIBUTION = {
    "pyproject.toml": r"""^\[(?:project|tool\.poetry)\]\s*$(?:\n(?!\[).*)*?\n\s*name\s*=\s*["']([\w.-]+)""",
    "setup.cfg": r"^name\s*[=:]\s*([\w.-]+)",
    "setup.py": r"""(?i)(?:\b|(?:package|library|project|pkg|dist)_)name\s*=\s*["']([\w.-]+)["']""",
    "PKG-INFO": r"^Name: (\S+)",
}
_EXTENSION = re.compile(r"""Extension\(\s*(?:name\s*=\s*)?["'](\w+)""")
_ENTRY_POINT = re.compile(r"(?:PyInit_|(?:PYBIND11|NB|BOOST_PYTHON)_MODULE\(\s*)(\w+)")
_TARGET = re.compile(r"(?i)(?:_add_module|python3?_add_library|extension_module)\(\s*'?(\w+)|(?<![\w/])(\w+)\.so\b")
_BUILD_SCRIPT = re.compile(r"(?i)(?:gnu)?makefile.*|cmakelists\.txt|meson\.build|.*\.(?:mk|cmake|sh)")
_USES_A_PACKAGE = re.compile(r"^.*(?:\bimport |\bpip3? | -m |find_package).*$", re.MULTILINE)
_IMPORT = re.compile(r"\bfrom (\w+)[\w.]* import\b|\bimport ((?:[\w.]+(?: as \w+)?, *)*[\w.]+)")

_METADATA = (".dist-info", ".egg-info", ".egg-link", ".egg")
_MODULE = re.compile(r"(\w+)(?:\.py|(?:\.[\w-]+)?\.so)?")
# The system's package manager keeps its own records.
_SYSTEM = ("/usr/lib/", "/usr/lib64/")


@dataclass
class _SourceNames:
    """The names that a source's own packages and modules go by, read from its files without running them."""

    distributions: set[str] = field(default_factory=set)  # as pip spells them
    modules: set[str] = field(default_factory=set)  # that it certainly makes
    mentioned: set[str] = field(default_factory=set)  # the names of its C and CUDA files, and its build scripts' words
    imported: set[str] = field(default_factory=set)

    def update(self, other: "_SourceNames") -> None:
        self.distributions |= other.distributions
        self.modules |= other.modules
        self.mentioned |= other.mentioned
        self.imported |= other.imported


@dataclass(frozen=True)
class _Installed:
    """A distribution in one of the host's package folders, or a loose module there."""

    name: str | None  # None for a loose module
    modules: frozenset[str]
    entries: frozenset[str]  # its files and folders, by their paths from the package folder
    commands: frozenset[str] = frozenset()
    is_from_a_folder: bool = False  # and not from an index

    def is_copy_of(self, project: _SourceNames, folder: Path) -> bool:
        if self.name in project.distributions or self.modules & project.modules:
            return True
        if self.name:
            return self.is_from_a_folder and bool(self.modules & project.mentioned)
        if str(folder).startswith(_SYSTEM):
            return False
        # Nothing says where a loose module came from, so it must show that it is a dependency.
        return bool(self.modules & project.mentioned) or not self.modules & project.imported


@dataclass(frozen=True)
class HostPython:
    """The Python that a cell with no toolchain builds on."""

    executable: str
    package_folders: tuple[str, ...]

    @cached_property
    def installed(self) -> dict[Path, list[_Installed]]:
        """What each of its package folders holds."""
        return {folder: _installed_in(folder) for folder in map(Path, self.package_folders)}

    def has(self, requirement: str) -> bool:
        """Whether it has the very version that a requirement pins."""
        name, pinned, version = requirement.partition("==")
        installed = distributions(name=name, path=list(self.package_folders)) if pinned else ()
        return any(SpecifierSet(f"=={version}").contains(each.version, prereleases=True) for each in installed)


def host_python(activity: Activity) -> HostPython:
    """The Python on the caller's PATH, or ours if that one does not run."""
    for candidate in filter(None, (shutil.which("python3"), shutil.which("python"), sys.executable)):
        output = bytearray()
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        quiet = replace(activity, write=lambda _: None)
        if run_process([candidate, "-c", _ASK_PYTHON], quiet, env=env, timeout=60, stdout=output.extend).ok:
            executable, folders = json.loads(output.splitlines()[-1])
            return HostPython(executable, tuple(folders))
    raise InfrastructureError("No Python runs on this host.", hint="Add the `python` axis.")


def make_venv(python: HostPython, path: Path, activity: Activity) -> None:
    """Make a venv that sees the host's packages, and keeps what a cell installs to itself."""
    has_pip = any(Path(folder, "pip").is_dir() for folder in python.package_folders)
    command = [python.executable, "-m", "venv", *(["--without-pip"] if has_pip else []), str(path)]
    must_succeed(partial(run_process, command, timeout=600), activity)
    _show_packages(path, python.package_folders, {})
    launchers = {script.name: f'exec "${{0%/*}}/python" {shlex.quote(str(script))} "$@"' for script in _scripts(python)}
    for name, line in (launchers | dict.fromkeys(("pip", "pip3"), _PIP)).items():
        if not os.path.lexists(launcher := path / "bin" / name):
            launcher.write_text(f"#!/bin/sh\n{line}\n")
            launcher.chmod(0o755)


def hide_host_copy(python: HostPython, archives: Sequence[Path], prefix: Path, activity: Activity) -> None:
    """Hide from a prefix what the host has of the project. One that is no venv sees only the host's commands."""
    if not archives:
        return
    project = _SourceNames()
    for archive in archives:
        project.update(_read_names(archive))
    host = python.installed
    is_venv = (prefix / "pyvenv.cfg").exists()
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
    _show_packages(prefix, [str(folder) for folder in host], views)


def _installed_in(folder: Path) -> list[_Installed]:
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
            found.append(_Installed(None, frozenset([module[1]]), frozenset([child])))
    return found


def _show_packages(venv: Path, folders: Sequence[str], views: Mapping[str, Path]) -> None:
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


@lru_cache(maxsize=64)
def _read_names(archive: Path) -> _SourceNames:
    found = _SourceNames()
    paths = []
    for name, content in texts_in_archive(archive):
        path, text = PurePosixPath(name), os.fsdecode(content)
        is_build_script = bool(_BUILD_SCRIPT.fullmatch(path.name))
        if is_build_script or path.suffix in (".py", ".pyx"):
            found.imported.update(_imports(text))
        if _NOT_THE_PROJECT.search(name):
            continue
        paths.append(path)
        if path.name in _DISTRIBUTION:
            declared = set(re.findall(_DISTRIBUTION[path.name], text, re.MULTILINE))
            # In a setup.py, any call may have `name=`.
            found.distributions |= declared - _DEPENDENCIES if path.suffix == ".py" else declared
        if path.suffix == ".py":
            found.modules.update(_EXTENSION.findall(text))
        elif path.suffix in SOURCES:
            found.modules.update(_ENTRY_POINT.findall(text))
            found.mentioned.add(path.stem)
        elif is_build_script:
            own = _USES_A_PACKAGE.sub("", text)
            found.modules.update("".join(groups) for groups in _TARGET.findall(own))
            found.mentioned.update(re.findall(r"\w+", own))
    named = (name.replace("-", "_") for name in found.distributions)
    found.modules = (found.modules - _DEPENDENCIES).union(_packages(paths), named) - _SHARED_NAMES
    found.mentioned -= _SHARED_NAMES | _DEPENDENCIES
    found.distributions = set(map(canonicalize_name, found.distributions))
    return found


def _imports(text: str) -> Iterator[str]:
    for origin, listed in _IMPORT.findall(text):
        yield from [origin] if origin else (re.split(r"[. ]", each.strip())[0] for each in listed.split(","))


def _packages(paths: list[PurePosixPath]) -> Iterator[str]:
    """The packages and modules that lie where Python projects keep theirs."""
    tops = {PurePosixPath(), *(path.parent for path in paths if path.name in _DISTRIBUTION)}
    roots = {top / folder for top in tops for folder in ("", "src", "python")}
    roots -= {path.parent for path in paths if path.name == "__init__.py"}
    for path in paths:
        if path.name == "__init__.py" and path.parent.parent in roots:
            yield path.parent.name
        elif path.suffix in (".py", ".pyx") and path.parent in roots and path.stem not in _DEPENDENCIES:
            yield path.stem


def _paths_in(pth: Path) -> dict[str, Path]:
    """The folders that a .pth file adds, by their lines."""
    lines = [line for line in _text(pth).splitlines() if line.strip() and not line.startswith(("#", "import "))]
    return {line: Path(os.path.normpath(pth.parent / line.strip())) for line in lines}


def _line_entry(pth: str, line: str) -> str:
    """The entry for one line of a .pth file, which several projects may share."""
    return f"{pth}/{line}"


def _distribution(folder: Path, child: str) -> _Installed:
    name = canonicalize_name(re.sub(r"-\d.*", "", child.rpartition(".")[0]))
    if child.endswith(".egg-link"):  # the line in easy-install.pth tells the rest
        return _Installed(name, frozenset(), frozenset([child]))
    metadata = folder / child / "EGG-INFO" if child.endswith(".egg") else folder / child
    files = [line.partition(",")[0] for line in _text(metadata / "RECORD").splitlines()]
    commands = {Path(file).name for file in files if file.startswith("../") and "/bin/" in file}
    commands.update(_entry_points(metadata))
    tops = {tuple(file.split("/")[:2]) for file in files}
    entries = {child, *(_entry(folder, top) for top in tops if top[0] != "..")}
    modules = {module[1] for entry in entries if "/" not in entry and (module := _MODULE.fullmatch(entry))}
    listed = {*_text(metadata / "top_level.txt").split()}
    if not files:
        listed = listed or {name.replace("-", "_")}
        entries.update(path.name for module in listed for path in (folder / module, *folder.glob(f"{module}.*")))
    modules.update(listed - {entry.partition("/")[0] for entry in entries if "/" in entry})
    for pth in (folder / entry for entry in entries if entry.endswith(".pth")):
        modules.update(module for path in _paths_in(pth).values() for module in _modules_in(path))
    is_from_conda = "conda" in _text(metadata / "INSTALLER")
    is_from_a_folder = '"dir_info"' in _text(metadata / "direct_url.json") and not is_from_conda
    return _Installed(name, frozenset(modules), frozenset(entries), frozenset(commands), is_from_a_folder)


def _entry(folder: Path, top: tuple[str, ...]) -> str:
    """The entry that holds a file. Distributions share a folder such as `nvidia`, so each has only its part."""
    return top[0] if (folder / top[0] / "__init__.py").exists() or top[0].endswith(_METADATA) else "/".join(top)


def _loose_paths(pth: Path) -> Iterator[_Installed]:
    """What a .pth file's lines add, as from `setup.py develop`. Another package folder is looked at by itself."""
    for line, path in _paths_in(pth).items():
        if path.name.endswith(("-packages", ".egg")):
            continue
        metadata = next(path.glob("*.egg-info"), None)
        name = canonicalize_name(metadata.stem) if metadata else None
        commands = frozenset(_entry_points(metadata) if metadata else ())
        yield _Installed(name, frozenset(_modules_in(path)), frozenset([_line_entry(pth.name, line)]), commands, True)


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
    return os.fsdecode(read_or_empty(path))


def _block(command: Path) -> None:
    """Put a failing command before the host's on the PATH, until the build installs its own."""
    if command.name.startswith("python"):
        return
    message = f"{command.name}: the build did not install this command, and the host's own copy is not used"
    command.unlink(missing_ok=True)
    command.write_text(f"#!/bin/sh\necho {shlex.quote(message)} >&2\nexit 1\n")
    command.chmod(0o755)


def _link_all_but(folder: Path, view: Path, hidden: Collection[str]) -> None:
    """Make a view of a folder without the hidden entries, which tools that list it, as pip does, must not see."""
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
    paths = _paths_in(pth)
    lines = os.fsdecode(pth.read_bytes()).splitlines()
    kept = (line for line in lines if _line_entry(pth.name, line) not in hidden)
    return "".join(f"{paths.get(line, line)}\n" for line in kept if not (line in paths and paths[line].name in hidden))
