"""`cudamatrix clean`."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from orchestrator.cli import options
from orchestrator.cli.output import make_console, print_json

DryRun = Annotated[bool, Option("--dry-run", help="Only show what is kept, and what would be freed.")]
All = Annotated[bool, Option("--all", help="Also free exported images, and other caches' layers and volumes.")]
Part = Annotated[
    options.RuntimeName, Option("--runtime", help="docker is the engine, local the cache folder, and auto both.")
]


def clean(
    dry_run: DryRun = False,
    everyones: All = False,
    runtime: Part = options.RuntimeName.auto,
    hosts: options.Hosts = None,
    as_json: options.Json = False,
) -> None:
    """Show what cudamatrix keeps, and free it. Results stay."""
    from rich.filesize import decimal
    from rich.table import Column, Table

    from orchestrator.cleanup import clean as cleaning
    from orchestrator.reports.terminal import plain
    from orchestrator.scheduling.connect import Target
    from orchestrator.scheduling.hosts_file import read_hosts
    from orchestrator.support.cache import cache_root
    from orchestrator.support.sizes import cache_limit

    where = Target(runtime.value, hosts)
    addresses = [host.address for host in read_hosts(where.hosts)] if where.hosts else []
    console = make_console(as_json=as_json)
    limit = cache_limit()
    console.print(plain(f"The cache is {cache_root()}, and its limit is {decimal(limit)}."), soft_wrap=True)
    with console.status("measuring" if dry_run else "cleaning"):
        done = cleaning.clean(runtime.value, addresses, dry_run=dry_run, everyones=everyones)
    size, freed = sum(row.size for row in done.rows), sum(row.freed for row in done.rows)

    headings = ("count", "size", "would free" if dry_run else "freed")
    table = Table("kind", *(Column(heading, justify="right") for heading in headings), box=None, pad_edge=False)
    for row in done.rows:
        table.add_row(row.kind, str(row.count), decimal(row.size), decimal(row.freed))
    table.add_row("total", "", decimal(size), decimal(freed), style="bold")
    console.print(table)
    for note in done.notes:
        console.print(plain(note, "yellow"), soft_wrap=True)
    if as_json:
        totals = {"cache": str(cache_root()), "limit": limit, "dry_run": dry_run, "size": size, "freed": freed}
        print_json(totals | {"in_use": done.in_use, "kinds": list(map(asdict, done.rows)), "notes": done.notes})
