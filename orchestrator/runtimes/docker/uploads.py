"""Tars for the engine: files for a container, and an image that is one archive on top of another image."""

import json
import tarfile
from collections.abc import Iterator, Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from orchestrator.support.activity import Activity
from orchestrator.support.hashing import file_digest

DOCKER_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}

# By name: a file's content or its path here, a link's target, or None for a folder.
Members = Mapping[str, bytes | Path | str | None]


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
                while chunk := file.read(1 << 20):
                    activity.cancellation.check()
                    yield chunk
        if padding := -header.size % tarfile.BLOCKSIZE:
            yield bytes(padding)
    yield bytes(2 * tarfile.BLOCKSIZE)


def image_on_top(parent: Mapping[str, Any], layer: Path, tag: str, architecture: str) -> Members:
    """What `docker load` reads. It leaves out the parent's layers, which the engine already has."""
    below = (parent.get("RootFS") or {}).get("Layers") or []
    config = {
        "architecture": DOCKER_ARCHITECTURES.get(architecture, architecture),
        "os": "linux",
        "created": f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}",
        "config": parent.get("Config") or {},
        "rootfs": {"type": "layers", "diff_ids": [*below, f"sha256:{file_digest(layer)}"]},
    }
    layers = [*(f"present-{index}.tar" for index in range(len(below))), "layer.tar"]
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": layers}]
    return {
        "manifest.json": json.dumps(manifest).encode(),
        "config.json": json.dumps(config).encode(),
        "layer.tar": layer,
    }
