"""Tells whether a host is a Jetson, and which."""

import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.catalog.jetpack import mounts_toolkit, runs_on_l4t
from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.stack import Base
from orchestrator.catalog.versions import Sm
from orchestrator.runtimes.gpus import Gpu
from orchestrator.support.files import read_or_empty

RELEASE_FILE = "etc/nv_tegra_release"
CHIP_FILE = "proc/device-tree/compatible"


@dataclass(frozen=True)
class JetsonHost:
    """A host that is a Jetson."""

    l4t: str
    chip: str = ""
    has_runtime: bool = True  # whether its engine has the NVIDIA runtime, which alone mounts the driver's libraries

    def runtime_variables(self, *, hides_gpu: bool) -> dict[str, str] | None:
        """The variables of a container under the NVIDIA runtime, or None if containers must do without that.

        A build needs the runtime for the driver's libraries, and in JetPack 4 for the toolkit. They come only with the
        GPU, so that is hidden in another way.
        """
        visible = {"CUDA_VISIBLE_DEVICES": "" if hides_gpu else "0"}
        if mounts_toolkit(self.l4t):
            return {"NVIDIA_REQUIRE_JETPACK": "csv-mounts=all", **visible}
        return visible if self.has_runtime else None

    def gpu(self, route: str) -> Gpu:
        """Its GPU, from the catalog, as most Jetsons have no nvidia-smi to ask."""
        row = load_catalog().jetsons.get(self.chip)
        return Gpu(0, "0", row.model if row else "Jetson", f"L4T {self.l4t}", Sm.parse(row.sm) if row else None, route)


def this_jetson(root: Path = Path("/")) -> JetsonHost | None:
    return read_jetson(read_or_empty(root / RELEASE_FILE), read_or_empty(root / CHIP_FILE))


def read_jetson(release_file: bytes, chip_file: bytes) -> JetsonHost | None:
    release = re.match(rb"# R(\d+) \(release\), REVISION: (\d+(?:\.\d+)*)", release_file)
    chip = re.search(rb"tegra\d+", chip_file)
    if not release:
        return None
    return JetsonHost(b".".join(release.groups()).decode(), chip[0].decode() if chip else "")


def jetson_refusal(base: Base, jetson: JetsonHost | None, architecture: str) -> str | None:
    """Why a host cannot run a cell that is for a Jetson."""
    if base.l4t is None or (jetson and (not base.l4t or runs_on_l4t(base.l4t, jetson.l4t))):
        return None
    has = f"has L4T {jetson.l4t}" if jetson else f"is no Jetson ({architecture})"
    release = f" with L4T {base.l4t}" if base.l4t else ""
    return f"it needs a Jetson (arm64){release}, and this host {has}."
