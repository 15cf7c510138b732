"""The `plan` command."""

from orchestrator.cli import options
from orchestrator.cli.output import print_json, print_text


def plan(file: options.MatrixFile, only: options.Only = None, as_json: options.Json = False) -> None:
    """List the cells and what each resolves to. Needs no engine and no network."""
    from orchestrator.execution.axis_usage import check_axes_are_used_offline
    from orchestrator.execution.plan import Planner
    from orchestrator.matrix.load import load_matrix
    from orchestrator.support.text import printable

    matrix = load_matrix(file, only or ())
    planner = Planner(matrix)
    jobs = planner.jobs()
    described = zip(jobs, planner.describe(jobs), strict=True)
    doubts = check_axes_are_used_offline(matrix, options.DEFAULT_RESULTS)
    if as_json:
        cells = []
        for job, resolved in described:
            cell = {"id": job.cell.id, "axes": job.cell.axes, "skip": job.skip}
            cells.append(cell | {"warnings": [*job.warnings, *doubts], "resolved": resolved})
        print_json({"matrix": matrix.name, "cells": cells})
        return
    for job, resolved in described:
        summary = ", ".join(f"{name} {value}" for name, value in resolved.items())
        print_text(printable(f"{job.cell.label}: " + (f"skipped, {job.skip}" if job.skip else summary)))
        for warning in job.warnings:
            print_text(printable(f"  warning: {warning}"))
    for doubt in doubts:
        print_text(printable(f"warning: {doubt}"))
    skipped = sum(bool(job.skip) for job in jobs)
    print_text(printable(f"{matrix.name}: {len(jobs) - skipped} to run, {skipped} impossible"))
