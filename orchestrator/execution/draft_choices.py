"""Keeps a project from being blamed for a compile error that comes of what a draft chose: options, or a version.

Words cannot tell such an error from the code's own. So the compiler call that failed is run again, to see whose headers
it reads, and whether an option that we may have left out cures it.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from posixpath import basename, normpath

from orchestrator.diagnosis.model import Diagnosis
from orchestrator.errors import Category
from orchestrator.execution.drafted import as_the_drafts
from orchestrator.execution.reported import is_reported
from orchestrator.execution.session import CellSession
from orchestrator.execution.verdict import Verdict
from orchestrator.matrix.model import Located
from orchestrator.sources.archive import read_members
from orchestrator.support.activity import Activity
from orchestrator.support.text import TERMINAL_CODE, package_name

_CALLS_A_COMPILER = re.compile(r"(?:^|[\s;&|(])(?:nvcc|g?cc|[gc]\+\+|clang\+*) ")
_STANDARDS = ("17", "20", "14", "11")
_OF_NVCC = ("--expt-relaxed-constexpr", "--extended-lambda", "-rdc=true")
_CODE = (".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inl")
_INSTRUCTIONS = re.compile(r"readme.*|install.*|.+\.(?:md|rst|sh)", re.IGNORECASE)
_UNDEFINED_MACRO = re.compile(
    r"['\"\u2018]([A-Z][A-Z_\d]*)['\"\u2019] (?:is undefined|was not decl|undeclared|does not name)"
    r"|(?:undeclared identifier|unknown type name) ['\u2018]([A-Z][A-Z_\d]*)['\u2019]"
)
_UNDEFINED_SYMBOL = re.compile(
    r"undefined (?:reference to|symbol:) [`'\u2018]?(?:\w+ for |_ZN?K?\d+)?(?!std\b)([A-Za-z_]+\w*)"
)
_ERROR = re.compile(r"\berror(?: #\S+)? *: (.*)", re.IGNORECASE)
_PIP_WITH_HEADERS = ("nanobind", "numpy", "pybind11")
_MAX_CALLS, _MAX_OPTIONS, _MAX_FILE_BYTES = 3, 16, 1 << 20
_FOLDERS = 'printf %s "${CPLUS_INCLUDE_PATH-}"'


def excuse_choices(verdict: Verdict, failed: Sequence[str], session: CellSession, activity: Activity) -> Verdict:
    """An `error` in place of a `fail` that the draft's choices may explain. The sources in `failed` did not compile."""
    cause = verdict.diagnosis
    if not (verdict.status == "fail" and cause) or is_reported(cause.line, session.variables):
        return verdict
    remedy = _Inquiry(cause, failed, session, activity).remedy()
    return as_the_drafts(verdict, remedy) if remedy else verdict


@dataclass(frozen=True)
class _Call:
    """A compiler call, as `drafted.RECORD_FAILED_CALL` has kept it."""

    folder: str
    words: list[str]  # its variables, and then its command

    @property
    def is_nvcc(self) -> bool:
        return any(basename(word) == "nvcc" for word in self.words)


@dataclass
class _Inquiry:
    """Looks into one failure, in the workspace where it happened."""

    cause: Diagnosis
    failed: Sequence[str]
    session: CellSession
    activity: Activity

    def remedy(self) -> str | None:
        """What to change in the draft. None if the failure is the project's."""
        if self._is_known_breakage():
            return None
        if self.cause.category is Category.LINK_ERROR:
            return self._about_symbol()
        if self.cause.category is not Category.COMPILE_ERROR:
            return None
        if macro := self._undefined_macro():
            return f"If `{macro}` is a macro that the user chooses, pass `-D{macro}=VALUE` in `build`."
        return next(filter(None, map(self._about_call, self._calls())), None)

    def _is_known_breakage(self) -> bool:
        """Whether the catalog puts it down to a version of an axis, and not to the C++ standard."""
        catalog, name = self.session.prepared.context.planner.catalog, self.cause.breakage or ""
        row = catalog.symbols.get(name) or catalog.includes.get(name.removeprefix("include:"))
        return bool(row and not row.standard)

    def _undefined_macro(self) -> str | None:
        found = _UNDEFINED_MACRO.search(self.cause.line)
        name = found and (found[1] or found[2])
        return name if name and (self._wrote_the_call or re.search(rf"-D ?{name}\b", self._texts[1])) else None

    def _about_symbol(self) -> str | None:
        found = _UNDEFINED_SYMBOL.search(self.cause.line)
        if not (found and self._unpinned_conda and self._folders):
            return None
        script = f"grep -rlw -e {found[1]} {shlex.join(self._folders)}"
        return self._about_headers(self._run(script).splitlines())

    def _about_call(self, call: _Call) -> str | None:
        options = self._options(call)
        if not (options or self._unpinned_conda or self._unpinned_pip):
            return None
        self.activity.progress("checking whether the draft is at fault")
        output = self._again(call, "-Xcompiler=-H" if call.is_nvcc else "-H")[1]
        errors = set(_ERROR.findall(output))
        if remedy := self._about_headers(re.findall(r"(?m)^\.+ (/.+)", output)):
            return remedy
        if options and not errors:
            return f"Check whether the code needs an option in `build`, such as `{options[0]}`."
        ours = errors & set(_ERROR.findall(self.cause.line)) or errors
        for option in options:
            has_passed, output = self._again(call, option)
            left = set(_ERROR.findall(output))
            if has_passed or (left and left <= errors - ours):
                return f"The error goes away with `{option}`. Pass that in `build`."
        return None

    def _options(self, call: _Call) -> list[str]:
        """Those that a user might have passed. A project's build has chosen its own, unless it asks for some."""
        code, instructions = self._texts
        options = [f"{word}1" for word in call.words if re.fullmatch(r"-D\w+=", word)]  # from a variable that is unset
        standards = re.findall(r"(?:std[= ](?:c|gnu)\+\+|_STANDARD=)(\d\d)", instructions)
        if not any(word.endswith(".c") for word in call.words):
            options += [f"-std=c++{each}" for each in (_STANDARDS if self._wrote_the_call else standards)]
        if self._wrote_the_call:
            options += _OF_NVCC if call.is_nvcc else ()
            conditions = "\n".join(re.findall(r"(?m)^[ \t]*#[ \t]*(?:el)?if\w*(.*)", code))
            defined = {"defined", *re.findall(r"#[ \t]*define[ \t]+(\w+)", code)}
            names = re.findall(r"\b[A-Za-z]\w*", re.sub(r"/[/*].*", "", conditions))
            options += [f"-D{name}" for name in names if name not in defined]
        return [option for option in dict.fromkeys(options) if option not in call.words][:_MAX_OPTIONS]

    def _about_headers(self, headers: Sequence[str]) -> str | None:
        """The remedy, if one of these belongs to a package whose version the matrix leaves open."""
        entries = self.session.prepared.context.matrix.environment.conda
        pinned = " ".join(each.text.lower() for each in entries if not _is_unpinned(each))
        for header in map(normpath, headers):
            for name in self._unpinned_pip:
                if f"/site-packages/{name}/" in header:
                    return f"The code uses the newest {name}. Give the version that it needs in `environment.pip`."
            for folder in self._folders if self._unpinned_conda else ():
                top = re.match(rf"{re.escape(folder)}/(?!python\d)(([A-Za-z]+)[^/]*)", header)
                if top and top[2].lower() not in pinned:
                    return (
                        f"The code uses `{top[1]}` from the newest release of its package. "
                        "Give the version that it needs in `environment.conda`."
                    )
        return None

    def _calls(self) -> Iterator[_Call]:
        """The calls that failed. Where the error names one of their sources, only that one."""
        workspace, places = self.session.workspace, (self.cause.file, (self.cause.origin or "").rpartition(":")[0])
        named = [name for name in self.failed if name in (basename(place or "") for place in places)]
        for name in (named or self.failed)[:_MAX_CALLS]:
            if record := workspace.read(f"{workspace.paths.wrapper}/tmp/failed-{name}"):
                folder, *words = os.fsdecode(record).split("\0")[:-1]
                yield _Call(folder, words)

    def _again(self, call: _Call, option: str) -> tuple[bool, str]:
        """Whether the call succeeds with one more option, and what it prints."""
        command = f"cd {shlex.quote(call.folder)} && env {shlex.join([*call.words, option])} 2>&1"
        output = self._run(f"if {command}; then echo; echo passed; fi")
        return output.endswith("\npassed\n"), output

    def _run(self, script: str) -> str:
        session, output = self.session, bytearray()
        activity = replace(self.activity, write=output.extend)
        session.workspace.run(script, session.variables, session.prepared.timeout, activity)
        return re.sub(TERMINAL_CODE, "", output.decode(errors="replace"))

    @cached_property
    def _wrote_the_call(self) -> bool:
        return any(map(_CALLS_A_COMPILER.search, self.session.prepared.context.matrix.commands))

    @cached_property
    def _unpinned_conda(self) -> bool:
        return any(map(_is_unpinned, self.session.prepared.context.matrix.environment.conda))

    @cached_property
    def _unpinned_pip(self) -> list[str]:
        entries = self.session.prepared.context.matrix.environment.pip
        return [each.text for each in entries if each.text in _PIP_WITH_HEADERS]

    @cached_property
    def _folders(self) -> list[str]:
        """Those with the headers of conda's packages."""
        folders = self.session.capture(_FOLDERS, self.activity).text.split(":")
        return [normpath(folder) for folder in folders if folder]

    @cached_property
    def _texts(self) -> tuple[str, str]:
        """The project's code, if the draft calls the compiler itself, and its instructions."""
        code, instructions = [], []
        for member, content in read_members(*self.session.prepared.archives):
            if not content or member.size > _MAX_FILE_BYTES:
                continue
            if _INSTRUCTIONS.fullmatch(basename(member.name)):
                instructions.append(content.read().decode("latin-1"))
            elif self._wrote_the_call and member.name.endswith(_CODE):
                code.append(content.read().decode("latin-1"))
        return "\n".join(code), "\n".join(instructions)


def _is_unpinned(entry: Located) -> bool:
    """Whether it lets the newest version in."""
    return not re.search(r"<|(?<![>!])=|^\s+\d", entry.text.removeprefix(package_name(entry.text)))
