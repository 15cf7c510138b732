"""`cudamatrix publish`: puts results where others see them."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli import options
from orchestrator.cli.output import make_console, print_json
from orchestrator.errors import InputError


def publish(
    run: options.RunName = None,
    readme: Annotated[Path | None, typer.Option("--readme", metavar="FILE", help="Rewrite its marked block.")] = None,
    site: Annotated[Path | None, typer.Option("--site", metavar="DIR", help="Write a static site here.")] = None,
    branch: Annotated[str | None, typer.Option("--branch", metavar="NAME", help="Commit the site to it.")] = None,
    push: Annotated[bool, typer.Option("--push", help="Push that branch.")] = False,
    logs: Annotated[bool, typer.Option("--logs", help="Publish whole logs too.")] = False,
    rows: options.Rows = None,
    columns: options.Columns = None,
    results: options.ResultsFolder = options.DEFAULT_RESULTS,
    as_json: options.Json = False,
) -> None:
    """Put results in a README, a static site or a branch."""
    from orchestrator.publishing.branch import Branch
    from orchestrator.publishing.ownership import write_folder
    from orchestrator.publishing.readme import table_for, update_readme
    from orchestrator.publishing.selection import select
    from orchestrator.publishing.site import Site
    from orchestrator.reports.terminal import plain

    if not (readme or site or branch):
        raise InputError("Nowhere to publish. Give --readme FILE, --site DIR or --branch NAME.")
    if push and not branch:
        raise InputError("--push needs --branch NAME.")
    if site and site.exists() and not site.is_dir():
        raise InputError(f"--site: {site} is not a folder. Name one.")
    target = Branch(branch, Path.cwd()) if branch else None
    chosen = select(results, run, options.axes(rows), options.axes(columns))
    table = table_for(readme, chosen, is_named=run is not None) if readme else ""
    files = partial(Site, chosen=chosen, logs=logs)
    changed = {}
    if site:
        changed[str(site)] = write_folder(site, files)
    if readme:
        changed[str(readme)] = update_readme(readme, table)
    if target:
        changed[f"branch {branch}"] = target.publish(files, f"Publish {chosen.title}", push=push)
    console = make_console(as_json=as_json)
    states = [f"{name}: {'updated' if did else 'up to date'}" for name, did in changed.items()]
    for line in (*dict.fromkeys(chosen.warnings), *states):
        console.print(plain(line), soft_wrap=True)
    if as_json:
        print_json({"runs": [each.id for each in chosen.runs], "changed": changed, "pushed": push})
