"""Which wheel of torch suits a cell, and whether apex can be built against it."""

import re
from dataclasses import replace
from urllib.parse import unquote

from orchestrator.catalog.model import Catalog, Torch
from orchestrator.catalog.stack import Base, Notes, Requested, TorchWheel
from orchestrator.catalog.versions import closest_build, major, parts, series

DEFAULT_PYTHON = "3.11"
NIGHTLY_FOLDER = "nightly"
UNREAD = "0"  # the version of a wheel whose URL does not tell, until it is downloaded


def choose_torch(catalog: Catalog, requested: Requested, base: Base, notes: Notes) -> TorchWheel | None:
    if not (wanted := requested.to_install("torch")):
        return None
    row = _row(catalog, wanted)
    is_looked_up_later = wanted == UNREAD or development_number(wanted)
    if row.unverified and not is_looked_up_later:
        notes.unknown("torch", wanted)
    version = wanted if wanted != series(wanted) else row.last or f"{wanted}.*"
    if url := requested["torch_url"]:
        pythons = {"python": tuple(filter(None, [python_of(url)])), "free_threaded": (), "python_maybe": ()}
        row = row.model_copy(update={**pythons, "glibc": None})
        wheel = _from_url(url, requested["torch_cuda"])
    elif base.l4t is not None:
        return _for_jetson(catalog, requested, base, version, row, notes)
    else:
        row = _builds_for(catalog, requested, base, row)
        wheel = _wheel(requested, base, version, row, notes)
        _check_glibc(catalog, requested, base, row, wheel, notes)
    _check_against_toolkit(requested, base, wheel, notes)
    return replace(wheel, needs=row.needs, python=_python(catalog, requested, base, row, notes))


def development_number(version: str) -> str | None:
    """The date of a nightly build, and None for a release."""
    found = re.search(r"\.dev(\d+)", version)
    return found[1] if found else None


def python_of(wheel: str) -> str | None:
    """The Python that a wheel's name is for, such as 3.11 or 3.13t."""
    tags = re.search(r"-cp(\d)(\d+)-(?:cp\d+(t))?", wheel)
    return tags.expand(r"\1.\2\3") if tags else None


def build_name(cuda: str) -> str:
    """A build's folder in torch's index, which is also the suffix of its version."""
    return cuda if cuda == "cpu" else "cu" + cuda.replace(".", "")


def newest_row(catalog: Catalog) -> Torch:
    """The row of the newest release, which later versions are likely to resemble."""
    return max(catalog.torch.values(), key=lambda row: parts(row.last or ""))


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
        is_known = requested["torch_cuda"] or (row and _knows_builds(row))
        notes.impossible(reason, "cuda", "torch", certain=bool(is_known and not may_be_old))


def _row(catalog: Catalog, version: str) -> Torch:
    row = catalog.torch_row(version)
    if not development_number(version):
        return row or Torch(unverified=True)
    # Until its index is asked, a nightly build is only known to be like the releases near it.
    guessed = {} if version in catalog.torch else {"unverified": True}
    return (row or newest_row(catalog)).model_copy(update={"folder": NIGHTLY_FOLDER, "form": "index", **guessed})


def _knows_builds(row: Torch) -> bool:
    return not (row.unverified or row.cuda_unverified)


def _is_cpu_by_default(requested: Requested, row: Torch) -> bool:
    """Whether the wheel that pip's own index has for the cell's host is built without CUDA."""
    return requested.on_arm and row.cuda_arm is not None


def _from_url(url: str, cuda: str | None) -> TorchWheel:
    if named := re.fullmatch(r"([^#]*)#(?:.*#)?(torch-[^/#]*\.whl)", url):
        return TorchWheel(named[1], "url", cuda, saved_as=unquote(named[2]).replace("/", "_"))
    return TorchWheel(url, "url", cuda)


def _builds_for(catalog: Catalog, requested: Requested, base: Base, row: Torch) -> Torch:
    """The row, with only the builds that the cell's CPU and its C library can run."""
    if _is_cpu_by_default(requested, row):
        usual = closest_build(row.cuda_arm or (), row.default) if row.default else None
        return row.model_copy(update={"cuda": row.cuda_arm, "default": usual, "form": row.form_arm})
    if row.glibc_for and _older_glibc(catalog, base, row) and not requested["torch_cuda"]:
        return row.model_copy(update={"cuda": tuple(build for build in row.cuda if build not in row.glibc_for)})
    return row


def _wheel(requested: Requested, base: Base, version: str, row: Torch, notes: Notes) -> TorchWheel:
    cuda = requested["torch_cuda"] or _build(requested, base, row, notes)
    in_default_index = "cpu" if _is_cpu_by_default(requested, row) else row.default
    if not cuda or (cuda == in_default_index and not row.folder):
        return TorchWheel(f"torch=={version}", "default", cuda)
    if requested["torch_cuda"] and cuda != "cpu" and row.cuda and cuda not in row.cuda:
        notes.warn(f"the catalog knows no build of torch {requested['torch']} for CUDA {cuda}.")
    folder = build_name(cuda)
    suffix = "" if row.form in ("plain", "bare") or version.endswith("*") else f"+{folder}"
    return TorchWheel(f"torch=={version}{suffix}", row.form, cuda, f"{row.folder}/{folder}" if row.folder else folder)


def _build(requested: Requested, base: Base, row: Torch, notes: Notes) -> str | None:
    """The CUDA of the build for a cell that names none."""
    subject = f"torch {requested['torch']}{' for arm64' if requested.on_arm else ''}"
    if _is_cpu_by_default(requested, row) and not row.cuda:
        notes.impossible(f"{subject} is built for no CUDA.", "torch", certain=_knows_builds(row))
        return None
    if not base.cuda:
        return row.default
    if (closest := closest_build(row.cuda, base.cuda)) or not row.cuda:
        return closest
    reason = f"{subject} is built for CUDA {', '.join(row.cuda)}, and for no CUDA {major(base.cuda)}."
    notes.impossible(reason, "torch", "cuda", certain=_knows_builds(row))
    return None if _knows_builds(row) else base.cuda  # only a build that the catalog lacks can suit it


def _check_against_toolkit(requested: Requested, base: Base, wheel: TorchWheel, notes: Notes) -> None:
    if not (wheel.cuda and base.cuda) or wheel.cuda in (base.cuda, "cpu"):
        return
    pair = f"torch {requested['torch']} is built for CUDA {wheel.cuda}, and nvcc is {base.cuda}"
    if major(wheel.cuda) != major(base.cuda):  # the user named both
        notes.impossible(f"{pair}: torch builds no extension with another major version.", "cuda")
    else:
        notes.warn(f"{pair}, which torch allows.")


def _older_glibc(catalog: Catalog, base: Base, row: Torch) -> str | None:
    """The system's glibc, if it is too old for the row."""
    system = catalog.systems.get(base.system or "")
    return system.glibc if system and system.glibc and row.glibc and parts(system.glibc) < parts(row.glibc) else None


def _check_glibc(
    catalog: Catalog, requested: Requested, base: Base, row: Torch, wheel: TorchWheel, notes: Notes
) -> None:
    if (glibc := _older_glibc(catalog, base, row)) and (not row.glibc_for or wheel.cuda in row.glibc_for):
        reason = f"torch {requested['torch']} needs glibc {row.glibc}, and {base.system} has {glibc}."
        notes.impossible(reason, "torch", certain=not row.unverified)


def _python(catalog: Catalog, requested: Requested, base: Base, row: Torch, notes: Notes) -> str | None:
    system = catalog.systems.get(base.system or "")
    if not row.python:
        return None
    if wanted := requested["python"]:
        build, builds = series(wanted) + ("t" if wanted.endswith("t") else ""), (*row.python, *row.free_threaded)
        if parts(wanted)[1:] and build not in builds:
            certain = not row.unverified and build not in row.python_maybe
            reason = f"torch {requested['torch']} is built for Python {', '.join(builds)}."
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
    if development_number(version) and not (base.has_torch or requested["image"] or requested.own_base):
        notes.impossible("torch's nightly builds are not made for JetPack. Name a release, or a wheel's URL.")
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
