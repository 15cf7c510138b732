"""What a step printed, as strangers may see it."""

import os
import re

from orchestrator.reports.words import portable_text

_PATH_START = r"(?:(?<![\w./~-])|(?<=-[IL])|(?<=file://))"
_ANY_HOME = r"/(?:home|Users)/\w[\w.@-]*"
_SHARED = ("/home", "/Users", "/tmp")


def public_text(text: str) -> str:
    """A home folder names its owner, and the caller's may be anywhere."""
    own = os.path.expanduser("~").rstrip("/")
    is_named = own.startswith("/") and own not in _SHARED and own in text
    homes = rf"{re.escape(own)}(?![\w@-]|\.\w)|{_ANY_HOME}" if is_named else _ANY_HOME
    return re.sub(f"{_PATH_START}(?:{homes})", "~", portable_text(text))
