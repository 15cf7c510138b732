"""Runs the rewrite rules on a log and a few files."""

import io
import textwrap

from orchestrator.diagnosis.reader import diagnose
from orchestrator.rewrites.rewrite import Failure, rewrite


def failure(log, *, nvcc="13.0.88", torch="", sm=()):
    return Failure(diagnose(io.BytesIO(log.encode())), log, {"nvcc": nvcc, "torch": torch}, sm)


def rewritten(log, files, **cell):
    """All the files, after the rules."""
    files = {path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()}
    for each in rewrite(failure(log, **cell), files):
        files = files | each.files
    return files


def sides(diff):
    """The text before and after, from lines that each start with a space, `-` or `+`."""
    lines = diff.splitlines(keepends=True)
    return tuple("".join(line[1:] or "\n" for line in lines if line[0] != other) for other in "+-")


def assert_diff(log, diff, *, file="a.cu", others=None, **cell):
    before, after = sides(textwrap.dedent(diff).lstrip("\n"))
    others = others or {}
    files = rewritten(log, {file: before, **others}, **cell)
    assert {path: content.decode() for path, content in files.items()} == {file: after, **others}
