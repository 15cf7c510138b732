"""Debian root file systems, bootstrapped once into the test cache, and the images made of them."""

import hashlib
import io
import json
import os
import platform
import shutil
import subprocess
import tarfile
import tempfile

from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, locked
from orchestrator.support.files import replacing
from orchestrator.support.hashing import digest
from tests.helpers.needs import require

SUITES = {11: "bullseye", 12: "bookworm", 13: "trixie"}
NATIVE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def bootstrap(release=12, packages=(), *, components=("main",), architecture=NATIVE, options=()):
    """The path of a root file system's archive. `options` are mmdebstrap's, such as a --customize-hook.

    A foreign architecture needs an emulator, or the option --variant=extract.
    """
    require(shutil.which("mmdebstrap") and os.geteuid() == 0, "a Debian base needs mmdebstrap, and root")
    arguments = [
        "--variant=apt",
        f"--architectures={architecture}",
        f"--components={','.join(components)}",
        *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale", "man")),
        *(f"--include={package}" for package in packages),
        *options,
        SUITES[release],
    ]
    archive = cache_folder("tests") / f"debian{release}-{digest(' '.join(arguments))[:12]}.tar"
    with locked(archive.name, Activity()):
        if not archive.exists():
            with replacing(archive) as draft:
                subprocess.run(["mmdebstrap", "--quiet", "--format=tar", *arguments, draft], check=True)
    return archive


def load_image(engine, name, archive, *, architecture=NATIVE, env=None, files=None):
    """Make the image `name` (with its tag) of a root file system's archive. `files` maps more paths to their texts.

    An import would label it with the engine's own architecture. Its first layer holds its name, so that removing what
    was built on one image takes nothing of another's.
    """
    first, last = _tar({".image": name}), _tar(files or {})
    with archive.open("rb") as root:
        root_hash = hashlib.sha256()
        while chunk := root.read(1 << 20):
            root_hash.update(chunk)
    hashes = [hashlib.sha256(first), root_hash, hashlib.sha256(last)]
    config = {
        "architecture": architecture,
        "os": "linux",
        "config": {"Env": [f"{key}={value}" for key, value in {"PATH": PATH, **(env or {})}.items()]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{each.hexdigest()}" for each in hashes]},
        "history": [{}] * len(hashes),  # as a real image has. Podman builds on none without it
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["first.tar", "root.tar", "last.tar"]}]
    with tempfile.TemporaryFile() as saved:
        with tarfile.open(fileobj=saved, mode="w") as tar:
            tar.add(archive, "root.tar")
            _add(tar, "first.tar", first)
            _add(tar, "last.tar", last)
            _add(tar, "config.json", json.dumps(config).encode())
            _add(tar, "manifest.json", json.dumps(manifest).encode())
        saved.seek(0)
        replies = list(engine.api.load_image(saved))
    assert not any("error" in reply for reply in replies), replies
    return name


def _tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for path, text in files.items():
            _add(tar, path.lstrip("/"), text.encode())
    return buffer.getvalue()


def _add(tar, path, content):
    entry = tarfile.TarInfo(path)
    entry.size, entry.mode = len(content), 0o755 if content.startswith(b"#!") else 0o644
    tar.addfile(entry, io.BytesIO(content))
