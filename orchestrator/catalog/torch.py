"""Which wheel of torch suits a cell, and whether apex can be built against it."""

import re
from dataclasses import replace

from orchestrator.catalog.model import Catalog, Torch
from orchestrator.catalog.stack import Base, Notes, Requested, TorchWheel
from orchestrator.catalog.versions import closest_build, major, parts, series

DEFAULT_PYTHON = "3.11"


def choose_torch(catalog: Catalog, requested: Requested, base: Base, notes: Notes) -> TorchWheel | None:
    if not (wanted := requested.to_install("torch")):
        return None
    row = catalog.torch_row(wanted) or Torch(unverified=True)
    if row.unverified:
        notes.unknown("torch", wanted)
    version = wanted if wanted != series(wanted) else row.last or f"{wanted}.*"
    if url := requested["torch_url"]:
        built_for = re.search(r"-cp(\d)(\d+)-", url)
        row = row.model_copy(update={"python": (f"{built_for[1]}.{built_for[2]}",) if built_for else (), "glibc": None})
        wheel = TorchWheel(url, "url", requested["torch_cuda"])
    elif base.l4t is not None:
        return _for_jetson(catalog, requested, base, version, row, notes)
    else:
        wheel = _wheel(requested, base, version, row, notes)
    _check_against_toolkit(requested, base, wheel, notes)
    return replace(wheel, needs=row.needs, python=_python(catalog, requested, base, row, notes))


def check_apex(catalog: Catalog, requested: Requested, base: Base, wheel: TorchWheel | None, notes: Notes) -> None:
    apex, torch = requested.to_install("apex"), requested["torch"]
    if not apex:
        return
    if not (torch or base.image or requested.own_base):
        notes.impossible("apex is built against torch, and the cell has none. Add the `torch` axis.")
    elif wheel and wheel.cuda and base.cuda and wheel.cuda != base.cuda:
        # A bare commit may be older than this check, which came in May 2019.
        reason = f"apex needs torch's own CUDA, and torch {torch} has {wheel.cuda} where nvcc is {base.cuda}."
        may_be_old = re.match(r"[0-9a-f]{7,40}\b|.*[~^]", apex)
        row = catalog.torch_row(str(torch))
        is_known = requested["torch_cuda"] or (row and not row.unverified)
        notes.impossible(reason, "cuda", "torch", certain=bool(is_known and not may_be_old))


def _wheel(requested: Requested, base: Base, version: str, row: Torch, notes: Notes) -> TorchWheel:
    torch = requested["torch"]
    cuda = requested["torch_cuda"] or (closest_build(row.cuda, base.cuda) if base.cuda else row.default)
    if base.cuda and not cuda and row.cuda:
        reason = f"torch {torch} is built for CUDA {', '.join(row.cuda)}, and for no CUDA {major(base.cuda)}."
        notes.impossible(reason, "torch", "cuda", certain=not row.unverified)
    if not cuda or (cuda == row.default and not row.folder):
        return TorchWheel(f"torch=={version}", "default", cuda)
    if cuda != "cpu" and row.cuda and cuda not in row.cuda:
        notes.warn(f"the catalog knows no build of torch {torch} for CUDA {cuda}.")
    folder = cuda if cuda == "cpu" else "cu" + cuda.replace(".", "")
    suffix = "" if row.form == "plain" or version.endswith("*") else f"+{folder}"
    return TorchWheel(f"torch=={version}{suffix}", row.form, cuda, f"{row.folder}/{folder}" if row.folder else folder)


def _check_against_toolkit(requested: Requested, base: Base, wheel: TorchWheel, notes: Notes) -> None:
    if not (wheel.cuda and base.cuda) or wheel.cuda in (base.cuda, "cpu"):
        return
    pair = f"torch {requested['torch']} is built for CUDA {wheel.cuda}, and nvcc is {base.cuda}"
    if major(wheel.cuda) != major(base.cuda):  # the user named both
        notes.impossible(f"{pair}: torch builds no extension with another major version.", "cuda")
    else:
        notes.warn(f"{pair}, which torch allows.")


def _python(catalog: Catalog, requested: Requested, base: Base, row: Torch, notes: Notes) -> str | None:
    system = catalog.systems.get(base.system or "")
    if system and system.glibc and row.glibc and parts(system.glibc) < parts(row.glibc):
        reason = f"torch {requested['torch']} needs glibc {row.glibc}, and {base.system} has {system.glibc}."
        notes.impossible(reason, "torch", certain=not row.unverified)
    if not row.python:
        return None
    if wanted := requested["python"]:
        if parts(wanted)[1:] and series(wanted) not in row.python:
            certain = not row.unverified and series(wanted) not in row.python_maybe
            reason = f"torch {requested['torch']} is built for Python {', '.join(row.python)}."
            notes.impossible(reason, "python", "torch", certain=certain)
        return None
    is_unknown_image = (base.image or requested.own_base) and not base.system
    if not base.image_for and (is_unknown_image or (system and system.python in row.python)):
        return None
    older = [python for python in row.python if parts(python) <= parts(DEFAULT_PYTHON)]
    return max(older, key=parts) if older else min(row.python, key=parts)


def _for_jetson(
    catalog: Catalog, requested: Requested, base: Base, version: str, row: Torch, notes: Notes
) -> TorchWheel:
    jetpack = catalog.jetpack.get(base.jetpack or "")
    torch, python = requested["torch"], requested["python"]
    if jetpack and jetpack.torch_index and not base.has_torch:
        notes.warn("torch for this JetPack comes from the community's Jetson index, which keeps few versions.")
        return TorchWheel(f"torch=={version}", "jetson", base.cuda, jetpack.torch_index, row.needs)
    if not (base.has_torch or requested["image"] or requested.own_base):
        reason = f"no index or image is known to have torch {torch} for this JetPack. Give its wheel's URL."
        notes.impossible(reason, "torch", certain=bool(jetpack) and not base.is_guess and major(str(base.jetpack)) < 6)
    system = catalog.systems.get(base.system or "")
    if base.has_torch and python and system and system.python not in (None, series(python)):
        notes.impossible(f"the torch in {base.image} is for Python {system.python}.", "python")
    return TorchWheel(f"torch=={torch}", "image")
