"""Reads the files that the `patches` key lists."""

import codecs
import re
from pathlib import Path

from orchestrator.matrix.messages import quoted
from orchestrator.matrix.model import Patch
from orchestrator.matrix.yaml_file import Document, KeyPath

_HEADER = re.compile(rb"^(?:diff --git |--- .*\n\+\+\+ ).*", re.MULTILINE)


def read_patch(document: Document, keys: KeyPath, name: str, path: Path) -> Patch:
    """The patch as git would have written it, whatever an editor or a shell has done to its encoding and line ends."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise document.fault(keys, f"{quoted(name)} cannot be read ({error.strerror}). Check its rights.") from None
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", errors="replace").encode()
    content = content.removeprefix(codecs.BOM_UTF8)
    if not (header := _HEADER.search(content)):
        raise document.fault(keys, f"{quoted(name)} is not a patch. Write it with `git diff` or `diff -u`.")
    # Only the header tells: in a patch of a file with CRLF, the other lines end so too.
    if header[0].endswith(b"\r"):
        content = content.replace(b"\r\n", b"\n")
    return Patch(name, content.removesuffix(b"\n") + b"\n", document.where(keys))
