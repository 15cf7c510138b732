"""What a cell asks for, and what that comes to."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from orchestrator.catalog.target_list import TargetList


@dataclass(frozen=True)
class Requested:
    """What a cell asks for. `requested["gcc"]` is the value of that axis in its one spelling, or None."""

    values: frozenset[tuple[str, str]] = frozenset()  # as the axes parsed them
    own_base: bool = False  # the user's template has a FROM of its own
    provided: frozenset[str] = frozenset()  # the axes that this template installs
    picks_compiler: bool = False  # the matrix tells nvcc which host compiler to use, or to accept any
    image_cuda: str | None = None  # what a look into the image has found
    needs_apt: bool = False  # `environment.apt` names packages for it
    can_have_image: bool = True  # false once it is on a runtime with no containers
    default_image: str | None = None  # the catalog's, for a cell that needs an image and names none
    on_arm: bool = False  # its host has an arm64 CPU

    def __getitem__(self, axis: str) -> str | None:
        return next((value for name, value in self.values if name == axis and value), None)

    @cached_property
    def sm(self) -> TargetList | None:
        return TargetList.parse(self["sm"] or "")

    @property
    def has_image(self) -> bool:
        return bool(self["image"] or self["jetpack"] or self.own_base or self.default_image)

    def to_install(self, axis: str) -> str | None:
        """The value of an axis, unless the user's template installs it."""
        return None if axis in self.provided else self[axis]

    def with_value(self, axis: str, value: str | None) -> "Requested":
        return replace(self, values=frozenset((dict(self.values) | {axis: value or ""}).items()))


@dataclass(frozen=True)
class Base:
    """The image and the toolkit that a cell starts from."""

    image: str | None = None
    system: str | None = None
    cuda: str | None = None  # the cell's toolkit, where it is known
    adds_cuda: bool = False  # the toolkit must come from packages
    is_cpu: bool = False  # the cell is to have no toolkit, and no GPU
    image_for: str | None = None  # `cuda` or `torch`, where the catalog chose the image for that axis's toolkit
    jetpack: str | None = None
    l4t: str | None = None  # of the Jetson that must run the cell; empty where any Jetson may
    has_torch: bool = False
    is_guess: bool = False  # these facts are borrowed from a neighbouring JetPack


@dataclass(frozen=True)
class TorchWheel:
    """The build of torch that a cell gets."""

    requirement: str
    origin: str  # `default` (pip's own index), `url`, `image`, `jetson`, or a `form` of the catalog
    cuda: str | None = None
    folder: str = ""  # the part of the index that has it
    needs: tuple[str, ...] = ()
    python: str | None = None  # one to add, where the cell's own would not do
    saved_as: str = ""  # a name for a wheel whose URL has none that pip takes

    @property
    def description(self) -> str:
        origins = {"default": "pip's index", "url": "its URL", "image": "the image", "jetson": "the Jetson index"}
        cuda = f" for CUDA {self.cuda}" if self.cuda not in (None, "cpu") else ""
        origin = origins.get(self.origin, "torch's nightly index" if "nightly" in self.folder else "torch's index")
        return f"{self.requirement.removeprefix('torch==')}{cuda} from {origin}"


@dataclass(frozen=True)
class TensorRtBuild:
    """The build of TensorRT that a cell gets."""

    version: str  # the start of its packages' versions
    origin: str  # `apt`, `archive` or `jetpack`
    cuda: str | None = None
    l4t: str | None = None  # the release in the Jetsons' apt repository that may have it

    @property
    def description(self) -> str:
        origin = {"apt": "apt", "archive": "NVIDIA's archive", "jetpack": "JetPack"}[self.origin]
        return f"{self.version}{f' for CUDA {self.cuda}' if self.cuda else ''} from {origin}"


@dataclass(frozen=True)
class Stack:
    """What the rules make of a cell."""

    base: Base = Base()
    torch: TorchWheel | None = None
    tensorrt: TensorRtBuild | None = None
    skip: str | None = None  # why the cell is impossible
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
