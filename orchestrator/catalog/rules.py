"""The rules between axes: which versions fit together, and the nearest cell that would."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from orchestrator.catalog.images import choose_base, image_of, needs_image
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.stack import Base, Notes, Requested, Stack
from orchestrator.catalog.tags import parse_image
from orchestrator.catalog.targets import check_target
from orchestrator.catalog.tensorrt import choose_tensorrt
from orchestrator.catalog.torch import check_apex, choose_torch
from orchestrator.catalog.versions import agree, major, parts, series

OLDEST_CONDA_CLANG = 14


def _check_toolkit(catalog: Catalog, requested: Requested, base: Base, notes: Notes) -> None:
    if (clang := requested.to_install("clang")) and major(clang) < OLDEST_CONDA_CLANG:
        reason = f"conda-forge's clang before {OLDEST_CONDA_CLANG} needs an `image` with the headers of C and C++."
        notes.impossible(reason, "clang", certain=not requested.has_image)
    if not (cuda := base.cuda):
        return
    row = catalog.cuda.get(cuda)
    if not row or row.unverified:
        notes.unknown("CUDA", cuda)
        return
    if requested["clang"] and row.clang_max and major(requested["clang"]) > row.clang_max:
        reason = f"nvcc {cuda} accepts clang up to {row.clang_max}."
        notes.impossible(reason, "clang", "cuda", certain=not requested.picks_compiler)
    if not requested["gcc"]:
        return
    gcc = major(requested["gcc"])
    if row.gcc_max and gcc > row.gcc_max:
        reason = f"nvcc {cuda} accepts GCC up to {row.gcc_max}."
        notes.impossible(reason, "gcc", "cuda", certain=not requested.picks_compiler)
    elif row.gcc_safe and gcc > row.gcc_safe:
        notes.doubt(f"nvcc {cuda} is reported to fail with GCC {gcc}. GCC {row.gcc_safe} is safe.")
    elif row.gcc_min and gcc < row.gcc_min:
        notes.warn(f"nvcc {cuda} supports GCC from {row.gcc_min} on.")


def with_defaults(catalog: Catalog, requested: Requested) -> Requested:
    """The request with what `cuda` implies: torch's CPU build, or the catalog's image where packages would not do."""
    requested = replace(requested, default_image=None)
    if requested["no_cuda"]:
        names_build = requested["torch_cuda"] or requested["torch_url"]
        return requested.with_value("torch_cuda", "cpu") if requested["torch"] and not names_build else requested
    if requested.has_image or not requested.can_have_image:
        return requested
    cuda = requested["cuda"] or _cuda_of_torch(catalog, requested)
    if cuda and (needs_image(cuda) or requested.needs_apt):
        return replace(requested, default_image=image_of(catalog, cuda, requested["cuda_update"]))
    return requested


def _cuda_of_torch(catalog: Catalog, requested: Requested) -> str | None:
    """The toolkit of the torch that a cell gets if it names none."""
    torch = choose_torch(catalog, requested, Base(), Notes())
    return torch.cuda if torch and torch.cuda != "cpu" else None


def resolve_stack(catalog: Catalog, alternatives: Mapping[str, list[str]], requested: Requested) -> Stack:
    """What a cell comes to. `alternatives` are the values of each axis that may be suggested if it is impossible."""
    stack, notes = _apply_rules(catalog, requested)
    if not notes.obstacles:
        return stack
    reason, axes = notes.obstacles[0]
    changes = [change for axis in axes if (change := _remedy(catalog, requested, axis, alternatives[axis], notes))]
    remedy = f" Use {' or '.join(changes)}, or --force to try anyway." if changes else ""
    others = "".join(f" Also, {other}" for other, _ in notes.obstacles[1:])
    return replace(stack, skip=reason + remedy + others)


def _apply_rules(catalog: Catalog, requested: Requested) -> tuple[Stack, Notes]:
    notes = Notes()
    requested = with_defaults(catalog, requested)
    base = choose_base(catalog, requested, notes)
    torch = choose_torch(catalog, requested, base, notes)
    if torch and torch.cuda != "cpu" and not (base.cuda or base.is_cpu or requested.has_image):
        # The cell names no toolkit, so it gets the one that its torch was built with.
        if torch.cuda and not needs_image(torch.cuda):
            base = replace(base, cuda=torch.cuda, adds_cuda=True)
        elif requested.can_have_image:
            notes.warn("the cell has no nvcc, as the catalog knows no toolkit for its torch. Add the `cuda` axis.")
    if base.is_cpu and (needy := [axis for axis in ("apex", "tensorrt", *catalog.libraries) if requested[axis]]):
        notes.impossible(f"{needy[0]} needs a toolkit, and `cuda: cpu` means none. `exclude` this cell.")
    check_target(catalog, requested, base, torch, notes)
    _check_toolkit(catalog, requested, base, notes)
    check_apex(catalog, requested, base, torch, notes)
    for library in catalog.libraries:
        _check_library(catalog, library, requested, base, notes)
    tensorrt = choose_tensorrt(catalog, requested, base, notes)
    return Stack(base, torch, tensorrt, warnings=tuple(dict.fromkeys(map(str.strip, notes.warnings)))), notes


def _check_library(catalog: Catalog, name: str, requested: Requested, base: Base, notes: Notes) -> None:
    """Note whether a CUDA library from conda-forge, such as cuDNN, has a build for the cell's toolkit."""
    if base.is_cpu or not (wanted := requested.to_install(name)):
        return
    rows = [row for version, row in catalog.libraries[name].items() if agree(version, wanted)]
    if base.l4t is not None:
        own = getattr(catalog.jetpack.get(base.jetpack or ""), name, None)
        if own and not agree(own, wanted):
            reason = f"JetPack {base.jetpack} comes with {name} {own}."
            notes.impossible(reason, "jetpack", name, certain=not base.is_guess)
    elif not (base.cuda or requested.has_image):
        notes.impossible(f"{name} is built for a CUDA version, and the cell has none. Add the `cuda` axis.")
    elif not rows or any(row.unverified for row in rows):
        notes.unknown(name, wanted)
    elif base.cuda and not any(major(base.cuda) in row.cuda for row in rows):
        notes.impossible(f"{name} {wanted} is built for no CUDA {major(base.cuda)}.", name, "cuda")


def _remedy(catalog: Catalog, requested: Requested, axis: str, values: list[str], notes: Notes) -> str | None:
    """The smallest change to an axis that removes the first obstacle, and adds neither another nor a doubt."""
    remaining = {reason for reason, _ in notes.obstacles[1:]}
    for changed, value in _neighbours(catalog, requested, axis, values):
        other = requested.with_value("cuda_update", None) if changed == "cuda" else requested
        _, after = _apply_rules(catalog, other.with_value(changed, value))
        if {reason for reason, _ in after.obstacles} <= remaining and after.doubts <= notes.doubts:
            return f"{changed} {value}"
    return None


def _neighbours(catalog: Catalog, requested: Requested, axis: str, values: list[str]) -> Iterator[tuple[str, str]]:
    """Changes to one axis, the smallest first. A toolkit that comes with the image is changed with it."""
    current = requested[axis]
    if axis == "torch" and requested["jetpack"]:  # NVIDIA's image of a series lacks its last release
        values = list(map(series, values))
    if axis == "cuda" and not current:
        tag = parse_image(requested["image"] or "")
        if tag.cuda and not tag.for_jetson:
            images = (image_of(catalog, cuda) for cuda in _by_distance(values, tag.cuda))
            yield from (("image", image) for image in images if image)
    elif current and not (axis == "torch" and requested["torch_url"]):
        yield from ((axis, value) for value in _by_distance(values, current))


def _by_distance(values: list[str], current: str) -> list[str]:
    ordered = sorted({*values, current}, key=lambda value: (parts(value), value))
    here = ordered.index(current)
    return [value for _, value in sorted(enumerate(ordered), key=lambda pair: abs(pair[0] - here))[1:]]
