"""A YAML file as a tree of texts that can say on which line each one is.

The tree is built from the parser's events, so no scalar is ever taken for a number, a boolean or a null, and the
limits hold while the file is read.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from yaml.reader import Reader

from orchestrator.errors import InputError
from orchestrator.matrix.messages import fault, quoted
from orchestrator.matrix.model import MAX_CHARACTERS, MAX_DEPTH, MAX_FILE_BYTES, MAX_NODES, variable_name

QUOTE_IT = "Put the whole value in quotes, or write it as a '|' block."
_TOO_DEEP = f"nesting is deeper than the limit of {MAX_DEPTH} levels. Flatten it."

_PARSER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_HARMLESS_TAGS = {None, *(f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map", "merge"))}
_ANCHOR_OR_TAG = re.compile(r"^(?:[&!]\S*\s*)+(?:#.*)?")
_MERGE_KEY = "<<"
# PyYAML ends a line at the first space beyond this column.
_DUMPED_WIDTH = 80

# The keys and list positions that lead from the top of the file to a value.
KeyPath = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Join:
    """Two lines of a text that YAML has joined with a space."""

    before: str
    after: str
    line: int  # of `before`
    is_plain: bool  # the text has no quotes and no `>`
    is_wrapped: bool  # the line ends just where a program that writes YAML would end it


@dataclass(slots=True)
class _Node:
    """A text, a list or a mapping in the file."""

    value: "str | list[_Node] | dict[str, _Node] | None"  # None where nothing was typed
    line: int
    key_line: int = 0  # that of its key, in a mapping
    height: int = 0  # the levels below it
    joins: tuple[Join, ...] = ()

    def plain(self) -> object:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value


class Document:
    """A YAML file, read at once. Raises `InputError`, with the line and a remedy."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = _read_text(path)
        self.root = _Composer(self.text, path).compose()

    def data(self) -> object:
        """The content as texts, lists and dicts, less the top-level `x-` keys that only hold anchors."""
        if isinstance(self.root.value, dict):
            return {key: node.plain() for key, node in self.root.value.items() if not key.startswith("x-")}
        return self.root.plain()

    def where(self, keys: KeyPath) -> str:
        return f"{self.path}:{self._find(keys)[1]}"

    def where_inside(self, keys: KeyPath, fragment: str) -> str:
        """The `FILE:LINE` of a fragment of a text that may span many lines."""
        start = self._find(keys)[1]
        lines = enumerate(self.text.splitlines()[start - 1 :], start)
        return f"{self.path}:{next((number for number, line in lines if fragment in line), start)}"

    def fault(self, keys: KeyPath, message: str) -> InputError:
        return fault(self.where(keys), message)

    def joins(self, keys: KeyPath) -> tuple[Join, ...]:
        return self._find(keys)[0].joins

    def _find(self, keys: KeyPath) -> tuple[_Node, int]:
        """The last of these keys that exists, and its line. A lone value is its own item 0."""
        node, line = self.root, self.root.line
        for step in keys:
            if isinstance(step, int):
                node = node.value[step] if isinstance(node.value, list) else node
                line = node.line
            elif isinstance(node.value, dict) and step in node.value:
                node = node.value[step]
                line = node.key_line
        return node, line


def _read_text(path: Path) -> str:
    """The file's text, however an editor saved it."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise fault(str(path), f"cannot read this file ({error.strerror}). Give the path of a YAML file.") from None
    if len(data) > MAX_FILE_BYTES:
        raise fault(
            f"{path}:1", f"the file is over the limit of {MAX_FILE_BYTES:,} bytes. Split it, or move scripts to files."
        )
    encoding = json.detect_encoding(data)  # JSON and YAML tell UTF-8, -16 and -32 apart by the same rules
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, errors="replace").count("\n") + 1
        raise fault(f"{path}:{line}", "this line is not UTF-8 or UTF-16 text. Save the file as UTF-8.") from None
    if found := Reader.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise fault(f"{path}:{line}", f"YAML does not allow the character U+{ord(found[0]):04X}. Remove it.")
    return text


class _Composer:
    """Builds the tree from the parser's events, and counts it against the limits."""

    def __init__(self, text: str, path: Path) -> None:
        self._events = yaml.parse(text, _PARSER)
        self._lines = text.splitlines()
        self._path = path
        self._anchors: dict[str, tuple[_Node, int, int]] = {}  # with the nodes and characters that each holds
        self._nodes = 0
        self._characters = 0

    def compose(self) -> _Node:
        """The file's one document that is not empty."""
        root = _Node(None, 1)
        try:
            for event in self._events:
                if isinstance(event, yaml.DocumentStartEvent):
                    document = self._node(next(self._events), depth=0)
                    if document.value is None:
                        continue
                    if root.value is not None:
                        raise self._fault(_line(event), "a second YAML document starts here. Keep one to a file.")
                    root = document
        except yaml.MarkedYAMLError as error:
            raise self._fault(*_explain_syntax(error, self._lines)) from None
        return root

    def _node(self, event: Any, depth: int) -> _Node:
        line = _line(event)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line, depth)
        if event.tag not in _HARMLESS_TAGS:
            raise self._fault(line, f"YAML reads a leading '!' as a tag, and tags are not supported. {QUOTE_IT}")
        nodes, characters = self._nodes, self._characters
        text = event.value if isinstance(event, yaml.ScalarEvent) else ""
        self._count(line, depth, 1, len(text))
        if "\0" in text:
            raise self._fault(line, "this text holds a NUL character, which no command can take. Remove it.")
        if isinstance(event, yaml.SequenceStartEvent):
            node = self._sequence(line, depth)
        elif isinstance(event, yaml.MappingStartEvent):
            node = self._mapping(line, depth)
        else:
            node = _Node(text if text or event.style else None, line, joins=self._joins(event))
        if event.anchor:
            self._anchors[event.anchor] = (node, self._nodes - nodes, self._characters - characters)
        return node

    def _joins(self, event: Any) -> tuple[Join, ...]:
        """The line breaks of a scalar that became spaces. The parser does not tell, so they are read off the file."""
        start, end, style = event.start_mark, event.end_mark, event.style
        if start.line == end.line or style == "|" or " " not in event.value:
            return ()
        typed = [*self._lines[start.line : end.line], "".join(self._lines[end.line : end.line + 1])[: end.column]]
        first = "" if style == ">" else _ANCHOR_OR_TAG.sub("", typed[0][start.column :])
        typed[0] = " " * (len(typed[0]) - len(first)) + first
        texts = [line.strip() for line in typed]
        indents = [len(line) - len(line.lstrip()) for line in typed]
        filled = [index for index, text in enumerate(texts) if text]
        if style == ">":  # a line that is indented further keeps its line breaks
            texts = [text if filled and indents[at] == indents[filled[0]] else "" for at, text in enumerate(texts)]
        elif style and filled:
            texts[filled[0]] = texts[filled[0]].removeprefix(style)
            indents[filled[0]] += len(style)
            texts[-1] = texts[-1].removesuffix(style)
        starts_below = not (first and self._lines[start.line][: start.column].strip())
        joins = []
        for index, (before, after) in enumerate(pairwise(texts)):
            is_escaped = style == '"' and before.endswith("\\") and not before.endswith("\\\\")
            if before.strip() and after.strip() and not is_escaped:
                is_wrapped = not starts_below and before.rfind(" ") <= _DUMPED_WIDTH - indents[index] < len(before)
                joins.append(Join(before, after, start.line + index + 1, not style, is_wrapped))
        return tuple(joins)

    def _alias(self, name: str, line: int, depth: int) -> _Node:
        if name not in self._anchors:
            raise self._fault(
                line, f"the alias {quoted('*' + name)} names no anchor that ends above it. Define one, or quote it."
            )
        node, nodes, characters = self._anchors[name]
        self._count(line, depth + node.height, nodes, characters)
        return replace(node)  # a copy, as it stands under another key

    def _sequence(self, line: int, depth: int) -> _Node:
        items = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(event, depth + 1))
        return _Node(items, line, height=max((item.height + 1 for item in items), default=0))

    def _mapping(self, line: int, depth: int) -> _Node:
        entries: dict[str, _Node] = {}
        typed: dict[str, int] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key_line = _line(event)
            if isinstance(event, yaml.MappingStartEvent) and event.flow_style:
                raise self._fault(key_line, _explain_braces(self._lines[key_line - 1]))
            key = self._node(event, depth + 1).value
            if not isinstance(key, str):
                raise self._fault(key_line, f"YAML finds a key here that is not a name. {QUOTE_IT}")
            if key in typed:
                raise self._fault(key_line, f"duplicate key {quoted(key)}, first on line {typed[key]}. Keep one.")
            typed[key] = key_line
            value = self._node(next(self._events), depth + 1)
            value.key_line = key_line
            if key == _MERGE_KEY:
                self._merge(value, entries)
            else:
                entries[key] = value
        return _Node(entries, line, height=max((node.height + 1 for node in entries.values()), default=0))

    def _merge(self, merged: _Node, entries: dict[str, _Node]) -> None:
        for source in merged.value if isinstance(merged.value, list) else [merged]:
            if not isinstance(source.value, dict):
                remedy = "Give it the alias of a mapping, or a list of them."
                raise self._fault(merged.key_line, f"'<<' merges mappings only. {remedy}")
            entries |= {key: node for key, node in source.value.items() if key not in entries}

    def _count(self, line: int, depth: int, nodes: int, characters: int) -> None:
        self._nodes += nodes
        self._characters += characters
        if depth > MAX_DEPTH:
            raise self._fault(line, _TOO_DEEP)
        if self._nodes > MAX_NODES or self._characters > MAX_CHARACTERS:
            raise self._fault(
                line,
                f"with its aliases expanded, the file is over the limit of {MAX_NODES:,} items "
                f"or {MAX_CHARACTERS:,} characters. Split it, or use fewer aliases.",
            )

    def _fault(self, line: int, message: str) -> InputError:
        return fault(f"{self._path}:{line}", message)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _explain_syntax(error: yaml.MarkedYAMLError, lines: Sequence[str]) -> tuple[int, str]:
    """The line to blame, and the slip that usually causes this error. The line is not shown: it may hold a secret."""
    problem, context = error.problem or "", error.context or ""
    unfinished = any(part in context for part in ("quoted scalar", "flow", "simple key"))
    mark = error.context_mark if unfinished and error.context_mark else error.problem_mark
    number = min(mark.line + 1 if mark else 1, len(lines))
    line = lines[number - 1]
    if "nesting depth" in problem:  # libyaml looks ahead, so it can reach its own limit before we reach ours
        return number, _TOO_DEEP
    if re.match(r"[ -]*\t", line) or "tab character" in problem:
        return number, "a tab is used as indentation, which YAML does not allow. Indent with spaces."
    if line.startswith("```"):
        return number, "this is a Markdown code fence, not YAML. Remove it."
    for suspect in range(max(number - 1, 1), number + 1):  # a key that it spoils is only noticed on the next line
        if "\xa0" in lines[suspect - 1]:
            return suspect, "this line has a no-break space (U+00A0), which YAML reads as text. Use ordinary spaces."
    if re.search(r"""^[^"'#]*[:,\[-] *>=? *\w*\d""", line):
        return number, "YAML reads a leading '>' as the start of a block. Put a range in quotes, as in \">=12.6\"."
    if "mapping values" in problem:
        return number, (
            f"YAML reads ': ' here as the start of a mapping. {QUOTE_IT} "
            "If this is a key, check its indentation and the ':' on the line above."
        )
    if "quoted scalar" in context and "end of stream" in problem:
        return number, "a quote that opens here is never closed. Close it."
    if "escape" in problem:
        return number, "a backslash in double quotes starts an escape, and this one is not valid. Use single quotes."
    if "flow" in context and "{{" in line:
        return number, _explain_braces(line)
    if "flow" in context:
        return number, f"a [list] or {{mapping}} here is not valid ({problem}). Check its commas, quotes and brackets."
    if "simple key" in context:
        return number, "this line is not 'key: value' or '- item'. Add the ': ', or check the indentation."
    return number, f"this is not valid YAML ({problem}). Check the indentation; quote text that starts with a symbol."


def _explain_braces(line: str) -> str:
    name = re.search(r"\{\{\s*(?:matrix\.)?([A-Za-z_][\w-]{0,60})", line)
    return (
        "YAML reads an unquoted '{{' as a mapping. Put the whole value in quotes; "
        f"in a step, write ${variable_name(name[1] if name else '<axis>')} instead."
    )
