"""Reads a rendered Dockerfile as Docker does, and refuses what the classic syntax lacks.

The check of a template, the Docker runtime's builder and an export all read instructions through `Instruction`.
"""

import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from dockerfile_parse import DockerfileParser
from dockerfile_parse.util import WordSplitter

from orchestrator.errors import InputError

_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_MODIFIED = re.compile(r"\$\{(\w+)(:?)([-+?])")
_FLAGS = re.compile(r"(?:--\S+\s+)*")
_KEYWORDS = {
    *("ADD", "ARG", "CMD", "COPY", "ENTRYPOINT", "ENV", "EXPOSE", "FROM", "HEALTHCHECK", "LABEL", "MAINTAINER"),
    *("ONBUILD", "RUN", "SHELL", "STOPSIGNAL", "USER", "VOLUME", "WORKDIR"),
}
_BUILDKIT_FLAG = re.compile(r"RUN\s+--|(COPY|ADD)\s+(--\S+\s+)*--(?!from=|chown=)")
_HERE_DOCUMENT = re.compile(r"(RUN|COPY|ADD)\s(.*\s)?\d*<<-?[A-Za-z_]\w*(\s|$)")


class BadWord(ValueError):
    """A word of an instruction that Docker would refuse too. The message ends with a remedy."""


@dataclass(frozen=True)
class Instruction:
    """One instruction, with its lines joined. A method's `variables` are the ARG and ENV values in force."""

    keyword: str
    value: str

    def __str__(self) -> str:
        return f"{self.keyword} {self.value}"

    @property
    def json_form(self) -> list[str] | None:
        return json_list(self.value)

    @property
    def operands(self) -> str:
        """The text after the flags."""
        return _FLAGS.sub("", self.value, count=1)

    @property
    def origin(self) -> str | None:
        """The value of `--from`, as it is written."""
        match = re.match(rf"{_FLAGS.pattern}--from=(\S*)", self.value)
        return match[1] if match else None

    @property
    def paths(self) -> list[str]:
        """The sources and then the target, as they are written. Empty unless this copies from the build context."""
        if self.keyword not in ("ADD", "COPY") or self.origin is not None:
            return []
        return json_list(self.operands) or list(WordSplitter(self.operands).split(dequote=False))

    def sources(self, variables: Mapping[str, str]) -> list[str]:
        """The names or patterns that this takes from the build context."""
        names = (expand(word, variables) for word in self.paths[:-1])
        return [name for name in names if "://" not in name]

    def base(self, variables: Mapping[str, str]) -> list[str]:
        """The words of a FROM without its flags: the image, and perhaps AS and a name."""
        return [word for word in words(self.value, variables) if not word.startswith("--")]

    def assignments(self, variables: Mapping[str, str], given: Mapping[str, str] | None = None) -> dict[str, str]:
        """What an ARG or an ENV sets. An ARG with no default takes its value from `given`, if it is there."""
        if self.keyword == "ENV" and (spaced := re.fullmatch(r"([^\s=]+)\s+(.*)", self.value)):
            return {spaced[1]: expand(spaced[2], variables)}
        values = {}
        for word in words(self.value, variables):
            name, has_value, value = word.partition("=")
            if has_value:
                values[name] = value
            elif given and name in given:
                values[name] = given[name]
        return values


def json_list(text: str) -> list[str] | None:
    try:
        items = json.loads(text)
    except ValueError:
        return None
    return items if isinstance(items, list) and all(isinstance(item, str) for item in items) else None


@lru_cache(maxsize=1024)
def instructions(dockerfile: str) -> tuple[Instruction, ...]:
    return tuple(instruction for _, instruction in numbered_instructions(dockerfile))


def numbered_instructions(dockerfile: str) -> Iterator[tuple[int, Instruction]]:
    """Each instruction with the number of its first line, from 0."""
    for entry in DockerfileParser(fileobj=io.BytesIO(dockerfile.encode(errors="replace"))).structure:
        if entry["instruction"] != "COMMENT":
            yield entry["startline"], Instruction(entry["instruction"], entry["value"].strip())


@lru_cache(maxsize=1024)
def check(dockerfile: str, template: str) -> None:
    """Raise `InputError`, naming the template, for a Dockerfile that the classic builder would refuse."""
    parsed = instructions(dockerfile)
    for instruction in parsed:
        if _BUILDKIT_FLAG.match(str(instruction)) or _has_here_document(str(instruction)):
            raise InputError(
                f"{template}: `{instruction}` needs BuildKit. Use classic Dockerfile syntax: "
                "no flags on RUN, no here-documents, and only --from and --chown on COPY and ADD."
            )
        if instruction.keyword not in _KEYWORDS:
            raise InputError(
                f"{template}: `{instruction}` is not a Dockerfile instruction. "
                "Check its spelling, and end the line before it with a backslash if it continues that."
            )
        if not instruction.value:
            raise InputError(f"{template}: {instruction.keyword} has nothing after it. Complete it, or remove it.")
    if next((each.keyword for each in parsed if each.keyword != "ARG"), None) != "FROM":
        raise InputError(
            f'{template}:1: there is no base. Start with FROM, or with {{% extends "base.Dockerfile.j2" %}}.'
        )
    try:
        _check_bases(parsed)
    except BadWord as error:
        raise InputError(f"{template}: {error}") from None


def mentions(dockerfile: str, image: str) -> bool:
    """Whether an instruction holds this whole name."""
    name = re.compile(rf"(?:(?<![\w.:-])|(?<=:-)){re.escape(image)}(?![\w.:/-])")
    return any(name.search(instruction.value) for instruction in instructions(dockerfile))


def words(text: str, variables: Mapping[str, str]) -> list[str]:
    """Split a text into words, and expand each. A variable's value is never split."""
    return [expand(word, variables) for word in WordSplitter(text).split(dequote=False)]


def expand(word: str, variables: Mapping[str, str]) -> str:
    """Fill in a word's variables, and remove its quotes and escapes."""
    return _read(word, 0, "", variables)[0]


def _has_here_document(text: str) -> bool:
    """Whether a `<<` starts one. In quotes it is text, and in arithmetic it is a shift."""
    text = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "_", text)
    found = 1
    while found:
        text, found = re.subn(r"\([^()]*\)", "_", text)
    return bool(_HERE_DOCUMENT.match(text))


def _check_bases(parsed: tuple[Instruction, ...]) -> None:
    """Check that each FROM names an image. It sees only the ARGs before the first one, so no engine is needed."""
    arguments: dict[str, str] = {}
    for instruction in takewhile(lambda each: each.keyword == "ARG", parsed):
        arguments |= instruction.assignments(arguments)
    for instruction in (each for each in parsed if each.keyword == "FROM"):
        image, *rest = instruction.base(arguments) or [""]
        if not image:
            raise BadWord(f"`{instruction}` names no image. Name one, or give its ARG a value before the first FROM.")
        if not re.fullmatch(r"\w[\w.:/@\[\]-]*(?<![:/@])", image):
            raise BadWord(f"`{instruction}` gives {image!r}, which is no image name. Check it and the ARGs it uses.")
        if rest and (len(rest) != 2 or rest[0].upper() != "AS"):
            raise BadWord(f"`{instruction}` has the wrong words. Write FROM IMAGE, or FROM IMAGE AS NAME.")


def _read(text: str, at: int, end: str, variables: Mapping[str, str]) -> tuple[str, int]:
    """The value of the text up to the character `end`, and the position after that."""
    value = ""
    while at < len(text):
        character, following = text[at], text[at + 1 : at + 2]
        if character == end:
            return value, at + 1
        if end == "'":
            part, at = character, at + 1
        elif character == "\\" and (end != '"' or following in '"$\\'):
            part, at = following, at + 2
        elif character in "'\"" and end != '"':
            part, at = _read(text, at + 1, character, variables)
        elif character == "$":
            part, at = _variable(text, at, variables)
        else:
            part, at = character, at + 1
        value += part
    if end:
        raise BadWord(f"`{text}` lacks its closing {end}. Add it, and put quotes around any spaces.")
    return value, at


def _variable(text: str, at: int, variables: Mapping[str, str]) -> tuple[str, int]:
    if match := _VARIABLE.match(text, at):
        return variables.get(match[1] or match[2], ""), match.end()
    if match := _MODIFIED.match(text, at):
        name, colon, operator = match.groups()
        word, at = _read(text, match.end(), "}", variables)
        is_set = bool(variables.get(name)) if colon else name in variables
        if operator == "+":
            return word if is_set else "", at
        if operator == "?" and not is_set:
            raise BadWord(f"`{text}` needs {name}. Give it a value with ARG.")
        return variables[name] if is_set else word, at
    if text.startswith("${", at):
        raise BadWord(f"`{text}` is not classic syntax. Write ${{NAME}}, ${{NAME:-default}} or ${{NAME:+other}}.")
    return "$", at + 1
