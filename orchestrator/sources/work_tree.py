"""The state of the git work tree that a folder lies in. The user's repository is only ever read."""

import os
from dataclasses import dataclass
from pathlib import Path

from orchestrator.sources.git import reading_environment, records, run_git
from orchestrator.sources.local import LocalRepository
from orchestrator.support.activity import Activity

GITLINK = "160000"


@dataclass(frozen=True)
class WorkTree:
    """Names are paths from `folder`."""

    folder: Path
    top: Path
    repository: LocalRepository
    entries: dict[str, tuple[str, str]]  # of the index: a mode and an object
    edited: frozenset[str]  # these differ from the index, or are deleted

    @classmethod
    def around(cls, folder: Path, activity: Activity) -> "WorkTree | None":
        def ask(*arguments: str) -> bytes | None:
            reply = run_git(arguments, folder, reading_environment(), activity)
            return reply.output if reply.exit.ok else None

        if not (said := ask("rev-parse", "--show-toplevel")):
            return None
        top = Path(os.fsdecode(said).removesuffix("\n"))
        if not (folder.is_relative_to(top) and (repository := LocalRepository.at(top, activity))):
            return None
        entries = {}
        for record in records(ask("ls-files", "-z", "--stage") or b""):
            details, _, name = record.partition("\t")
            mode, target, _ = details.split()
            if name != "./":  # that is the folder itself, as a submodule that is not initialised
                entries[name] = (mode, target)
        edited = ask("ls-files", "-z", "--modified")  # it fails where a filter's program is not installed
        return cls(folder, top, repository, entries, frozenset(entries if edited is None else records(edited)))

    @property
    def submodules(self) -> list[str]:
        return [name for name, (mode, _) in self.entries.items() if mode == GITLINK]

    def staged(self, name: str, activity: Activity) -> bytes:
        """A file's content in the index, or nothing if a partial clone lacks it."""
        command = ["cat-file", "blob", self.entries[name][1]]
        return run_git(command, self.folder, reading_environment(), activity).output
