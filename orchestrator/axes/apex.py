"""The `apex` axis. environments/installs.py builds it."""

from orchestrator.axes.base import Addition, Resolution, VerifiedElsewhere

# Its sources include their headers.
_TOOLKIT_PARTS = ("libcurand-dev", "cuda-profiler-api")


class ApexAxis(VerifiedElsewhere):
    """NVIDIA's extensions for torch, at a git ref."""

    name = "apex"
    description = "Git refs of NVIDIA apex, installed with its kernels."
    verified_by = "Every apex calls itself 0.1, so the result records the commit that was fetched and built."

    def addition(self, cell: Resolution) -> Addition | None:
        return Addition(toolkit_specs=_TOOLKIT_PARTS, is_named=False) if cell.requested["apex"] else None

    def planned(self, cell: Resolution) -> dict[str, object]:
        return {"apex": cell.requested.to_install("apex")}
