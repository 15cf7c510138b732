"""What nvidia-smi says about a host's GPUs, wherever it is run."""

import os
import re
from dataclasses import dataclass, replace

from orchestrator.catalog.versions import Sm

# Drivers before about 510 do not know compute_cap.
QUERY = """
query() { nvidia-smi --query-gpu="index,uuid,driver_version,$1" --format=csv,noheader; }
query name,compute_cap 2>/dev/null || query name
"""

_ROW = re.compile(r"^(\d+), (\S+), ([\d.]+|\[?N/A\]?), (.+?)(?:, (\d+\.\d+|\[?N/A\]?))?\r?$", re.MULTILINE)

_ABSENT = re.compile(
    "could not select device driver|unresolvable CDI devices|failed to discover GPU vendor|runtime (name|specified)"
    "|driver not loaded|no devices were found|libnvidia-ml.so|nvidia-smi: (command )?not found"
    "|couldn.t communicate with the NVIDIA driver|error while loading shared libraries",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Gpu:
    """One GPU of a host."""

    index: int
    uuid: str
    model: str
    driver: str
    sm: Sm | None
    route: str = ""  # how its runtime reaches it

    def is_called(self, name: str) -> bool:
        """Whether a name, as in CUDA_VISIBLE_DEVICES, means this GPU."""
        return name == str(self.index) or self.uuid.startswith(name)

    def __str__(self) -> str:
        sm = f"sm {self.sm}, " if self.sm else ""
        return f"{self.model} ({sm}driver {self.driver})"


@dataclass(frozen=True)
class GpuSurvey:
    """The GPUs that a host has."""

    gpus: tuple[Gpu, ...] = ()
    reason: str = ""  # why there are none
    broken: bool = False  # tells a faulty driver from a host that has none

    @property
    def trouble(self) -> str:
        return f"its GPU driver is broken: {self.reason}"


def read_survey(output: str, route: str) -> GpuSurvey:
    gpus = tuple(
        Gpu(int(index), uuid, model, driver, Sm.parse(sm), route)
        for index, uuid, driver, model, sm in _ROW.findall(output)
    )
    if gpus:
        return GpuSurvey(gpus)
    message = " ".join(output.split())[:400]
    return GpuSurvey(reason=message or "nvidia-smi listed none", broken=bool(message) and not _ABSENT.search(message))


def visible_to_caller(survey: GpuSurvey) -> GpuSurvey:
    """Keep to the GPUs that the caller's CUDA_VISIBLE_DEVICES allows, as other users of the host expect."""
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if allowed is None or not survey.gpus:
        return survey
    names = [name.strip() for name in allowed.split(",") if name.strip()]
    gpus = tuple(gpu for gpu in survey.gpus if any(map(gpu.is_called, names)))
    return replace(survey, gpus=gpus, reason="" if gpus else "CUDA_VISIBLE_DEVICES hides every GPU")
