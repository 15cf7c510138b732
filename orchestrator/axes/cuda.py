"""The `cuda` axis."""

import re
from collections.abc import Iterator

from orchestrator.axes.base import VERSION, Addition, Axis, BadValue, Difference, Inspection, Resolution, last_line
from orchestrator.catalog.model import Catalog
from orchestrator.errors import Category

# Not the `cuda-nvcc` metapackage: it brings a compiler of its own choosing, and activation scripts full of flags.
_PACKAGES = ("cuda-nvcc-impl", "cuda-nvcc-tools", "cuda-cudart-dev", "cuda-cccl", "cuda-driver-dev", "cuda-cuobjdump")
# Some mirrors lack these for some releases, and nvcc works without them.
OPTIONAL_PACKAGES = ("cuda-cccl", "cuda-driver-dev")


class CudaAxis(Axis):
    """The CUDA toolkit. It comes from conda-forge unless the image has it."""

    name = "cuda"
    description = "CUDA toolkit versions, added from conda-forge."
    spellings = ((r"cu(?:da)?([5-9]|[1-9]\d)(\d)", r"\1.\2"), (rf"(?:cu|cuda)?{VERSION}", r"\1"))
    script = '"$nvcc" --version | while read -r line; do echo "nvcc $line"; done'

    def parse(self, text: str, catalog: Catalog) -> dict[str, str]:
        if match := re.fullmatch(r"([0-9]{1,2})\.([0-9]{1,2})", text):
            return {"cuda": f"{int(match[1])}.{int(match[2])}"}
        if match := re.fullmatch(r"(\d+\.\d+)\.\d+", text):
            raise BadValue(f"names an update. Write {match[1]}, which gets its last update, or name an exact `image`.")
        raise BadValue("is not a CUDA version. Write it like 12.4.")

    def addition(self, cell: Resolution) -> Addition | None:
        base = cell.stack.base
        if not base.adds_cuda:
            return None
        return Addition(
            base.cuda,
            toolkit_specs=(f"cuda-version={base.cuda}", *_PACKAGES),
            variables={"CUDA_HOME": "{prefix}/cuda", "CUDA_PATH": "{prefix}/cuda", "CUDACXX": "{prefix}/bin/nvcc"},
            is_named=bool(cell.requested["cuda"]),
        )

    def planned(self, cell: Resolution) -> dict[str, object]:
        return {"cuda": cell.stack.base.cuda}

    def known_versions(self, catalog: Catalog) -> list[str]:
        return list(catalog.cuda)

    def read(self, output: str) -> dict[str, str]:
        found = last_line(r"nvcc .*release (\d+\.\d+), V(\S+)", output)
        return {"cuda": found[1], "nvcc": found[2]} if found else {}

    def differences(self, cell: Inspection) -> Iterator[Difference]:
        yield from self.compare_version(cell, "CUDA", Category.CUDA_MISMATCH)
        implied, actual = cell.stack.base.cuda, cell.versions.get("cuda")
        if cell.image_names_cuda and implied and actual and actual != implied:
            yield Difference("CUDA", implied, actual, Category.CUDA_MISMATCH)
