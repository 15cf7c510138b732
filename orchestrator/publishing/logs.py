"""A log as a site gets it."""

import io
from pathlib import Path
from typing import BinaryIO

from rich.filesize import decimal

from orchestrator.diagnosis.model import Diagnosis
from orchestrator.reports.public import Privacy
from orchestrator.store.searching import BLOCK_BYTES, NOTE

# GitHub warns of a file over 50 MiB, and refuses a push with one over 100.
LARGEST = 50_000_000


def public_log(path: Path, cause: Diagnosis | None, privacy: Privacy) -> bytes:
    """One that is too large keeps its head, its tail and its cause."""
    size, copy = path.stat().st_size, io.BytesIO()
    with path.open("rb") as file:
        if size > LARGEST:
            _copy(file, copy, privacy, until=LARGEST * 3 // 4)
            head = file.tell()
            file.seek(size - LARGEST // 8)
            file.readline(BLOCK_BYTES)
            note = f"{decimal(file.tell() - head)} of this log is not published"
            note += f". The cause: {privacy.text(cause.line)}" if cause and cause.line else ""
            copy.write(b"\n" + NOTE + note.encode(errors="replace") + b"\n")
        _copy(file, copy, privacy, until=size)
    return copy.getvalue()


def _copy(file: BinaryIO, copy: BinaryIO, privacy: Privacy, until: int) -> None:
    """In whole lines, so that no private path is split."""
    while block := file.read(max(min(BLOCK_BYTES, until - file.tell()), 0)):
        lines = block if block.endswith(b"\n") else block + file.readline(BLOCK_BYTES)
        copy.write(privacy.text(io.TextIOWrapper(io.BytesIO(lines), "utf-8", "replace").read()).encode())
