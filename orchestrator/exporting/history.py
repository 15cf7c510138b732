"""Cuts a checkout's `.git` down to the one commit that is checked out."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.sources import git_folder
from orchestrator.sources.git import Reply, neutral_environment, run_git
from orchestrator.support.activity import Activity


@dataclass(frozen=True)
class _GitFolder:
    path: Path
    activity: Activity

    def run(self, *arguments: str, lines: Iterable[str] = ()) -> Reply:
        command = ["--git-dir=.", "-c", "pack.writeReverseIndex=false", *arguments]
        given = os.fsencode("".join(f"{line}\n" for line in lines))
        return run_git(command, self.path, neutral_environment(), self.activity, stdin=given)

    def ask(self, *arguments: str) -> str:
        """Empty where git has no answer."""
        reply = self.run(*arguments)
        return os.fsdecode(reply.output).strip() if reply.exit.ok else ""

    def refs(self, *filters: str) -> dict[str, str]:
        listed = self.ask("for-each-ref", "--format=%(refname) %(objectname)", *filters)
        return dict(line.split(" ") for line in listed.split("\n") if line)


def write_one_commit(old: Path, new: Path, activity: Activity) -> str:
    """Write the git folder `new` from `old`, which is spoilt. Gives the tag that was moved, if one was."""
    source = _GitFolder(old, activity)
    commit = source.ask("rev-parse", "--verify", "--quiet", "HEAD^{commit}")
    git_folder.create(new, commit=commit)
    if not source.ask("rev-parse", "--git-dir"):
        return ""
    for name in ("HEAD", "config", "index"):
        if (old / name).is_file():
            shutil.copyfile(old / name, new / name)

    refs, moved = _refs_to_keep(source, commit) if commit else ({}, "")
    (new / "packed-refs").write_bytes(os.fsencode("".join(f"{refs[name]} {name}\n" for name in sorted(refs))))
    tips = list(refs.values())
    if commit:
        tips.append(commit)
        for folder in (old, new):
            (folder / "shallow").write_text(f"{commit}\n")
    listed = source.run("rev-list", "--objects", "--indexed-objects", "--missing=allow-any", "--stdin", lines=tips)
    objects = (line.partition(" ")[0] for line in os.fsdecode(listed.checked()).split("\n") if line)
    source.run("pack-objects", "--quiet", "--window=0", str(new / "objects/pack/pack"), lines=objects).checked()
    return moved


def _refs_to_keep(source: _GitFolder, commit: str) -> tuple[dict[str, str], str]:
    """Builds take their version from `git describe`, so the nearest tag moves onto the commit."""
    refs = source.refs(f"--points-at={commit}", "refs/tags")
    # The snapshot of a part of a repository shows that part in place of the commit's tree.
    refs |= source.refs("refs/replace/" + source.ask("log", "-1", "--format=%T", commit))
    if branch := source.ask("symbolic-ref", "--quiet", "HEAD"):
        refs[branch] = commit
    nearest = source.ask("describe", "--tags", "--abbrev=0")
    moved = "" if f"refs/tags/{nearest}" in refs else nearest
    if nearest and not source.ask("describe", "--exact-match"):
        refs[f"refs/tags/{nearest}"] = commit
        if source.ask("describe"):  # without --tags, git looks only at annotated tags
            tag = [f"object {commit}", "type commit", f"tag {nearest}", "tagger cudamatrix <> 0 +0000", "", "Exported."]
            written = source.run("hash-object", "-w", "-t", "tag", "--stdin", lines=tag).checked()
            refs[f"refs/tags/{nearest}"] = written.decode().strip()
    return refs, moved
