"""The `sm` axis."""

from orchestrator.axes.base import BadValue, Resolution, VerifiedElsewhere
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.target_list import TargetList


class SmAxis(VerifiedElsewhere):
    """The compute capabilities to compile for. One value may list several, which all go into one build."""

    name = "sm"
    description = "Architectures to compile for: 9.0, 90 or sm_90, or several in one build: 8.0;9.0+PTX or 80-real;90."
    example = '9.0, 90 or sm_90, and a list like "8.0;9.0+PTX" or "80-real;90"'
    verified_by = "execution/compiled.py looks for each target in the device code that the build made."

    def normalize(self, value: str) -> str:
        return str(TargetList.parse(value) or value)

    def as_version(self, value: str) -> str:
        targets = TargetList.parse(value)
        if not targets or len(targets.architectures) > 1:
            return value
        (sm,) = targets.architectures
        return f"{sm.major}.{sm.minor}" + (f"+{sm.suffix}" if sm.suffix else "")  # 9.0a is no alpha of 9.0

    def parse(self, text: str, catalog: Catalog) -> dict[str, str]:
        if not TargetList.parse(text):
            raise BadValue(f"is not a compute capability. Write it like {self.example}.")
        return {self.name: text}

    def planned(self, cell: Resolution) -> dict[str, object]:
        return {"sm": cell.requested.sm}

    def alternatives(self, catalog: Catalog) -> list[str]:
        return [name for name in catalog.sm if name[-1].isdigit()]
