"""The hint for a cause: what the catalog or data/hints.yaml knows of it, or else its rule's, if that has one."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.catalog.versions import Sm, parts
from orchestrator.diagnosis.clues import Clue
from orchestrator.diagnosis.lines import LogLine
from orchestrator.diagnosis.rules import Weight, read_data
from orchestrator.errors import Category

if TYPE_CHECKING:
    from orchestrator.catalog.model import Catalog, Include, Symbol

_PYBIND11 = (
    "nvcc often cannot compile pybind11's headers. Keep `torch/extension.h` and pybind11 out of `.cu` files: "
    "bind in a `.cpp` file, and give the kernels `ATen/ATen.h`."
)
# A matrix's own `sm` is checked before the build, so a target that gets as far as the compiler is the project's.
_CHANGE_TARGET = (
    "change it where the build names it: `-gencode`, `-arch`, CMAKE_CUDA_ARCHITECTURES or TORCH_CUDA_ARCH_LIST"
)
_NEAR_LINES = 3
_TARGET = re.compile(r"(?:compute|sm)_\d+[af]?|(?<=arch \()\d+\.\d[af]?")
_TOO_NEW = re.compile(r"unsupported (GNU|clang) version(?:.*(later than|less than) (\d+))?")
_ABSENT = re.compile(
    r"not (?:a member|declared|been declared|found|name a|a (?:type|template))|undefined|undeclared|unknown type"
    r"|no (?:member|type|template|attribute|module|such file)|cannot (?:import|open|find)|(?:failed|unable) to find"
    r"|notfound|[^\x00-\x7f\u2018\u2019]",  # a translated message is taken to say so
    re.I,
)
_WRONG_CALL = re.compile(r"too (?:few|many) arguments|conver|incompatible with param|no (?:matching|instance|suitable)")
_SUGGESTION = re.compile(r"[;.] [Dd]id you mean.*")
_QUOTED = re.compile(r"['\"\u2018]([\w:]+)['\"\u2019]")
_ASKS_FOR_STANDARD = re.compile(r"(?:#error|static.assert).*?C\+\+ ?(?:versions less than C\+\+)?(?:20(?=\d\d))?(\d\d)")
_STANDARD_FLAG = re.compile(r"[-/]std[=: ](?:c|gnu)\+\+(\d\w)")


class Hint(NamedTuple):
    """What to do about a failure."""

    text: str
    breakage: str | None = None  # the name of the known breakage, which stays the same between releases


def hint_for(clue: Clue, *, saw_nvcc: bool) -> Hint:
    rule = clue.rule
    if rule.is_fault or rule.weight <= Weight.SUMMARY:
        return Hint(rule.hint)
    known = (
        _about_target(clue)
        or _about_host_compiler(clue.line.text)
        or _about_symbol(clue)
        or _about_standard(clue)
        or _by_words(clue.line)
        or _about_include(clue)
        or _about_pybind11(clue, saw_nvcc=saw_nvcc)
    )
    return known or Hint(rule.hint)


def _catalog() -> "Catalog":
    from orchestrator.catalog.load import load_catalog

    return load_catalog()


@cache
def _worded() -> dict[str, dict[str, str | list[str]]]:
    return dict(read_data("hints.yaml"))


def _any_of(patterns: str | Iterable[str]) -> str:
    return patterns if isinstance(patterns, str) else "|".join(patterns)


def _by_words(line: LogLine) -> Hint | None:
    nearby = " ".join([line.text, *line.below(_NEAR_LINES)])
    for name, entry in _worded().items():
        found = re.search(_any_of(entry["match"]), line.text)
        if found and re.search(_any_of(entry.get("near", "")), nearby):
            return Hint(str(entry["hint"]).format_map(found.groupdict("")), name)
    return None


def _about_pybind11(clue: Clue, *, saw_nvcc: bool) -> Hint | None:
    text = clue.line.text
    # A log need not show the command, and only the code that nvcc hands to GCC has this fault.
    by_nvcc = saw_nvcc or "expected template-name before" in text
    # A failed static assertion is pybind11's own objection to its caller.
    is_in_pybind11 = "pybind11/" in (clue.file or "") and "static assert" not in text
    is_known = clue.rule.category is Category.COMPILE_ERROR and by_nvcc and is_in_pybind11
    return Hint(_PYBIND11, "pybind11-in-nvcc") if is_known else None


def _about_target(clue: Clue) -> Hint | None:
    text = clue.line.text
    is_refused = clue.rule.name == "unsupported-target" and ".target" not in text
    named = _TARGET.search(text) if is_refused else None
    sm = Sm.parse(named[0]) if named else None
    row = _catalog().architecture(sm) if sm else None
    if not (sm and row):
        return None
    limits = [f"{end} in CUDA {version}" for end, version in (("first", row.first), ("last", row.last)) if version]
    remedy = "Use a torch that was built for it" if "Unknown CUDA arch" in text else "Use such a `cuda`"
    told = f"sm_{sm.digits} is supported {' and '.join(limits)}. {remedy}, or {_CHANGE_TARGET}."
    return Hint(told, "unsupported-target")


def _about_host_compiler(text: str) -> Hint | None:
    if not (found := _TOO_NEW.search(text)):
        return None
    axis, program = ("gcc", "g++") if found[1] == "GNU" else ("clang", "clang++")
    if not found[3]:
        return Hint(f"This nvcc needs an older `{axis}` (`-ccbin`). Or use a newer `cuda`.", "host-compiler-too-new")
    newest = int(found[3]) - (found[2] == "less than")
    # From `gcc_safe` on, nvcc's own check may still refuse the compiler.
    rows = _catalog().cuda.items()
    limits = {name: (row.gcc_safe or row.gcc_max) if axis == "gcc" else row.clang_max for name, row in rows}
    first = min((name for name, limit in limits.items() if (limit or 0) > newest), key=parts, default=None)
    later = f", or CUDA {first}, which takes {axis} {newest + 1}" if first else ""
    return Hint(f"Use `{axis}` {newest} or older (`nvcc -ccbin {program}-{newest}`){later}.", "host-compiler-too-new")


def _about_standard(clue: Clue) -> Hint | None:
    found = _ASKS_FOR_STANDARD.search(clue.line.text) if clue.rule.name == "older-standard" else None
    return Hint(_flag_advice(int(found[1]), clue.line), "older-standard") if found else None


def _flag_advice(standard: int, error: LogLine) -> str:
    used = next((found for text in error.above() if (found := _STANDARD_FLAG.findall(text))), [])
    older = next((each for each in used if not standard <= int(re.sub(r"\D", "0", each)) < 98), None)
    place = f"in place of its `-std=c++{older}`" if older else "and no older standard"
    return (
        f"The build must pass `-std=c++{standard}` {place}: see its flags, or CMake's CXX_STANDARD and CUDA_STANDARD."
    )


def _about_symbol(clue: Clue) -> Hint | None:
    if clue.rule.category is Category.KERNEL_ERROR or clue.rule.weight is Weight.ASSERTION:
        return None
    catalog, line = _catalog(), clue.line
    message = _SUGGESTION.sub("", line.text.replace(clue.file or "", "", 1))
    # nvcc does not name the function whose arguments it refuses, and only shows the source.
    call = " ".join([message, *line.below(2)]) if _WRONG_CALL.search(message) else ""
    absence = message if _ABSENT.search(message) else ""
    rest = takewhile(lambda text: "error" not in text, map(str.strip, line.below(2)))  # a message may be wrapped
    whole = " ".join([line.text, *rest])
    for name, row in catalog.symbols.items():
        names = _any_of(row.names) or ("" if row.error else re.escape(name))
        text = call if row.changed else absence
        named = re.search(rf"(?<!\w)(?:{names})(?!\w)", text) if names and text and row.beside in text else None
        if not (named or (row.error and re.search(row.error, whole))):
            continue
        if row.standard:
            since = f" from {row.added} on" if row.added else ""
            return Hint(f"{row.library} needs C++{row.standard}{since}. {_flag_advice(row.standard, line)}", name)
        title = row.title or f"`{named[0] if named else name}`"
        return Hint(f"{title} {_history(row, catalog)}. {row.advice}".strip(), name)
    return None


def _history(row: "Symbol", catalog: "Catalog") -> str:
    def release(version: str) -> str:
        having = (name for name, pack in catalog.jetpack.items() if parts(pack.tensorrt or "") >= parts(version))
        first = min(having, key=parts, default=None) if row.library == "TensorRT" else None
        return f"{row.library} {version}" + (f" (JetPack {first})" if first else "")

    events = {"arrived": row.added, "changed": row.changed, "was removed": row.removed}
    told = [f"{event} in {release(version)}" for event, version in events.items() if version]
    return " and ".join(told) or f"belongs to {row.library}"


def _about_include(clue: Clue) -> Hint | None:
    message, file = _SUGGESTION.sub("", clue.line.text), clue.file or ""
    is_in_standard_library = "/c++/" in file or "/bits/" in file
    if clue.rule.category is not Category.COMPILE_ERROR or is_in_standard_library or not _ABSENT.search(message):
        return None
    quoted = _QUOTED.findall(message)
    # A compiler quotes the name whole, or it and its namespace in either order.
    spellings = ["::".join(quoted), "::".join(reversed(quoted))]
    for header, row in _catalog().includes.items():
        scope = f"{row.namespace}::" if row.namespace else "(?:(?:std)?::)?"
        if name := next((each for each in spellings if re.fullmatch(f"{scope}(?:{_any_of(row.names)})", each)), None):
            return Hint(_include_advice(name, header, row, file), f"include:{header}")
    return None


def _include_advice(name: str, header: str, row: "Include", file: str) -> str:
    is_c = file.endswith(".c") and not row.namespace
    advice = f"`{name}` needs `#include <{header[1:] + '.h' if is_c else header}>`"
    if row.standard:
        return f"{advice}, and `-std=c++{row.standard}` or later."
    if row.gcc and not is_c:
        return f"{advice}. From GCC {row.gcc} on, fewer of the other headers bring it in."
    return f"{advice}. Other headers bring it in only in some releases."
