"""Gathers a cell's files, and writes them with its Dockerfile and script."""

import json
import platform
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator import __version__
from orchestrator.catalog.load import load_catalog
from orchestrator.environments.mirrors import apex_repository
from orchestrator.environments.recipe import APEX_ARCHIVE, Recipe
from orchestrator.environments.toolchain import BASE_ARCHIVE, TOOLCHAIN_ARCHIVE
from orchestrator.errors import Category, InfrastructureError, InputError
from orchestrator.execution.added_libraries import with_libraries
from orchestrator.execution.gpus import choose_gpus
from orchestrator.execution.missing_toolkit import probed_parts
from orchestrator.execution.plan import Job
from orchestrator.execution.sources import Sources, patcher_of
from orchestrator.exporting import packages
from orchestrator.exporting.build_context import ExportedDockerfile, build_context
from orchestrator.exporting.folder import DOCKERFILE, NOT_FOR_THE_IMAGE, SCRIPT, SOURCES, OutputFolder
from orchestrator.exporting.rendering import OBSERVERS, ExportContents, Fetch, render_script
from orchestrator.exporting.source import copy_archive, files_in, untracked_in_archive
from orchestrator.matrix.model import Matrix
from orchestrator.observers import libraries
from orchestrator.runtimes.conda.solver import CondaForge
from orchestrator.runtimes.docker.build_context import IGNORE_FILE
from orchestrator.runtimes.gpus import GpuSurvey
from orchestrator.runtimes.host_settings import HostSettings, read_settings
from orchestrator.sources.folder.own_files import EXPORT_MANIFEST
from orchestrator.sources.git.source import GitSource
from orchestrator.sources.snapshot import Reason, Snapshot, parents
from orchestrator.support.activity import Activity
from orchestrator.support.files import write_bytes
from orchestrator.support.redaction import url_secrets, without_credentials
from orchestrator.support.text import counted
from orchestrator.support.urls import is_on_the_network

_MAX_NAMES_SHOWN = 8
# How git reports a proxy or a firewall that does not let it through.
_BLOCKED = re.compile(r"CONNECT tunnel failed|from proxy after CONNECT|returned error: 40[37]")


@dataclass(frozen=True)
class Exported:
    """What an export wrote, as `--json` shows it."""

    files: list[str]
    warnings: list[str]
    left_out: list[str]


def export_job(
    matrix: Matrix,
    job: Job,
    output: Path,
    activity: Activity,
    *,
    added: Iterable[str] = (),
    with_untracked: bool = False,
    self_contained: bool = False,
) -> Exported:
    """Write the export, with the packages that a run `added`. What can be refused is, before anything is fetched."""
    folder, recipe = OutputFolder(output), job.recipe
    catalog, settings = load_catalog(matrix.catalog), read_settings()
    if matrix.untrusted:
        raise InputError(
            f"{matrix.file}: the matrix is `untrusted`, and an export passes its runner's logins to the steps. "
            "Read the steps, and remove that key if you trust them."
        )
    _refuse_passwords(matrix, job)
    _refuse_folder_in_source(matrix, folder)
    header = [
        f"One cell of {json.dumps(matrix.name)}, exported by cudamatrix {__version__}. {SCRIPT} reproduces it.",
        *(f"  {axis}: {json.dumps(value)}" for axis, value in job.cell.axes.items()),
    ]
    target = choose_gpus(catalog, job, GpuSurvey()).sm.for_torch
    context = build_context(recipe, header, target, folder.path, with_untracked=with_untracked)
    folder.check_no_overwrite([DOCKERFILE, SCRIPT, IGNORE_FILE, EXPORT_MANIFEST, *context.archives, *context.files])

    originals, source_later = _source(matrix, job, folder.path, settings, activity)
    snapshots = patcher_of(matrix, matrix.patches).apply(originals, activity) if matrix.patches else originals
    packages_added = set(added)
    if recipe.stack.base.adds_cuda:
        archives = (snapshot.archive for snapshot in snapshots)
        probed = probed_parts(catalog, str(recipe.stack.base.cuda), matrix.commands, archives)
        packages_added.update(package for part in probed for package in part.packages)
    if packages_added:
        job = with_libraries(job, packages_added)
        recipe = job.recipe
        context = build_context(recipe, header, target, folder.path, with_untracked=with_untracked)
    apex = None
    if recipe.apex and APEX_ARCHIVE in context.archives:
        apex = _checkout(apex_repository(), recipe.apex.ref, (), activity)
    copies = {f"{SOURCES}/{number}.tar": snapshot.archive for number, snapshot in enumerate(snapshots, 1)}
    untracked = {} if with_untracked else _untracked(matrix, originals, activity)  # what a patch adds is wanted
    private = {new.archive: untracked.get(old.archive, set()) for old, new in zip(originals, snapshots, strict=True)}
    private_files = (names.difference(*map(parents, names)) for names in private.values())
    left_out = sorted(context.left_out.union(*private_files))
    absent = context.left_out.union(_omitted(snapshots), *private.values())
    apex_later = apex if isinstance(apex, Fetch) else None
    architecture = _architecture(recipe, context)
    forge = CondaForge(architecture, settings, refresh=False)
    conda = packages.solve_archives(forge, catalog, recipe, context.archives, activity)
    installer = packages.solve_installer(forge, conda, activity) if conda and not self_contained else None
    prefixes = {archive.name: archive.prefix for archive in conda} if installer else {}
    contents = ExportContents(tuple(copies), source_later, apex_later, architecture, absent, prefixes)
    if isinstance(apex, Snapshot):
        copies[APEX_ARCHIVE] = apex.archive

    with folder.draft(later=[APEX_ARCHIVE] if apex_later else []) as draft:
        for name, path in context.files.items():
            _copy(path, draft / name)
        moved_tags = []
        for name, path in copies.items():
            moved_tags.append(copy_archive(path, draft / name, private.get(path, set()), activity))
        for name in OBSERVERS:
            write_bytes(draft / SOURCES / f"{name}.c", libraries.source(name).encode())
        if installer:
            packages.write_by_name(forge, conda, installer, draft, activity)
        else:
            for archive in conda:
                archive.write(forge, archive.lock, draft / archive.file, activity)
        (draft / DOCKERFILE).write_text(context.dockerfile, encoding="utf-8")
        (draft / IGNORE_FILE).write_text("".join(f"{name}\n" for name in NOT_FOR_THE_IMAGE))
        (draft / SCRIPT).write_text(render_script(matrix, job, catalog, header, contents), encoding="utf-8")
        (draft / SCRIPT).chmod(0o755)
        files = sorted(path.name for path in draft.iterdir())
    warnings = list(_warnings(matrix, job, contents, left_out, moved_tags))
    warnings += [warning for snapshot in snapshots for warning in snapshot.refused_patches]
    if conda and not (installer or self_contained):
        warnings.append(f"the channel lacks an installer for {architecture}, so the export carries its conda packages.")
    return Exported(files, warnings, left_out)


def _refuse_passwords(matrix: Matrix, job: Job) -> None:
    """Refuse a password in a URL, unless a shell reads it from a variable."""
    texts = {"the Dockerfile": job.recipe.dockerfile, "a step": "\n".join(matrix.commands), **job.variables}
    for where, text in texts.items():
        tokens = re.findall(r"https?://([^/\s:@]{16,})@", text)
        if any(not set(secret) & set("$`") for secret in [*url_secrets(text), *tokens]):
            raise InputError(
                f"{matrix.file}: a URL in {where} holds a password, which an export would give away. "
                "Pass it through `secrets`."
            )


def _refuse_folder_in_source(matrix: Matrix, folder: OutputFolder) -> None:
    """Refuse an output folder that holds part of the source, as the output is left out of the source."""
    roots = [matrix.source.path] if matrix.source and matrix.source.path else []
    roots += [matrix.file.parent / name for name in matrix.files]
    if any(folder.path.is_relative_to(root.resolve()) for root in roots) and folder.holds_other_files:
        raise InputError(f"{folder.path} is part of the source, and holds other files. Choose another --output.")


def _source(
    matrix: Matrix, job: Job, output: Path, settings: HostSettings, activity: Activity
) -> tuple[list[Snapshot], Fetch | None]:
    """The snapshots to copy, and the checkout that is left to run.sh if it cannot be reached."""
    source, checkout = matrix.source, None
    if source and source.git:
        checkout = _checkout(source.git, job.cell.axes.get("commit", "HEAD"), source.paths, activity)
        if matrix.patches and isinstance(checkout, Fetch):
            hint = "Export it where the repository can be reached."
            raise InfrastructureError(f"{checkout.url} could not be reached, so it cannot be patched.", hint=hint)
        matrix = replace(matrix, source=None)
    rest = Sources(matrix, output, settings).originals(job.cell, activity)
    return ([checkout, *rest], None) if isinstance(checkout, Snapshot) else (rest, checkout)


def _untracked(matrix: Matrix, snapshots: list[Snapshot], activity: Activity) -> dict[Path, set[str]]:
    """The files and folders to leave out of each archive. Their order is the source, `files`, and a folder's `.git`."""
    found: dict[Path, set[str]] = defaultdict(set)
    archives = [snapshot.archive for snapshot in snapshots]
    if matrix.source and matrix.source.path:
        names = untracked_in_archive(archives[0], matrix.source.path, matrix.source.paths, activity)
        git = [archive for archive in archives[1:] if not files_in(archive)]
        for archive in (archives[0], *git):  # a folder's `.git` has a tar of its own, and goes with that folder
            found[archive] |= names
    if matrix.files:
        has_source = bool(found or snapshots[0].commit or snapshots[0].release)
        archive = archives[1 if has_source else 0]
        found[archive] |= untracked_in_archive(archive, matrix.file.parent, matrix.files, activity)
    return found


def _omitted(snapshots: list[Snapshot]) -> Iterator[str]:
    """What a run lacks too, and a build by hand would have."""
    for snapshot in snapshots:
        for omission in snapshot.omissions:
            if omission.reason in (Reason.IGNORED, Reason.LINK, Reason.LFS, Reason.SUBMODULE):
                yield from (omission.name, *omission.inside)


def _checkout(location: str, ref: str, paths: tuple[str, ...], activity: Activity) -> Snapshot | Fetch:
    try:
        return GitSource(location, paths).snapshot(ref, activity)
    except InfrastructureError as fault:
        unreachable = fault.category is Category.NETWORK or _BLOCKED.search(str(fault))
        if not (unreachable and is_on_the_network(location)):
            raise
    names_an_account = re.match(r"[\w+]*ssh[\w+]*://[\w.-]+@", location)
    return Fetch(location if names_an_account else without_credentials(location), ref, paths)


def _architecture(recipe: Recipe, context: ExportedDockerfile) -> str:
    """The CPU that the export needs. Empty where any will do."""
    if recipe.stack.base.l4t is not None:
        return "aarch64"
    if not context.archives & {BASE_ARCHIVE, TOOLCHAIN_ARCHIVE}:
        return ""
    machine = platform.machine().lower()
    return {"arm64": "aarch64", "amd64": "x86_64"}.get(machine, machine)


def _copy(source: Path, target: Path) -> None:
    """Copy a link, a folder or a file, with the mode that a run gives it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target.symlink_to(source.readlink())
    elif source.is_dir():
        target.mkdir(exist_ok=True)
    elif source.is_file():
        shutil.copyfile(source, target)
        target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)


def _warnings(
    matrix: Matrix, job: Job, contents: ExportContents, left_out: list[str], moved_tags: list[str]
) -> Iterator[str]:
    """The job's own warnings, and how the exported cell differs from the one that a run makes."""
    if job.skip:
        yield f"the cell is judged impossible: {job.skip}"
    yield from job.warnings
    for fetch in filter(None, (contents.source_later, contents.apex_later)):
        yield f"{fetch.url} could not be reached, so {SCRIPT} will fetch {fetch.ref} itself, and needs git."
    stack = job.recipe.stack
    if job.recipe.toolchain and job.recipe.toolchain.follows_cuda and job.requested.has_image and not stack.base.cuda:
        yield (
            "a run chooses packages by the CUDA that it finds in the image, and an export cannot look there. "
            "Add the `cuda` axis."
        )
    if stack.torch and stack.torch.origin != "url" and not (stack.base.cuda or job.requested["torch_cuda"]):
        yield (
            "a run chooses torch's wheel by the CUDA that it finds in the image, and an export cannot look there. "
            "Name the wheel, as in 2.4.1+cu124."
        )
    if left_out:
        names = ", ".join(left_out[:_MAX_NAMES_SHOWN]) + (" and others" if len(left_out) > _MAX_NAMES_SHOWN else "")
        yield (
            f"left out {counted(len(left_out), 'untracked file')}: {names}. "
            "If the steps need one, list it in `files`, or give --untracked."
        )
    for tag in filter(None, moved_tags):
        yield f"the export holds no history, so `git describe` gives its commit the nearest tag, {tag}."
    if matrix.sanitize:
        yield f"{SCRIPT} runs the smoke step without compute-sanitizer."
