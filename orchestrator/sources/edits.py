"""What commits did to their files, read in few git calls."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from orchestrator.sources.repository import Repository
from orchestrator.support.activity import Activity


@dataclass(frozen=True)
class Entry:
    """A file in one commit. `blob` is all zeros where the commit lacks it."""

    path: str
    mode: str
    blob: str


@dataclass(frozen=True)
class Edit:
    """What `commit` did to one file. A renamed file has another path `after`."""

    commit: str
    before: Entry
    after: Entry


def read_edits(repository: Repository, pairs: Sequence[tuple[str, str]], activity: Activity) -> list[Edit]:
    """For each commit and the older one that it is paired with, in the order of the pairs."""
    query = "".join(f"{commit} {older}\n" for commit, older in pairs)
    options = ("--stdin", "-r", "-z", "--raw", "--no-abbrev", "-M", "--ignore-submodules=none")
    fields = iter(repository.read("diff-tree", *options, activity=activity, stdin=query).split("\0")[:-1])
    edits, commit = [], ""
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        old_mode, new_mode, old_blob, new_blob, status = field[1:].split()
        old_path = next(fields)
        new_path = next(fields) if status.startswith("R") else old_path
        edits.append(Edit(commit, Entry(old_path, old_mode, old_blob), Entry(new_path, new_mode, new_blob)))
    return edits


def read_blobs(repository: Repository, blobs: Iterable[str], activity: Activity) -> dict[str, bytes]:
    """Those that the repository lacks, such as a submodule's commit, are empty."""
    contents = dict.fromkeys(blobs, b"")
    query = "".join(f"{blob}\n" for blob in contents)
    output = os.fsencode(repository.read("cat-file", "--batch", activity=activity, stdin=query))
    start = 0
    for blob in contents:
        end = output.index(b"\n", start)
        header, start = output[start:end].split(), end + 1
        if header[-1].isdigit():
            end = start + int(header[-1])
            contents[blob], start = output[start:end], end + 1
    return contents
