"""The shell scripts that Dockerfiles call. `dockerfiles/cudamatrix-NAME.sh` is copied to `/opt/cudamatrix/NAME.sh`."""

import re
from functools import cache
from pathlib import Path

from orchestrator.environments.dockerfile import numbered_instructions
from orchestrator.support.shipped import DOCKERFILES

_FOLDER = "/opt/cudamatrix"
_SETS_UP_TOOLCHAIN = re.compile(rf"RUN sh {_FOLDER}/toolchain\.sh [\w ]+")


@cache
def shipped_scripts() -> dict[str, Path]:
    """The scripts, by the names under which a Dockerfile copies them."""
    return {path.name: path for path in sorted(DOCKERFILES.glob("cudamatrix-*.sh"))}


def with_scripts(dockerfile: str) -> str:
    """The Dockerfile with a COPY of each script before the first RUN of a stage that needs it.

    No template has to do that, so a user's may replace any block, or call a macro anywhere.
    """
    if not _called_by(dockerfile):
        return dockerfile
    lines = dockerfile.split("\n")
    copied: set[str] = set()
    for number, instruction in numbered_instructions(dockerfile):
        if instruction.keyword == "FROM":
            copied.clear()
        elif instruction.keyword == "RUN":
            needed = sorted(_called_by(instruction.value) - copied)
            lines[number] = "".join(f"COPY {name} {_path_in_image(name)}\n" for name in needed) + lines[number]
            copied.update(needed)
    return "\n".join(lines)


def with_root_for_toolchain(dockerfile: str, *, has_image: bool) -> str:
    """The Dockerfile with the toolchain's script run as root, and then the user whom a template has set, if any."""
    lines = dockerfile.split("\n")
    user = ""
    for number, instruction in numbered_instructions(dockerfile):
        if instruction.keyword in ("FROM", "USER"):
            user = instruction.value if instruction.keyword == "USER" else ""
        elif _SETS_UP_TOOLCHAIN.fullmatch(lines[number]) and (user or has_image):
            lines[number] = f"USER root\n{lines[number]}" + ("" if user in ("", "root") else f"\nUSER {user}")
    return "\n".join(lines)


def _called_by(text: str) -> set[str]:
    """The scripts that a text calls, and those that they call."""
    direct = _named_in(text)
    return direct.union(*(_named_in(shipped_scripts()[name].read_text(encoding="utf-8")) for name in direct))


def _named_in(text: str) -> set[str]:
    return {name for name in shipped_scripts() if _path_in_image(name) in text}


def _path_in_image(name: str) -> str:
    return f"{_FOLDER}/{name.removeprefix('cudamatrix-')}"
