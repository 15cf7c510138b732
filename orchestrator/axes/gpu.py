"""The `gpu` axis."""

import re

from orchestrator.axes.base import VerifiedElsewhere


class GpuAxis(VerifiedElsewhere):
    """The model of GPU that the smoke step runs on."""

    name = "gpu"
    description = "GPU models that the smoke step needs."
    shapes_environment = False
    verified_by = "execution/gpus.py gives the step only a GPU whose driver reports this model."

    def meaning(self, value: str) -> str:
        return " ".join(re.findall(r"[a-z0-9]+", value.lower()))
