"""What went wrong for the reporter, and whether it was in the build, at import or on the GPU."""

import io
import re
from dataclasses import dataclass

from orchestrator.catalog.versions import Sm
from orchestrator.diagnosis.reader import diagnose
from orchestrator.errors import COMPILER_ERRORS, Category
from orchestrator.execution.drafted import is_the_codes

_NAME = r"[A-Za-z][\w.-]*(?<![.-])"
_MODULE = r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*"
_FAILED_PACKAGES = (
    rf"Failed (?:building wheel for|to build installable wheels .*\(|to (?:download and )?build) ?'?({_NAME})"
    rf"(?=[\s=,)'@]|\.?$)(?! (?:with|on|from|the|in|for)\b)",
    rf"(?:Building (?:wheel|editable)|Running setup\.py \w+) for ({_NAME}).*(?:error|did not run)",
    r"/pip-(?:install|wheel)-[\w-]+/([A-Za-z][\w.-]*?)(?:_[0-9a-f]{32})?/",
)
_BUILD_FAILED = re.compile(
    r"""Failed building|subprocess-exited-with-error|ninja: build stopped|make(?:\[\d+\])?: \*?.*Error \d"""
    r"""|CMake Error|File ".*\bsetup\.py"|error: command """
)
_LOAD_FAILED = re.compile(
    r"^.*(?:undefined symbol(?!: \S+\n>>> referenced)|ImportError|ModuleNotFoundError|cannot open shared object"
    r"|DLL load failed|version .\w+_[\d.]+' not found"
    r"|Error building extension|\b(?:fails?|crash\w*|error|segfaults?) (?:on|at|when|during|upon) (?:I )?import"
    r"|\bimport\w* \S+ (?:fails|crashes|segfaults|raises)"
    r"|\bimport \S+\n(?:Segmentation fault|Illegal instruction|Aborted)"
    r"|\b(?:cannot|can't|unable to|fails? to) import).*",
    re.M | re.I,
)
_IMPORT = rf"(?:from ({_MODULE}) import (\w+)|import (?:torch[,;] ?(?:import )?)?({_MODULE}))"
# Each finds imports: those that the reporter typed, those in a traceback, and those in a sentence.
_IMPORTS = (
    rf"(?:>>> |In \[\d+\]: |-c [\"']){_IMPORT}",
    rf"^(?:-+> \d+ +)?{_IMPORT}(?: as \w+|, .*| +#.*)?$",
    rf"\b{_IMPORT}(?=[,.:]?$|,| (?:fails|gives|raises|throws|crashes|segfaults|I get|it ))",
    # As in "loading the module x". Its first two groups are empty, to match those of `_IMPORT`.
    rf"()()\b(?:(?i:import|load)\w* the (?:module|package|extension)|[Ii]mporting(?! the\b)) ({_MODULE})",
)
_NOT_THE_PROJECT = {"torch", "numpy", "os", "sys", "setuptools", "pkg_resources", "distutils", "pip", "it", "error"}
_ON_THE_GPU = re.compile(
    r"CUDA error|cudaError[A-Z]|illegal (?:memory access|instruction)|no kernel image|device-side assert"
    r"|misaligned address|CUBLAS_STATUS_"
    r"|\b(?:returns?|gives?|produces?|outputs?) (?:only |all )?(?:zeros|NaNs?|wrong|incorrect|garbage)\b",
    re.I,
)
_IN_SYSTEM_HEADERS = re.compile(
    r"/usr/include/(?:\w+-linux-gnu/)?(?:bits/[\w-]+|sys/\w+|math|stdlib|stdio|string|features"
    r"|unistd)\.h(?:[(:]\d+[\d):]* (?:fatal )?error|\"?\)|.*previous)"
    r"|GLIBC_[\d.]+' not found|\bmathcalls\.h"
    r"""|incompatible with that of previous function .(?:(?:sin|cos)pi|rsqrt)f?\b"""
)
_PAST_THE_TARGET = (Category.COMPILE_ERROR, Category.LINK_ERROR)


@dataclass(frozen=True)
class Failure:
    """The reporter's failure."""

    step: str  # that of a cell in which it would come: build, check or smoke
    category: Category
    line: str
    package: str | None  # the one that pip could not build
    statement: str | None  # the import that failed
    module: str | None  # the top package of that import
    is_in_system: bool  # whether the error is in the system's C library or its headers
    uses_torch: bool
    newest_gcc: int | None  # the last that the reporter's nvcc accepts, if it refused theirs
    refused_sm: str | None
    breakage: str | None  # its name in the catalog, if it is a known one
    file: str | None  # the project's file that did not compile
    make_target: str | None  # the one for which the outermost make gave up
    is_from_cmake: bool  # whether CMake wrote the Makefiles in the log
    may_be_the_setups: bool  # whether a missing package or option could also give such an error


def read_failure(text: str) -> Failure:
    cause = diagnose(io.BytesIO(text.encode(errors="replace")))
    package = _failed_package(text)
    in_build = bool(package) or _has_last_words(text)
    statement = None if in_build else _failed_import(text)
    if statement:
        step = "check"
    else:
        step = (
            "smoke" if _ON_THE_GPU.search(text) and not in_build and cause.category not in COMPILER_ERRORS else "build"
        )
    limit = re.search(r"gcc versions later than (\d{1,2})\b", text, re.A)
    refused = re.search(r"Unsupported gpu architecture .(?:compute|sm)_([1-9]\d{1,2})", text, re.A)
    target = re.search(r"\bg?make:[ *]+\[(?:\S+:\d+: ?)?(\w[\w.-]*)\]", text, re.M | re.A)
    return Failure(
        step,
        cause.category,
        cause.line,
        package,
        statement,
        module=statement and statement.split()[1].partition(".")[0],
        is_in_system=bool(_IN_SYSTEM_HEADERS.search(text)),
        uses_torch=bool(re.search(r"(?i:\b(?:py|-l|l)?torch\b)|\bATen/|\bc10::|_ZN\w{0,3}(?:3c10|2at)", text)),
        newest_gcc=int(limit[1]) if limit else None,
        refused_sm=str(Sm.parse(refused[1])) if refused and cause.category not in _PAST_THE_TARGET else None,
        breakage=cause.breakage,
        file=cause.origin.rpartition(":")[0] if cause.origin else cause.file,
        make_target=target and target[1],
        is_from_cmake="CMakeFiles/" in text,
        may_be_the_setups=bool(cause.errors or step != "build") and not is_the_codes(cause, step),
    )


def shows_failed_build(text: str) -> bool:
    """Whether a build tool gave up, other than in an extension that torch compiles at its first use."""
    return bool(_failed_package(text)) or _has_last_words(text)


def _has_last_words(text: str) -> bool:
    return bool(_BUILD_FAILED.search(text)) and "Error building extension" not in text


def _failed_package(text: str) -> str | None:
    return next((found[1] for pattern in _FAILED_PACKAGES if (found := re.search(pattern, text, re.M))), None)


def _failed_import(text: str) -> str | None:
    """A statement that loads what the reporter could not load."""
    if not (errors := _LOAD_FAILED.findall(text)):
        return None
    error = "\n".join(errors)
    typed, traced, written, described = (_statements(pattern, text) for pattern in _IMPORTS)
    compiled = re.search(r"(?:-packages/((?:\w+/)*))?\b(\w+)\.(?:cpython-[\w-]+|abi3)\.so\b", error)
    library = re.search(r"-packages/(\w+)/[\w/.-]+\.so\b", error)
    missing = re.search(rf"No module named '({_MODULE})'", error)
    candidates = [
        *typed[-1:],
        # A library that Python's own import did not load may be no module.
        *([f"import {library[1]}"] if library and "ImportError" not in error else []),
        *([f"import {compiled[1].replace('/', '.')}{compiled[2]}"] if compiled and compiled[1] is not None else []),
        *([f"import {library[1]}"] if library else []),
        *traced,
        *written,
        *described,
        *([f"import {missing[1]}"] if missing else []),
        *([f"import {compiled[2]}"] if compiled and not compiled[2].startswith("_") else []),
    ]
    return next(filter(_is_of_the_project, candidates), None)


def _statements(pattern: str, text: str) -> list[str]:
    found = re.findall(pattern, text, re.M | re.A)
    statements = (f"import {module}" if module else f"from {package} import {name}" for package, name, module in found)
    return list(filter(_is_of_the_project, statements))


def _is_of_the_project(statement: str) -> bool:
    return statement.split()[1].partition(".")[0] not in _NOT_THE_PROJECT
