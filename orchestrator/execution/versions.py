"""Reads, inside a cell, which versions are really there."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from orchestrator.catalog.model import Catalog
from orchestrator.catalog.tensorrt import is_same_tensorrt
from orchestrator.catalog.versions import Sm, is_within, major, parts, series
from orchestrator.errors import Category
from orchestrator.execution.plan import Job
from orchestrator.execution.verdict import Verdict, make_diagnosis
from orchestrator.matrix.model import variable_name
from orchestrator.runtimes.base import Workspace
from orchestrator.support.activity import Activity, BoundedBuffer


@dataclass(frozen=True)
class DetectedVersions:
    """`compilers` are the versions of GCC that have signed what the build made. `hits` of `calls` were cached."""

    versions: dict[str, str] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    compilers: tuple[str, ...] = ()
    calls: int = 0
    hits: int = 0
    failed: tuple[str, ...] = ()


def read_versions(workspace: Workspace, variables: dict[str, str], activity: Activity) -> DetectedVersions:
    said = BoundedBuffer()
    workspace.run(
        _script(), variables | {"calls": f"{workspace.paths.wrapper}/calls"}, 300, replace(activity, write=said.extend)
    )
    text = said.decode(errors="replace")

    def lines(pattern: str) -> list[re.Match[str]]:
        return list(re.finditer(f"^{pattern}$", text, re.MULTILINE))

    versions: dict[str, str] = {}
    for match in lines(r"nvcc .*release (\d+\.\d+), V(\S+)"):
        versions |= {"cuda": match[1], "nvcc": match[2]}
    for match in lines(r"compiler (\d+ \d+ \d+)?.*?(\d+ \d+ \d+)"):
        versions["clang" if match[1] else "gcc"] = (match[1] or match[2]).replace(" ", ".")
    for match in lines(r"python (\S+)"):
        versions["python"] = match[1]
    for match in lines(r"torch (\S+) (\S+)"):
        versions["torch"] = match[1]
        versions |= {} if match[2] == "unknown" else {"torch_cuda": series(match[2]) if parts(match[2]) else match[2]}
    for match in lines(r"tensorrt (\d+(?: \d+)*).*"):
        versions["tensorrt"] = match[1].replace(" ", ".")

    packages = {match[1].lower().replace("_", "-"): match[2] for match in lines(r"package (\S+) (\S+)")}
    packages |= {match[1]: match[2] for match in lines(r"system .i +(\S+) (\S+)")}
    if "torch" in packages:
        versions.setdefault("torch", packages["torch"])
    default = versions.get("gcc", "")
    installed = {match[1] for match in lines(r"installed (\d[\d.]*)")}
    used: set[str] = set()
    signed: dict[str, set[str]] = {}
    for match in lines(r"signed (.+):GCC: .* (\d[\d.]*)"):
        signed.setdefault(match[1], set()).add(match[2])
    for file, marks in signed.items():
        # A library may be a download, and also bears the marks of what was linked into it.
        used |= {default} if default in marks else marks if file.endswith(".o") else marks & installed
    compilers = tuple(sorted(used, key=parts))
    if default and (others := [each for each in compilers if each != default]):
        versions["gcc"] = others[-1]
    failed = tuple(sorted({match[1] for match in lines(r"failed (.+)")}))
    calls, hits = (sum(int(match[1]) for match in lines(rf"{name} (\d+)")) for name in ("calls", "hits"))
    return DetectedVersions(versions, dict(sorted(packages.items())), compilers, calls, hits, failed)


@cache
def _script() -> str:
    return Path(__file__).with_name("probe.sh").read_text(encoding="utf-8")


# MERGED A cell gets a verdict only if it really had what its axes say.
_HINT = "A step or a dependency may have replaced it: pin it, or pass pip `--no-deps`. Else mend the image or template."


def verify_versions(
    verdict: Verdict,
    stage: str,
    catalog: Catalog,
    job: Job,
    found: DetectedVersions,
    commands: Sequence[str],
    target: Sm,
) -> Verdict:
    """The verdict, or an `error` in its place. `stage` is the last step that ran."""
    if verdict.status == "error":
        return verdict
    if differences := list(_differences(catalog, job, found, commands)):
        category = Category.CUDA_MISMATCH if "CUDA" in differences[0] else Category.DEPENDENCY
        return Verdict("error", stage, make_diagnosis(category, "The cell " + ", and ".join(differences) + ".", _HINT))
    cause, cuda = verdict.diagnosis, found.versions.get("cuda")
    ours = cause and cause.category is Category.UNSUPPORTED_ARCH and not job.requested.sm
    if cause and ours and cuda and _names(cause.line, target) and catalog.cannot_target(cuda, target):
        line = f"cudamatrix chose sm {target}, which the cell's nvcc {cuda} lacks."
        return Verdict("error", stage, make_diagnosis(Category.UNSUPPORTED_ARCH, line, "Add the `sm` axis."))
    return verdict


def _differences(catalog: Catalog, job: Job, found: DetectedVersions, commands: Sequence[str]) -> Iterator[str]:
    wish, stack, versions = job.requested, job.recipe.stack, found.versions
    for axis, name in (("cuda", "CUDA"), ("gcc", "GCC"), ("python", "Python"), ("torch", "torch")):
        wanted, actual = getattr(wish, axis), versions.get(axis)
        # A template may install several, and leave the choice to the steps.
        chosen_later = axis in wish.provided and any(variable_name(axis) in command for command in commands)
        if axis == "gcc" and wanted and found.compilers:
            yield from (_says(name, wanted, each) for each in found.compilers if not is_within(each, wanted))
        elif wanted and not chosen_later and not (actual and is_within(actual, wanted)):
            yield _says(name, wanted, actual)

    implied = stack.base.cuda if stack.base.image and not wish.cuda and not job.found_cuda else None
    if implied and versions.get("cuda", implied) != implied and not (job.recipe.context or stack.base.is_guess):
        yield _says("CUDA", implied, versions["cuda"])

    tensorrt = versions.get("tensorrt")
    is_jetpack = wish.jetpack and not stack.base.is_guess
    jetpack = catalog.jetpack[stack.base.jetpack].tensorrt if is_jetpack and stack.base.jetpack else None
    if (wanted := wish.tensorrt or (tensorrt and jetpack)) and not (tensorrt and is_same_tensorrt(tensorrt, wanted)):
        yield _says("TensorRT", wanted, tensorrt)

    if stack.torch and (actual := versions.get("torch_cuda")) and is_within(versions["torch"], str(wish.torch)):
        if wish.torch_cuda and actual != wish.torch_cuda:
            yield _says("torch for CUDA", wish.torch_cuda, actual)
        elif not (wish.torch_cuda or wish.torch_url) and not _suits(actual, versions.get("cuda")):
            yield _says("torch for CUDA", versions.get("cuda") or str(stack.torch.cuda), actual)


def _suits(torch_cuda: str, nvcc: str | None) -> bool:
    return bool(parts(torch_cuda)) and (not nvcc or major(torch_cuda) == major(nvcc))


def _names(line: str, target: Sm) -> bool:
    return f"_{target.digits}" in line or str(target) in line


def _says(name: str, wanted: str, actual: str | None) -> str:
    return f"asks for {name} {wanted} but has {actual or 'none'}"
