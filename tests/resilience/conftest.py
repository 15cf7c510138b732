import os
import subprocess
from contextlib import ExitStack

import pytest

from tests.helpers.needs import require, require_programs


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """These tests fill, damage and clean it, so it is never the one that other tests share."""
    monkeypatch.setenv("CUDAMATRIX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def small_disk():
    """Mounts one of so many megabytes at a folder."""
    require_programs("mount", "umount")
    with ExitStack() as stack:

        def mount(folder, megabytes):
            folder.mkdir(parents=True, exist_ok=True)
            command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
            require(os.geteuid() == 0 and not subprocess.run(command).returncode, "a small disk needs root, to mount")
            stack.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
            return folder

        yield mount
