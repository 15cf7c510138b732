"""The page on which a visitor chooses a wheel."""

import posixpath
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from rich.filesize import decimal

from orchestrator.catalog.versions import parts, series
from orchestrator.publishing.ownership import file_name
from orchestrator.publishing.wheels.choice import FOLDER
from orchestrator.publishing.wheels.install import Command, pip_command, uv_command
from orchestrator.publishing.wheels.record import Evidence, Wheel
from orchestrator.reports import wording
from orchestrator.reports.html import render_page

_ALWAYS_SHOWN = ("torch", "CUDA", "Python")


@dataclass(frozen=True)
class _Word:
    """A part of a command. With `href`, it is a wheel, whose address the page's script can put in its place."""

    text: str
    href: str = ""


@dataclass(frozen=True)
class _Card:
    """All that the page says of one wheel. Links are relative to the page."""

    wheel: Wheel
    choices: dict[str, str]
    verdict: tuple[str, str, str]  # the look, the sign and the words
    seen: str
    commands: dict[str, list[_Word]]
    downloads: dict[str, str]
    facts: dict[str, str | None]
    audit: dict[str, str]
    report: str
    index: str


def wheels_page(wheels: Sequence[Wheel], url: str) -> str:
    """`url` is the site's address, if that is known."""
    served = {wheel.file: wheel for wheel in wheels if not wheel.yanked}
    cards = [_card(wheel, served, url) for wheel in served.values()]
    cards.sort(key=lambda card: [_order(card.choices.get(name, "")) for name in _ALWAYS_SHOWN], reverse=True)
    cards.sort(key=lambda card: card.wheel.version, reverse=True)
    cards.sort(key=lambda card: card.wheel.project)
    names = dict.fromkeys([*_ALWAYS_SHOWN, *(name for card in cards for name in card.choices)])
    values = {name: {card.choices.get(name, "") for card in cards} for name in names}
    if all(card.choices.get("nvcc") in (None, card.choices.get("CUDA")) for card in cards):
        values.pop("nvcc", None)
    filters = {
        name: sorted(found, key=_order, reverse=True)
        for name, found in values.items()
        if len(found) > 1 or (name in _ALWAYS_SHOWN and any(found))
    }
    return render_page(
        "wheels",
        scripts=("copy.js", "wheels.js"),
        title=", ".join(dict.fromkeys(card.wheel.project for card in cards)),
        cards=cards,
        filters=filters,
        yanked=[wheel for wheel in wheels if wheel.yanked],
        base=url and f"{url}/{FOLDER}/",
    )


def _card(wheel: Wheel, served: dict[str, Wheel], url: str) -> _Card:
    evidence, cell = wheel.evidence, wheel.evidence.cell
    together = [wheel, *{served[file].project: served[file] for file in wheel.beside if file in served}.values()]
    commands = {"pip": pip_command(together), "uv": uv_command(together)}
    driver = f" (driver {cell.versions['driver']})" if "driver" in cell.versions else ""
    facts = {
        "GPU": f"{cell.gpu}{driver}" if cell.gpu else "none was used",
        **wording.evidence(cell),
        "steps passed": ", ".join(filter(cell.passed, evidence.steps)),
        "source": evidence.source,
        "commit": cell.commit,
        "release": cell.release,
        "patches": wording.patch_names(cell),
        "date": wording.moment(evidence.date),
        **{name: version for name, version in cell.versions.items() if name != "driver"},
    }
    return _Card(
        wheel,
        _choices(wheel),
        *_verdict(evidence),
        commands={tool: _words(command, url) for tool, command in commands.items()},
        downloads={f"{each.name} ({decimal(each.size)})": _href(each.file) for each in together},
        facts=facts,
        audit={"glibc": audit.glibc or ""} if (audit := wheel.artifact.audit) else {},
        report=f"../runs/{file_name(evidence.run)}/index.html#{quote(cell.id)}",
        index=f"{_href(wheel.index)}/",
    )


def _choices(wheel: Wheel) -> dict[str, str]:
    """What a visitor may choose a wheel by."""
    rest, python = dict(wheel.variant), wheel.evidence.cell.versions.get("python", "")
    torch, toolkit = rest.pop("torch", ""), rest.pop("cuda", "")
    first = {
        "torch": torch.partition("+")[0],
        "CUDA": rest.pop("torch_cuda", toolkit),
        "Python": rest.pop("python", python and series(python) + ("t" if python.endswith("t") else "")),
        "nvcc": toolkit,
        "package": wheel.project,
        "version": str(wheel.version),
        "platform": wheel.name.removesuffix(".whl").rpartition("-")[2],
        "matrix": wheel.evidence.matrix,
    }
    own = {f"{axis} axis" if axis in first else axis: wording.shortened(value) for axis, value in rest.items()}
    return {name: value for name, value in (first | own).items() if value}


def _verdict(evidence: Evidence) -> tuple[tuple[str, str, str], str]:
    """A wheel's mark, and a sentence. Only one whose cell launched a kernel looks like a pass."""
    cell = evidence.cell
    if cell.status == "built":
        return ("built", "\u25cb", "only built"), f"No kernel of it was seen to run: {cell.reason or 'none was tried'}."
    if not (cell.kernels and cell.kernels.launched):
        why = "no launch was recorded" if "smoke" in evidence.steps else "its matrix has no smoke step"
        return ("skip", "\u2013", "no kernel run"), f"Its steps passed, but no kernel was seen to run: {why}."
    gpu, counts = cell.gpu or "a GPU", ", ".join(wording.launch_counts(cell))
    if cell.device_code and cell.device_code.kernels and not cell.kernels.own:
        return ("skip", "\u2013", "own kernels not run"), f"The smoke test on {gpu} ran only other kernels: {counts}."
    return ("pass", "\u2713", "ran on a GPU"), f"With this file installed, the smoke test passed on {gpu}: {counts}."


def _words(command: Command, url: str) -> list[_Word]:
    """A command as the page has it. Where the site's address is not known, a wheel is a file that was downloaded."""
    words = []
    for part in command:
        if isinstance(part, str):
            words.append(_Word(part))
        else:
            href = f"{_href(part.file)}#sha256={part.sha256}"
            words.append(_Word(shlex.quote(f"{url}/{FOLDER}/{href}" if url else f"./{part.name}"), href))
    return words


def _href(file: str) -> str:
    return quote(posixpath.relpath(file, FOLDER))


def _order(value: str) -> tuple[tuple[int, ...], str]:
    return parts(value), value
