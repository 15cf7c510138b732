"""The answer of `explore` in words, the same in every format. They always say which cells ran."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

import yaml

from orchestrator.reports.wording import only_builds, shortened
from orchestrator.store.explorations import Exploration, KnownEntry, Range, Scale
from orchestrator.store.records import Run
from orchestrator.support.text import counted

_MAX_WORKING = 4  # ranges in words, for each result


class Ranges:
    """What a run of `explore` says. For any other run, every part is empty."""

    def __init__(self, run: Run) -> None:
        self._run, self._found = run, run.exploration or Exploration()
        self._scales = {scale.axis: scale for scale in self._found.scales}

    @property
    def sentences(self) -> list[tuple[str, Range | None]]:
        """Where it works, where it fails, and how much of that was seen. A failure comes with its range."""
        said: list[tuple[str, Range | None]] = []
        passes = "builds" if only_builds(self._run) else "passes"
        unseen = "" if self._run.completes else " (with no kernel seen to run)"
        for status, opening in {"pass": f"It {passes}", "built": f"It builds{unseen}"}.items():
            said += [(f"{opening} {where}.", None) for where in self._alternatives(status)]
        said += [(self._failure(each), each) for each in self._with("fail")]
        said += [(f"There is no verdict {where}.", None) for where in self._alternatives("no verdict")]
        return said + [(text, None) for text in self._basis()]

    @property
    def requirements(self) -> list[str]:
        """A line of specifiers for each range that works. What they cannot express follows as a comment."""
        lines = []
        for each in self._with("pass") + self._with("built"):
            specified = {re.split("[=>]", requirement)[0] for requirement in each.requirements}
            rest = {axis: had for axis, had in each.when.items() if axis not in specified}
            notes = [f"with {self._condition(rest)}"] if rest else []
            for scale in (self._scales[axis] for axis in each.when if axis in specified):
                if variants := [value for value in scale.others if value not in (None, *each.when[scale.axis])]:
                    notes.append(f"not with {_values(scale, variants, is_open=False)}")
            notes += ["only built"] if each.status == "built" and self._with("pass") else []
            if each.requirements:
                lines.append("  ".join([*each.requirements, *([f"# {'; '.join(notes)}"] if notes else [])]))
        return lines

    @property
    def known_failures(self) -> list[str]:
        """The lines to paste into the matrix file."""
        lines = [line for entry in self._found.known_failures for line in _entry(entry)]
        if any(None in values for each in self._with("fail") for values in each.when.values()):
            lines.append("  # No entry can name the failing cells that lack an axis.")
        return ["known_failures:", *lines] if self._found.known_failures else []

    @property
    def unexpected(self) -> str:
        """Why the exit code is 1, where no cell that ran shows it."""
        if not self._found.unlisted or any(cell.status == "fail" and not cell.as_expected for cell in self._run.cells):
            return ""
        return f"known_failures does not cover {counted(self._found.unlisted, 'inferred failure')}."

    @property
    def offers(self) -> dict[str, tuple[list[str], str]]:
        """The texts to paste, by their titles. Each with its language."""
        several = ", one line for each range" if len(self.requirements) > 1 else ""
        found = {
            f"As requirement specifiers{several}": (self.requirements, ""),
            "As entries for the matrix file": (self.known_failures, "yaml"),
        }
        return {title: offer for title, offer in found.items() if offer[0]}

    def _with(self, status: str) -> list[Range]:
        return [each for each in self._found.ranges if each.status == status]

    def _alternatives(self, status: str) -> Iterator[str]:
        found = self._with(status)
        if len(found) == len(self._found.ranges) > 1 and not (self._found.unknown or self._run.only):
            yield "in every possible cell"  # only the gaps that `exclude` and `include` leave divide them
        elif found:
            places = [self._where(each) for each in found[:_MAX_WORKING]]
            yield "; or ".join(places + (["in smaller ranges"] if len(found) > _MAX_WORKING else []))

    def _failure(self, found: Range) -> str:
        kind = f" ({found.cause.category.value})" if found.cause else ""
        counts = f"{counted(found.ran, 'cell')} that ran" + (
            f", and {found.inferred} inferred" if found.inferred else ""
        )
        where = "in all other cells" if found.hidden and not found.when else self._where(found)
        opening = "Where no failure above comes first, it" if found.hidden and found.when else "It"
        return f"{opening} fails at {found.stage}{kind} {where}: {counts}."

    def _where(self, found: Range) -> str:
        return (
            f"with {self._condition(found.when, is_open=found.status == 'fail')}"
            if found.when
            else "in every possible cell"
        )

    def _condition(self, when: dict[str, tuple[str | None, ...]], *, is_open: bool = False) -> str:
        parts = [_values(self._scales[axis], values, is_open=is_open) for axis, values in when.items()]
        return (", and " if any(" or " in part for part in parts[:-1]) else " and ").join(parts)

    def _basis(self) -> Iterator[str]:
        found, ran = self._found, len(self._run.cells)
        if not found.possible:
            return
        inferred = found.possible - found.unknown - ran
        text = f"{ran} of {counted(found.possible, 'possible cell')} ran, and the table has only those."
        text += f" {inferred} more {'is' if inferred == 1 else 'are'} inferred from them." if inferred else ""
        if found.unknown:
            why = f", as the budget of {counted(found.builds, 'build')} is spent" if found.is_out_of_budget else ""
            text += f" {found.unknown} {'is' if found.unknown == 1 else 'are'} unknown{why}."
        if found.impossible:
            text += f" No range speaks for the {counted(found.impossible, 'impossible cell')}."
        yield text
        if self.unexpected:
            yield self.unexpected
        if self._run.completes:
            yield "The smoke steps ran later. Nothing is inferred from them, and the ranges do not show them."
        if inferred and not found.thorough and sum(len(scale.values) > 1 for scale in found.scales) > 1:
            pairs = ", or of ".join(" and ".join(pair) for pair in found.pairs_left_out[:_MAX_WORKING])
            more = ", and so on" if len(found.pairs_left_out) > _MAX_WORKING else ""
            axes = pairs + more or "three axes"
            yield f"A fault that needs particular values of {axes} at once may have been missed."


def _values(scale: Scale, values: Sequence[str | None], *, is_open: bool) -> str:
    """Such as "torch 2.4 to 2.7 or nightly". With `is_open`, an end of the axis is left unsaid: "gcc from 13 on"."""
    parts, listed = [], scale.listed or scale.versions
    for is_inside, group in groupby(listed, values.__contains__):
        first, *rest = group
        if not is_inside:
            continue
        if not rest:
            parts.append(first)
        elif is_open and (first == listed[0]) != (rest[-1] == listed[-1]):
            parts.append(f"up to {rest[-1]}" if first == listed[0] else f"from {first} on")
        else:
            parts.append(f"{first} {'or' if len(rest) == 1 else 'to'} {rest[-1]}")
    parts += [shortened(value) for value in values if value is not None and value not in listed]
    named = [f"{scale.axis} {' or '.join(parts)}"] if parts else []
    return " or ".join(named + ([f"no {scale.axis}"] if None in values else []))


def _entry(entry: KnownEntry) -> Iterator[str]:
    when = (f"{_scalar(axis)}: [{', '.join(map(_scalar, values))}]" for axis, values in entry.when.items())
    yield f"  - when: {{{', '.join(when)}}}"
    if entry.stage:
        yield f"    stage: {entry.stage}"
    if entry.log_contains:
        yield f"    log_contains: {_scalar(entry.log_contains)}"


def _scalar(text: str) -> str:
    """A matrix file reads every value as text, so 3.10 needs no quotes."""
    if re.fullmatch(r"\w[\w.+-]*", text, re.ASCII) and text.lower() != "null":
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=len(text) * 10 + 10).strip()
