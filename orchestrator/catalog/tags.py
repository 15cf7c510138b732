"""What the name of an image says about it."""

import re
from dataclasses import dataclass

# The tags of NVIDIA's images.
_CUDA = re.compile(
    r"(?P<cuda>\d{1,2}\.\d{1,2})(?P<update>\.\d+)?(?:-(?:cudnn|tensorrt)\d*)*"
    r"(?:-(?P<flavour>base|runtime|devel))?(?:-(?P<system>[a-z]+\d[\d.]*))?"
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
    update: str | None = None  # such as 12.4.1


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
        return Tag(cuda["cuda"], cuda["system"], has_nvcc, update=cuda["update"] and cuda["cuda"] + cuda["update"])
    return Tag()


def package_manager(system: str | None) -> str | None:
    """`apt` or `yum`, where the name of a system tells."""
    if system and system.startswith(("ubuntu", "debian")):
        return "apt"
    return "yum" if system and system.startswith(("centos", "ubi", "rockylinux", "oraclelinux", "amzn")) else None
