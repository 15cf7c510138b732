"""Keeps text as text in a Dockerfile, whatever quotes a template puts around it.

While a template renders, the special characters of a value stand in as private-use code points. Once the whole
line is known, each is written the way that its place needs.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any

import jinja2
from jinja2.runtime import Context

from orchestrator.environments.dockerfile import json_list

# MERGED Finds what surrounds each place of an instruction, as a shell or as Docker reads it.
_OPENERS = re.compile(r"\$\(\(|\$\(|\$\{|\$'|.", re.DOTALL)
_COMMAND_START = re.compile(r"(?:^|[;&|(){!]|\b(?:if|then|else|elif|do|while|until)\s)\s*$")
_CASE = re.compile(r"case\s|esac\b")
_BACKTICKS = re.compile(r"`((?:\\.|[^`\\])*)`?", re.DOTALL)

Place = tuple[str, ...]


def places(text: str, *, shell: bool) -> list[Place]:
    """For each character, what is open there, outermost first. A backslash or a `$` is open for the next one."""
    found: list[Place] = []
    stack: list[str] = []
    while (at := len(found)) < len(text):
        here, top = tuple(stack), stack[-1] if stack else ""
        token = match[0] if (match := _OPENERS.match(text, at)) else text[at]
        if top in ("'", "$'") and (top, token) != ("$'", "\\"):
            found.append(here)
            if text[at] == "'":
                stack.pop()
        elif token == "\\":
            found += [here, (*here, token)]
        elif token == "`" and shell and (match := _BACKTICKS.match(text, at)):
            found += [here, *_in_backticks(match[1], here), here]
        else:
            if (token.startswith("$(") and not shell) or (token == "$'" and (not shell or top in ('"', '"${'))):
                token = "$"
            found += [(*here, "$") if at and text[at - 1] == "$" else here] * len(token)
            if shell and top in ("", "(", "case") and (word := _CASE.match(text, at)):
                token = word[0].strip() if _COMMAND_START.search(text[:at]) else token
            _step(stack, token, shell=shell)
    return found[: len(text)]


def _step(stack: list[str], token: str, *, shell: bool) -> None:
    top = stack[-1] if stack else ""
    quoted = top in ('"', '"${')
    if (top, token) in (('"', '"'), ("(", ")"), ("((", ")"), ("${", "}"), ('"${', "}"), ("case", "esac")):
        stack.pop()
    elif token == "${":
        stack.append('"${' if quoted else token)
    elif token == "$((":
        stack += ["((", "(("]
    elif token == "$(":
        stack.append("(")
    elif token == "(" and shell and not quoted and top != "${":
        stack.append("((" if top == "((" else token)
    elif token in ('"', "case") or (token in ("'", "$'") and not quoted):
        stack.append(token)


def _in_backticks(body: str, outer: Place) -> Iterator[Place]:
    """A shell takes one level of backslashes off the text between backticks, and then reads it afresh."""
    quoted = outer[-1:] == ('"',)
    pieces = re.findall(r'\\[\\`$"]|.' if quoted else r"\\[\\`$]|.", body, flags=re.DOTALL)
    inner = places("".join(piece[-1] for piece in pieces), shell=True)
    for piece, place in zip(pieces, inner, strict=True):
        yield from [(*outer, '"`' if quoted else "`", *place)] * len(piece)


_OFFSET = 0x10FF00
_JSON_OFFSET = 0x10FE00
_SPECIAL = re.compile(r"[^\w@%+=:,./\-\x80-\U0010ffff]")
_IN_JSON = re.compile("[\U0010fe00-\U0010fe7f]+")
_SHIELDED = re.compile("[\U0010ff00-\U0010ff7f]+|[\U0010fe00-\U0010fe7f]+")
_HEAD = re.compile(r"\s*(?:ONBUILD\s+)?(\w*)\s*(?:--\S+\s+)*(?:(?<=\s)CMD\s+)?", re.IGNORECASE)
_ESCAPE_DIRECTIVE = re.compile(r"(\s*#\s*syntax\s*=.*\n)?\s*#\s*escape\s*=\s*`\s*\n", re.IGNORECASE)
_COMMANDS = ("RUN", "CMD", "ENTRYPOINT", "HEALTHCHECK", "SHELL")
_NO_QUOTING = {
    "\\": "after a backslash",
    "$": "after a $",
    "$'": "in $'...'",
    "((": "in arithmetic",
    '"${': 'in "${...}"',
}


class LineBreakInValue(ValueError):
    """A Dockerfile cannot quote a line break: what follows would be a new instruction."""


class Unquotable(ValueError):
    """A value stands where no quoting works in every shell."""


def special_characters(text: str) -> set[str]:
    return set(_SPECIAL.findall(text))


def shield_word(text: str) -> str:
    """Mark a whole text as one word."""
    text = _IN_JSON.sub(lambda match: _as_json(_original(match[0])), text)
    return shield(text, set(filter(str.isascii, text))) if special_characters(text) else text or "''"


def shield(text: str, characters: set[str]) -> str:
    """Mark these characters of a text as text."""
    if characters & {"\n", "\r"} & set(text):
        raise LineBreakInValue(text)
    return text.translate({ord(character): _OFFSET + ord(character) for character in characters})


def shield_json(text: str) -> str:
    """Mark what a JSON string holds. Where the string's own quotes are text, it keeps JSON's escapes."""
    if {"\n", "\r"} & set(text):
        raise LineBreakInValue(text)
    return _SPECIAL.sub(lambda match: chr(_JSON_OFFSET + ord(match[0])), text)


def unshield(dockerfile: str) -> str:
    """Lines are joined as the parser joins them: a comment is no part of the instruction around it."""
    continues = re.compile(r"`\s*$" if _ESCAPE_DIRECTIVE.match(dockerfile) else r"\\\s*$")
    lines = dockerfile.split("\n")
    groups: list[list[int]] = [[]]
    for number, line in enumerate(lines):
        if line.lstrip().startswith("#"):
            lines[number] = _SHIELDED.sub(lambda match: _original(match[0]), line)
        else:
            groups[-1].append(number)
            groups += [] if continues.search(line) else [[]]
    for group in groups:
        instruction = "".join(continues.sub("", lines[number]) for number in group)
        if not _SHIELDED.search(instruction):
            continue
        spellings = _spellings(instruction)
        for number in group:
            lines[number] = "".join(next(spellings) if _SHIELDED.match(each) else each for each in lines[number])
    return "\n".join(lines)


def _spellings(instruction: str) -> Iterator[str]:
    """What to write for each shielded character."""
    head = _HEAD.match(instruction)
    start, shell = (head.end(), head[1].upper() in _COMMANDS) if head else (0, False)
    try:
        yield from _spell(instruction[:start], shell=False)
        if (words := json_list(instruction[start:])) is None:
            yield from _spell(instruction[start:], shell=shell)
        for index, word in enumerate(words := words or []):
            is_script = index > 1 and re.search(r"\b(ba|da|a|z|k)?sh$", words[0]) and words[index - 1][-1:] == "c"
            if not shell or (is_script and words[index - 1].startswith("-")):
                yield from map(_as_json, _spell(word, shell=shell))
            else:
                yield from (_as_json(_original(each)) for each in "".join(_SHIELDED.findall(word)))
    except Unquotable as error:
        shown = _SHIELDED.sub(lambda match: _original(match[0]), instruction)
        raise Unquotable(f"`{shown}` has a value with special characters {error}, where it cannot be quoted") from None


def _spell(text: str, *, shell: bool) -> Iterator[str]:
    around = places(text, shell=shell)
    for match in _SHIELDED.finditer(text):
        place, original = around[match.start()], _original(match[0])
        is_json = _IN_JSON.match(match[0]) and place[-1:] == ("'",)
        yield _escape(_as_json(original) if is_json else original, place)
        yield from [""] * (len(original) - 1)


def _original(shielded: str) -> str:
    return "".join(chr(ord(character) & 0x7F) for character in shielded)


def _as_json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _escape(text: str, place: Place) -> str:
    """Valid both for a shell and for Docker's own reading of ENV, COPY and the like."""
    for opener in reversed(place):
        if opener in _NO_QUOTING:
            raise Unquotable(_NO_QUOTING[opener])
        if opener in ("(", "`", '"`'):
            break
    single = text.replace("'", "'\"'\"'")
    text = {"'": single, '"': f"\"'{single}'\""}.get(place[-1] if place else "", f"'{single}'")
    for opener in reversed(place):
        if opener.endswith("`"):
            text = re.sub(r"[\\`$]" if opener == "`" else r'[\\`$"]', r"\\\g<0>", text)
    return text


# MERGED What `{{ }}` prints in a Dockerfile template, and the filters that have a say in it.
# These add special characters of their own, at the places that a value chooses.
_ENCODERS = ("e", "escape", "forceescape", "xmlattr", "urlize", "urlencode", "pprint", "striptags")


class _Syntax(str):
    """Printed as it is. Unlike Markup, it lends that to nothing that it is joined with."""


def install(environment: jinja2.Environment) -> None:
    environment.finalize = _print
    # Jinja joins the output of a macro or a block with this, and the values in that are shielded already.
    environment.concat = lambda parts: _Syntax("".join(parts))  # type: ignore[method-assign]
    filters: dict[str, Any] = environment.filters
    filters.update({name: _encoder(filters[name]) for name in _ENCODERS})
    filters.update({name: _layout(filters[name]) for name in ("trim", "indent")})
    filters.update(safe=_Syntax, quote=_quote, words=_words, tojson=_tojson)


@jinja2.pass_context
def _print(context: Context, value: object) -> str:
    """A special character that may have come from an axis value is text, not syntax."""
    return value if isinstance(value, _Syntax) else shield(str(value), context["_special"])


def _quote(value: object) -> str:
    return _Syntax(shield_word(str(value)))


def _words(values: Iterable[object]) -> str:
    return _Syntax(" ".join(map(_quote, values)))


def _tojson(value: object, indent: object = None) -> str:
    """JSON's own quotes are syntax, and what they hold is text. An instruction is one line, so nothing is indented."""
    text = json.dumps(value, sort_keys=True, default=str)
    return _Syntax(re.sub(r'"(?:\\.|[^"\\])*"', lambda match: f'"{shield_json(json.loads(match[0]))}"', text))


def _encoder(function: Callable[..., object]) -> Callable[..., str]:
    @wraps(function)
    def encode(*arguments: object, **options: object) -> str:
        text = "".join(str(function(*arguments, **options)))
        return shield(text, special_characters(text))

    return encode


def _layout(function: Callable[..., str]) -> Callable[..., str]:
    def lay_out(value: object, *arguments: object, **options: object) -> str:
        text = function(value, *arguments, **options)
        adds_text = any(isinstance(each, str) for each in (*arguments, *options.values()))
        return _Syntax(text) if isinstance(value, _Syntax) and not adds_text else text

    return lay_out
