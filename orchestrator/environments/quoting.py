"""Keeps an axis value as text in a Dockerfile, whatever quotes a template puts around it.

The problem: with the value `a b`, each of `RUN echo {{ v }}`, `RUN echo "{{ v }}"` and `RUN ["echo", "{{ v }}"]` must
pass just that text. Each needs different escapes, so `shlex.quote` will not do. Nor can the right ones be chosen when
Jinja prints the value, as it does not know what surrounds it: the line may be put together by macros and blocks.

The method has two passes:

1. Shield. Our `{{ }}` prints each special character of a value as a private-use code point, which means
   nothing to Jinja, Docker or a shell. After rendering, every real quote, `$` and backslash is thus the template's.
2. Unshield. `unshield` scans each finished instruction for what is open at each character, such as `"` inside `$(`.
   That is its nesting. Each run of shielded characters is then written back with the escapes that its nesting needs.

The three lines become `echo a' 'b`, `echo "a"' '"b"` and `["echo", "a b"]`. A value is refused where no escape works
in every shell, as in `$((...))`, and so is one with a line break.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any

import jinja2
from jinja2.runtime import Context

from orchestrator.environments.dockerfile import json_list
from orchestrator.environments.jinja import sandbox

# A shielded character is its ASCII code plus one of these. The second marks the inside of a string from `tojson`.
_OFFSET = 0x10FF00
_JSON_OFFSET = 0x10FE00
_ORIGINALS = {offset + code: code for offset in (_OFFSET, _JSON_OFFSET) for code in range(0x80)}
_SPECIAL = re.compile(r"[^\w@%+=:,./\-\x80-\U0010ffff]")
_IN_JSON = re.compile("[\U0010fe00-\U0010fe7f]+")
_SHIELDED = re.compile("[\U0010ff00-\U0010ff7f]+|[\U0010fe00-\U0010fe7f]+")
_HEAD = re.compile(r"\s*(?:ONBUILD\s+)?(\w*)\s*(?:--\S+\s+)*(?:(?<=\s)CMD\s+)?", re.IGNORECASE)
_ESCAPE_DIRECTIVE = re.compile(r"(\s*#\s*syntax\s*=.*\n)?\s*#\s*escape\s*=\s*`\s*\n", re.IGNORECASE)
_SHELL = re.compile(r"\b(ba|da|a|z|k)?sh$")
_COMMANDS = ("RUN", "CMD", "ENTRYPOINT", "HEALTHCHECK", "SHELL")
_NO_QUOTING = {
    "\\": "after a backslash",
    "$": "after a $",
    "$'": "in $'...'",
    "((": "in arithmetic",
    '"${': 'in "${...}"',
}

_OPENERS = re.compile(r"\$\(\(|\$\(|\$\{|\$'|.", re.DOTALL)
_COMMAND_START = re.compile(r"(?:^|[;&|(){!]|\b(?:if|then|else|elif|do|while|until)\s)\s*$")
_CASE = re.compile(r"case\s|esac\b")
_BACKTICKS = re.compile(r"`((?:\\.|[^`\\])*)`?", re.DOTALL)

# What is open at a character, outermost first: a quote, a backtick, `(`, `((`, `${` or `case`. A `${` or a backtick
# inside double quotes has `"` before it. A backslash or a `$` is open for the one character after it.
_Nesting = tuple[str, ...]

# Filters that add special characters of their own, wherever a value makes them.
_ENCODERS = ("e", "escape", "forceescape", "xmlattr", "urlize", "urlencode", "pprint", "striptags")


class LineBreakInValue(ValueError):
    """A value holds a line break. A Dockerfile cannot quote one: what follows would be a new instruction."""


class Unquotable(ValueError):
    """A value stands where no quoting works in every shell."""


class _Syntax(str):
    """A text that is printed unshielded. Unlike with Markup, what it is joined with is shielded again."""


def shielding_sandbox(**options: Any) -> jinja2.Environment:
    """A sandbox that shields what it prints. A render must pass `_special`: the characters to shield."""
    environment = sandbox(finalize=_print, **options)
    # Jinja joins the output of a macro or a block with this, and the values in that are shielded already.
    environment.concat = lambda parts: _Syntax("".join(parts))  # type: ignore[method-assign]
    filters: dict[str, Any] = environment.filters
    filters.update({name: _encoder(filters[name]) for name in _ENCODERS})
    filters.update({name: _layout(filters[name]) for name in ("trim", "indent")})
    filters.update(safe=_Syntax, quote=_quote, words=_words, tojson=_tojson)
    return environment


def special_characters(text: str) -> set[str]:
    return set(_SPECIAL.findall(text))


def unshield(dockerfile: str) -> str:
    """Write each shielded character back, escaped. A comment is no part of the instruction that it interrupts."""
    continues = re.compile(r"`\s*$" if _ESCAPE_DIRECTIVE.match(dockerfile) else r"\\\s*$")
    lines = dockerfile.split("\n")
    groups: list[list[int]] = [[]]
    for number, line in enumerate(lines):
        if line.lstrip().startswith("#"):
            lines[number] = _original(line)
        else:
            groups[-1].append(number)
            if not continues.search(line):
                groups.append([])
    for group in groups:
        instruction = "".join(continues.sub("", lines[number]) for number in group)
        if not _SHIELDED.search(instruction):
            continue
        spellings = _spellings(instruction)
        for number in group:
            lines[number] = "".join(next(spellings) if _SHIELDED.match(each) else each for each in lines[number])
    return "\n".join(lines)


@jinja2.pass_context
def _print(context: Context, value: object) -> str:
    """What `{{ }}` prints. A special character that may have come from an axis value is text, not syntax."""
    return value if isinstance(value, _Syntax) else _shield(str(value), context["_special"])


def _quote(value: object) -> str:
    """The filter that makes one word of any text."""
    text = _IN_JSON.sub(lambda match: _as_json(_original(match[0])), str(value))
    if special_characters(text):
        text = _shield(text, set(filter(str.isascii, text)))
    return _Syntax(text or "''")


def _words(values: Iterable[object]) -> str:
    return _Syntax(" ".join(map(_quote, values)))


def _tojson(value: object, indent: object = None) -> str:
    """The filter for JSON, whose own quotes are syntax. An instruction is one line, so nothing is indented."""

    def shield_string(match: re.Match[str]) -> str:
        text = json.loads(match[0])
        return f'"{_shield(text, special_characters(text), _JSON_OFFSET)}"'

    return _Syntax(re.sub(r'"(?:\\.|[^"\\])*"', shield_string, json.dumps(value, sort_keys=True, default=str)))


def _encoder(function: Callable[..., object]) -> Callable[..., str]:
    """Wrap a filter so that all that it returns is text."""

    @wraps(function)
    def encode(*arguments: object, **options: object) -> str:
        text = "".join(str(function(*arguments, **options)))
        return _shield(text, special_characters(text))

    return encode


def _layout(function: Callable[..., str]) -> Callable[..., str]:
    """Wrap a filter that only moves white space, so that syntax stays syntax."""

    def lay_out(value: object, *arguments: object, **options: object) -> str:
        text = function(value, *arguments, **options)
        adds_text = any(isinstance(each, str) for each in (*arguments, *options.values()))
        return _Syntax(text) if isinstance(value, _Syntax) and not adds_text else text

    return lay_out


def _shield(text: str, characters: set[str], offset: int = _OFFSET) -> str:
    """Mark these characters of a text as text."""
    if characters & {"\n", "\r"} & set(text):
        raise LineBreakInValue(text)
    return text.translate({ord(character): offset + ord(character) for character in characters})


def _spellings(instruction: str) -> Iterator[str]:
    """What to write for each shielded character of an instruction."""
    head = _HEAD.match(instruction)
    assert head  # every part of the pattern is optional
    shell = head[1].upper() in _COMMANDS
    body = instruction[head.end() :]
    words = json_list(body)
    try:
        yield from _spell(head[0], shell=False)
        if words is None:
            yield from _spell(body, shell=shell)
            return
        for index, word in enumerate(words):
            is_script = index > 1 and _SHELL.search(words[0]) and re.fullmatch(r"(?s)-.*c", words[index - 1])
            if is_script or not shell:
                yield from map(_as_json, _spell(word, shell=shell))
            else:  # nothing but JSON reads this word
                yield from map(_as_json, _original("".join(_SHIELDED.findall(word))))
    except Unquotable as error:
        raise Unquotable(
            f"`{_original(instruction)}` has a value with special characters {error}, where it cannot be quoted"
        ) from None


def _spell(text: str, *, shell: bool) -> Iterator[str]:
    """The same for a text that a shell or Docker reads. A run is escaped as one, in nesting of its first character."""
    nestings = _nestings(text, shell=shell)
    for match in _SHIELDED.finditer(text):
        nesting, original = nestings[match.start()], _original(match[0])
        # In single quotes, a JSON string's own quotes are text, so it keeps JSON's escapes.
        is_json = _IN_JSON.match(match[0]) and nesting[-1:] == ("'",)
        yield _escape(_as_json(original) if is_json else original, nesting)
        yield from [""] * (len(original) - 1)


def _escape(text: str, nesting: _Nesting) -> str:
    """Quote a text for its nesting, in a way that holds for a shell and for Docker's own reading of ENV or COPY."""
    for opener in reversed(nesting):
        if opener in _NO_QUOTING:
            raise Unquotable(_NO_QUOTING[opener])
        if opener in ("(", "`", '"`'):
            break
    single = text.replace("'", "'\"'\"'")
    text = {"'": single, '"': f"\"'{single}'\""}.get(nesting[-1] if nesting else "", f"'{single}'")
    for opener in reversed(nesting):
        if opener.endswith("`"):
            text = re.sub(r"[\\`$]" if opener == "`" else r'[\\`$"]', r"\\\g<0>", text)
    return text


def _original(shielded: str) -> str:
    return shielded.translate(_ORIGINALS)


def _as_json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _nestings(text: str, *, shell: bool) -> list[_Nesting]:
    """The nesting of each character, as a shell reads the text or else as Docker does."""
    found: list[_Nesting] = []
    stack: list[str] = []
    while (at := len(found)) < len(text):
        here = tuple(stack)
        top = stack[-1] if stack else ""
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
            word = _CASE.match(text, at)
            if word and shell and top in ("", "(", "case") and _COMMAND_START.search(text[:at]):
                token = word[0].strip()
            _step(stack, token, shell=shell)
    return found[: len(text)]


def _step(stack: list[str], token: str, *, shell: bool) -> None:
    """Open or close what this token does."""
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


def _in_backticks(body: str, outer: _Nesting) -> Iterator[_Nesting]:
    """The nestings between backticks. A shell takes one level of backslashes off that text, and reads it afresh."""
    quoted = outer[-1:] == ('"',)
    pieces = re.findall(r'\\[\\`$"]|.' if quoted else r"\\[\\`$]|.", body, flags=re.DOTALL)
    inner = _nestings("".join(piece[-1] for piece in pieces), shell=True)
    for piece, nesting in zip(pieces, inner, strict=True):
        yield from [(*outer, '"`' if quoted else "`", *nesting)] * len(piece)
