"""The parts of a message about bad input: where it is, the user's text, and what may have been meant."""

from collections.abc import Collection
from difflib import get_close_matches
from itertools import islice

from orchestrator.errors import InputError
from orchestrator.support.redaction import without_credentials

_MAX_SHOWN = 100
_MAX_LISTED = 12
_MAX_COMPARED = 1000


def fault(where: str, message: str) -> InputError:
    return InputError(f"{where}: {message}")


def quoted(text: str) -> str:
    """A user's text, fit to show: on one line, short, and with no URL credentials."""
    text = without_credentials(text)
    return repr(text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "...")


def listing(texts: Collection[str]) -> str:
    shown = ", ".join(map(quoted, islice(texts, _MAX_LISTED)))
    return shown if len(texts) <= _MAX_LISTED else f"{shown} and {len(texts) - _MAX_LISTED:,} more"


def nearest(text: str, choices: Collection[str]) -> str | None:
    by_spelling = {choice[:_MAX_SHOWN].lower(): choice for choice in islice(choices, _MAX_COMPARED)}
    close = get_close_matches(text[:_MAX_SHOWN].lower(), by_spelling, n=1)
    return by_spelling[close[0]] if close else None


def suggestion(text: str, choices: Collection[str]) -> str:
    """The remedy for a name that is not among the choices."""
    if "\xa0" in text:
        return "It has a no-break space (U+00A0), which YAML reads as text. Use ordinary spaces."
    close = nearest(text, choices)
    return f"Did you mean {quoted(close)}?" if close is not None else f"Use one of {listing(choices)}."
