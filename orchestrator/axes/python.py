"""The `python` axis."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.axes.base import (
    NUMBERS,
    VERSION,
    Addition,
    Axis,
    BadValue,
    Difference,
    Inspection,
    Resolution,
    last_line,
)
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.torch import DEFAULT_PYTHON
from orchestrator.catalog.versions import is_within, parts


class PythonAxis(Axis):
    """The Python interpreter. A `t` after the version, as in 3.13t, is its free-threaded build."""

    name = "python"
    description = "Python versions, added from conda-forge. 3.13t is the free-threaded build."
    example = "3.11"
    pattern = rf"{NUMBERS}t?"
    spellings = ((r"(?:py|cp|python)([23])(\d{1,2}t?)", r"\1.\2"), (rf"(?:py|python)?{VERSION}(t?)", r"\1\2"))
    script_is_python = True
    script = 'print("python %d.%d.%d" % sys.version_info[:3] + ("t" if "t" in getattr(sys, "abiflags", "") else ""))'

    def as_version(self, value: str) -> str:
        return re.sub(r"(?<=\d)t$", "", self.normalize(value))

    def parse(self, text: str, catalog: Catalog) -> dict[str, str]:
        if re.fullmatch(r"[23][0-9]{1,2}t?", text):
            raise BadValue(f"lacks its dot. Write {text[0]}.{text[1:]}.")
        if text.endswith("t") and parts(text) and parts(text) < (3, 13):
            raise BadValue("is free-threaded, which came with Python 3.13. Write it like 3.13t.")
        return super().parse(text, catalog)

    def addition(self, cell: Resolution) -> Addition | None:
        torch = cell.stack.torch
        # A torch in the image is there for the image's Python alone.
        keeps_own = cell.stack.base.has_torch or (torch and torch.origin == "image")
        named = None if keeps_own else cell.requested.to_install("python")
        version = named
        if not named and not names_python(cell.conda):
            default = None if cell.requested.has_image and not cell.requested.default_image else DEFAULT_PYTHON
            version = (torch and torch.python) or default
        if not version:
            return None
        spec = f"python {version[:-1]}.* *_cp*t" if version.endswith("t") else f"python={version}"
        return Addition(version, (spec, "pip", "setuptools", "wheel"), is_named=bool(named))

    def known_versions(self, catalog: Catalog) -> list[str]:
        return sorted({python for row in catalog.torch.values() if row.last for python in row.python}, key=parts)

    def read(self, output: str) -> dict[str, str]:
        found = last_line(r"python (\S+)", output)
        return {"python": found[1]} if found else {}

    def differences(self, cell: Inspection) -> Iterator[Difference]:
        yield from self.compare_version(cell, "Python")
        wanted, actual = cell.requested["python"], cell.versions.get("python")
        is_that_version = wanted and actual and is_within(actual, wanted) and self.name not in cell.chosen_by_steps
        if is_that_version and str(wanted).endswith("t") != str(actual).endswith("t"):
            yield Difference("Python", str(wanted), actual)


def names_python(specs: Sequence[str]) -> bool:
    return any(re.match(r"python([ =<>!~]|$)", spec) for spec in specs)
