"""Walks a history. A value that `parents` lacks is older than the search."""

from collections.abc import Collection, Mapping

Parents = Mapping[str, tuple[str, ...]]


def ancestry(parents: Parents, tip: str, known: Collection[str] = ()) -> list[str]:
    """The tip and its ancestors, less those that are `known`. Each comes after its parents."""
    ordered: list[str] = []
    seen: set[str] = set()
    stack = [(tip, False)]
    while stack:
        value, is_done = stack.pop()
        if is_done:
            ordered.append(value)
        elif value in parents and value not in seen and value not in known:
            seen.add(value)
            stack += [(value, True), *((parent, False) for parent in reversed(parents[value]))]
    return ordered


def descendants(parents: Parents, base: str, tip: str) -> list[str]:
    """The values up to the tip that descend from the base. Each comes after its parents."""
    found = {base: None}
    for value in ancestry(parents, tip):
        if any(parent in found for parent in parents[value]):
            found[value] = None
    return list(found)[1:]


def main_line(parents: Parents, base: str, tip: str) -> list[str]:
    """From the base to the tip, by first parents wherever those lead to the base."""
    reached = {base, *descendants(parents, base, tip)}
    line = [tip]
    while line[-1] != base:
        line.append(next(parent for parent in parents[line[-1]] if parent in reached))
    return line[::-1]


def branch(parents: Parents, tip: str, known: Collection[str]) -> list[str]:
    """From where it forked, or from its own root, to the tip."""
    line = [tip]
    while line[-1] not in known and parents.get(line[-1]):
        line.append(parents[line[-1]][0])
    return line[::-1]
