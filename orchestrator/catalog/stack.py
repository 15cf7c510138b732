"""What a cell asks for, and what that comes to."""

from dataclasses import dataclass, field

from orchestrator.catalog.versions import Sm


@dataclass(frozen=True)
class Requested:
    """A cell's axes, each in its one spelling. `torch` has no suffix: that is `torch_cuda`, or `cpu`.

    `provided` are the axes that the user's own template installs. `picks_compiler` is true where the matrix tells
    nvcc which host compiler to use, or to accept any. `image_cuda` is what a look into the image has found.
    """

    image: str | None = None
    jetpack: str | None = None
    cuda: str | None = None
    gcc: str | None = None
    python: str | None = None
    torch: str | None = None
    torch_cuda: str | None = None
    torch_url: str | None = None
    tensorrt: str | None = None
    apex: str | None = None
    sm: Sm | None = None
    own_base: bool = False
    provided: frozenset[str] = frozenset()
    picks_compiler: bool = False
    image_cuda: str | None = None


@dataclass(frozen=True)
class Base:
    """`cuda` is the cell's toolkit, where it is known; `adds_cuda` says that it must come from conda-forge.

    `l4t` is the release of the Jetson that must run the cell, and is empty where any Jetson may.
    `is_guess` marks facts that are borrowed from a neighbouring JetPack.
    """

    image: str | None = None
    system: str | None = None
    cuda: str | None = None
    adds_cuda: bool = False
    jetpack: str | None = None
    l4t: str | None = None
    has_torch: bool = False
    is_guess: bool = False


@dataclass(frozen=True)
class TorchWheel:
    """`origin` is `default` (pip's own index), `url`, `image`, `jetson`, or a `form` of the catalog.

    `folder` is the part of the index that has it. `python` is one to add, where the cell's own would not do.
    """

    requirement: str
    origin: str
    cuda: str | None = None
    folder: str = ""
    needs: tuple[str, ...] = ()
    python: str | None = None

    @property
    def description(self) -> str:
        places = {"default": "pip's index", "url": "its URL", "image": "the image", "jetson": "the Jetson index"}
        cuda = f" for CUDA {self.cuda}" if self.cuda not in (None, "cpu") else ""
        place = places.get(self.origin, "torch's index")
        return f"{self.requirement.removeprefix('torch==')}{cuda} from {place}"


@dataclass(frozen=True)
class TensorRtBuild:
    """`origin` is `apt`, `archive` or `jetpack`. `version` starts the versions of its packages."""

    version: str
    origin: str
    cuda: str | None = None

    @property
    def description(self) -> str:
        place = {"apt": "apt", "archive": "NVIDIA's archive", "jetpack": "JetPack"}[self.origin]
        return f"{self.version}{f' for CUDA {self.cuda}' if self.cuda else ''} from {place}"


@dataclass(frozen=True)
class Stack:
    base: Base = Base()
    torch: TorchWheel | None = None
    tensorrt: TensorRtBuild | None = None
    skip: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass
class Notes:
    """What the rules have to say. Each obstacle comes with the axes whose change could remove it."""

    obstacles: list[tuple[str, tuple[str, ...]]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    doubts: int = 0

    def impossible(self, reason: str, *axes: str, certain: bool = True) -> None:
        if certain:
            self.obstacles.append((reason, axes))
        else:
            self.doubt(f"as far as the catalog knows, {reason}")

    def warn(self, text: str) -> None:
        self.warnings.append(text)

    def doubt(self, text: str) -> None:
        """A warning that also keeps a combination from being recommended."""
        self.doubts += 1
        self.warn(text)

    def unknown(self, name: str, version: object) -> None:
        self.doubt(f"{name} {version} is not confirmed in the catalog, so the cell runs unchecked.")
