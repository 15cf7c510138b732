"""Which build of TensorRT suits a cell, and where it comes from."""

import re

from orchestrator.catalog.model import Catalog, TensorRt
from orchestrator.catalog.stack import Base, Notes, Requested, TensorRtBuild
from orchestrator.catalog.tags import package_manager
from orchestrator.catalog.versions import agree, closest_build, major, parts, series

_FIRST_ARCHIVE = 9  # which has no apt packages
_NO_APT = re.compile(r"rocky|centos|\bubi\d*\b|fedora|almalinux|amazonlinux|oraclelinux|suse|manylinux")


def choose_tensorrt(catalog: Catalog, requested: Requested, base: Base, notes: Notes) -> TensorRtBuild | None:
    if "tensorrt" in requested.provided:
        return None
    if not (wanted := requested["tensorrt"]):
        is_our_image = requested["jetpack"] and not (requested["image"] or requested.own_base)
        lacks_it = is_our_image and base.jetpack and not _in_image(base.jetpack)
        own = catalog.jetpack[str(base.jetpack)].tensorrt if lacks_it else None
        return _from_jetsons_apt(series(own) if base.is_guess else own, base) if own else None
    if base.l4t is not None:
        return _for_jetson(catalog, wanted, base, notes)
    release = catalog.tensorrt_release(wanted, base.cuda)
    alike = release or catalog.tensorrt_release(series(wanted), base.cuda)
    row = catalog.tensorrt[alike] if alike else TensorRt(unverified=True)
    if row.unverified:
        notes.unknown("TensorRT", wanted)
    cuda = closest_build(row.cuda, base.cuda) if base.cuda else None
    if base.cuda and row.cuda and not cuda:
        reason = f"TensorRT {alike} is built for CUDA {', '.join(row.cuda)}, and for no CUDA {major(base.cuda)}."
        # Builds that no source names may exist, but none for a CUDA that came later or had been dropped.
        notes.impossible(reason, "tensorrt", "cuda", certain=not row.unverified and bool(release))
    has_apt = package_manager(base.system) == "apt" if base.system else not _NO_APT.search(base.image or "")
    if (base.image or requested.own_base) and has_apt and major(wanted) != _FIRST_ARCHIVE:
        return TensorRtBuild(row.package or wanted, "apt", cuda or base.cuda)
    version = release if release and len(parts(release)) == 4 else wanted
    if not base.cuda:
        notes.impossible("TensorRT is built for a CUDA version, and the cell has none. Add the `cuda` axis.")
    elif major(version) < _FIRST_ARCHIVE:
        notes.impossible(f"TensorRT {version} comes as apt packages. Name an nvidia/cuda `image` with Ubuntu.")
    elif len(parts(version)) != 4:
        notes.warn(f"the archive of TensorRT {version} is named by four numbers. Give all of them, as in 10.8.0.43.")
    if major(version) == _FIRST_ARCHIVE and not (requested["cudnn"] or "cudnn8" in (base.image or "")):
        notes.doubt(f"the plugins of TensorRT {version} need cuDNN 8, which its archive lacks. Add `cudnn: 8.9`.")
    return TensorRtBuild(version, "archive", cuda or base.cuda)


def is_same_tensorrt(found: str, wanted: str) -> bool:
    """Whether two versions agree. Before 5, the library and the product count minor versions differently."""
    return major(found) == major(wanted) if major(wanted) < 5 else agree(found, wanted)


def _in_image(jetpack: str) -> bool:
    """Whether its image has TensorRT. From JetPack 7 on, the image is an ordinary one."""
    return major(jetpack) < 7


def _from_jetsons_apt(version: str, base: Base) -> TensorRtBuild:
    return TensorRtBuild(version, "apt", base.cuda, series(base.l4t) if base.l4t else None)


def _for_jetson(catalog: Catalog, wanted: str, base: Base, notes: Notes) -> TensorRtBuild:
    own = catalog.jetpack[base.jetpack].tensorrt if base.jetpack else None
    if base.jetpack and not _in_image(base.jetpack):
        if own and not agree(own, wanted):
            notes.doubt(f"JetPack {base.jetpack} comes with TensorRT {own}. {wanted} is looked for with apt.")
        return _from_jetsons_apt(wanted, base)
    if own and not is_same_tensorrt(own, wanted):
        reason = f"JetPack {base.jetpack} comes with TensorRT {own}."
        notes.impossible(reason, "jetpack", "tensorrt", certain=not base.is_guess)
    return TensorRtBuild(wanted, "jetpack", base.cuda)
