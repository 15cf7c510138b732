"""The image and the toolkit that a cell starts from."""

import re
from dataclasses import dataclass, replace

from orchestrator.catalog.model import Catalog
from orchestrator.catalog.stack import Base, Notes, Requested
from orchestrator.catalog.versions import agree, major, parts, series

OLDEST_CONDA_CUDA = "12.0"

_JETSON_REGISTRY = "nvcr.io/nvidia/"
# The tags of NVIDIA's images.
_CUDA = re.compile(
    r"(?P<cuda>\d{1,2}\.\d{1,2})(?:\.\d+)?(?:-cudnn\d*)?(?:-(?P<flavour>base|runtime|devel))?"
    r"(?:-(?P<system>[a-z]+\d[\d.]*))?"
)
_L4T = re.compile(r"r(\d{2}\.\d{1,2}(?:\.\d{1,2})?)(?:-pth(\d{1,2}\.\d{1,2}))?(?:-.*)?")


@dataclass(frozen=True)
class Tag:
    """What the name of one of NVIDIA's images says about it, under whichever registry it is kept."""

    cuda: str | None = None
    system: str | None = None
    has_nvcc: bool | None = None  # None where the name does not tell
    for_jetson: bool = False
    l4t: str | None = None
    torch: str | None = None


def parse_image(image: str) -> Tag:
    *folders, last = image.partition("@")[0].split("/")
    name, _, tag = last.partition(":")
    cuda = _CUDA.fullmatch(tag)
    has_nvcc = cuda["flavour"] == "devel" if cuda and cuda["flavour"] else None
    if name.startswith("l4t-"):
        if name == "l4t-cuda" and cuda:
            return Tag(cuda["cuda"], has_nvcc=has_nvcc, for_jetson=True)
        # The tags of l4t-tensorrt hold TensorRT's version after the r.
        l4t = None if name == "l4t-tensorrt" else _L4T.fullmatch(tag)
        return Tag(for_jetson=True, l4t=l4t[1] if l4t else None, torch=l4t[2] if l4t else None)
    if cuda and name in ("cuda", "cudagl") and (folders[-1:] == ["nvidia"] or (cuda["flavour"] and cuda["system"])):
        return Tag(cuda["cuda"], cuda["system"], has_nvcc)
    return Tag()


def package_manager(system: str | None) -> str | None:
    """`apt` or `yum`, where the name of a system tells."""
    if system and system.startswith(("ubuntu", "debian")):
        return "apt"
    return "yum" if system and system.startswith(("centos", "ubi", "rockylinux", "oraclelinux", "amzn")) else None


def choose_base(catalog: Catalog, requested: Requested, notes: Notes) -> Base:
    tag = parse_image(requested["image"] or "")
    l4t = (tag.l4t or "") if tag.for_jetson else None
    base = Base(requested["image"], tag.system, tag.cuda or requested.image_cuda, l4t=l4t)
    if requested["jetpack"]:
        base = _for_jetpack(catalog, requested, tag, notes)
    elif tag.l4t and (name := jetpack_of(catalog, tag.l4t)):
        base = replace(base, system=catalog.jetpack[name].system, cuda=catalog.jetpack[name].cuda, jetpack=name)
    if tag.torch:
        base = replace(base, has_torch=True)
    if tag.cuda and not tag.for_jetson and major(tag.cuda) < 11 and str(requested["image"]).startswith("nvidia/"):
        notes.warn(f"NVIDIA has deleted most images of CUDA {tag.cuda}. If the pull fails, name a mirror's copy.")
    cuda = requested["cuda"]
    if "cuda" in requested.provided:
        return replace(base, cuda=cuda or base.cuda)
    if cuda and (cuda != base.cuda or tag.has_nvcc is False):
        _check_added_cuda(catalog, cuda, base, notes)
        return replace(base, cuda=cuda, adds_cuda=True)
    if tag.has_nvcc is False:
        notes.warn(f"{requested['image']} has no nvcc. Name the `devel` image, or add the `cuda` axis.")
    return base


def jetpack_of(catalog: Catalog, l4t: str) -> str | None:
    """The JetPack with this release of L4T, or else the nearest earlier one of its series."""
    alike = [name for name, row in catalog.jetpack.items() if series(row.l4t) == series(l4t)]
    exact = [name for name in alike if agree(catalog.jetpack[name].l4t, l4t)]
    earlier = [name for name in alike if parts(catalog.jetpack[name].l4t) <= parts(l4t)]
    return exact[0] if exact else max(earlier, key=parts, default=None)


def runs_on_l4t(image: str, host: str) -> bool:
    """Whether a host can run an image. Up to JetPack 4 it mounts its own toolkit, so it must have that very release."""
    if major(image) != major(host):
        return False
    if major(image) == 36:
        return (parts(image) < (36, 4)) == (parts(host) < (36, 4))
    return major(image) >= 35 or agree(image, host) or series(image) == series(host) == "32.7"


def mounts_toolkit(l4t: str) -> bool:
    """Whether the toolkit is kept on the host and mounted into a container, as in JetPack 4."""
    return major(l4t) == 32


def _for_jetpack(catalog: Catalog, requested: Requested, tag: Tag, notes: Notes) -> Base:
    wanted = str(requested["jetpack"])
    name = next((name for name in catalog.jetpack if (*parts(name), 0, 0)[:3] == (*parts(wanted), 0, 0)[:3]), None)
    if not name:
        return _unlisted_jetpack(catalog, requested, notes)
    row = catalog.jetpack[name]
    base = Base(requested["image"], tag.system or row.system, tag.cuda or row.cuda, jetpack=name, l4t=row.l4t)
    if tag.l4t and not runs_on_l4t(tag.l4t, row.l4t):
        notes.impossible(f"{base.image} is for L4T {tag.l4t}, and JetPack {wanted} has L4T {row.l4t}.", "jetpack")
    if requested["image"] or requested.own_base:
        return base
    if not row.image:
        notes.impossible(
            f"NVIDIA has no image for JetPack {wanted}. Add your own `image` of L4T {row.l4t} to the cell."
        )
        return base
    torch = requested.to_install("torch")
    if torch and not requested["torch_url"] and series(torch) in row.torch:
        image = f"l4t-pytorch:{row.torch_tag or row.image.partition(':')[2]}-pth{series(torch)}-py3"
        return replace(base, image=_JETSON_REGISTRY + image, has_torch=True)
    if row.unverified:
        notes.warn(f"the image {row.image} is not confirmed. If the pull fails, name your own `image`.")
    return replace(base, image=row.image if "/" in row.image else _JETSON_REGISTRY + row.image)


def _unlisted_jetpack(catalog: Catalog, requested: Requested, notes: Notes) -> Base:
    """A base with the image of the nearest release, and within a series its facts too, as guesses."""
    wanted = str(requested["jetpack"])
    notes.unknown("JetPack", wanted)
    alike = [name for name in catalog.jetpack if series(name) == series(wanted)]
    earlier = [name for name in catalog.jetpack if parts(name) < parts(wanted)]
    nearest = max(alike or earlier, key=parts, default=min(catalog.jetpack, key=parts))
    borrowed = _for_jetpack(catalog, requested.with_value("jetpack", nearest), Tag(), notes)
    if alike:
        return replace(borrowed, is_guess=True)
    return Base(borrowed.image, l4t=borrowed.l4t if major(nearest) == major(wanted) else "")


def _check_added_cuda(catalog: Catalog, cuda: str, base: Base, notes: Notes) -> None:
    if base.jetpack:
        reason = f"JetPack {base.jetpack} comes with CUDA {base.cuda}, not {cuda}."
        notes.impossible(reason, "cuda", certain=major(base.jetpack) < 5 or parts(cuda) < parts(OLDEST_CONDA_CUDA))
    elif parts(cuda) < parts(OLDEST_CONDA_CUDA):
        row = catalog.cuda.get(cuda)
        image = f"`image: nvidia/cuda:{row.image}`" if row and row.image else "an nvidia/cuda `image`"
        notes.impossible(f"conda-forge has nvcc from {OLDEST_CONDA_CUDA} on. Take CUDA {cuda} from {image}.")
