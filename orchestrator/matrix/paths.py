"""The keys that point at something outside the file: `source`, `files` and `environment.template`.

Existence is asked of `os.path`, which answers False where `pathlib` raises, as for a name that is too long.
"""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from orchestrator.matrix.messages import quoted
from orchestrator.matrix.model import Located, Source
from orchestrator.matrix.schema import SourceSchema
from orchestrator.matrix.yaml_file import Document, KeyPath

# As git decides it: a colon before any slash. `helper::address` would run a program, so it does not count.
_GIT_URL = re.compile(r"(?![\w+.-]+::)[^/:\s]+:")


def read_source(document: Document, section: SourceSchema) -> Source | None:
    paths = [_inside(document, ("source", "paths", index), text) for index, text in enumerate(section.paths)]
    kept = () if "." in paths else tuple(dict.fromkeys(paths))
    if section.git:
        return Source(git=_repository(document, section.git), paths=kept)
    if section.path:
        listed = tuple(dict.fromkeys(paths)) if set(paths) - {"."} else ()  # even an ignored path is then copied
        return Source(path=_folder(document, section.path), paths=listed)
    return Source(pypi=section.pypi, paths=kept) if section.pypi else None


def read_files(document: Document, texts: Sequence[str]) -> tuple[str, ...]:
    folder = document.path.parent.resolve()
    names = []
    for index, text in enumerate(texts):
        route = ("files", index)
        name = _inside(document, route, text)
        if name == ".":
            raise document.fault(
                route, "'files' cannot take the whole folder. Name what to copy, or use 'source.path'."
            )
        if not _existing(document, route, text, folder / name).is_relative_to(folder):
            raise document.fault(route, f"{quoted(text)} is a link out of the matrix file's folder. Copy it in.")
        names.append(name)
    return tuple(dict.fromkeys(names))


def read_template(document: Document, text: str) -> Located:
    route = ("environment", "template")
    return Located(str(read_file(document, route, text)), document.where(route))


def read_file(document: Document, route: KeyPath, text: str) -> Path:
    path = _beside(document, route, text)
    if not path.is_file():
        raise document.fault(route, f"{quoted(text)} is not a file. Name the {route[-1]} itself.")
    return path


def _repository(document: Document, text: str) -> str:
    route = ("source", "git")
    if text.startswith("-"):
        raise document.fault(route, "'git' starts with '-', so git would take it for an option. Give a URL or a path.")
    return text if _GIT_URL.match(text) else str(_beside(document, route, text))


def _folder(document: Document, text: str) -> Path:
    route = ("source", "path")
    if "://" in text:
        raise document.fault(route, "'path' takes a folder, not a URL. Use 'git' for a repository.")
    path = _beside(document, route, text)
    if not path.is_dir():
        raise document.fault(route, f"{quoted(text)} is not a folder. Name the folder that holds the source.")
    return path


def _beside(document: Document, route: KeyPath, text: str) -> Path:
    return _existing(document, route, text, document.path.parent / os.path.expanduser(text))


def _existing(document: Document, route: KeyPath, text: str, path: Path) -> Path:
    if not os.path.exists(path):
        raise document.fault(
            route, f"{quoted(text)} does not exist. Correct the path, which starts at this file's folder."
        )
    return path.resolve()


def _inside(document: Document, route: KeyPath, text: str) -> str:
    name = posixpath.normpath(text)
    if name.startswith("/") or name.partition("/")[0] == "..":
        raise document.fault(route, f"{quoted(text)} leads out of its folder. Give a relative path that stays inside.")
    return name
