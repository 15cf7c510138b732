"""ccache from conda-forge, as a folder that runs from wherever it is put."""

import os
import time
from pathlib import Path

from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.conda.solver import CondaForge
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, locked, scratch_folder
from orchestrator.support.files import read_cached_json, write_json

# Earlier releases do not understand the flags that torch gives nvcc.
_SPEC = "ccache>=4.12.3"
_OLDEST_GLIBC = "2.17"

# A host with no way to conda-forge must not wait for it on every run.
_PAUSE_SECONDS = 3600


def ccache_folder(forge: CondaForge, architecture: str, activity: Activity) -> Path:
    """The folder with bin/ccache, and the libraries that this finds from its own path."""
    folder = cache_folder("ccache") / architecture
    refusal = folder.with_suffix(".json")
    with locked(f"ccache {architecture}", activity):
        if (folder / "bin/ccache").is_file():
            return folder
        if (message := read_cached_json(refusal)) and time.time() - refusal.stat().st_mtime < _PAUSE_SECONDS:
            raise InfrastructureError(str(message))
        try:
            with scratch_folder() as scratch:
                forge.install(forge.tool(_SPEC, _OLDEST_GLIBC, activity), scratch / "prefix", activity)
                # The program goes last, as its presence says that the folder is whole.
                for path in (*scratch.glob("prefix/lib/*.so*"), scratch / "prefix/bin/ccache"):
                    os.renames(path, folder / path.relative_to(scratch / "prefix"))
        except InfrastructureError as error:
            write_json(refusal, str(error))
            raise
    return folder
