"""Whether a CUDA library from conda-forge, such as cuDNN, has a build for a cell's toolkit."""

from orchestrator.catalog.model import Catalog
from orchestrator.catalog.stack import Base, Notes, Requested
from orchestrator.catalog.versions import agree, major


def check_library(catalog: Catalog, name: str, requested: Requested, base: Base, notes: Notes) -> None:
    if not (wanted := requested.to_install(name)):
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
