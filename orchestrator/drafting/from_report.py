"""A matrix that starts from the cell of whoever wrote a bug report."""

import re
from dataclasses import replace
from pathlib import Path

from orchestrator.catalog.load import load_catalog
from orchestrator.drafting.cells import cuda_of, neighbours, repairs, reporters_cell, with_some_torch
from orchestrator.drafting.checking import obstacle
from orchestrator.drafting.facts import read_facts
from orchestrator.drafting.model import Axes, Cell, Draft, Source, Steps, Value
from orchestrator.drafting.project import Project, read_project
from orchestrator.drafting.prose import Commit, read_command, read_commits, read_repository
from orchestrator.errors import InputError
from orchestrator.support.text import TERMINAL_CODE

_LONGEST_LINE = 1000
_MOST_COMMITS = 4
_VERDICTS = {True: "reported to work", False: "reported broken", None: "the report does not say whether it works"}
# A name that cannot resolve gives an `error`, so a forgotten placeholder is never a verdict.
_NO_SOURCE = Value("https://example.invalid/FILL-IN.git", "FILL IN the repository, which the report does not name")
_ANY_BUILD = (
    "if [ -f setup.py ] || [ -f pyproject.toml ]; then python3 -m pip install --verbose --no-build-isolation .; "
    'elif [ -f CMakeLists.txt ]; then cmake -S . -B build && cmake --build build; else make -j"$MAX_JOBS"; fi'
)


def draft_from_report(report: str, folder: Path) -> Draft:
    marked = _as_lines(report)
    text = re.sub(r"[`*]", "", marked)
    catalog = load_catalog()
    facts = read_facts(text, catalog)
    if not (axes := reporters_cell(facts, catalog)):
        raise InputError(
            "the report names no CUDA, torch, image or JetPack. Ask for the output of `nvcc --version` and of "
            "`python -m torch.utils.collect_env`, and add it."
        )
    project, commits = read_project(folder), read_commits(text)[:_MOST_COMMITS]
    name, source = _source(folder, project, read_repository(text), bool(commits))
    needs_torch = project.torch is not None if project else bool(re.search(r"-packages/torch/|import torch", text))
    draft = Draft(name, source, _steps(project, read_command(marked), axes, needs_torch or "torch" in axes))
    if needs_torch and "torch" not in axes and (cuda_of(axes) or "jetpack" in axes):
        limits = project and project.torch
        allowed = (other for other in with_some_torch(axes, catalog) if not limits or other["torch"].text in limits)
        axes = next((other for other in allowed if not obstacle(draft, other)), axes)
    remarks = ["Drafted from a bug report. Check each value that is marked as guessed."]
    if commits and source.kind != "git":
        named = ", ".join(f"{commit.hash} ({_VERDICTS[commit.works]})" for commit in commits)
        remarks.append(f"The folder is no git repository, so these commits are left out: {named}.")
        commits = []
    title = "The reporter's cell"
    if reason := obstacle(draft, axes):
        remarks.append(f"The reporter's own cell ({_label(axes)}) cannot run, which may be the whole bug: {reason}")
        title = "The nearest to the reporter's cell that can run"
        if not (axes := next((other for other in repairs(axes, catalog) if other and not obstacle(draft, other)), {})):
            raise InputError(f"the report's versions cannot work: {reason}")
    unused: Axes = {key: facts[key] for key in ("system", "gcc", "python", "tensorrt") if key in facts.keys() - axes}
    if unused:
        remarks.append(f"Also in the report, and no axis here: {_label(unused)}.")
    first, *others = [_commit(commit) for commit in commits] or [{}]
    if "commit" in first and commits[0].works:
        others, first = [first, *others], {"commit": Value("HEAD", "the report names only commits that work")}
    cells = [Cell(axes | first, title), *(Cell(axes | other, "The same at another commit") for other in others)]
    for remark, candidates in neighbours(axes, catalog):
        if near := next((other for other in candidates if not obstacle(draft, other)), None):
            cells.append(Cell(near | first, remark))
    return replace(draft, cells=tuple(cells), remarks=tuple(remarks))


def _as_lines(report: str) -> str:
    """Without colours, quotation marks of mail, unusual spaces, and the hints that an issue form hides."""
    report = re.sub(rf"\x00|{TERMINAL_CODE}|<!--.{{0,2000}}?-->", "", report, flags=re.S)
    lines = (line[:_LONGEST_LINE].lstrip("> ").rstrip() for line in report.splitlines())
    return re.sub(r"[\u00a0\u2009\u202f]", " ", "\n".join(lines)) + "\n"


def _source(folder: Path, project: Project | None, url: str | None, has_commits: bool) -> tuple[str, Source]:
    is_repository = (folder / ".git").exists()
    if project or is_repository:
        kind = "git" if is_repository and (has_commits or not project) else "path"
        return project.name if project else folder.resolve().name or "report", Source(kind, folder)
    if url:
        name = url.rstrip("/").rpartition("/")[2].removesuffix(".git")
        return name or "report", Source("git", Value(url, "named in the report; its code will run, so check it"))
    return "report", Source("git", _NO_SOURCE)


def _steps(project: Project | None, command: str | None, axes: Axes, uses_torch: bool) -> Steps:
    steps = project.steps if project else Steps([Value(_ANY_BUILD, "FILL IN: the report gives no build command")])
    if not project and uses_torch:
        steps.env["FORCE_CUDA"] = Value("1", "many torch extensions leave their kernels out when they see no GPU")
    if "cuda" not in axes:
        steps = replace(steps, libraries=[])
    if command:
        # The project's own check may look for what this command does not install.
        steps = replace(steps, build=[Value(command)], check=[], is_from_report=True)
        if "pip" in command and "--no-build-isolation" not in command and uses_torch:
            steps.env["PIP_NO_BUILD_ISOLATION"] = Value("0", "0 turns isolation off, so pip sees torch")
    elif "cuda" not in axes:
        steps = replace(steps, check=[step for step in steps.check if "importlib.metadata" not in step.text])
    if "cmake" in steps.build[0].text and not steps.conda:
        steps = replace(steps, conda=[Value("cmake", "the build may call it")])
    return steps


def _commit(commit: Commit) -> Axes:
    verdict = _VERDICTS[commit.works]
    return {"commit": Value(commit.hash, verdict) if commit.works is None else Value(commit.hash, note=verdict)}


def _label(axes: Axes) -> str:
    return " ".join(f"{name}={value.text}" for name, value in axes.items())
