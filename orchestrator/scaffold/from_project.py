"""A short matrix for a project, which needs no GPU, and no container registry unless its torch is old."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from packaging.specifiers import SpecifierSet

from orchestrator.catalog.images import needs_image
from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.torch import DEFAULT_PYTHON
from orchestrator.catalog.versions import parts, series
from orchestrator.errors import InputError
from orchestrator.scaffold.draft import Draft, DraftCell, Value, Values, possible
from orchestrator.scaffold.project import Project, read_project

# Widely used releases come first: the very newest often break a project for reasons that it knows already.
_USUAL_TORCH = ("2.5", "2.8")
_USUAL_CUDA = ("12.4", "12.8", "13.0")


def draft_from_project(folder: Path) -> Draft:
    project = read_project(folder)
    if not project:
        raise InputError(
            f"{folder}: found no setup.py, pyproject.toml, CMakeLists.txt or Makefile that builds CUDA code, and no "
            ".cu file. Name the project's folder, or start from a bug report with --from-report FILE."
        )
    draft = Draft(project.name, "path", folder, project.steps)
    candidates = list(_toolkits(project) if project.torch is None else _torches(project))
    count = len(_USUAL_CUDA if project.torch is None else _USUAL_TORCH)
    recent = (axes for axes in candidates if not needs_image(axes["cuda"].text))
    cells = list(islice(possible(draft, recent), count))
    remarks = ["A first matrix, drafted by reading the project. Add the versions that your users have."]
    if not cells:
        cells = list(islice(possible(draft, candidates), count))
        draft = replace(draft, steps=replace(project.steps, libraries=[]))
        remarks.append("The project's torch is built for CUDA before 12, which comes only from NVIDIA's images.")
    if not cells:
        limits = {"torch": project.torch, "Python": project.python, "CUDA": project.cuda}
        named = ", ".join(f"{name}{limit}" for name, limit in limits.items() if limit)
        raise InputError(f"{folder}: the catalog has nothing that fits {named}. Write a matrix from docs/matrix.md.")
    if len(cells) == 1 and not needs_image(cells[0]["cuda"].text) and "gcc" not in cells[0]:
        cells.append(cells[0] | {"gcc": Value("11", note="an older compiler")})
    cells.sort(key=lambda axes: parts((axes.get("torch") or axes["cuda"]).text))
    return replace(draft, cells=tuple(map(DraftCell, cells)), remarks=tuple(remarks))


def _toolkits(project: Project) -> Iterator[Values]:
    python = _python(project, [f"3.{minor}" for minor in range(8, 15)])
    for cuda in dict.fromkeys([*_USUAL_CUDA, *load_catalog().cuda]):
        if cuda in project.cuda and python is not None:
            yield {"cuda": Value(cuda), **python}


def _torch_releases(project: Project) -> Iterator[tuple[str, str, Values]]:
    """Each release that the project allows, with the CUDA of its build on pip's own index, and a Python."""
    catalog = load_catalog()
    allowed = SpecifierSet(",".join(str(item).partition("+")[0] for item in project.torch or ()))
    for name in dict.fromkeys([*_USUAL_TORCH, *sorted(catalog.torch, key=parts, reverse=True)]):
        row = catalog.torch[name]
        if row.unverified or not row.last or not row.default or row.default not in project.cuda:
            continue
        updates = (f"{name}.{update}" for update in range(parts(row.last)[2], -1, -1))
        version = next((text for text in updates if text in allowed), None)
        if version and (python := _python(project, list(row.python))) is not None:
            yield version, row.default, python


def _torches(project: Project) -> Iterator[Values]:
    for version, cuda, python in _torch_releases(project):
        axes = {"torch": Value(version), "cuda": Value(cuda), **python}
        if series(version) == "2.1":
            axes["gcc"] = Value("11", note="with GCC 12, nvcc 12.1 cannot parse this torch's pybind11")
        yield axes
        if series(version) == "2.1" and "12.4" in project.cuda:
            yield axes | {"cuda": Value("12.4")}


def _python(project: Project, versions: list[str]) -> Values | None:
    """A `python` axis that the project allows: empty where the default suits, and None where nothing does."""
    allowed = [name for name in versions if f"{name}.99" in project.python or f"{name}.0" in project.python]
    if not allowed:
        return None
    if DEFAULT_PYTHON in allowed:
        return {}
    return {"python": Value(min(allowed, key=lambda name: abs(parts(name)[1] - parts(DEFAULT_PYTHON)[1])))}
