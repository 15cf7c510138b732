"""Reads a matrix file into a `Matrix`, and checks the paths that it names."""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from orchestrator.matrix import expansion
from orchestrator.matrix.axes import Listed
from orchestrator.matrix.messages import quoted
from orchestrator.matrix.model import Condition, EnvironmentSection, KnownFailure, Located, Matrix, Patch, Source
from orchestrator.matrix.patches import read_patch
from orchestrator.matrix.patterns import read_patterns
from orchestrator.matrix.schema import EnvironmentSchema, FileSchema, SourceSchema, validate
from orchestrator.matrix.steps import read_steps, undefined_variables
from orchestrator.matrix.yaml_file import Document, KeyPath
from orchestrator.support.text import legible

# As git decides it: a colon before any slash. `helper::address` would run a program, so it does not count.
_GIT_URL = re.compile(r"(?![\w+.-]+::)[^/:\s]+:")


def load_matrix(path: Path, only: Sequence[str] = (), *, built: bool = False) -> Matrix:
    """Read a matrix file, keeping the cells that the `AXIS=VALUE` texts in `only` choose. Raises `InputError`.

    If its cells are `built` already, the files of `source`, `files` and `patches` need not be on this machine.
    """
    document = Document(path)
    schema = validate(document)
    if schema.untrusted and schema.secrets:
        raise document.fault(("secrets",), "an 'untrusted' matrix gets no 'secrets'. Remove one of the two keys.")
    source = Source(schema.source.git, None, schema.source.pypi) if built else _source(document, schema.source)
    catalog = _file(document, ("catalog",), schema.catalog)
    listed = Listed(document, schema.matrix, source, catalog)
    wanted = expansion.parse_only(only, listed)
    # Where an unlisted value is wanted, the wanted values stand in for the axis's list.
    replaced = {axis: values for axis, values in wanted.items() if set(values) - set(listed.locations.get(axis, ()))}
    axis_names = list({**listed.locations, **replaced})
    steps = read_steps(document, schema, listed, axis_names)
    grid = expansion.read_grid(document, schema.matrix, listed, replaced)
    return Matrix(
        name=schema.name or legible(path.stem),
        file=path.absolute(),
        source=source,
        steps=steps,
        environment=_environment(document, schema.environment),
        secrets=tuple(dict.fromkeys(schema.secrets)),
        files=() if built else _files(document, schema.files),
        timeout=schema.timeout,
        known_failures=_known_failures(document, schema, listed),
        cells=expansion.select_cells(document, grid, axis_names, wanted),
        locations=_locations(listed, replaced),
        only=tuple(only),
        axes=listed.declared,
        undefined_variables=tuple(undefined_variables(document, schema, steps, axis_names)),
        warnings=dict(expansion.doubtful_includes(document, grid)),
        compiles_cuda=schema.compiles_cuda,
        gpu_in_build=schema.gpu_in_build,
        draft=schema.draft,
        untrusted=schema.untrusted,
        sanitize=schema.sanitize or None,
        catalog=catalog,
        artifacts=read_patterns(document, schema.artifacts, axis_names),
        patches=() if built else _patches(document, schema),
    )


def _source(document: Document, section: SourceSchema) -> Source | None:
    names = (_relative_name(document, ("source", "paths", index), text) for index, text in enumerate(section.paths))
    paths = tuple(dict.fromkeys(names))
    # "." takes in the rest. Only in a folder does a path beside it count: that is then copied even if it is ignored.
    if paths == (".",) or ("." in paths and not section.path):
        paths = ()
    if url := section.git:
        keys = ("source", "git")
        if url.startswith("-"):
            raise document.fault(
                keys, "'git' starts with '-', so git would take it for an option. Give a URL or a path."
            )
        return Source(git=url if _GIT_URL.match(url) else str(_resolve(document, keys, url)), paths=paths)
    if text := section.path:
        keys = ("source", "path")
        if "://" in text:
            raise document.fault(keys, "'path' takes a folder, not a URL. Use 'git' for a repository.")
        folder = _resolve(document, keys, text)
        if not folder.is_dir():
            raise document.fault(keys, f"{quoted(text)} is not a folder. Name the folder that holds the source.")
        return Source(path=folder, paths=paths)
    return Source(pypi=section.pypi, paths=paths) if section.pypi else None


def _environment(document: Document, section: EnvironmentSchema) -> EnvironmentSection:
    def packages(key: str) -> tuple[Located, ...]:
        entries = enumerate(getattr(section, key))
        return tuple(Located(text, document.where(("environment", key, index))) for index, text in entries)

    return EnvironmentSection(
        template=_file(document, ("environment", "template"), section.template),
        apt=packages("apt"),
        yum=packages("yum"),
        conda=packages("conda"),
        pip=packages("pip"),
        env={name: Located(text, document.where(("environment", "env", name))) for name, text in section.env.items()},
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


def _patches(document: Document, schema: FileSchema) -> tuple[Patch, ...]:
    if schema.patches and not (schema.files or schema.source.git or schema.source.path or schema.source.pypi):
        raise document.fault(("patches",), "there is nothing to patch. Add 'source', or remove 'patches'.")
    patches: dict[str, Patch] = {}
    for index, text in enumerate(schema.patches):
        keys = ("patches", index)
        if not (path := _resolve(document, keys, text)).is_file():
            raise document.fault(keys, f"{quoted(text)} is not a file. List each patch by itself.")
        # Results are published, so they name no folder of this machine.
        patch = read_patch(document, keys, posixpath.basename(text), path)
        patches.setdefault(patch.sha256, patch)
    return tuple(patches.values())


def _file(document: Document, keys: KeyPath, text: str) -> Path | None:
    if not text:
        return None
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
