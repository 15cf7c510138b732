"""Tars for the engine: files for a container, a build context, and an image that is one archive on top of another."""

import io
import json
import tarfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from orchestrator.runtimes.docker.build_context import IGNORE_FILE
from orchestrator.sources.archive import read_members
from orchestrator.support.activity import Activity
from orchestrator.support.hashing import file_digest

DOCKERFILE = ".cudamatrix.Dockerfile"  # in a build context
DOCKER_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}

# By name: a file's content or its path here, a link's target, or None for a folder.
Members = Mapping[str, bytes | Path | str | None]


@dataclass(frozen=True)
class LayerInput:
    """What an ADD or a COPY names."""

    name: str
    digest: str
    write: Callable[[Path], Path]  # gives a tar, in this folder if it must make one; called only for a new layer
    is_archive: bool = False  # whether the Dockerfile names that tar itself, and not its members


def tar_stream(members: Members, activity: Activity, mode: int = 0o644) -> Iterator[bytes]:
    """The chunks of a tar, without another copy of its files on disk."""
    for name, content in members.items():
        header = tarfile.TarInfo(name)
        header.mode = mode
        if content is None:
            header.type, header.mode = tarfile.DIRTYPE, mode | 0o111
        elif isinstance(content, str):
            header.type, header.linkname = tarfile.SYMTYPE, content
        else:
            header.size = len(content) if isinstance(content, bytes) else content.stat().st_size
        yield header.tobuf()
        if isinstance(content, bytes):
            yield content
        elif isinstance(content, Path):
            with content.open("rb") as file:
                yield from activity.chunks(file)
        if padding := -header.size % tarfile.BLOCKSIZE:
            yield bytes(padding)
    yield bytes(2 * tarfile.BLOCKSIZE)


def image_on_top(parent: Mapping[str, Any], layer: Path, tag: str, architecture: str) -> Members:
    """What `docker load` reads. Empty files stand for the parent's layers, which the engine already has."""
    below = (parent.get("RootFS") or {}).get("Layers") or []
    now = f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"
    config = {
        "architecture": DOCKER_ARCHITECTURES.get(architecture, architecture),
        "os": "linux",
        "created": now,
        "config": parent.get("Config") or {},
        "rootfs": {"type": "layers", "diff_ids": [*below, f"sha256:{file_digest(layer)}"]},
        "history": [{"created": now}] * (len(below) + 1),  # Podman builds only on an image that has one for each layer
    }
    layers = [*(f"present-{index}.tar" for index in range(len(below))), "layer.tar"]
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": layers}]
    return {
        "manifest.json": json.dumps(manifest).encode(),
        "config.json": json.dumps(config).encode(),
        **dict.fromkeys(layers[:-1], b""),
        "layer.tar": layer,
    }


def write_context(dockerfile: str, inputs: Sequence[LayerInput], archives: Mapping[str, Path], scratch: Path) -> Path:
    """Write the tar that the engine builds from, and return its path."""
    (scratch / DOCKERFILE).write_text(dockerfile, encoding="utf-8")
    # The engine keeps a Dockerfile from COPY only if the context's ignore file lists it.
    ignore_file, ignored = tarfile.TarInfo(IGNORE_FILE), IGNORE_FILE.encode()
    with tarfile.open(scratch / "context.tar", "w") as context:
        for each in inputs:
            if each.is_archive:
                context.add(archives[each.name], each.name)
                continue
            for member, content in read_members(archives[each.name]):
                if member.name != IGNORE_FILE:
                    context.addfile(member, content)
                elif content:
                    ignore_file, ignored = member, content.read()
        ignored += f"\n{DOCKERFILE}\n".encode()
        ignore_file.size = len(ignored)
        context.addfile(ignore_file, io.BytesIO(ignored))
        context.add(scratch / DOCKERFILE, DOCKERFILE)
    return scratch / "context.tar"
