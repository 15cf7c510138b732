"""The image of a JetPack cell, and the Jetsons that can run it."""

from dataclasses import replace

from orchestrator.catalog.model import Catalog
from orchestrator.catalog.stack import Base, Notes, Requested
from orchestrator.catalog.tags import Tag
from orchestrator.catalog.versions import agree, is_within, major, parts, series

_JETSON_REGISTRY = "nvcr.io/nvidia/"


def jetpack_of(catalog: Catalog, l4t: str) -> str | None:
    """The JetPack with this release of L4T, or else the nearest earlier one of its series."""
    alike = [name for name, row in catalog.jetpack.items() if series(row.l4t) == series(l4t)]
    exact = [name for name in alike if agree(catalog.jetpack[name].l4t, l4t)]
    earlier = [name for name in alike if parts(catalog.jetpack[name].l4t) <= parts(l4t)]
    return exact[0] if exact else max(earlier, key=parts, default=None)


def runs_on_l4t(image: str, host: str) -> bool:
    """Whether a host can run an image. Up to JetPack 4 it mounts its own toolkit, so it must have that very release.

    The updates of 32.5 and of 32.7 changed no toolkit, and have no images of their own.
    """
    if major(image) != major(host):
        return False
    if major(image) == 36:
        return (parts(image) < (36, 4)) == (parts(host) < (36, 4))
    return (
        major(image) >= 34 or agree(image, host) or (series(image) == series(host) and series(host) in ("32.5", "32.7"))
    )


def mounts_toolkit(l4t: str) -> bool:
    """Whether the toolkit is kept on the host and mounted into a container, as in JetPack 4."""
    return major(l4t) == 32


def can_be_emulated(base: Base) -> bool:
    """Whether it is a Jetson's base that can build with no board: from JetPack 5 on, the image holds the toolkit."""
    return base.l4t is not None and (not base.l4t or major(base.l4t) >= 34)


def jetpack_base(catalog: Catalog, requested: Requested, tag: Tag, notes: Notes) -> Base:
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
    torch = requested.to_install("torch")
    # NVIDIA's image of a series of torch has its first release, or a preview of that.
    if torch and not requested["torch_url"] and any(is_within(f"{each}.0", torch) for each in row.torch):
        prefix = row.torch_tag or str(row.image).partition(":")[2]
        return replace(base, image=f"{_JETSON_REGISTRY}l4t-pytorch:{prefix}-pth{series(torch)}-py3", has_torch=True)
    if not row.image:
        notes.impossible(
            f"NVIDIA has no image for JetPack {wanted}. Add your own `image` of L4T {row.l4t} to the cell."
        )
        return base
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
    borrowed = jetpack_base(catalog, requested.with_value("jetpack", nearest), Tag(), notes)
    if alike:
        return replace(borrowed, is_guess=True)
    return Base(borrowed.image, l4t=borrowed.l4t if major(nearest) == major(wanted) else "")
