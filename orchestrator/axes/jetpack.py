"""The `jetpack` axis. A JetPack has two numbers: its own, and that of its release of L4T."""

import re

from orchestrator.axes.base import AFTER_NAME, VERSION, BadValue, Resolution, VerifiedElsewhere
from orchestrator.catalog.jetpack import jetpack_of
from orchestrator.catalog.model import Catalog

_L4T = rf"(?:l4t|jp|jetpack)?{AFTER_NAME}[rv]?([2-9]\d(?:\.\d{{1,2}}){{1,2}})"


class JetPackAxis(VerifiedElsewhere):
    """The release of NVIDIA's software for Jetson boards."""

    name = "jetpack"
    description = "JetPack versions, for Jetsons and for x86 hosts that emulate arm64."
    example = "5.1.2"
    spellings = ((_L4T, r"R\1"), (rf"(?:jp|jetpack)?{VERSION}", r"\1"))
    verified_by = "runtimes/jetson.py refuses a host of another release. Other axes check what it comes with."

    def as_version(self, value: str) -> str:
        return self.normalize(value).removeprefix("R")

    def parse(self, text: str, catalog: Catalog) -> dict[str, str]:
        if not is_l4t(text):
            return super().parse(text, catalog)
        if name := jetpack_of(catalog, text[1:]):
            return {"jetpack": name}
        raise BadValue("is no release of L4T that the catalog knows. Write its JetPack, like 5.1.2.")

    def planned(self, cell: Resolution) -> dict[str, object]:
        return {"l4t": cell.stack.base.l4t}

    def known_versions(self, catalog: Catalog) -> list[str]:
        return list(catalog.jetpack)


def is_l4t(jetpack: str) -> bool:
    return bool(re.fullmatch(_L4T, jetpack.strip().lower(), re.ASCII))
