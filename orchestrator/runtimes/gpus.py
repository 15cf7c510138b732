"""What nvidia-smi says about a host's GPUs, wherever it is run."""

import os
import re
from dataclasses import dataclass, replace

from orchestrator.catalog.versions import Sm

# Drivers before about 510 do not know compute_cap.
QUERY = """
query() { nvidia-smi --query-gpu="index,uuid,driver_version,$1" --format=csv,noheader; }
{ query name,compute_cap 2>/dev/null || query name; } && {
  nvidia-smi --query-gpu=uuid,mig.mode.current --format=csv,noheader
  nvidia-smi -L
} 2>/dev/null
"""

_ROW = re.compile(r"^(\d+), (\S+), ([\d.]+|\[?N/A\]?), (.+?)(?:, (\d+\.\d+|\[?N/A\]?))?\r?$", re.MULTILINE)
_DIVIDED = re.compile(r"^(GPU-\S+), Enabled\r?$", re.MULTILINE)
_LISTED = re.compile(r"^GPU \d+: .*\(UUID: (\S+)\)\r?((?:\n +MIG .*)*)", re.MULTILINE)
_SLICE = re.compile(r"(MIG \S+) +Device +(\d+): \(UUID: (\S+)\)")

# A part of the way to a GPU is not installed: the engine's support, NVIDIA's container toolkit, or the driver.
_ABSENT = re.compile(
    "could not select device driver|unresolvable CDI devices|failed to discover GPU vendor|runtime (name|specified)"
    "|driver.not.loaded|no devices were found|libnvidia-ml.so|ERROR_LIBRARY_NOT_FOUND|nvidia-smi: (command )?not found"
    "|couldn.t communicate with the NVIDIA driver|error while loading shared libraries",
    re.IGNORECASE,
)
_FROM_THE_DRIVER = re.compile("nvml error|initialize NVML", re.IGNORECASE)  # NVML is a library of the driver's
_MAX_REASON = 400


@dataclass(frozen=True)
class Gpu:
    """One GPU of a host, or one slice of a card that MIG divides."""

    index: int
    uuid: str
    model: str
    driver: str
    sm: Sm | None
    route: str = ""  # how its runtime reaches it
    device: str = ""  # its name on that route, if that is not its UUID
    comes_with_others: bool = False  # the route cannot attach it alone
    card: str = ""  # the UUID of a slice's card
    slice: int | None = None  # its number on that card

    @property
    def position(self) -> str:
        """Its index, as NVIDIA's container toolkit writes it."""
        return str(self.index) if self.slice is None else f"{self.index}:{self.slice}"

    def is_called(self, name: str) -> bool:
        """Whether a name, as in CUDA_VISIBLE_DEVICES, means this GPU."""
        return name == str(self.index) or self.uuid.startswith(name) or self.card.startswith(name)

    def __str__(self) -> str:
        sm = f"sm {self.sm}, " if self.sm else ""
        return f"{self.model} ({sm}driver {self.driver})"


@dataclass(frozen=True)
class GpuSurvey:
    """The GPUs that a host has."""

    gpus: tuple[Gpu, ...] = ()
    reason: str = ""  # why there are none
    broken: bool = False  # tells a faulty driver from a host that has none
    without_slices: tuple[int, ...] = ()  # the indexes of the cards in MIG mode of which no slice was in sight

    @property
    def trouble(self) -> str:
        return f"its GPU driver is broken: {self.reason}"


def read_survey(output: str, route: str) -> GpuSurvey:
    """Reads what `QUERY` printed. A card in MIG mode runs nothing itself, so its slices stand in its place."""
    cards = {
        uuid: Gpu(int(index), uuid, model, driver, Sm.parse(sm), route)
        for index, uuid, driver, model, sm in _ROW.findall(output)
    }
    if not cards:
        message = " ".join(output.split())
        is_broken = bool(message) and not _ABSENT.search(message)
        return GpuSurvey(reason=message[:_MAX_REASON] or "nvidia-smi listed none", broken=is_broken)
    listed, divided = dict(_LISTED.findall(output)), _DIVIDED.findall(output)
    gpus, without_slices = [], []
    for card in cards.values():
        if slices := _SLICE.findall(listed.get(card.uuid, "")):
            gpus += [
                replace(card, uuid=uuid, model=f"{card.model} {size}", card=card.uuid, slice=int(number))
                for size, number, uuid in slices
            ]
        elif card.uuid in divided:
            without_slices.append(card.index)
        else:
            gpus.append(card)
    reason = "" if gpus else "MIG is on, and no slice has been made"
    return GpuSurvey(tuple(gpus), reason, without_slices=tuple(without_slices))


def read_refusal(message: str, *, kernel_has_driver: bool) -> GpuSurvey:
    """Reads why an engine would not start a container with GPUs.

    Each toolkit and system has its own words for a host with none. So only a driver that is seen can be broken.
    """
    has_driver = kernel_has_driver or bool(_FROM_THE_DRIVER.search(message))
    reason = " ".join(message.split())[-_MAX_REASON:]  # the cause comes last
    return GpuSurvey(reason=reason, broken=has_driver and not _ABSENT.search(message))


def visible_to_caller(survey: GpuSurvey) -> GpuSurvey:
    """Keep to the GPUs that the caller's CUDA_VISIBLE_DEVICES allows, as other users of the host expect."""
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if allowed is None or not survey.gpus:
        return survey
    names = [name.strip() for name in allowed.split(",") if name.strip()]
    gpus = tuple(gpu for gpu in survey.gpus if any(map(gpu.is_called, names)))
    return replace(survey, gpus=gpus, reason="" if gpus else "CUDA_VISIBLE_DEVICES hides every GPU")
