"""The image and the toolkit that a cell starts from."""

from dataclasses import replace

from orchestrator.catalog.jetpack import jetpack_base, jetpack_of
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.stack import Base, Notes, Requested
from orchestrator.catalog.tags import Tag, parse_image
from orchestrator.catalog.versions import major, parts

OLDEST_CONDA_CUDA = "12.0"


def needs_image(cuda: str) -> bool:
    """Whether a toolkit is too old to be added as packages."""
    return parts(cuda) < parts(OLDEST_CONDA_CUDA)


def image_of(catalog: Catalog, cuda: str, update: str | None = None) -> str | None:
    """The catalog's image of a release, or the same one for another of its updates."""
    row = catalog.cuda.get(cuda)
    if not (row and row.image):
        return None
    image = row.image if ":" in row.image else f"nvidia/cuda:{row.image}"
    usual = parse_image(image).update
    return image.replace(f":{usual}", f":{update}") if usual and update else image


def choose_base(catalog: Catalog, requested: Requested, notes: Notes) -> Base:
    image = requested["image"] or requested.default_image
    tag = parse_image(image or "")
    l4t = (tag.l4t or "") if tag.for_jetson else None
    base = Base(image, tag.system, tag.cuda or requested.image_cuda, l4t=l4t)
    if requested["jetpack"]:
        base = jetpack_base(catalog, requested, tag, notes)
    elif tag.l4t and (name := jetpack_of(catalog, tag.l4t)):
        base = replace(base, system=catalog.jetpack[name].system, cuda=catalog.jetpack[name].cuda, jetpack=name)
    if tag.torch:
        base = replace(base, has_torch=True)
    if requested.default_image:
        base = replace(base, image_for="cuda" if requested["cuda"] else "torch")
    _warn_if_deleted(catalog, str(image), tag, notes)
    if requested["no_cuda"]:
        if base.cuda and tag.has_nvcc is not False:
            notes.impossible(f"`cuda: cpu` means no toolkit, and the cell's image has CUDA {base.cuda}.")
        return replace(base, cuda=None, is_cpu=True)
    if cuda := requested["cuda"]:
        return _with_toolkit(catalog, requested, cuda, base, tag, notes)
    if tag.has_nvcc is False and "cuda" not in requested.provided:
        notes.warn(f"{image} has no nvcc. Name the `devel` image, or add the `cuda` axis.")
    return base


def _warn_if_deleted(catalog: Catalog, image: str, tag: Tag, notes: Notes) -> None:
    if not (tag.cuda and image.startswith("nvidia/")) or tag.for_jetson:
        return
    remedy = "If the pull fails, name a mirror's copy as the cell's `image`."
    last = parse_image(image_of(catalog, tag.cuda) or "").update
    if major(tag.cuda) < 11:
        notes.warn(f"NVIDIA has deleted most images of CUDA {tag.cuda}. {remedy}")
    elif needs_image(tag.cuda) and tag.update and last and tag.update != last:
        notes.warn(f"NVIDIA keeps few images of CUDA {tag.cuda} but those of {last}. {remedy}")


def _with_toolkit(catalog: Catalog, requested: Requested, cuda: str, base: Base, tag: Tag, notes: Notes) -> Base:
    """The base, with the toolkit that the `cuda` axis names: the image's own if it is that one, or an added one."""
    update = requested["cuda_update"]
    if update and update not in catalog.nvcc:
        notes.doubt(f"CUDA {update} is not in the catalog, so nvcc is only checked to be of {cuda}.")
    is_other_update = bool(update and tag.update and update != tag.update)
    is_there = cuda == base.cuda and tag.has_nvcc is not False and not is_other_update
    if is_there or requested.default_image or "cuda" in requested.provided:
        return replace(base, cuda=cuda)
    if base.jetpack:
        reason = f"JetPack {base.jetpack} comes with CUDA {base.cuda}, not {cuda}."
        notes.impossible(reason, "cuda", certain=major(base.jetpack) < 5 or needs_image(cuda))
    elif needs_image(cuda):
        _check_old_toolkit(catalog, requested, cuda, base, tag, notes)
    return replace(base, cuda=cuda, adds_cuda=not needs_image(cuda))


def _check_old_toolkit(catalog: Catalog, requested: Requested, cuda: str, base: Base, tag: Tag, notes: Notes) -> None:
    """An old toolkit must be in the image already. One whose name does not tell is checked when the cell runs."""
    update = requested["cuda_update"]
    if base.cuda:
        has = "no nvcc" if tag.has_nvcc is False else f"CUDA {tag.update or base.cuda}"
        usual = image_of(catalog, cuda, update)
        remedy = f"Leave out `image`, and the cell gets {usual}." if usual else "Name an `image` that has it."
        notes.impossible(f"{base.image} has {has}, and CUDA {update or cuda} is too old to be added to it. {remedy}")
    elif requested.can_have_image and not requested.has_image:
        notes.impossible(f"the catalog has no image of CUDA {cuda}, which is too old to be added. Name an `image`.")
