"""Applies every rule to a cell, and finds the nearest combination that works for one that is impossible."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from orchestrator.catalog.compilers import check_toolkit
from orchestrator.catalog.images import choose_base, parse_image
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.stack import Notes, Requested, Stack
from orchestrator.catalog.tensorrt import choose_tensorrt
from orchestrator.catalog.torch import check_apex, choose_torch
from orchestrator.catalog.versions import Sm, parts, series


def resolve_stack(catalog: Catalog, wish: Requested) -> Stack:
    stack, notes = _apply_rules(catalog, wish)
    if not notes.obstacles:
        return stack
    reason, axes = notes.obstacles[0]
    changes = [change for axis in axes if (change := _nearest(catalog, wish, axis, notes))]
    remedy = f" Use {' or '.join(changes)}, or --force to try anyway." if changes else ""
    others = "".join(f" Also, {other}" for other, _ in notes.obstacles[1:])
    return replace(stack, skip=reason + remedy + others)


def _apply_rules(catalog: Catalog, wish: Requested) -> tuple[Stack, Notes]:
    notes = Notes()
    base = choose_base(catalog, wish, notes)
    torch = choose_torch(catalog, wish, base, notes)
    if torch and torch.cuda != "cpu" and not (base.cuda or base.image or wish.own_base):
        # The cell names no toolkit, so it gets the one that its torch was built with.
        implied = Notes()
        candidate = choose_base(catalog, replace(wish, cuda=torch.cuda), implied)
        if candidate.cuda and not implied.obstacles:
            base = candidate
        else:
            notes.warn("the cell has no nvcc. " + "".join(reason for reason, _ in implied.obstacles))
    check_toolkit(catalog, wish, base, notes)
    check_apex(catalog, wish, base, torch, notes)
    tensorrt = choose_tensorrt(catalog, wish, base, notes)
    return Stack(base, torch, tensorrt, warnings=tuple(dict.fromkeys(map(str.strip, notes.warnings)))), notes


def _nearest(catalog: Catalog, wish: Requested, axis: str, notes: Notes) -> str | None:
    """A change to one axis that removes the first obstacle, and adds neither another nor a doubt."""
    remaining = {reason for reason, _ in notes.obstacles[1:]}
    for name, value in _neighbours(catalog, wish, axis):
        change: dict[str, Any] = {name: value}
        _, after = _apply_rules(catalog, replace(wish, **change))
        if {reason for reason, _ in after.obstacles} <= remaining and after.doubts <= notes.doubts:
            return f"{name} {value}"
    return None


def _neighbours(catalog: Catalog, wish: Requested, axis: str) -> Iterator[tuple[str, object]]:
    if axis == "cuda" and not wish.cuda:
        if wish.image and (tag := parse_image(wish.image)).cuda and not tag.for_jetson:
            for cuda in _by_distance(list(catalog.cuda), str(tag.cuda)):
                if image := catalog.cuda[cuda].image:
                    yield "image", f"nvidia/cuda:{image}"
        return
    if not (current := getattr(wish, axis)) or (axis == "torch" and wish.torch_url):
        return
    listed = {
        "cuda": list(catalog.cuda),
        "gcc": [str(gcc) for gcc in range(4, 20)],
        "jetpack": list(catalog.jetpack),
        "python": list({python for row in catalog.torch.values() for python in row.python}),
        "sm": list(catalog.sm),
        "tensorrt": list({series(version) for version in catalog.tensorrt}),
        "torch": [row.last for row in catalog.torch.values() if row.last],
    }
    for value in _by_distance(listed[axis], str(current)):
        yield axis, Sm.parse(value) if axis == "sm" else value


def _by_distance(values: list[str], current: str) -> list[str]:
    ordered = sorted({*values, current}, key=lambda value: (parts(value), value))
    here = ordered.index(current)
    return [value for _, value in sorted(enumerate(ordered), key=lambda pair: abs(pair[0] - here))[1:]]
