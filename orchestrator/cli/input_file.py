"""Opens a log or a report that the user names."""

import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from gzip import BadGzipFile
from typing import BinaryIO

from orchestrator.diagnosis.decoding import decode_log
from orchestrator.errors import InputError


@contextmanager
def reading(name: str, kind: str) -> Iterator[BinaryIO]:
    """Yield the decoded content of a file, or of standard input for `-`. `kind` is what a message calls the file."""
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as saved:
            yield decode_log(saved)
    except (BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name}: the archive is damaged ({error}). Pipe what `zcat` can read to `-`.") from None
    except OSError as error:
        raise InputError(
            f"{name}: {error.strerror}. Name a {kind} that you can read, or - for standard input."
        ) from None
