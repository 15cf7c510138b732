"""What a cell's environment is to hold, for any runtime."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.catalog.stack import Stack
from orchestrator.environments.toolchain import Toolchain

APEX_ARCHIVE = "cudamatrix-apex.tar"
APEX_FOLDER = "/opt/cudamatrix/apex"
TARGET_ARGUMENT = "CUDAMATRIX_TARGET"


@dataclass(frozen=True)
class Apex:
    """The apex to build. Only `ref` is known before the cell runs."""

    ref: str
    archive: Path | None = None  # its checkout
    target: str = ""  # the compute capability to compile it for


@dataclass(frozen=True)
class Recipe:
    """A cell's environment. `dockerfile` says it all to Docker, and the fields to a runtime with no containers."""

    stack: Stack
    toolchain: Toolchain | None = None
    pip: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()  # for the installation of packages
    context: Path | None = None  # the folder of the user's template, if there is one
    apex: Apex | None = None
    system_packages: tuple[tuple[str, ...], ...] = ()  # for apt, and for yum
    text: str = ""  # the Dockerfile, where the user's template made it
    # Makes the shipped template's Dockerfile, which follows from the other fields. A plan never needs it.
    render: Callable[[], str] | None = field(default=None, compare=False)

    @property
    def has_base(self) -> bool:
        """False where there is nothing to start from."""
        return bool(self.text or self.render)

    @property
    def dockerfile(self) -> str:
        return self.render() if self.render else self.text

    @property
    def image(self) -> str | None:
        return self.stack.base.image
