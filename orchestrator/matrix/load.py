"""A matrix file to a `Matrix`."""

from collections.abc import Sequence
from pathlib import Path

from orchestrator.matrix.axes import Listed, read_axes
from orchestrator.matrix.expansion import Grid, doubtful_includes
from orchestrator.matrix.model import (
    MAX_CELL_CHARACTERS,
    MAX_CELLS,
    Axes,
    Condition,
    EnvironmentSection,
    Located,
    Matrix,
    make_cell,
)
from orchestrator.matrix.paths import read_file, read_files, read_source, read_template
from orchestrator.matrix.schema import EnvironmentSchema, FileSchema
from orchestrator.matrix.selection import OPTION, parse_only, read_excludes, read_known_failures, replacements, select
from orchestrator.matrix.steps import borrowed_variables, read_steps, require_smoke_step
from orchestrator.matrix.validation import validate
from orchestrator.matrix.yaml_file import Document
from orchestrator.support.text import legible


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
