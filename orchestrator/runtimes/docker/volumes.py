"""The volume that holds ccache and the compiled objects, on the engine's own host."""

import re
import tarfile
from pathlib import Path

from docker.types import Mount

from orchestrator.environments.installs import CACHE_OPTION
from orchestrator.runtimes.docker import injected_settings
from orchestrator.runtimes.docker.container import Container, Spec
from orchestrator.runtimes.docker.engine import Engine
from orchestrator.runtimes.pip_cache import SHARED
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, cache_identity, locked, scratch_folder
from orchestrator.support.files import write_json

FOLDER = "/cudamatrix-cache"
CACHE_LABEL = "cudamatrix.cache"


def ccache_mount() -> Mount:
    """Each cache folder has its own, so a new one starts empty."""
    return Mount(FOLDER, f"cudamatrix-objects-{cache_identity()}", labels={CACHE_LABEL: cache_identity()})


def stock(engine: Engine, image: str, ccache: Path, activity: Activity) -> str:
    """Put ccache in the volume, unless it is there, and give its path. Any image will do."""
    with (
        locked(f"objects on {engine.identity}", activity),
        Container(engine, Spec(image, 0, mounts=(ccache_mount(),))) as container,
    ):
        if "stocked" not in container.output(f"[ -e {FOLDER}/tools/whole ] && echo stocked", activity):
            with scratch_folder() as scratch:
                with tarfile.open(scratch / "tools.tar", "w") as tar:
                    tar.add(ccache, "tools", filter=_for_anyone)
                    tar.addfile(_entry("objects", tarfile.DIRTYPE, 0o777))
                    tar.addfile(_entry("tools/whole", tarfile.REGTYPE, 0o644))
                container.unpack(scratch / "tools.tar", FOLDER)
    return f"{FOLDER}/tools/bin/ccache"


def _for_anyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.mode = 0o755
    return member


def _entry(name: str, kind: bytes, mode: int) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode = kind, mode
    return entry


# MERGED The volume of pip's downloads. Steps can write to the volume of objects, so this is another, which
# MERGED they never see.
_FOLDER = "/run/cudamatrix-downloads"


def pip_mount() -> Mount:
    return Mount(_FOLDER, f"cudamatrix-downloads-{cache_identity()}", labels={CACHE_LABEL: cache_identity()})


def lend(container: Container) -> dict[str, str]:
    """The variables that make pip use it. Its own folder is in the loan, which no commit keeps."""
    _unpack(container, _FOLDER, dict.fromkeys(SHARED, ""))
    _unpack(container, injected_settings.FOLDER, {"pip": ""} | {f"pip/{name}": f"{_FOLDER}/{name}" for name in SHARED})
    return {CACHE_OPTION: f"--cache-dir={injected_settings.FOLDER}/pip"}


def size_record(engine: Engine) -> Path:
    return cache_folder("docker", "downloads") / f"{engine.identity}.json"


def record_size(engine: Engine, container: Container, activity: Activity) -> None:
    """The engine can only measure all of its volumes at once, which may take minutes."""
    found = re.search(r"^(\d+)\s", container.output(f"du -sk {_FOLDER}", activity), re.MULTILINE)
    write_json(size_record(engine), int(found[1]) * 1024 if found else 0)


def _unpack(container: Container, folder: str, targets: dict[str, str]) -> None:
    """Links, or folders for any user where there is no target."""
    with scratch_folder() as scratch:
        with tarfile.open(scratch / "pip.tar", "w") as tar:
            for name, target in targets.items():
                member = tarfile.TarInfo(name)
                member.type, member.linkname = tarfile.SYMTYPE if target else tarfile.DIRTYPE, target
                member.mode = 0o777
                tar.addfile(member)
        container.unpack(scratch / "pip.tar", folder)
