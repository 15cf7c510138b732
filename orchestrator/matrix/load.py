"""The keys that point at something outside the file: `source`, `files` and `environment.template`.

Existence is asked of `os.path`, which answers False where `pathlib` raises, as for a name that is too long.
"""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from orchestrator.matrix.axes import Listed, read_axes
from orchestrator.matrix.expansion import (
    OPTION,
    Grid,
    doubtful_includes,
    parse_only,
    read_excludes,
    read_known_failures,
    replacements,
    select,
)
from orchestrator.matrix.messages import quoted
from orchestrator.matrix.model import (
    MAX_CELL_CHARACTERS,
    MAX_CELLS,
    Axes,
    Condition,
    EnvironmentSection,
    Located,
    Matrix,
    Source,
    make_cell,
)
from orchestrator.matrix.schema import EnvironmentSchema, FileSchema, SourceSchema, validate
from orchestrator.matrix.steps import borrowed_variables, read_steps, require_smoke_step
from orchestrator.matrix.yaml_file import Document, KeyPath
from orchestrator.support.text import legible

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


# MERGED A matrix file to a `Matrix`.
def load_matrix(path: Path, only: Sequence[str] = ()) -> Matrix:
    """Read a matrix file, keeping the cells that the `AXIS=VALUE` texts in `only` choose. Raises `InputError`."""
    document = Document.read(path)
    schema = validate(document)
    source = read_source(document, schema.source)
    listed = read_axes(document, schema.matrix, source)
    wanted = parse_only(only, listed)
    replaced = replacements(wanted, listed)
    axis_names = list({**listed.paths, **replaced})
    steps = read_steps(document, schema, axis_names)
    require_smoke_step(document, schema, listed.declared.get("gpu"))
    grid = _grid(document, schema, listed, replaced)
    return Matrix(
        name=schema.name or legible(path.stem),
        file=path.absolute(),
        source=source,
        steps=steps,
        environment=_environment(document, schema.environment),
        secrets=tuple(dict.fromkeys(schema.secrets)),
        files=read_files(document, schema.files),
        timeout=schema.timeout,
        known_failures=read_known_failures(document, schema, listed),
        cells=tuple(map(make_cell, select(_combinations(document, grid, axis_names), wanted))),
        paths=_places(listed, replaced),
        only=tuple(only),
        axes=listed.declared,
        borrowed=tuple(borrowed_variables(document, schema, steps, axis_names)),
        warnings=dict(doubtful_includes(document, grid)),
        compiles_cuda=schema.compiles_cuda,
        sanitize=schema.sanitize or None,
        catalog=read_file(document, ("catalog",), schema.catalog) if schema.catalog else None,
    )


def _grid(document: Document, schema: FileSchema, listed: Listed, replaced: Condition) -> Grid:
    axes = listed.first_spellings(schema.matrix.model_extra or {})
    includes = tuple(map(listed.first_spellings, schema.matrix.include))
    grid = Grid(axes if axes or not includes else None, read_excludes(document, schema, listed), includes)
    for axis, values in listed.first_spellings(replaced).items():
        grid = grid.replacing(axis, values)
    if (size := grid.size()) > MAX_CELLS:
        raise document.fault(
            ("matrix",),
            f"the matrix has {size:,} cells, over the limit of {MAX_CELLS:,}. List fewer values, or split it.",
        )
    return grid


def _combinations(document: Document, grid: Grid, axis_names: Sequence[str]) -> list[Axes]:
    combinations = grid.expand(axis_names)
    if not combinations:
        raise document.fault(("matrix", "exclude"), "'exclude' leaves no cells. Remove an entry, or make one narrower.")
    if sum(sum(map(len, axes.values())) for axes in combinations) > MAX_CELL_CHARACTERS:
        raise document.fault(
            ("matrix",),
            f"the cells' values add up to over the limit of {MAX_CELL_CHARACTERS:,} characters. "
            "Move long texts to 'files'.",
        )
    return combinations


def _environment(document: Document, section: EnvironmentSchema) -> EnvironmentSection:
    def located(text: str, *route: str | int) -> Located:
        return Located(text, document.where(("environment", *route)))

    def packages(key: str) -> tuple[Located, ...]:
        return tuple(located(text, key, index) for index, text in enumerate(getattr(section, key)))

    return EnvironmentSection(
        template=read_template(document, section.template) if section.template else None,
        apt=packages("apt"),
        yum=packages("yum"),
        conda=packages("conda"),
        pip=packages("pip"),
        env={name: located(text, "env", name) for name, text in section.env.items()},
    )


def _places(listed: Listed, replaced: Condition) -> dict[tuple[str, str], str]:
    from_option = {(axis, value): OPTION for axis, values in replaced.items() for value in values}
    from_file = {(axis, value): where for axis, values in listed.paths.items() for value, where in values.items()}
    return from_option | from_file
