from typing import TYPE_CHECKING

from orchestrator.cli import options
from orchestrator.cli.output import print_json, print_text

if TYPE_CHECKING:
    from orchestrator.execution.plan import Job


def plan(file: options.MatrixFile, only: options.Only = None, as_json: options.Json = False) -> None:
    """List the cells and what each resolves to. Needs no engine and no network."""
    from orchestrator.execution.axis_usage import check_axes_are_used_offline
    from orchestrator.execution.plan import Planner
    from orchestrator.matrix.load import load_matrix
    from orchestrator.support.text import printable

    matrix = load_matrix(file, only or ())
    planner = Planner(matrix)
    jobs = planner.jobs()
    compilers = planner.chosen_compilers(jobs)
    doubts = check_axes_are_used_offline(matrix, options.DEFAULT_RESULTS)
    if as_json:
        print_json({"matrix": matrix.name, "cells": [_document(job, compilers, doubts) for job in jobs]})
        return
    for job in jobs:
        resolved = ", ".join(f"{name} {value}" for name, value in _resolved(job, compilers).items())
        print_text(printable(f"{job.cell.label}: " + (f"skipped, {job.skip}" if job.skip else resolved)))
        for warning in job.warnings:
            print_text(printable(f"  warning: {warning}"))
    for doubt in doubts:
        print_text(printable(f"warning: {doubt}"))
    skipped = sum(bool(job.skip) for job in jobs)
    print_text(printable(f"{matrix.name}: {len(jobs) - skipped} to run, {skipped} impossible"))


def _document(job: "Job", compilers: dict[str, str], doubts: list[str]) -> dict[str, object]:
    cell, warnings, resolved = job.cell, [*job.warnings, *doubts], _resolved(job, compilers)
    return {"id": cell.id, "axes": cell.axes, "skip": job.skip, "warnings": warnings, "resolved": resolved}


def _resolved(job: "Job", compilers: dict[str, str]) -> dict[str, str]:
    recipe, tools, stack = job.recipe, job.recipe.toolchain, job.recipe.stack
    base, torch, tensorrt = stack.base, stack.torch, stack.tensorrt
    found = {
        "base": recipe.image or ("from the template" if job.requested.own_base else "conda-forge" * recipe.has_base),
        "system": base.system,
        "l4t": base.l4t,
        "cuda": base.cuda,
        "gcc": (tools and tools.gcc) or compilers.get(job.cell.id),
        "python": tools and tools.python,
        "torch": torch and torch.description,
        "tensorrt": tensorrt and tensorrt.description,
        "apex": recipe.apex and recipe.apex.ref,
        "conda": tools and " ".join(tools.extra),
        "pip": " ".join(recipe.pip),
        "sm": job.requested.sm,
    }
    return {name: str(value) for name, value in found.items() if value}
