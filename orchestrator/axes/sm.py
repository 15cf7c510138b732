"""The `sm` axis."""

import re

from orchestrator.axes.base import BadValue, Resolution, VerifiedElsewhere
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.versions import SM, Sm


class SmAxis(VerifiedElsewhere):
    """The compute capability to compile for."""

    name = "sm"
    description = "Architectures to compile for: 9.0, 90 or sm_90."
    spellings = ((SM, r"\1.\2\3"),)
    verified_by = "execution/compiled.py looks for this target in the device code that the build made."

    def as_version(self, value: str) -> str:
        return re.sub(r"(?<=\d)([af])$", r"+\1", self.normalize(value))  # 9.0a is no alpha of 9.0

    def parse(self, text: str, catalog: Catalog) -> dict[str, str]:
        if not Sm.parse(text):
            raise BadValue("is not a compute capability. Write it like 9.0, 90 or sm_90.")
        return {"sm": text}

    def planned(self, cell: Resolution) -> dict[str, object]:
        return {"sm": cell.requested.sm}

    def alternatives(self, catalog: Catalog) -> list[str]:
        return list(catalog.sm)
