"""Describes a set of cells by a few boxes, each with as few conditions as will do."""

from collections.abc import Callable, Iterator

from orchestrator.exploration.space import Box, Cells, Space, members

_SEEDS = 8

Fits = Callable[[Box], bool]


def cover(space: Space, own: Cells, harmless: Cells = 0, fits: Fits = lambda _: True) -> Iterator[Box]:
    """Boxes that together hold the `own` cells, the largest first. They may hold `harmless` ones too, and no other.

    A box takes in harmless cells only where that makes it simpler. Each is one that `fits`, as that of one cell must.
    """
    wanted, allowed, axes = own, own | harmless, list(range(len(space.scales)))
    while wanted:
        box = _tight(space, wanted)
        if not space.inside(box) & ~allowed and fits(box):
            box = _grown(space, box, axes, own, fits)
        else:
            cells = list(members(wanted))
            seeds = (_tight(space, 1 << cell) for cell in cells[:: 1 + len(cells) // _SEEDS])
            grown = [_grown(space, seed, axes[first:] + axes[:first], own, fits) for seed in seeds for first in axes]
            box = max(
                grown, key=lambda each: ((space.inside(each) & wanted).bit_count(), space.inside(each).bit_count())
            )
        box = _simplified(space, box, own, allowed, fits)
        yield box
        wanted &= ~space.inside(box)


def condition(space: Space, box: Box) -> dict[str, tuple[str | None, ...]]:
    """The values that a box has on each axis that bounds it."""
    bounding = ((scale, values) for scale, values in zip(space.scales, box, strict=True))
    return {
        scale.axis: tuple(scale.values[value] for value in sorted(values))
        for scale, values in bounding
        if len(values) < len(scale.values)
    }


def _tight(space: Space, cells: Cells) -> Box:
    return tuple(space.values(axis, cells) for axis in range(len(space.scales)))


def _with(box: Box, axis: int, values: frozenset[int]) -> Box:
    return (*box[:axis], values, *box[axis + 1 :])


def _freed(space: Space, box: Box, axis: int) -> Box:
    return _with(box, axis, frozenset(range(len(space.scales[axis].values))))


def _grown(space: Space, box: Box, axes: list[int], own: Cells, fits: Fits) -> Box:
    """The box with every further value that adds only `own` cells. Twice, as one value can make another possible."""
    for axis in axes * 2:
        line = space.inside(_freed(space, box, axis))
        more = space.values(axis, line) - space.values(axis, line & ~own)
        more = frozenset(value for value in more if fits(_with(box, axis, frozenset([value]))))
        box = _with(box, axis, box[axis] | more)
    return box


def _simplified(space: Space, box: Box, own: Cells, allowed: Cells, fits: Fits) -> Box:
    """The box with no condition that it can do without. Those that exclude the fewest values go first."""
    axes = sorted(range(len(box)), key=lambda axis: len(space.scales[axis].values) - len(box[axis]))
    for within in (own, allowed):
        for axis in axes:
            freed = _freed(space, box, axis)
            if not space.inside(freed) & ~space.inside(box) & ~within and fits(freed):
                box = freed
    return box
