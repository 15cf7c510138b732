"""The Dockerfile of an export, and which files it takes from beside it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from orchestrator.environments.dockerfile import BadWord, Instruction, instructions, json_list
from orchestrator.environments.recipe import APEX_ARCHIVE, TARGET_ARGUMENT, Recipe
from orchestrator.environments.scripts import shipped_scripts
from orchestrator.environments.toolchain import BASE_ARCHIVE, TOOLCHAIN_ARCHIVE
from orchestrator.errors import InputError
from orchestrator.exporting.folder import NOT_FOR_THE_IMAGE
from orchestrator.exporting.source import untracked
from orchestrator.runtimes.docker.build_context import BuildContext
from orchestrator.sources.snapshot import ROOT
from orchestrator.support.activity import Activity

_ARCHIVES = (BASE_ARCHIVE, TOOLCHAIN_ARCHIVE, APEX_ARCHIVE)
_SUBFOLDER = "context"  # for the template's files, where they could be confused with the export's own
_DIRECTIVES = re.compile(r"(#\s*(syntax|escape|check)\s*=.*\n)*", re.IGNORECASE)  # they count only at the very top


@dataclass(frozen=True)
class ExportedDockerfile:
    """An export's Dockerfile, and the files that it reads."""

    dockerfile: str
    archives: frozenset[str]  # those of ours that it adds
    files: dict[str, Path]  # our scripts, and the template's files by their new names
    left_out: frozenset[str]  # the untracked files that it would also have copied


def build_context(
    recipe: Recipe, header: Sequence[str], target: str, output: Path, *, with_untracked: bool
) -> ExportedDockerfile:
    """The recipe's Dockerfile with `header` as a comment, and with the files that it copies."""
    try:
        named = list(_copied(recipe.dockerfile))
    except BadWord as error:
        raise InputError(f"The Dockerfile cannot be read: {error}") from None
    patterns = [name for name in named if not _is_ours(name)]
    files = {name: path for pattern in patterns for name, path in _members(pattern, recipe.context, output).items()}
    left_out = set() if with_untracked else _untracked(recipe.context, patterns, files)
    files = {name: path for name, path in files.items() if name not in left_out}
    directives = match[0] if (match := _DIRECTIVES.match(recipe.dockerfile)) else ""
    body = recipe.dockerfile.removeprefix(directives)
    if any(map(_is_ambiguous, patterns)):
        files = {f"{_SUBFOLDER}/{name}": path for name, path in files.items()}
        files = files or {_SUBFOLDER: Path(str(recipe.context))}  # COPY needs the folder, even if it is empty
        body = "".join(f"{_from_subfolder(each)}\n" for each in instructions(recipe.dockerfile))
    files |= {name: path for name, path in shipped_scripts().items() if name in named}
    if recipe.apex:
        body = body.replace(f"\nARG {TARGET_ARGUMENT}\n", f"\nARG {TARGET_ARGUMENT}={target}\n")
    text = directives + "".join(f"# {line}\n" for line in header) + body
    return ExportedDockerfile(text, frozenset(named).intersection(_ARCHIVES), files, frozenset(left_out))


def _is_ours(name: str) -> bool:
    return name in _ARCHIVES or name in shipped_scripts()


def _copied(dockerfile: str) -> Iterator[str]:
    """The names and patterns that COPY and ADD take from the context."""
    arguments: dict[str, str] = {}
    variables: dict[str, str] = {}
    for instruction in instructions(dockerfile):
        known = arguments | variables
        if instruction.keyword == "ARG":
            arguments |= instruction.assignments(known)
        elif instruction.keyword == "ENV":
            variables |= instruction.assignments(known)
        yield from instruction.sources(known)


def _members(pattern: str, folder: Path | None, output: Path) -> dict[str, Path]:
    members = BuildContext(folder).members(pattern) if folder else None
    if members is None or not folder:
        raise InputError(
            f"The Dockerfile copies {pattern!r}, which is not in the template's folder. "
            "Put the file beside the template, or below it, and see that .dockerignore does not list it."
        )
    if folder.resolve().is_relative_to(output):
        return members
    return {name: path for name, path in members.items() if not path.is_relative_to(output)}


def _untracked(folder: Path | None, patterns: Sequence[str], files: dict[str, Path]) -> set[str]:
    """Those of `files` that git does not track. A wildcard names no file, so it asks for none."""
    if not folder:
        return set()
    named = [ROOT if set(pattern) & set("*?[") else pattern.strip("/") or ROOT for pattern in patterns]
    return untracked(folder, named, [name for name, path in files.items() if not path.is_dir()], Activity())


def _is_ambiguous(pattern: str) -> bool:
    """Whether it could also match a file of the export itself."""
    top = next(iter(PurePosixPath(pattern.strip("/")).parts), "*")
    return top in NOT_FOR_THE_IMAGE or _is_ours(top) or bool(set(top) & set("*?["))


def _from_subfolder(instruction: Instruction) -> Instruction:
    operands = instruction.paths
    if not operands:
        return instruction
    moved = [word if _is_ours(word) or "://" in word else f"{_SUBFOLDER}/{word}" for word in operands[:-1]]
    moved.append(operands[-1])
    text = instruction.operands
    listed = json.dumps(moved) if json_list(text) else " ".join(moved)
    return Instruction(instruction.keyword, instruction.value.removesuffix(text) + listed)
