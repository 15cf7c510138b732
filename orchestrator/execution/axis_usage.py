"""Refuses a matrix whose results would name something that was never tried.

An axis of the user's own only sets a variable. If nothing reads it, its cells are one build under several names. A
reader is looked for in the steps, in the `environment` section and its templates, and only then in the source.
"""

import mmap
import re
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import jinja2
from jinja2 import meta, nodes

from orchestrator.axes.registry import AXES
from orchestrator.environments.quoting import shielding_sandbox
from orchestrator.errors import InfrastructureError, InputError
from orchestrator.matrix.axes import SOURCE_AXES
from orchestrator.matrix.messages import quoted
from orchestrator.matrix.model import STEP_NAMES, Cell, Matrix, make_cell, variable_name
from orchestrator.matrix.schema import AxesSchema, EnvironmentSchema, FileSchema
from orchestrator.matrix.scripts import evaluates_text, mentions, reads_by_prefix
from orchestrator.matrix.steps import unknown_variable
from orchestrator.support.activity import Activity, thread_pool
from orchestrator.support.cache import cache_held
from orchestrator.support.urls import is_path

if TYPE_CHECKING:
    from orchestrator.execution.request import RunContext
    from orchestrator.execution.sources import Sources

_COPY = re.compile(r"^\s*(?:COPY|ADD)\s+(?!--from)(.+)\s\S+\s*$", re.MULTILINE | re.IGNORECASE)
_JINJA_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_COMMENT_LINE = re.compile(r"^[ \t]*#(?!define)(?!.*\{%).*", re.MULTILINE)
_MAX_SCRIPT_BYTES = 1 << 20

# Advice for the axes that other CI systems' matrices have, named without a `-version` at their end.
_USUAL_NAMES = {
    "os|platform|runs_on|runner|distro|ubuntu|(container|docker|base)(_image)?": (
        "Cells run on Linux, and the axis 'image' chooses which, as in ubuntu:22.04."
    ),
    "llvm|msvc": "The host compiler that an axis can choose is GCC, with 'gcc', or clang, with 'clang'.",
    "compiler|host_compiler|cc|cxx|gxx": "The axis 'gcc' chooses the host compiler, by its version.",
    "arch|archs|cuda_arch|cuda_archs|gpu_arch|compute|compute_capability|(torch_)?cuda_arch(_list|itectures)": (
        "The axis 'sm' chooses the GPU architecture to compile for."
    ),
    "cmake|numpy": "To install it, add an entry such as \"NAME={{ AXIS }}\" to 'environment.conda'.",
    "py": "Did you mean 'python'?",
    "cu|nvcc|ctk|toolkit|cuda_?toolkit": "Did you mean 'cuda'?",
    "trt": "Did you mean 'tensorrt'?",
    "branch|ref|tag|rev|revision": "Did you mean 'commit'?",
    "n|run|try|attempt|repeat": "To run a cell several times, use --repeat.",
}

# Prose, comments and look-alikes cannot read a variable.
_PROSE = re.compile(
    r"(?!cmakelists\.txt).*\.(?:md|markdown|rst|adoc|txt|html|log|orig|bak|swp)|.*~|readme|changelog|news|notes|todo"
)
_C_FAMILY = {".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".cuh", ".inl", ".rs", ".go", ".java"}
# In these, MATRIX_SIZE is a constant of the program's own, unless it is in a string.
_PROGRAMS = {*_C_FAMILY, ".py", ".pyx"}
_IN_A_STRING = re.compile(r"""(?:["']|\$[({]?|\benv\.)\^?\Z""")
_QUOTED = re.compile(r""""[^"]*"?|'[^']*'?""")
_HASH_COMMENT = re.compile(r"(?:^|\s)#(?!define|cmakedefine|if|elif|include|pragma|error)")
_C_COMMENT = re.compile(r"//|/\*(?!.*\*/)|^\s*\*\s")
_TOP_LEVEL_KEY = re.compile(rb"""^ ?["']?(matrix|build)["']?:""", re.MULTILINE)
_MAX_LINE_LENGTH = 1000

# A file that has this by itself goes through the environment, or puts a name together. It may read any axis.
_PREFIX = variable_name("")


def check_axes_are_used(
    context: "RunContext", say: Callable[[str], None], ends: Iterable[tuple[str, str]] = ()
) -> None:
    """Raise `InputError` for an axis that nothing reads. A bisect's `ends` are each an axis and its value.

    The source is fetched only if the matrix file leaves a doubt. One that cannot be had is left to fail each cell.
    """
    matrix = context.matrix
    if context.options.require_gpu and not any(step.name == "smoke" for step in matrix.steps):
        raise InputError(
            f"{matrix.file.name}: a GPU is required, but only a 'smoke' step uses one, and there is none. "
            "Add that step, or drop --require-gpu."
        )
    doubts = _Doubts(matrix)
    if not doubts:
        return
    activity = Activity(cancellation=context.cancellation)
    # In a thread, so that Ctrl-C reaches a fetch as a cancellation.
    with cache_held(), thread_pool(1, context.cancellation) as pool:
        was_seen = pool.submit(doubts.look_in, context.sources, _versions(matrix, ends), activity).result()
    for warning in doubts.conclude(was_seen=was_seen):
        say(warning)


def check_axes_are_used_offline(matrix: Matrix, results: Path) -> list[str]:
    """Make the same check with no network. Returns warnings where the source is out of sight."""
    doubts = _Doubts(matrix)
    if not doubts:
        return []
    # Imported late, as most plans need neither.
    from orchestrator.execution.sources import Sources
    from orchestrator.runtimes.host_settings import read_settings

    visible = matrix if _is_local(matrix) else replace(matrix, source=None)
    was_seen = not (visible.source or visible.files)
    if not was_seen:
        with suppress(OSError), cache_held():  # a plan needs no cache that it can write to
            sources = Sources(visible, results, read_settings())
            was_seen = doubts.look_in(sources, _versions(visible, ()), Activity())
    return doubts.conclude(was_seen=was_seen and visible is matrix)


class _Doubts:
    """The axes that nothing is known to read, and the variables that nothing is known to set."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._unread = {variable_name(axis): axis for axis in _unread_in_the_file(matrix)}
        self._unset = {variable.text: variable for variable in matrix.undefined_variables}
        if self and matrix.environment.template:
            for text in _template_texts(matrix.environment.template):
                self._settle(text)

    def __bool__(self) -> bool:
        return bool(self._unread or self._unset)

    def look_in(self, sources: "Sources", versions: Sequence[Cell], activity: Activity) -> bool:
        """Settle what any one version of the source settles. Returns whether a version could be read."""
        seen: set[Path] = set()
        was_seen = False
        for cell in versions:
            try:
                for archive in {snapshot.archive for snapshot in sources.snapshots(cell, activity)} - seen:
                    self._look_in_archive(archive)
                    seen.add(archive)
            except (InfrastructureError, OSError):
                continue
            was_seen = True
            if not self:
                break
        return was_seen

    def conclude(self, *, was_seen: bool) -> list[str]:
        """Raise `InputError` for the doubts that are left if the source was seen, and else return them as warnings."""
        matrix = self._matrix
        if was_seen and self._unset:
            raise unknown_variable(next(iter(self._unset.values())), matrix.axes)
        if was_seen and self._unread:
            faults = (
                f"{matrix.axes[axis]}: nothing reads the axis {quoted(axis)}, so it would label cells with something "
                f"that was never tried. {_remedy(matrix, axis)}"
                for axis in self._unread.values()
            )
            raise InputError("\n".join(faults))
        warnings = [
            f"{Path(variable.where).name}: no axis gives ${name}. `run` refuses it unless the source sets it."
            for name, variable in self._unset.items()
        ]
        for name, axis in self._unread.items():
            warnings.append(
                f"{Path(matrix.axes[axis]).name}: no step reads the axis {quoted(axis)}, and the source was not seen. "
                f"`run` refuses it unless a file there reads ${name}. {_remedy(matrix, axis)}"
            )
        return warnings

    def _look_in_archive(self, archive: Path) -> None:
        with archive.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            # One quick pass settles the usual case, in which no file has the name.
            present = {name for name in self._names() if data.find(name.encode()) >= 0}
            with tarfile.open(fileobj=file, mode="r:") as tar:
                while (wanted := present & self._names()) and (member := tar.next()):
                    start, end = member.offset_data, member.offset_data + member.size
                    if any(data.find(name.encode(), start, end) >= 0 for name in wanted):
                        path = PurePosixPath(member.name)
                        with memoryview(data)[start:end] as content:
                            if _can_run(path, content, self._matrix):
                                self._settle(content, path.suffix)

    def _names(self) -> set[str]:
        return {*self._unread, *self._unset, *([_PREFIX] if self._unread else [])}

    def _settle(self, content: bytes | memoryview, suffix: str = "") -> None:
        """Drop the axes that a file reads, and the variables that it reads or sets."""
        if _uses(content, _PREFIX, suffix):
            self._unread.clear()
        self._unread = {name: axis for name, axis in self._unread.items() if not _uses(content, name, suffix)}
        self._unset = {name: read for name, read in self._unset.items() if not _uses(content, name, suffix, sets=True)}


def _remedy(matrix: Matrix, axis: str) -> str:
    """What to tell a user whose own axis nothing reads."""
    variable, in_jinja = variable_name(axis), axis.replace("-", "_")
    for name, value in matrix.environment.env.items():
        if re.search(rf"\b{variable}\b", value.text):
            return f"The value of {name} in 'environment.env' is not expanded by a shell: write {{{{ {in_jinja} }}}}."
    if guess := _guess(axis):
        return f"{guess} Otherwise use ${variable} in a step, or remove the axis."
    return f"Use ${variable} in a step, or remove the axis."


def _guess(axis: str) -> str:
    """Advice, where the name looks like a slip for one of our axes or keys."""
    if axis in STEP_NAMES:
        return "If it is the step, move it to the top level, with no indentation."
    if axis in FileSchema.model_fields and axis != "name":
        return "If it is the key, move it to the top level."
    if axis in EnvironmentSchema.model_fields:
        return "If it is the key, move it under 'environment'."
    stem = re.sub(r"_?ver(?:sion)?s?$", "", axis.lower().replace("-", "_"))
    for names, advice in _USUAL_NAMES.items():
        if re.fullmatch(names, stem) and stem not in AXES:  # the registry outranks this table
            return advice.replace("NAME", stem).replace("AXIS", axis.replace("-", "_"))
    close = get_close_matches(stem, [*AXES, *AxesSchema.model_fields], 1, 0.75)
    return f"Did you mean {quoted(close[0])}?" if close else ""


def _unread_in_the_file(matrix: Matrix) -> list[str]:
    own = [axis for axis in matrix.axes if axis not in AXES]
    scripts = matrix.commands
    if any(map(evaluates_text, scripts)):
        scripts += [value for axis, value in matrix.locations if axis in own]
        scripts += [value.text for value in matrix.environment.env.values()]
    if any(map(reads_by_prefix, scripts)):
        return []
    read = {mention.name for script in scripts for mention in mentions(script) if mention.is_read}
    unread = [axis for axis in own if variable_name(axis) not in read]
    return _unread_by_jinja(matrix, unread) if unread else []


def _unread_by_jinja(matrix: Matrix, axes: list[str]) -> list[str]:
    """Those of the axes that the `environment` section reads neither in its values nor in its templates."""
    section = matrix.environment
    entries = (*section.apt, *section.yum, *section.conda, *section.pip, *section.env.values())
    texts = [entry.text for entry in entries if "{" in entry.text]
    if section.template:
        texts += [_COMMENT_LINE.sub("", text) for text in _templates(section.template)]
    for text in texts:
        try:
            tree = shielding_sandbox().parse(text)
            variables = meta.find_undeclared_variables(tree)
        except jinja2.TemplateError:  # rendering reports it, with its line
            return []
        keys = _keys_of_axes(tree)
        if keys is None:
            return []
        axes = [axis for axis in axes if axis.replace("-", "_") not in variables and axis not in keys]
    return axes


def _keys_of_axes(tree: nodes.Template) -> set[object] | None:
    """The keys that are looked up in `axes`, or None if it is used as a whole."""

    def is_axes(node: nodes.Node) -> bool:
        return isinstance(node, nodes.Name) and node.name == "axes"

    keys: list[nodes.Node] = [node.arg for node in tree.find_all(nodes.Getitem) if is_axes(node.node)]
    for call in tree.find_all(nodes.Call):
        if isinstance(call.node, nodes.Getattr) and call.node.attr == "get" and is_axes(call.node.node):
            keys += call.args[:1]
    for attribute in tree.find_all(nodes.Getattr):
        if is_axes(attribute.node) and attribute.attr not in ("get", "items", "keys", "values"):
            keys.append(nodes.Const(attribute.attr))
    keys += [test.expr for test in tree.find_all(nodes.Compare) if is_axes(test.ops[0].expr)]
    constants = [key.value for key in keys if isinstance(key, nodes.Const)]
    return set(constants) if len(constants) == sum(map(is_axes, tree.find_all(nodes.Name))) else None


def _templates(first: Path) -> Iterator[str]:
    """The text of the user's template, and of those beside it that it names."""
    paths = [first]
    for path in paths:
        with suppress(OSError, UnicodeDecodeError, jinja2.TemplateError):
            text = path.read_text(encoding="utf-8-sig")
            yield text
            for name in meta.find_referenced_templates(shielding_sandbox().parse(text)):
                # A name that is computed may be that of any template.
                others = [first.parent / name] if name else sorted(first.parent.glob(f"*{first.suffix}"))
                paths += [other for other in others if other not in paths and other.is_file()]


def _template_texts(first: Path) -> Iterator[bytes]:
    """The user's templates, and the files that they copy into the image. A step may run any of them."""
    for text in _templates(first):
        yield _JINJA_COMMENT.sub("", text).encode()
        for word in re.findall(r"""[^\s"',\[\]]+""", " ".join(_COPY.findall(text))):
            with suppress(OSError, ValueError, NotImplementedError):  # the build reports what cannot be copied
                yield from _scripts(first.parent, word)


def _scripts(folder: Path, pattern: str) -> Iterator[bytes]:
    matched = [folder] if Path(pattern) == Path() else folder.glob(pattern)
    for copied in matched:
        for path in (copied, *copied.rglob("*")):
            if path.is_file() and path.stat().st_size <= _MAX_SCRIPT_BYTES and path.suffix not in (".yaml", ".md"):
                yield path.read_bytes()


def _versions(matrix: Matrix, ends: Iterable[tuple[str, str]]) -> list[Cell]:
    """A cell for each version of the source: those that will run, then those that `--only` left out."""
    source = matrix.source
    axis = next((axis for axis, kind in SOURCE_AXES.items() if getattr(source, kind, None)), "")
    values: list[str | None] = [value for name, value in ends if name == axis]
    values += [cell.axes.get(axis) for cell in matrix.cells]
    values += [value for name, value in matrix.locations if name == axis]
    return [make_cell({} if value is None else {axis: value}) for value in dict.fromkeys(values)]


def _is_local(matrix: Matrix) -> bool:
    """Whether all of the source is on this machine. A submodule may not be."""
    source = matrix.source
    if source and source.git:
        return is_path(source.git) and not Path(source.git, ".gitmodules").exists()
    return not (source and source.pypi)


def _uses(content: bytes | memoryview, name: str, suffix: str, *, sets: bool = False) -> bool:
    """Whether a file with this suffix reads the variable outside its comments. With `sets`, setting counts too."""
    comment = _C_COMMENT if suffix in _C_FAMILY else _HASH_COMMENT
    for match in re.finditer(rf"{name}\b(=(?!=))?".encode(), content):
        preceding = bytes(content[max(match.start() - _MAX_LINE_LENGTH, 0) : match.start()])
        before = re.split(rb"[\n\0]", preceding)[-1].decode(errors="replace")
        if before[-1:].isalnum() or before.endswith("_") or comment.search(_QUOTED.sub("", before)):
            continue
        is_assigned = match[1] and not before.endswith(("$", "${"))
        if sets or (not is_assigned and (suffix not in _PROGRAMS or _IN_A_STRING.search(before))):
            return True
    return False


def _can_run(path: PurePosixPath, content: memoryview, matrix: Matrix) -> bool:
    """Whether a step could run this file. A matrix or git's own cannot be; prose or a CI file, only if it is named."""
    if ".git" in path.parts or path.name == matrix.file.name:
        return False
    is_yaml = path.suffix in (".yaml", ".yml")
    if is_yaml and len(set(_TOP_LEVEL_KEY.findall(content))) == 2:
        return False
    is_for_ci = path.parts[0] == ".github" or (is_yaml and path.parts[0].startswith("."))
    if is_for_ci or _PROSE.fullmatch(path.name.lower()):
        named = path.parts[0] if is_for_ci and not is_yaml else path.name
        return any(named in command for command in matrix.commands)
    return True
