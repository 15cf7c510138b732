"""Applies the `edits` of a rule: finds each pattern outside comments and strings, and puts the new text there."""

import re
from collections.abc import Collection
from functools import cache
from string import Template

from orchestrator.rewrites.includes import after_includes, include
from orchestrator.rewrites.project import Project
from orchestrator.rewrites.rules import Edit
from orchestrator.rewrites.source import Change, Source

_DEPTH = 12
_LOOK_BACK = 500
_INSIDE = r"(?:[^()\[\]{}]|[(\[{]" * _DEPTH + r"[^()\[\]{}]*" + r"[)\]}])*" * _DEPTH
_BRACKETS = rf"[(\[{{]{_INSIDE}[)\]}}]"
_NAME = r"[A-Za-z_][\w:]*"
FRAGMENTS = {
    "brackets": _BRACKETS,
    "argument": rf"(?=[^\s,])(?:[^()\[\]{{}},;]|{_BRACKETS})+?",
    # One with no side effect, which may be evaluated twice.
    "value": r"(?=[^\s,])(?:(?!\+\+|--)[\w\s.:>*/+\[\]-]|\((?:[\w\s*]+\)(?=\s*\w)|(?<=size\()\d*\)))+?",
    "object": rf"(?<![\w.:])(?<!->){_NAME}(?:(?=[(\[]){_BRACKETS}|\s*(?:\.|->)\s*\w+)*?",
}
_IS_PLAIN = re.compile(rf"(?:\([\w\s:]+\)\s*)?[\w:]+(?:{_BRACKETS}|(?:\.|->)\w+)*")
# Code under such a condition is already meant for some releases only.
_ABOUT_RELEASES = re.compile(r"VERSION|_VER_|_CHECK\b|__has_include|__CUDA_ARCH__ *<|^0$")


def apply_edit(edit: Edit, project: Project, blamed: dict[str, set[int]], within: Collection[str] = ()) -> None:
    """`blamed` holds the lines of each file that the rule's errors name. `within` may limit it to some files."""
    pattern = _compiled(edit)
    if edit.within == "build":
        sources = [source for group in project.build_files(pattern)[:2] for source in group]
    else:
        sources = [each for each in project.sources(blamed) if each.path in blamed or not edit.only_at_errors]
    sources = [source for source in sources if not within or source.path in within]
    keywords = _keywords(edit)
    candidates = [source for source in sources if any(word in source.text for word in keywords)]
    is_ambiguous = bool(edit.look_alike) and any(re.search(edit.look_alike, each.code) for each in candidates)
    for source in candidates:
        sites = list(pattern.finditer(source.code))
        if edit.within != "build":
            lines = blamed.get(source.path, ())
            sites = [
                site
                for site in sites
                if _is_broken(edit, source, site, lines, is_ambiguous or _is_own(edit, project, source, site))
                and _keeps_meaning(edit, project, source, site)
            ]
        changes = _changes(edit, project, source, sites)
        if changes and edit.include:
            changes += include(source, edit.include, sites[0].start())
        definitions = dict.fromkeys(Template(edit.define).substitute(site.groupdict()) for site in sites)
        if text := "\n".join(each for each in definitions if each not in source.text.replace("\r", "")):
            changes.append(after_includes(source, text, sites[0].start(), is_apart=True))
        project.change(source, changes)


def expanded(pattern: str) -> str:
    return re.sub(r"<<(\w+)>>", lambda name: f"(?:{FRAGMENTS[name[1]]})", pattern)


def is_for_some_releases(source: Source, at: int) -> bool:
    return any(_ABOUT_RELEASES.search(condition) for _, condition in source.conditions(at))


def _keywords(edit: Edit) -> list[str]:
    """The pattern's own words, of which any match has one. They spare a large project most of the search."""
    plain = re.sub(r"\\\w|<<\w+>>|\?P[<=]\w+|\$\w+|\[[^\]]*\]|\w(?=[?*](?!:))", " ", edit.call or edit.find)
    words = re.findall(r"\w{3,}", plain)
    return [word for word in words if not word.islower()] or words


@cache
def _compiled(edit: Edit) -> re.Pattern[str]:
    if not edit.call:
        return re.compile(expanded(edit.find), re.M)
    pieces = []
    for token in re.findall(r"\$?\w+|\S", edit.call):
        name = token.lstrip("$")
        kind = "value" if token != name and _is_repeated(edit, name) else "argument"
        pieces.append(re.escape(token) if token == name else f"(?P<{name}>{FRAGMENTS[kind]})")
    return re.compile(r"(?<![\w.])(?<!->)" + r"\s*".join(pieces))


def _is_repeated(edit: Edit, group: str) -> bool:
    return len(re.findall(rf"\$_?{group}\b", edit.put or "")) > 1


def _is_own(edit: Edit, project: Project, source: Source, site: re.Match[str]) -> bool:
    """Whether the project supplies the old name itself, perhaps with a meaning of its own."""
    for name in {found[0] for text in (site[0], site.groupdict().get("it")) if (found := re.match(r"\w+", text or ""))}:
        has_meaning = any(body.strip() != edit.put for body in project.macros.get(name, ()))
        if has_meaning or project.functions(name) or re.search(rf"#\s*define\s+{name}\b", source.code):
            return True
    return False


def _keeps_meaning(edit: Edit, project: Project, source: Source, site: re.Match[str]) -> bool:
    """Whether the new text would do what the old did, which an error in that place does not show."""
    before = source.code[max(site.start() - _LOOK_BACK, 0) : site.start()]
    if edit.after and not re.search(rf"(?:{edit.after})\s*\Z", before):
        return False
    is_declared = re.search(r"\b(?!return\b|else\b|do\b)\w+[ \t]+\Z", before) and not source.directive(site.start())
    if edit.call and is_declared:
        return False
    if not all(project.may_repeat(source, *site.span(name)) for name in site.groupdict() if _is_repeated(edit, name)):
        return False
    # A function of the project's with the new name would take the call, even from its own body.
    start, _, text = _replacement(edit.put or "", project, source, site)
    name = re.match(r"[A-Za-z_]\w*\b(?!::)", text)
    if not name or source.code.startswith(name[0], start) or source.code[:start].rstrip().endswith((".", "->")):
        return True
    return all(map(_ABOUT_RELEASES.search, project.functions(name[0])))


def _is_broken(edit: Edit, source: Source, site: re.Match[str], blamed: Collection[int], is_ambiguous: bool) -> bool:
    is_blamed = any(number in blamed for number in source.numbers(*site.span()))
    directive = source.directive(site.start())
    if directive not in ("", "include", "define") or (directive and (edit.since or edit.only_if)):
        return False
    if edit.member_of and (known := _type_before(source, site.start())):
        return bool(re.search(edit.member_of, known))
    if is_blamed:
        return True
    if not re.search(edit.uses, source.code):
        return False
    return not (edit.only_at_errors or is_ambiguous or is_for_some_releases(source, site.start()))


def _type_before(source: Source, at: int) -> str | None:
    """The declared type of the variable whose member starts at a position."""
    found = re.search(r"(?<![\w.>])(\w+)\s*$", source.code[max(at - 100, 0) : at])
    declared = source.declaration(found[1], at) if found and not source.directive(at) else None
    return declared.type if declared and declared.type != "auto" else None


def _changes(edit: Edit, project: Project, source: Source, sites: list[re.Match[str]]) -> list[Change]:
    if edit.only_if:
        spans = [_whole_lines(source, *site.span("it")) for site in sites]
        return [Change(start, end, f"#if {edit.only_if}\n{source.text[start:end]}\n#endif") for start, end in spans]
    changes = [_replacement(edit.put, project, source, site) for site in sites if edit.put is not None]
    return _beside_the_old(edit.since, source, changes) if edit.since else changes


def _replacement(template: str, project: Project, source: Source, site: re.Match[str]) -> Change:
    """A group named `it` is all that is replaced. `$_name` is a group, in parentheses if it needs them."""
    groups = {name: source.text[slice(*site.span(name))] for name in site.groupdict()}
    start, end = site.span("it" if "it" in groups else 0)
    operands = {f"_{name}": _operand(text, project, bool(source.directive(start))) for name, text in groups.items()}
    text = Template(template).substitute(groups | operands)
    rest = source.text[source.line_start(start) : start] + source.text[end : source.line_end(end)]
    header = re.fullmatch("#include <(.*)>", text)
    is_repeat = header and not include(source, header[1], start)
    if rest.strip() or (text and not is_repeat):
        return Change(start, end, text)
    # A line that stood between two empty ones takes one of them with it.
    start, end = source.line_start(start), source.next_line(end)
    is_spaced = (
        re.search(r"\n[ \t]*\r?\n\Z", source.text[:start]) and not source.text[end : source.line_end(end)].strip()
    )
    return Change(start, source.next_line(end) if is_spaced else end, "")


def _operand(text: str, project: Project, is_in_macro: bool) -> str:
    """An expression that any operator takes whole. A name may be a macro or its parameter, and stand for a sum."""
    names = re.findall(r"\b[A-Za-z_]\w*", text)
    may_expand = any(is_in_macro or name.isupper() or name in project.macros for name in names)
    return text if _IS_PLAIN.fullmatch(text) and not may_expand else f"({text})"


def _beside_the_old(condition: str, source: Source, changes: list[Change]) -> list[Change]:
    """Each statement twice: as it is now, and as it was for the releases that do not meet the condition."""
    statements: dict[tuple[int, int], list[Change]] = {}
    for change in changes:
        statements.setdefault(_whole_lines(source, change.start, change.end), []).append(change)
    doubled = []
    for (start, end), inside in statements.items():
        new = old = source.text[start:end]
        for change in reversed(inside):
            new = new[: change.start - start] + change.text + new[change.end - start :]
        doubled.append(Change(start, end, f"#if {condition}\n{new}\n#else\n{old}\n#endif"))
    return doubled


def _whole_lines(source: Source, start: int, end: int) -> tuple[int, int]:
    """The lines of a span, with the calls around it: a directive may not stand among a macro's arguments."""
    for opening in source.brackets(start):
        if source.code[opening] == "{":
            break
        start, end = opening, source.closing(opening)
    return source.line_start(start), source.line_end(end)
