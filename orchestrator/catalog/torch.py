"""Which wheel of torch suits a cell, and whether apex can be built against it."""

import re
from dataclasses import replace

from orchestrator.catalog.model import Catalog, Torch
from orchestrator.catalog.stack import Base, Notes, Requested, TorchWheel
from orchestrator.catalog.versions import closest_build, major, parts, series

DEFAULT_PYTHON = "3.11"


def choose_torch(catalog: Catalog, wish: Requested, base: Base, notes: Notes) -> TorchWheel | None:
    if not wish.torch or "torch" in wish.provided:
        return None
    row = catalog.torch_row(wish.torch)
    if not row or row.unverified:
        notes.unknown("torch", wish.torch)
    row = row or Torch(unverified=True)
    version = wish.torch if wish.torch != series(wish.torch) else row.last or f"{wish.torch}.*"
    if wish.torch_url:
        built_for = re.search(r"-cp(\d)(\d+)-", wish.torch_url)
        row = row.model_copy(update={"python": (f"{built_for[1]}.{built_for[2]}",) if built_for else (), "glibc": None})
        wheel = TorchWheel(wish.torch_url, "url", wish.torch_cuda)
    elif base.l4t is not None:
        return _for_jetson(catalog, wish, base, version, row, notes)
    else:
        wheel = _wheel(wish, base, version, row, notes)
    _check_against_toolkit(wish, base, wheel, notes)
    return replace(wheel, needs=row.needs, python=_python(catalog, wish, base, row, notes))


def check_apex(catalog: Catalog, wish: Requested, base: Base, wheel: TorchWheel | None, notes: Notes) -> None:
    if not wish.apex or "apex" in wish.provided:
        return
    if not (wish.torch or base.image or wish.own_base):
        notes.impossible("apex is built against torch, and the cell has none. Add the `torch` axis.")
    elif wheel and wheel.cuda and base.cuda and wheel.cuda != base.cuda:
        # A bare commit may be older than this check, which came in May 2019.
        reason = f"apex needs torch's own CUDA, and torch {wish.torch} has {wheel.cuda} where nvcc is {base.cuda}."
        may_be_old = re.match(r"[0-9a-f]{7,40}\b|.*[~^]", wish.apex)
        row = catalog.torch_row(str(wish.torch))
        is_known = wish.torch_cuda or (row and not row.unverified)
        notes.impossible(reason, "cuda", "torch", certain=bool(is_known and not may_be_old))


def _wheel(wish: Requested, base: Base, version: str, row: Torch, notes: Notes) -> TorchWheel:
    cuda = wish.torch_cuda or (closest_build(row.cuda, base.cuda) if base.cuda else row.default)
    if base.cuda and not cuda and row.cuda:
        reason = f"torch {wish.torch} is built for CUDA {', '.join(row.cuda)}, and for no CUDA {major(base.cuda)}."
        notes.impossible(reason, "torch", "cuda", certain=not row.unverified)
    if not cuda or (cuda == row.default and not row.folder):
        return TorchWheel(f"torch=={version}", "default", cuda)
    if cuda != "cpu" and row.cuda and cuda not in row.cuda:
        notes.warn(f"the catalog knows no build of torch {wish.torch} for CUDA {cuda}.")
    folder = cuda if cuda == "cpu" else "cu" + cuda.replace(".", "")
    suffix = "" if row.form == "plain" or version.endswith("*") else f"+{folder}"
    return TorchWheel(f"torch=={version}{suffix}", row.form, cuda, f"{row.folder}/{folder}" if row.folder else folder)


def _check_against_toolkit(wish: Requested, base: Base, wheel: TorchWheel, notes: Notes) -> None:
    if not (wheel.cuda and base.cuda) or wheel.cuda in (base.cuda, "cpu"):
        return
    pair = f"torch {wish.torch} is built for CUDA {wheel.cuda}, and nvcc is {base.cuda}"
    if major(wheel.cuda) != major(base.cuda):  # the user named both
        notes.impossible(f"{pair}: torch builds no extension with another major version.", "cuda")
    else:
        notes.warn(f"{pair}, which torch allows.")


def _python(catalog: Catalog, wish: Requested, base: Base, row: Torch, notes: Notes) -> str | None:
    system = catalog.systems.get(base.system or "")
    if system and system.glibc and row.glibc and parts(system.glibc) < parts(row.glibc):
        reason = f"torch {wish.torch} needs glibc {row.glibc}, and {base.system} has {system.glibc}."
        notes.impossible(reason, "torch", certain=not row.unverified)
    if not row.python:
        return None
    if wish.python:
        if parts(wish.python)[1:] and series(wish.python) not in row.python:
            certain = not row.unverified and series(wish.python) not in row.python_maybe
            reason = f"torch {wish.torch} is built for Python {', '.join(row.python)}."
            notes.impossible(reason, "python", "torch", certain=certain)
        return None
    is_unknown_image = (base.image or wish.own_base) and not base.system
    if is_unknown_image or (system and system.python in row.python):
        return None
    older = [python for python in row.python if parts(python) <= parts(DEFAULT_PYTHON)]
    return max(older, key=parts) if older else min(row.python, key=parts)


def _for_jetson(catalog: Catalog, wish: Requested, base: Base, version: str, row: Torch, notes: Notes) -> TorchWheel:
    jetpack = catalog.jetpack.get(base.jetpack or "")
    if jetpack and jetpack.torch_index and not base.has_torch:
        notes.warn("torch for this JetPack comes from the community's Jetson index, which keeps few versions.")
        return TorchWheel(f"torch=={version}", "jetson", base.cuda, jetpack.torch_index, row.needs)
    if not (base.has_torch or wish.image or wish.own_base):
        reason = f"no index or image is known to have torch {wish.torch} for this JetPack. Give its wheel's URL."
        notes.impossible(reason, "torch", certain=bool(jetpack) and not base.is_guess and major(str(base.jetpack)) < 6)
    system = catalog.systems.get(base.system or "")
    if base.has_torch and wish.python and system and system.python not in (None, series(wish.python)):
        notes.impossible(f"the torch in {base.image} is for Python {system.python}.", "python")
    return TorchWheel(f"torch=={wish.torch}", "image")
