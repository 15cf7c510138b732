from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli import layout, options
from orchestrator.cli.output import make_console, print_json
from orchestrator.errors import InputError


def publish(
    run: layout.RunName = None,
    readme: Annotated[Path | None, typer.Option("--readme", metavar="FILE", help="Rewrite its marked block.")] = None,
    site: Annotated[Path | None, typer.Option("--site", metavar="DIR", help="Write a static site here.")] = None,
    branch: Annotated[str | None, typer.Option("--branch", metavar="NAME", help="Commit the site to it.")] = None,
    push: Annotated[bool, typer.Option("--push", help="Push that branch.")] = False,
    logs: Annotated[bool, typer.Option("--logs", help="Publish whole logs too.")] = False,
    rows: layout.Rows = None,
    columns: layout.Columns = None,
    results: options.ResultsFolder = options.DEFAULT_RESULTS,
    as_json: options.Json = False,
) -> None:
    """Put results in a README, a static site or a branch."""
    from orchestrator.publishing.branch import Branch
    from orchestrator.publishing.readme import update_readme
    from orchestrator.publishing.selection import select
    from orchestrator.publishing.site import read_history, site_files, write_site
    from orchestrator.reports.markdown import markdown
    from orchestrator.reports.terminal import plain

    if not (readme or site or branch):
        raise InputError("Nowhere to publish. Give --readme FILE, --site DIR or --branch NAME.")
    if push and not branch:
        raise InputError("--push needs --branch NAME.")
    if site and site.exists() and not site.is_dir():
        raise InputError(f"--site: {site} is not a folder. Name one.")
    target = Branch(branch, Path.cwd()) if branch else None
    chosen = select(results, run, layout.axes(rows), layout.axes(columns))
    if readme and not chosen.reports:
        raise InputError("--readme takes a run's table, and there is only a bisect. Name a run.")

    def files(history: bytes | None) -> Iterator[tuple[str, bytes]]:
        return site_files(history, chosen.reports, chosen.bisects, chosen.results, logs=logs)

    changed = {}
    if site:
        try:
            changed[str(site)] = write_site(site, files(read_history(site)))
        except OSError as error:
            raise InputError(f"--site: cannot write {site} ({error.strerror}). Name another folder.") from None
    if readme:
        changed[str(readme)] = update_readme(readme, markdown(chosen.reports[-1]))
    if target:
        changed[f"branch {branch}"] = target.publish(files, f"Publish {chosen.title}\n", push=push)
    console = make_console(as_json=as_json)
    for line in (
        *chosen.warnings,
        *(f"{place}: {'updated' if did else 'up to date'}" for place, did in changed.items()),
    ):
        console.print(plain(line), soft_wrap=True)
    if as_json:
        print_json({"runs": [each.run.id for each in chosen.reports], "changed": changed, "pushed": push})
