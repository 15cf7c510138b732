"""The `plan` command."""

from typing import TYPE_CHECKING

from orchestrator.cli import options
from orchestrator.cli.output import print_json, print_text

if TYPE_CHECKING:
    from orchestrator.catalog.model import Catalog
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
    compilers = planner.chosen_compilers([job for job in jobs if not job.requested["clang"]])
    doubts = check_axes_are_used_offline(matrix, options.DEFAULT_RESULTS)
    # A large matrix has few different recipes.
    by_recipe = {id(job.recipe): job for job in jobs}
    shown = {key: _resolved(planner.catalog, job, compilers.get(job.cell.id)) for key, job in by_recipe.items()}
    if as_json:
        print_json({"matrix": matrix.name, "cells": [_document(job, shown[id(job.recipe)], doubts) for job in jobs]})
        return
    for job in jobs:
        resolved = ", ".join(f"{name} {value}" for name, value in shown[id(job.recipe)].items())
        print_text(printable(f"{job.cell.label}: " + (f"skipped, {job.skip}" if job.skip else resolved)))
        for warning in job.warnings:
            print_text(printable(f"  warning: {warning}"))
    for doubt in doubts:
        print_text(printable(f"warning: {doubt}"))
    skipped = sum(bool(job.skip) for job in jobs)
    print_text(printable(f"{matrix.name}: {len(jobs) - skipped} to run, {skipped} impossible"))


def _document(job: "Job", resolved: dict[str, str], doubts: list[str]) -> dict[str, object]:
    warnings = [*job.warnings, *doubts]
    return {"id": job.cell.id, "axes": job.cell.axes, "skip": job.skip, "warnings": warnings, "resolved": resolved}


def _resolved(catalog: "Catalog", job: "Job", chosen_gcc: str | None) -> dict[str, str]:
    from orchestrator.axes.base import Resolution
    from orchestrator.axes.registry import AXES

    conda = job.recipe.toolchain.extra if job.recipe.toolchain else ()
    cell = Resolution(catalog, job.requested, job.recipe.stack, conda)
    found = {name: value for axis in AXES.values() for name, value in axis.planned(cell).items()}
    target = found.pop("sm")  # it goes after all that is installed
    found["gcc"] = found["gcc"] or chosen_gcc
    found |= {"conda": " ".join(conda), "pip": " ".join(job.recipe.pip), "sm": target}
    return {name: str(value) for name, value in found.items() if value}
