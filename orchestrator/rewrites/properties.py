"""Asks the device for the fields that CUDA 13 took out of `cudaDeviceProp`."""

import re
from collections.abc import Collection

from orchestrator.rewrites.errors import Error
from orchestrator.rewrites.includes import include
from orchestrator.rewrites.patterns import expanded, is_for_some_releases
from orchestrator.rewrites.project import Project
from orchestrator.rewrites.source import Change, Source

_ATTRIBUTES = {
    "clockRate": "cudaDevAttrClockRate",
    "memoryClockRate": "cudaDevAttrMemoryClockRate",
    "computeMode": "cudaDevAttrComputeMode",
    "deviceOverlap": "cudaDevAttrGpuOverlap",
    "kernelExecTimeoutEnabled": "cudaDevAttrKernelExecTimeout",
    "maxTexture1DLinear": "cudaDevAttrMaxTexture1DLinearWidth",
    "singleToDoublePrecisionPerfRatio": "cudaDevAttrSingleToDoublePrecisionPerfRatio",
}
_FIELDS = "|".join(_ATTRIBUTES)
_WRITE = r"(?:(?:[-+*/%^|&]|<<|>>)?=(?!=)|\+\+|--)"
_READ = re.compile(
    expanded(rf"(?P<object><<object>>|\(\s*\*\s*\w+\s*\))\s*(?P<access>\.|->)\s*(?P<field>{_FIELDS})\b") + r"(?!\s*\()"
)
_FILL = expanded(r"\bcudaGetDeviceProperties\s*\(\s*&\s*NAME\s*,\s*(?P<device><<value>>)\s*\)")
_STATEMENT_END = re.compile(r"\s*(?:\)\s*)?;[ \t]*(?=\r?\n)")
_CHECK = re.compile(r"\s*(?:(?!if\b|while\b|return\b|switch\b)[\w:]+\s*\(\s*)?")
_RESULT_IS_USED = re.compile(r"\s*(?:(?:[\w:]+\s+)*\w+\s*=\s*|if\s*\(\s*(?:cudaSuccess\s*[!=]=\s*)?)")
_HELPER = """\
/* CUDA 13 removed some fields of cudaDeviceProp. This asks the device that `prop` describes. */
static int NAME(const struct cudaDeviceProp *prop, enum cudaDeviceAttr attribute)
{
    struct cudaDeviceProp other;
    int count = 0, device, value = 0;
    cudaGetDeviceCount(&count);
    for (device = 0; device < count; device++) {
        if (cudaGetDeviceProperties(&other, device) == cudaSuccess &&
            memcmp(&other.uuid, &prop->uuid, sizeof other.uuid) == 0)
            cudaDeviceGetAttribute(&value, attribute, device);
    }
    return value;
}

"""
_HELPER_NOTE = (
    "Where a `cudaDeviceProp` was filled elsewhere, a new function finds its device by the UUID. "
    "That needs CUDA 10 or later, and takes milliseconds, so keep it out of hot loops. "
    "It gives 0 for a struct from another machine."
)


def mend(project: Project, errors: list[Error]) -> str:
    blamed, note = project.blamed(errors), ""
    for source in project.sources(blamed):
        if not re.search(_FIELDS, source.text):
            continue
        reads = _reads(source, blamed.get(source.path, ()))
        by_variable: dict[int | None, list[re.Match[str]]] = {}
        for read in reads:
            declared = source.declaration(read["object"], read.start()) if read["object"].isidentifier() else None
            by_variable.setdefault(declared.start if declared else None, []).append(read)
        changes, others = [], []
        for declared_at, each in by_variable.items():
            own = _with_variables(project, source, declared_at, each) if declared_at else []
            changes += own
            others += [] if own else each
        if others:
            changes += _with_helper(source, sorted(others, key=re.Match.start))
            note = _HELPER_NOTE
        project.change(source, changes)
    return note


def _reads(source: Source, blamed: Collection[int]) -> list[re.Match[str]]:
    """The reads of such a field whose object is a `cudaDeviceProp`, by its declaration or by the compiler's word."""
    sure, unknown = [], []
    for read in _READ.finditer(source.code):
        is_blamed = any(number in blamed for number in source.numbers(*read.span()))
        field = rf"{re.escape(read['object'])}\s*(?:\.|->)\s*{read['field']}\b"
        is_written = re.search(rf"[(,=]\s*&\s*{field}|(?<![\w.>]){field}\s*{_WRITE}", source.code)
        if is_written or (is_for_some_releases(source, read.start()) and not is_blamed):
            continue
        variable = re.fullmatch(r"\W*(\w+)\s*(?:\[.*\]|\))?", read["object"])
        declared = source.declaration(variable[1], read.start()) if variable else None
        if declared and declared.type != "auto":
            sure += [read] if "cudaDeviceProp" in declared.type else []
            unknown += [read] if is_blamed and "cudaDeviceProp" not in declared.type else []
        elif is_blamed:
            unknown.append(read)

    def is_alone(read: re.Match[str]) -> bool:
        line = source.line_start(read.start())
        rivals = [each for each in sure + unknown if source.line_start(each.start()) == line]
        return all(each["object"] == read["object"] for each in rivals if each["field"] == read["field"])

    return sure + list(filter(is_alone, unknown))


def _with_variables(project: Project, source: Source, declared_at: int, reads: list[re.Match[str]]) -> list[Change]:
    """A variable for each field, beside a local struct, and filled wherever that is. Empty if that is not certain."""
    name, code = reads[0]["object"], source.code
    block, start = next(source.brackets(declared_at), None), source.line_start(declared_at)
    statement = rf"\s*(?:struct\s+)?cudaDeviceProp\s+{name}\s*(?:=?\s*\{{\s*0?\s*\}}\s*)?;[ \t]*(?=\r?\n)"
    declaration = re.compile(statement).match(code, start)
    if (
        block is None
        or not declaration
        or not re.search(r"(?:[;{}):]|\b(?:else|do|try|const))\s*\{$", code[: block + 1])
    ):
        return []
    end = source.closing(block)
    fills = list(re.compile(_FILL.replace("NAME", name)).finditer(code, declared_at, end))
    whole_uses = re.compile(rf"(?<![\w.>]){name}\b(?!\s*\.)").findall(code, declaration.end(), end)
    # C++ forbids a jump past the variable's initialisation.
    may_jump = re.search(r"\b(?:goto|case)\b", code[block:declared_at])
    if not fills or len(whole_uses) != len(fills) or may_jump or source.directive(declared_at):
        return []
    hidden = set(re.findall(r"(?<![\w.>])\w+", project.expansion(code[block:end])))  # a macro may fill it again
    if name in hidden or not all(project.may_repeat(source, *fill.span("device")) for fill in fills):
        return []

    variables = {read["field"]: _unused_name(source, block, end, read["field"], name, hidden) for read in reads}
    line = f"\n{source.indent(declared_at)}int {', '.join(f'{each} = 0' for each in variables.values())};"
    changes = [Change(declaration.end(), declaration.end(), line)]
    for fill in fills:
        device = source.text[slice(*fill.span("device"))]
        calls = [
            f"cudaDeviceGetAttribute(&{each}, {_ATTRIBUTES[field]}, {device})" for field, each in variables.items()
        ]
        if not (asked := _beside_fill(source, fill, calls)):
            return []
        changes.append(asked)
    return changes + [Change(*read.span(), variables[read["field"]]) for read in reads]


def _beside_fill(source: Source, fill: re.Match[str], calls: list[str]) -> Change | None:
    """The calls as statements: below the fill and checked as it is, or above one whose result is used."""
    start, indent = source.line_start(fill.start()), source.indent(fill.start())
    before = re.sub(r"(?m)^[ \t]*#.*", "", source.code[:start]).rstrip()
    if not before.endswith((";", "{", "}")) or source.directive(start):  # it may be the body of an `if`
        return None
    if re.search(r"#[ \t]*(?:endif|pragma)\b.*\s*\Z", source.code[max(start - 200, 0) : start]):  # or of these
        return None
    head, tail = source.code[start : fill.start()], _STATEMENT_END.match(source.code, fill.end())
    if tail and _CHECK.fullmatch(head) and head.count("(") == tail[0].count(")"):
        lines = "".join(f"\n{indent}{head.lstrip()}{call}{tail[0].rstrip()}" for call in calls)
        return Change(tail.end(), tail.end(), lines)
    if _RESULT_IS_USED.fullmatch(head):
        return Change(start, start, "".join(f"{indent}{call};\n" for call in calls))
    return None


def _unused_name(source: Source, start: int, end: int, field: str, struct: str, hidden: set[str]) -> str:
    taken = hidden | set(re.compile(r"(?<![\w.])(?<!->)\w+").findall(source.code, start, end))
    taken |= set(re.findall(r"(?<![\w.])(?<!->)\w+", source.code[:start]))
    name = field if field not in taken and len(re.findall(r"\bcudaDeviceProp\b", source.code[start:end])) == 1 else ""
    name = name or f"{struct}_{field}"
    while name in taken:
        name += "_"
    return name


def _with_helper(source: Source, reads: list[re.Match[str]]) -> list[Change]:
    # Several files of one translation unit may each get a helper.
    stem = re.sub(r"\W", "_", source.path.rpartition("/")[2], flags=re.A)
    name = "device_attribute" if re.search(r"\.(?:c|cc|cpp|cxx|cu)$", source.path) else f"device_attribute_in_{stem}"
    changes = []
    for read in reads:
        pointer = "&" * (read["access"] == ".") + source.text[slice(*read.span("object"))]
        changes.append(Change(*read.span(), f"{name}({pointer}, {_ATTRIBUTES[read['field']]})"))
    if f"int {name}(" in source.code[: reads[0].start()]:
        return changes
    start = _before_function(source, reads[0].start(), reads[-1].start())
    helper = _HELPER.replace("NAME", name).replace(
        "static", "static" if name == "device_attribute" else "static inline"
    )
    has_memcmp = re.search(r"#\s*include\s*<(?:string\.h|cstring)>", source.code[:start])
    return [*([] if has_memcmp else include(source, "string.h", start)), Change(start, start, helper), *changes]


def _before_function(source: Source, first: int, last: int) -> int:
    """A place at the file's top level that comes before both positions, and is compiled wherever they are."""
    at = min(source.brackets(first), default=first)
    shared = source.conditions(last)
    at = min([at, *(start for start, test in source.conditions(first) if (start, test) not in shared)])
    earlier = list(re.compile(r"[;}][ \t\r]*\n|^[ \t]*#.*\n", re.M).finditer(source.code, 0, source.line_start(at)))
    start = next((each.end() for each in reversed(earlier) if not source.directive(each.end()) or each.end() == at), 0)
    blank = re.compile(r"(?:[ \t\r]*\n)*").match(source.text, start)
    return max(blank.end() if blank else start, source.line_start(0))
