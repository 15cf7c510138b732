"""Takes the targets that the toolkit has dropped out of the build files.

Every GPU that the toolkit still supports, and that ran the old targets, runs the new ones.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.target_list import TargetList
from orchestrator.catalog.targets import runs_on
from orchestrator.catalog.versions import Sm, parts, series
from orchestrator.rewrites.errors import Error
from orchestrator.rewrites.project import Project
from orchestrator.rewrites.source import Change, Source

_REFUSED = re.compile(r"(?:compute|sm)_\d+|(?<=arch \()\d+\.\d|(?<=Architecture Name )\d+\.\d")
_NUMBER = re.compile(r"(?:(?<=compute_)|(?<=sm_)|(?<=lto_)|(?<![\w.]))\d{1,2}\.?\d(?![\d.])")

# From a flag to its value: in a command, in a list of strings, or in two calls of `append`.
_TO_VALUE = r"""(?:[=; \t]+|["'],\s*(?=["'])|["']\)\s*[\w.]+\.append\((?=["']))"""
_CODE = r"(?:sm|compute|lto)_\d+[af]?"
_SEVERAL = rf"{_CODE}(?:,{_CODE})*"
_CODES = rf"""(?P<quote>\\*["']|)(?:\[{_SEVERAL}\]|{_SEVERAL})(?P=quote)"""
_GENCODE = rf"""(?:(?:-gencode|--generate-code){_TO_VALUE}["']?)?arch=compute_\d+[af]?,code=(?:{_CODES})"""
_FLAG = re.compile(
    rf"(?P<gencode>{_GENCODE})"
    rf"""|(?<![\w-])(?:-arch|--gpu-architecture){_TO_VALUE}["']?{_CODE}"""
    rf"""(?:(?:[; \t]+|["'],\s*["'])(?:-code|--gpu-code){_TO_VALUE}["']?{_CODE}(?:,{_CODE})*)?"""
    rf"""|(?<![\w-])(?:-code|--gpu-code){_TO_VALUE}["']?{_CODE}"""
)
_ITEM = r"(?:sm_|compute_)?[1-9]\d?\.?\d[af]?(?:\+PTX|-real|-virtual)?(?![\w.])"
_VARIABLE = r"(?i:\w*(?:(?<!SE)ARCH|COMPUTE|GENCODE|CAPABILIT|CUDA_CC)\w*|(?:\w+_)?(?:SMS?|CCAP)(?:_\w+)?)"
_LIST = re.compile(
    rf"""(?:\b(?P<name>{_VARIABLE})(?:["']?\]?[ \t]*(?:[?:+]?=|:-)|["'],(?=\s*["']))"""
    rf"""|(?i:set)\s*\(\s*(?P<set>{_VARIABLE})(?=\s)"""
    rf"""|CUDA_ARCHITECTURES(?=\s))[ \t]*(?:[\[(]\s*|(?<=CUDA_ARCHITECTURES)\s+)?["']?"""
    rf"""(?P<items>{_ITEM}(?:["']?[ \t;,]+(?:\r?\n\s*)?["']?{_ITEM})*)"""
)
_ANY = re.compile(r"(?i)arch|compute|gencode|capab|ccap|cuda_cc|sms?\b|sm_")
_MESSAGE = re.compile(r"(?i)\b(?:print|echo|message|raise|warn\w*|help)\b|\$\((?:info|error)")
_VERSION_TEST = re.compile(r"(?i)(?:el(?:se)?)?if\w*\b.*(?:ver|major|minor)")
_IF = re.compile(r"""["'][ \t]*if\b""")
_VOLTA, _UNKNOWN = Sm(7, 0), Sm(99, 9)


@dataclass(frozen=True)
class Entry:
    """One flag, or one item of a list."""

    start: int
    end: int
    text: str
    targets: TargetList
    is_repeatable: bool  # whether others of its kind may stand beside it
    variable: str = ""  # the name of its list, if nothing else shows that its numbers are targets

    @property
    def sm(self) -> Sm:
        """The oldest that it names."""
        return min(filter(None, map(Sm.parse, _NUMBER.findall(self.text))), default=_UNKNOWN)


def mend(project: Project, errors: list[Error], cuda: str, wanted: Sequence[str]) -> str:
    catalog = load_catalog()
    if not parts(cuda):
        return ""
    known = [sm for sm in map(Sm.parse, catalog.sm) if sm and not sm.suffix]
    supported = [sm for sm in known if not catalog.cannot_target(series(cuda), sm)]
    asked = [sm for each in map(TargetList.parse, wanted) if each for sm in each.architectures]

    def is_dropped(sm: Sm) -> bool:
        row = catalog.architecture(sm)
        return sm < min(supported) or bool(row and row.last and parts(series(cuda)) > parts(row.last))

    def gpus(entries: Iterable[TargetList]) -> set[Sm]:
        return {gpu for targets in entries for gpu in supported if runs_on(catalog, targets, gpu)}

    named = (Sm.parse(text) for error in errors for text in _REFUSED.findall(error.cause.line))
    refused = {sm for sm in named if sm and is_dropped(sm)}
    passed = _passed_with(refused, project.log)
    asked = [sm for sm in asked if sm not in passed]
    given_up: set[Sm] = set()
    lost: set[Sm] = set()
    changes: dict[Source, list[Change]] = {}
    for source, group in _likeliest(project, refused, passed):
        plan = _plan(group, is_dropped, gpus, supported, asked)
        changes.setdefault(source, []).extend(_changes(source, group, plan))
        given_up |= {entry.sm for entry in plan}
        if not group[0].is_repeatable:
            lost |= {gpu for gpu in supported if group[0].sm < gpu < min(plan[group[0]])}
    for source, each in changes.items():
        project.change(source, each)
    return _note(given_up, lost, crosses_volta=max(given_up) < _VOLTA <= min(supported)) if given_up else ""


def _passed_with(refused: set[Sm], log: Iterable[str]) -> set[Sm]:
    """The targets of the nvcc commands that have a refused one. It is empty if the build does not show its commands."""
    commands = ({sm for flag in _FLAG.finditer(line) for sm in _of_flag(flag[0]).architectures} for line in log)
    return {sm for targets in commands if targets & refused for sm in targets}


def _likeliest(project: Project, refused: set[Sm], passed: set[Sm]) -> list[tuple[Source, list[Entry]]]:
    """The lists that hold a refused target, and that the failed build probably read. If not, the next round tells."""
    tiers = project.build_files(_ANY)
    lists = [
        (source, group)
        for source in chain(*tiers)
        for group in _groups(source)
        if any(entry.sm in refused for entry in group) and not _is_message(source, group[0])
    ]
    # A number may as well count multiprocessors or layers. If only one variable has it, the build will tell.
    names = {group[0].variable for _, group in lists} - {""}
    doubtful = {name for name in names if not any(_makes_a_flag(name, source) for source in chain(*tiers))}
    sure = [(source, group) for source, group in lists if group[0].variable not in doubtful]
    lists = sure or (lists if len(doubtful) == 1 else [])
    # Of those whose targets are all in the command, the longest explain it best.
    if fitting := [(source, group) for source, group in lists if {entry.sm for entry in group} <= passed]:
        lists = _best(fitting, lambda group: len({entry.sm for entry in group}))
    # A list under a test of some version is probably not the one that failed. Of several, the newest is.
    for sources, is_conditional in product(tiers, (False, True)):
        if found := [
            (source, group)
            for source, group in lists
            if source in sources and _is_under_version_test(source, group[0]) == is_conditional
        ]:
            return _best(found, lambda group: max(entry.sm for entry in group)) if is_conditional else found
    return []


def _best(
    lists: list[tuple[Source, list[Entry]]], key: Callable[[list[Entry]], Any]
) -> list[tuple[Source, list[Entry]]]:
    highest = max(key(group) for _, group in lists)
    return [(source, group) for source, group in lists if key(group) == highest]


def _makes_a_flag(variable: str, source: Source) -> bool:
    """Whether its value is put after `sm_` or `compute_`, by itself or by a loop."""
    stem = r"(?:sm|compute)_[^\w\n]"
    direct, loop = rf"{stem}{{1,5}}{variable}\b", rf"\bfor(?:each)?\b.*\b{variable}\b[\s\S]{{0,300}}?{stem}"
    return bool(re.search(f"{direct}|{loop}", source.code))


def _note(given_up: set[Sm], lost: set[Sm], *, crosses_volta: bool) -> str:
    note = f"The build no longer targets sm {', '.join(map(str, sorted(given_up)))}, with an older toolkit either."
    if lost:
        note += f" Its variable holds one target, now the cell's, so sm {min(lost)} to {max(lost)} need another value."
    if crosses_volta:
        note += " From sm 7.0 on, a warp's threads need not run in step: check any kernel that relies on that."
    return note


def _is_message(source: Source, entry: Entry) -> bool:
    return bool(_MESSAGE.search(source.code[source.line_start(entry.start) : entry.start]))


def _is_under_version_test(source: Source, entry: Entry) -> bool:
    depth = len(source.indent(entry.start))
    for line in reversed(source.code[: source.line_start(entry.start)].splitlines()):
        if line.strip() and (outer := len(line) - len(line.lstrip())) < depth:
            if _VERSION_TEST.match(line.lstrip()):
                return True
            depth = outer + bool(re.match(r"\s*else\b", line))  # its test is further up, as deep as itself
    return False


def _groups(source: Source) -> Iterator[list[Entry]]:
    """The lists of targets in a file. Flags are one list if nothing but the same punctuation stands between them."""
    code = source.code
    group: list[Entry] = []
    for found in _FLAG.finditer(code):
        entry = Entry(*found.span(), source.text[slice(*found.span())], _of_flag(found[0]), bool(found["gencode"]))
        if group and not _continues(source, group[-1], entry):
            yield group
            group = []
        group.append(entry)
    if group:
        yield group
    for found in _LIST.finditer(code):
        if (
            re.search(r"(?:^|\s)-+[\w-]*$|-gencode", code[max(found.start() - 12, 0) : found.start()])
            or found["name"] == "arch"
        ):
            continue
        items = list(re.compile(_ITEM).finditer(code, *found.span("items")))
        is_list = len(items) > 1 or bool(re.search("ARCH_LIST|ARCHITECTURES", found[0]))
        # CMake makes PTX for a bare number. What another variable's numbers become is not known.
        ending = "+ptx" if "ARCHITECTURES" in found[0] else "-real"
        is_evident = re.search("ARCH_LIST|ARCHITECTURES", found[0]) or re.search("[A-Za-z]", found["items"])
        variable = "" if is_evident else found["name"] or found["set"]
        yield [Entry(*item.span(), item[0], _of_item(item[0], ending), is_list, variable) for item in items]


def _of_flag(text: str) -> TargetList:
    head, _, codes = re.sub(r"-gencode|--generate-code", "", text).partition("code")
    kinds = re.findall(r"(sm|compute|lto)_(\d+[af]?)", codes or head)
    machine = {sm for kind, digits in kinds if kind != "compute" and (sm := Sm.parse(digits))}
    ptx = {sm for kind, digits in kinds if (kind == "compute" or not codes) and (sm := Sm.parse(digits))}
    return TargetList(tuple(sorted(machine)), tuple(sorted(ptx)))


def _of_item(text: str, ending: str) -> TargetList:
    has_ending = re.search(r"[+-]|^compute", text)
    return TargetList.parse(f"{text}{'' if has_ending else ending};" * 2) or TargetList(())


def _continues(source: Source, earlier: Entry, later: Entry) -> bool:
    between = source.code[earlier.end : later.start]
    if not (earlier.is_repeatable and later.is_repeatable):
        return False
    # In Python's `a if b else c` and in make's `$(if a,b,c)`, an entry may be left out.
    if re.search(r"""\belse\s*["']\Z""", source.code[: earlier.start]) or _IF.match(source.code, later.end):
        return False
    if re.fullmatch(r"""[\s"',;\\]*""", between):
        return "," not in between or bool(re.search("[\"']", between))
    head = source.code[source.line_start(earlier.start) : earlier.start]
    is_appended = re.search(r"\+=|append|extend|APPEND|\$[({]?\w", head)
    return bool(is_appended and re.fullmatch(rf"""["')\]\s]*\n{re.escape(head)}""", between))


def _plan(
    group: list[Entry],
    is_dropped: Callable[[Sm], bool],
    gpus: Callable[[Iterable[TargetList]], set[Sm]],
    supported: list[Sm],
    asked: list[Sm],
) -> dict[Entry, list[Sm]]:
    """The targets that take the place of each dropped entry: none, where the rest of the list does its work."""
    kept = [entry.targets for entry in group if not is_dropped(entry.sm)]
    dropped = sorted((entry for entry in group if is_dropped(entry.sm)), key=lambda entry: entry.sm, reverse=True)
    plan: dict[Entry, list[Sm]] = {entry: [] for entry in dropped}
    for entry in dropped:
        successor = min((sm for sm in supported if sm > entry.sm), default=max(supported))
        if entry.text.startswith("-") and not entry.is_repeatable:
            return {entry: [successor, *(sm for sm in asked if sm not in (successor, *entry.targets.architectures))]}
        if not entry.is_repeatable:
            return {entry: [min(asked, default=successor)]}
        has_own_code = bool(entry.targets.machine) and not any(each.machine for each in kept)
        if not kept or has_own_code or gpus([entry.targets]) - gpus(kept):
            plan[entry].append(successor)
            kept.append(TargetList((successor,) * bool(entry.targets.machine), (successor,) * bool(entry.targets.ptx)))
    heir = next((entry for entry in dropped if entry.targets.machine), dropped[0])
    plan[heir] += [sm for sm in asked if not any(sm in each.architectures for each in kept)]
    return plan


def _changes(source: Source, group: list[Entry], plan: dict[Entry, list[Sm]]) -> list[Change]:
    texts = {entry: [_retargeted(entry.text, sm) for sm in targets] for entry, targets in plan.items()}
    for entry, targets in plan.items():
        if not entry.is_repeatable:  # nvcc takes one `-arch`, and `-gencode` beside it
            texts[entry][1:] = (
                f"-gencode=arch=compute_{sm.digits},code={kind}_{sm.digits}"
                for sm in targets[1:]
                for kind in ("sm", "compute")
            )
    # `7.5+PTX` does the work of `7.5` too.
    added = {text for each in texts.values() for text in each}
    texts |= {entry: [] for entry in group if f"{entry.text}+PTX" in added}
    changes = [
        Change(entry.start, entry.end, _separator(source, group).join(new)) for entry, new in texts.items() if new
    ]
    return changes + _removals(source, group, [entry for entry in group if texts.get(entry) == []])


def _retargeted(text: str, sm: Sm) -> str:
    def raised(number: re.Match[str]) -> str:
        newer = max(sm, Sm.parse(number[0]) or sm)
        return str(newer) if "." in number[0] else newer.digits

    new = _NUMBER.sub(raised, text)
    return re.sub(rf"\b({_CODE})(?:,\1\b)+", r"\1", new)


def _separator(source: Source, group: list[Entry]) -> str:
    """What to put between two entries."""
    first = group[0]
    if len(group) > 1:
        return re.sub(r"[ \t\r]*\n\s*\n", "\n", re.sub(r"[ \t\r]+\n", "\n", source.code[first.end : group[1].start]))
    quote = source.code[first.end : first.end + 1]
    if "code" not in first.text and not first.text.startswith("-"):
        return ";"
    if source.path.endswith(".py") and quote in "\"'" and source.code[first.start - 1] == quote:
        head = source.code[source.line_start(first.start) : first.start]
        if ".append(" in head:
            return f"{quote})\n{head}"
        return f"{quote}, {quote}" if source.code[: first.start - 1].rstrip().endswith(("[", "(", ",")) else " "
    return ";" if ";" in first.text else " "


def _removals(source: Source, group: list[Entry], gone: list[Entry]) -> list[Change]:
    """Takes out whole lines, if each is like its neighbour. Otherwise an entry goes with its punctuation."""

    def around(entry: Entry) -> tuple[str, str]:
        head = source.code[source.line_start(entry.start) : entry.start]
        return head, source.code[entry.end : source.line_end(entry.end)].strip()

    last_kept = max(index for index, entry in enumerate(group) if entry not in gone)
    pairs = [
        (entry, group[index + (1 if index < last_kept else -1)]) for index, entry in enumerate(group) if entry in gone
    ]
    if all(around(entry) == around(other) and not _NUMBER.search("".join(around(entry))) for entry, other in pairs):
        return [Change(source.line_start(entry.start), source.next_line(entry.end), "") for entry in gone]
    return [
        Change(entry.start, other.start, "") if entry.start < other.start else Change(other.end, entry.end, "")
        for entry, other in pairs
    ]
