"""Reads the shipped data files, and lays a user's file over them."""

from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from orchestrator.catalog.model import Catalog
from orchestrator.matrix.messages import quoted
from orchestrator.matrix.yaml_file import Document


def load_catalog(extension: Path | None = None) -> Catalog:
    """The catalog. A row of the user's extension adds to the shipped row of that name, field by field."""
    if extension is None:
        return _shipped()
    document = Document(extension)
    if not isinstance(document.root.value, dict):
        raise document.fault((), "this is not a mapping of tables. Write it like `cuda: {14.0: {gcc_max: 17}}`.")
    try:
        return Catalog.model_validate(_merged(_shipped().model_dump(mode="json", exclude_unset=True), document.data()))
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
        route = [step for step in first["loc"] if step != "[key]"]
        name = quoted(".".join(map(str, route)))
        problem = {"extra_forbidden": "is not a key of the catalog", "missing": "is missing"}.get(
            first["type"], f"is not valid ({first['msg']})"
        )
        raise document.fault(tuple(route), f"{name} {problem}. Write it as docs/catalog.md shows.") from None


@cache
def _shipped() -> Catalog:
    data: Any = {}
    for path in sorted(Path(__file__).with_name("data").glob("*.yaml")):
        data = _merged(data, Document(path).data())
    return Catalog.model_validate(data)


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
