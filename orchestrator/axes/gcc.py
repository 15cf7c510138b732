"""The `gcc` axis."""

from orchestrator.axes.base import VERSION, Addition, Resolution
from orchestrator.axes.compiler import CompilerAxis
from orchestrator.catalog.model import Catalog


class GccAxis(CompilerAxis):
    """GCC as the host compiler. A toolkit from conda-forge brings one even where the cell names none."""

    name = "gcc"
    description = "GCC versions, added from conda-forge."
    example = "12"
    spellings = ((rf"(?:gcc|g\+\+)?{VERSION}", r"\1"),)

    def addition(self, cell: Resolution) -> Addition | None:
        """With no version, nvcc's packages hold the compiler to the newest that they accept."""
        version = cell.requested.to_install("gcc")
        base = cell.stack.base
        if not (version or base.adds_cuda or (base.is_cpu and not cell.requested.has_image)):
            return None
        pin = f"={version}" if version else ""
        variables = {"CC": "{prefix}/bin/gcc", "CXX": "{prefix}/bin/g++", "CUDAHOSTCXX": "{prefix}/bin/g++"}
        specs = (f"gcc{pin}", f"gxx{pin}", "binutils")
        return Addition(version, specs, variables=variables, is_named=bool(version), is_compiler=True)

    def known_versions(self, catalog: Catalog) -> list[str]:
        return [str(version) for version in range(7, 17)]

    def alternatives(self, catalog: Catalog) -> list[str]:
        return [str(version) for version in range(4, 20)]
