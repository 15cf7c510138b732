"""The image and the toolkit that a cell starts from."""

from dataclasses import replace

from orchestrator.catalog.jetpack import jetpack_base, jetpack_of
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.stack import Base, Notes, Requested
from orchestrator.catalog.tags import parse_image
from orchestrator.catalog.versions import major, parts

OLDEST_CONDA_CUDA = "12.0"


def choose_base(catalog: Catalog, requested: Requested, notes: Notes) -> Base:
    tag = parse_image(requested["image"] or "")
    l4t = (tag.l4t or "") if tag.for_jetson else None
    base = Base(requested["image"], tag.system, tag.cuda or requested.image_cuda, l4t=l4t)
    if requested["jetpack"]:
        base = jetpack_base(catalog, requested, tag, notes)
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


def _check_added_cuda(catalog: Catalog, cuda: str, base: Base, notes: Notes) -> None:
    if base.jetpack:
        reason = f"JetPack {base.jetpack} comes with CUDA {base.cuda}, not {cuda}."
        notes.impossible(reason, "cuda", certain=major(base.jetpack) < 5 or parts(cuda) < parts(OLDEST_CONDA_CUDA))
    elif parts(cuda) < parts(OLDEST_CONDA_CUDA):
        row = catalog.cuda.get(cuda)
        image = f"`image: nvidia/cuda:{row.image}`" if row and row.image else "an nvidia/cuda `image`"
        notes.impossible(f"conda-forge has nvcc from {OLDEST_CONDA_CUDA} on. Take CUDA {cuda} from {image}.")
