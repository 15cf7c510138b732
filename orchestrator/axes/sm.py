"""The `sm` axis."""

import re

from orchestrator.axes.base import Resolution, VerifiedElsewhere
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.versions import SM


class SmAxis(VerifiedElsewhere):
    """The compute capability to compile for."""

    name = "sm"
    description = "Architectures to compile for: 9.0, 90 or sm_90."
    example = "9.0, 90 or sm_90"
    pattern = SM
    noun = "a compute capability"
    spellings = ((SM, r"\1.\2\3"),)
    verified_by = "execution/compiled.py looks for this target in the device code that the build made."

    def as_version(self, value: str) -> str:
        return re.sub(r"(?<=\d)([af])$", r"+\1", self.normalize(value))  # 9.0a is no alpha of 9.0

    def planned(self, cell: Resolution) -> dict[str, object]:
        return {"sm": cell.requested.sm}

    def alternatives(self, catalog: Catalog) -> list[str]:
        return list(catalog.sm)
