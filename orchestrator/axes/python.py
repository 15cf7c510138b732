"""The `python` axis."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.axes.base import VERSION, Addition, Axis, BadValue, Difference, Inspection, Resolution, last_line
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.torch import DEFAULT_PYTHON


class PythonAxis(Axis):
    """The Python interpreter."""

    name = "python"
    description = "Python versions, added from conda-forge."
    example = "3.11"
    spellings = ((r"(?:py|cp|python)([23])(\d{1,2})", r"\1.\2"), (rf"(?:py|python)?{VERSION}", r"\1"))
    script_is_python = True
    script = 'print("python %d.%d.%d" % sys.version_info[:3])'

    def parse(self, text: str, catalog: Catalog) -> dict[str, str]:
        if re.fullmatch(r"[23][0-9]{1,2}", text):
            raise BadValue(f"lacks its dot. Write {text[0]}.{text[1:]}.")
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
        return Addition(version, (f"python={version}", "pip", "setuptools", "wheel"), is_named=bool(named))

    def known_versions(self, catalog: Catalog) -> list[str]:
        return sorted({python for row in catalog.torch.values() for python in row.python})

    def read(self, output: str) -> dict[str, str]:
        found = last_line(r"python (\S+)", output)
        return {"python": found[1]} if found else {}

    def differences(self, cell: Inspection) -> Iterator[Difference]:
        return self.compare_version(cell, "Python")


def names_python(specs: Sequence[str]) -> bool:
    return any(re.match(r"python([ =<>!~]|$)", spec) for spec in specs)
