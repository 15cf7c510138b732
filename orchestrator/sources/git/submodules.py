"""Reads `.gitmodules`, and finds a repository that has each submodule's commit."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import Category, InfrastructureError
from orchestrator.sources.git.command import records
from orchestrator.sources.git.repository import LocalRepository, Repository
from orchestrator.sources.git.urls import is_on_the_network, is_on_this_machine, is_path, resolve_url
from orchestrator.support.activity import Activity
from orchestrator.support.redaction import without_credentials


@dataclass(frozen=True)
class Submodule:
    name: str
    path: str
    url: str


def parse_submodules(listing: bytes) -> dict[str, Submodule]:
    """By path, from `git config -z --list`. As in a recursive clone, those with `update = none` do not count."""
    sections: dict[str, dict[str, str]] = {}
    for record in records(listing):
        key, _, value = record.partition("\n")
        if key.startswith("submodule."):
            name, _, field = key.removeprefix("submodule.").rpartition(".")
            sections.setdefault(name, {})[field] = value
    submodules = (
        Submodule(name, fields["path"].rstrip("/"), fields.get("url", ""))
        for name, fields in sections.items()
        if "path" in fields and fields.get("update") != "none"
    )
    return {submodule.path: submodule for submodule in submodules}


def declared_paths(members: Mapping[str, Path]) -> Iterator[str]:
    """The submodules that a folder names, even if it came as a zip file and is no repository."""
    for name, path in members.items():
        if path.name == ".gitmodules" and path.is_file():
            for listed in re.findall(rb'^\s*path\s*=\s*"?(.+?)/?"?\s*$', path.read_bytes(), re.MULTILINE):
                yield name.removesuffix(path.name) + os.fsdecode(listed)


def locate(
    submodule: Submodule, commit: str, parent: Repository, mirror_of: Callable[[str], Repository], activity: Activity
) -> Repository:
    failure = None
    for location in _locations(submodule, parent, activity):
        try:
            repository = LocalRepository.at(Path(location), activity) if is_path(location) else mirror_of(location)
            if repository and repository.find(commit, activity):
                return repository
        except InfrastructureError as error:
            failure = failure or error
    raise failure or InfrastructureError(
        f"Submodule '{submodule.path}' needs commit {commit}, which '{without_credentials(submodule.url)}' does not "
        "have. Push that commit, or correct the URL in .gitmodules.",
        Category.DEPENDENCY,
    )


def _locations(submodule: Submodule, parent: Repository, activity: Activity) -> Iterator[str]:
    """Those that need no network come first. Any will do, since the commit fixes the content."""
    urls = [resolve_url(submodule.url, parent.location)]
    if isinstance(parent, LocalRepository):
        yield str(Path(parent.location, submodule.path))
        yield str(parent.git_dir / "modules" / submodule.name)
        yield str(parent.shared_dir / "modules" / submodule.name)
        urls.append(parent.setting(f"submodule.{submodule.name}.url", activity))
        if upstream := parent.upstream(activity):
            urls.append(resolve_url(submodule.url, upstream))
    for url in sorted(dict.fromkeys(filter(None, urls)), key=is_on_the_network):
        if not is_on_the_network(url) and not (is_on_this_machine(url) and is_on_this_machine(parent.location)):
            raise InfrastructureError(
                f"Submodule '{submodule.path}' points at '{without_credentials(url)}', which is not allowed from "
                f"{without_credentials(parent.location)}. Clone that with its submodules yourself, and give the path.",
                Category.DEPENDENCY,
            )
        yield str(Path(parent.location, url)) if is_path(url) else url
