"""Cuts a checkout's `.git` down to the one commit that is checked out."""

import os
import shutil
from pathlib import Path

from orchestrator.sources import git_folder
from orchestrator.sources.archive import MTIME
from orchestrator.sources.git import Reply, neutral_environment, run_git
from orchestrator.support.activity import Activity


def write_one_commit(old: Path, new: Path, activity: Activity) -> str:
    """Write the git folder `new` from `old`. Nothing is copied but what is named here.

    Builds take their version from `git describe`, so the nearest tag moves onto the commit. Its name is returned.
    """

    def git(folder: Path, *arguments: str, stdin: str = "") -> Reply:
        command = [f"--git-dir={folder}", "-c", "pack.writeReverseIndex=false", *arguments]
        return run_git(command, new, neutral_environment(), activity, stdin=os.fsencode(stdin))

    def ask(*arguments: str) -> str:
        reply = git(old, *arguments)
        return os.fsdecode(reply.output).strip() if reply.exit.ok else ""

    new.mkdir(parents=True)
    commit = ask("rev-parse", "--verify", "--quiet", "HEAD^{commit}")
    git_folder.create(new, commit=commit)
    if not commit:
        return ""
    for name in ("HEAD", "config", "index"):
        if (old / name).is_file():
            shutil.copyfile(old / name, new / name)

    branch = ask("symbolic-ref", "--quiet", "HEAD")
    listed = ask("for-each-ref", f"--points-at={commit}", "--format=%(refname) %(objectname)", "refs/tags")
    refs = dict(line.split(" ") for line in listed.splitlines()) | ({branch: commit} if branch else {})
    nearest = ask("describe", "--tags", "--abbrev=0")
    moved = "" if f"refs/tags/{nearest}" in refs else nearest
    if nearest and not ask("describe", "--exact-match"):
        refs[f"refs/tags/{nearest}"] = commit
        if ask("describe"):  # without --tags, git looks only at annotated tags
            tag = f"object {commit}\ntype commit\ntag {nearest}\ntagger cudamatrix <> {MTIME} +0000\n\nExported.\n"
            written = git(old, "hash-object", "-w", "-t", "tag", "--stdin", stdin=tag).checked()
            refs[f"refs/tags/{nearest}"] = written.decode().strip()

    for folder in (old, new):
        (folder / "shallow").write_text(f"{commit}\n")
    tips = "".join(f"{tip}\n" for tip in (commit, *refs.values()))
    options = ["--revs", "--indexed-objects", "--quiet", "--window=0", "--missing=allow-any"]
    git(old, "pack-objects", *options, str(new / "objects/pack/pack"), stdin=tips).checked()
    (new / "packed-refs").write_bytes(os.fsencode("".join(f"{refs[name]} {name}\n" for name in sorted(refs))))
    return moved
