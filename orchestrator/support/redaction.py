"""Keeps secrets and the credentials in URLs out of everything that is stored or shown."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

from orchestrator.support import spellings

MASK = b"***"

# Masking a value such as "1" would wreck a log and hide nothing.
SHORTEST_SECRET = 4

_URL_CREDENTIALS = re.compile(rb"://[^/\s'\"]{1,2048}@")
_LONGEST_URL_CREDENTIALS = 2052
_URL_TOKEN = re.compile(r"[?&][\w-]*(?:token|signature|sig|password|secret|key)=([^&#\s]{8,})", re.IGNORECASE)
# A program may print just the token of "Bearer TOKEN", of "user:TOKEN" or of a JSON key file.
_LONG_WORD = re.compile(r"[\w+/-]{16,}")

# How a line of base64 or hex ends, when the next line may carry on with it.
_WRAPPED_LINE = re.compile(rb"(?:[\w+/-]{16}|(?:[ :][0-9a-fA-F]{2}){8}:?)\s{1,3}\Z")
_MOST_BYTES_FOR_A_CHARACTER = 16


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", url)


def url_secrets(text: str) -> list[str]:
    """The password or the token of each URL in a text."""
    found = []
    for user, _, password in (match.partition(":") for match in re.findall(r"(?<=://)[^/\s]+(?=@)", text)):
        # A long user name is a token, as in TOKEN:x-oauth-basic; a short one is a name, as in ssh://git@host.
        found += [password, unquote(password), *([user] if len(user) >= 16 else [])]
    return [secret for secret in (*found, *_URL_TOKEN.findall(text)) if secret]


class _Span(NamedTuple):
    start: int
    end: int
    mask: bytes


class Redactor:
    """Masks a text, or one stream of chunks, in which a secret may be split anywhere."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        wholes = {whole for secret in secrets for whole in (secret, *url_secrets(secret))}
        lines = {line.strip() for whole in wholes for line in whole.splitlines()}
        parts = wholes | lines | {word for whole in wholes for word in _LONG_WORD.findall(whole)}
        self._spellings = [spellings.escaped(text) for text in parts if len(text) >= SHORTEST_SECRET]
        for text in {whole.strip() for whole in wholes}:
            if len(text) >= SHORTEST_SECRET:
                self._spellings += spellings.encoded(text)
        self._hold = max([_LONGEST_URL_CREDENTIALS, *(_MOST_BYTES_FOR_A_CHARACTER * len(text) for text in wholes)])
        self._pending = b""

    def text(self, text: str) -> str:
        try:
            data = text.encode(errors="surrogateescape")
        except UnicodeEncodeError:
            data = text.encode(errors="replace")
        return _masked(data, self._spans(data)).decode(errors="replace")

    def feed(self, chunk: bytes) -> bytes:
        """What can be released so far: whole lines, and the start of a very long one."""
        data = self._pending + chunk
        cut = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if self._spellings and _WRAPPED_LINE.search(data[max(cut - 32, 0) : cut]):
            cut = 0
        if len(data) - cut > 2 * self._hold:
            cut = len(data) - self._hold
        spans = self._spans(data) if cut else []
        while spans and spans[-1].end > cut:
            cut = min(cut, spans.pop().start)
        self._pending = data[cut:]
        return _masked(data[:cut], spans)

    def flush(self) -> bytes:
        rest, self._pending = self._pending, b""
        return _masked(rest, self._spans(rest))

    def _spans(self, data: bytes) -> list[_Span]:
        """What to mask, in order. Spans that overlap are joined, so that no secret leaves a part of another."""
        found = [_Span(*match.span(), b"://" + MASK + b"@") for match in _URL_CREDENTIALS.finditer(data)]
        squeezed = spellings.squeezed(data) if self._spellings else b""
        for spelling in self._spellings:
            if spelling.clue in (squeezed if spelling.has_gaps else data):
                found += [_Span(*match.span(), MASK) for match in re.finditer(spelling.pattern, data)]
        joined: list[_Span] = []
        for span in sorted(found):
            if joined and span.start < joined[-1].end:
                joined[-1] = joined[-1]._replace(end=max(joined[-1].end, span.end))
            else:
                joined.append(span)
        return joined


def _masked(data: bytes, spans: list[_Span]) -> bytes:
    pieces, done = [], 0
    for span in spans:
        pieces += [data[done : span.start], span.mask]
        done = span.end
    return b"".join([*pieces, data[done:]])
