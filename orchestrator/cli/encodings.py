"""Locales, names and values that are not UTF-8."""

import os
import re
import sys

from orchestrator.errors import InputError
from orchestrator.support.text import legible


def restart_in_utf8() -> None:
    """Matrix files and cells speak UTF-8, so a step must not be recoded on its way by the caller's locale."""
    if sys.getfilesystemencoding() != "utf-8":
        shown_as = {"PYTHONIOENCODING": sys.stdout.encoding} if sys.stdout else {}
        variables = {**shown_as, **os.environ, "PYTHONUTF8": "1"}
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], variables)


def as_bad_input(error: Exception) -> InputError | None:
    """The error to show, if this one comes of text that is not UTF-8. Libraries wrap that in errors of their own."""
    if not (isinstance(error, UnicodeError) or re.search("surrogates not allowed|string_unicode", str(error))):
        return None
    given = [(f"The argument {legible(word)}", word) for word in sys.argv[1:]]
    given.append((f"The folder {legible(os.getcwd())}", os.getcwd()))
    given += [(f"The value of {legible(name)}", value) for name, value in os.environ.items()]
    suspect = next((name for name, text in given if legible(text) != text), f"Something that was read ({error})")
    return InputError(f"{suspect} is not UTF-8. Rename it, or convert it to UTF-8.")
