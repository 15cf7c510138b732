"""Reads a matrix file into a `Matrix`, and checks the paths that it names."""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from orchestrator.matrix import expansion
from orchestrator.matrix.axes import Listed, read_axes
from orchestrator.matrix.messages import quoted
from orchestrator.matrix.model import Condition, EnvironmentSection, KnownFailure, Located, Matrix, Source
from orchestrator.matrix.schema import EnvironmentSchema, FileSchema, SourceSchema, validate
from orchestrator.matrix.steps import read_steps, require_smoke_step, undefined_variables
from orchestrator.matrix.yaml_file import Document, KeyPath
from orchestrator.support.text import legible

# As git decides it: a colon before any slash. `helper::address` would run a program, so it does not count.
_GIT_URL = re.compile(r"(?![\w+.-]+::)[^/:\s]+:")


def load_matrix(path: Path, only: Sequence[str] = ()) -> Matrix:
    """Read a matrix file, keeping the cells that the `AXIS=VALUE` texts in `only` choose. Raises `InputError`."""
    document = Document.read(path)
    schema = validate(document)
    source = _source(document, schema.source)
    listed = read_axes(document, schema.matrix, source)
    wanted = expansion.parse_only(only, listed)
    replaced = expansion.replacements(wanted, listed)
    axis_names = list({**listed.locations, **replaced})
    steps = read_steps(document, schema, axis_names)
    require_smoke_step(document, schema, listed.declared.get("gpu"))
    grid = expansion.read_grid(document, schema.matrix, listed, replaced)
    return Matrix(
        name=schema.name or legible(path.stem),
        file=path.absolute(),
        source=source,
        steps=steps,
        environment=_environment(document, schema.environment),
        secrets=tuple(dict.fromkeys(schema.secrets)),
        files=_files(document, schema.files),
        timeout=schema.timeout,
        known_failures=_known_failures(document, schema, listed),
        cells=expansion.select_cells(document, grid, axis_names, wanted),
        locations=_locations(listed, replaced),
        only=tuple(only),
        axes=listed.declared,
        undefined_variables=tuple(undefined_variables(document, schema, steps, axis_names)),
        warnings=dict(expansion.doubtful_includes(document, grid)),
        compiles_cuda=schema.compiles_cuda,
        sanitize=schema.sanitize or None,
        catalog=_file(document, ("catalog",), schema.catalog) if schema.catalog else None,
    )


def _source(document: Document, section: SourceSchema) -> Source | None:
    paths = [_relative_name(document, ("source", "paths", index), text) for index, text in enumerate(section.paths)]
    kept = () if "." in paths else tuple(dict.fromkeys(paths))
    if section.git:
        return Source(git=_repository(document, section.git), paths=kept)
    if section.path:
        listed = tuple(dict.fromkeys(paths)) if set(paths) - {"."} else ()  # even an ignored path is then copied
        return Source(path=_folder(document, section.path), paths=listed)
    return Source(pypi=section.pypi, paths=kept) if section.pypi else None


def _repository(document: Document, text: str) -> str:
    keys = ("source", "git")
    if text.startswith("-"):
        raise document.fault(keys, "'git' starts with '-', so git would take it for an option. Give a URL or a path.")
    return text if _GIT_URL.match(text) else str(_resolve(document, keys, text))


def _folder(document: Document, text: str) -> Path:
    keys = ("source", "path")
    if "://" in text:
        raise document.fault(keys, "'path' takes a folder, not a URL. Use 'git' for a repository.")
    path = _resolve(document, keys, text)
    if not path.is_dir():
        raise document.fault(keys, f"{quoted(text)} is not a folder. Name the folder that holds the source.")
    return path


def _environment(document: Document, section: EnvironmentSchema) -> EnvironmentSection:
    def located(text: str, *keys: str | int) -> Located:
        return Located(text, document.where(("environment", *keys)))

    def packages(key: str) -> tuple[Located, ...]:
        return tuple(located(text, key, index) for index, text in enumerate(getattr(section, key)))

    template = section.template and _file(document, ("environment", "template"), section.template)
    return EnvironmentSection(
        template=located(str(template), "template") if template else None,
        apt=packages("apt"),
        yum=packages("yum"),
        conda=packages("conda"),
        pip=packages("pip"),
        env={name: located(text, "env", name) for name, text in section.env.items()},
    )


def _files(document: Document, texts: Sequence[str]) -> tuple[str, ...]:
    folder = document.path.parent.resolve()
    names = []
    for index, text in enumerate(texts):
        keys = ("files", index)
        name = _relative_name(document, keys, text)
        if name == ".":
            raise document.fault(keys, "'files' cannot take the whole folder. Name what to copy, or use 'source.path'.")
        if not _existing(document, keys, text, folder / name).is_relative_to(folder):
            raise document.fault(keys, f"{quoted(text)} is a link out of the matrix file's folder. Copy it in.")
        names.append(name)
    return tuple(dict.fromkeys(names))


def _file(document: Document, keys: KeyPath, text: str) -> Path:
    path = _resolve(document, keys, text)
    if not path.is_file():
        raise document.fault(keys, f"{quoted(text)} is not a file. Name the {keys[-1]} itself.")
    return path


def _known_failures(document: Document, schema: FileSchema, listed: Listed) -> tuple[KnownFailure, ...]:
    known = []
    for index, entry in enumerate(schema.known_failures):
        keys = ("known_failures", index)
        if entry.stage and not getattr(schema, entry.stage):
            raise document.fault(
                (*keys, "stage"), f"there is no '{entry.stage}' step to fail. Add the step, or name another stage."
            )
        when = expansion.read_condition(document, (*keys, "when"), entry.when, listed)
        known.append(KnownFailure(when, entry.log_contains or None, entry.stage or None))
    return tuple(known)


def _locations(listed: Listed, replaced: Condition) -> dict[tuple[str, str], str]:
    """Where each value of each axis comes from."""
    from_option = {(axis, value): expansion.OPTION for axis, values in replaced.items() for value in values}
    from_file = {(axis, value): where for axis, values in listed.locations.items() for value, where in values.items()}
    return from_option | from_file


def _resolve(document: Document, keys: KeyPath, text: str) -> Path:
    return _existing(document, keys, text, document.path.parent / os.path.expanduser(text))


def _existing(document: Document, keys: KeyPath, text: str, path: Path) -> Path:
    if not os.path.exists(path):  # it answers False where `pathlib` raises, as for a name that is too long
        raise document.fault(
            keys, f"{quoted(text)} does not exist. Correct the path, which starts at this file's folder."
        )
    return path.resolve()


def _relative_name(document: Document, keys: KeyPath, text: str) -> str:
    name = posixpath.normpath(text)
    if name.startswith("/") or name.partition("/")[0] == "..":
        raise document.fault(keys, f"{quoted(text)} leads out of its folder. Give a relative path that stays inside.")
    return name
