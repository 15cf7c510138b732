"""Makes one layer on top of an image, or finds it already made."""

import io
import tarfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.base import INSTALL_TIMEOUT
from orchestrator.runtimes.docker import volumes
from orchestrator.runtimes.docker.build_context import IGNORE_FILE
from orchestrator.runtimes.docker.cleanup import REPOSITORY, tag_as_used
from orchestrator.runtimes.docker.container import Container, ContainerSpec
from orchestrator.runtimes.docker.engine import OWNER_LABEL, Engine
from orchestrator.runtimes.docker.images import events
from orchestrator.runtimes.docker.injected_settings import InjectedSettings
from orchestrator.runtimes.docker.uploads import image_on_top, tar_stream
from orchestrator.runtimes.installers import install_packages, must_succeed
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_use, locked, scratch_folder
from orchestrator.support.hashing import digest
from orchestrator.support.once import Once
from orchestrator.support.retries import with_retries

_DOCKERFILE = ".cudamatrix.Dockerfile"


@dataclass(frozen=True)
class LayerInput:
    """What an ADD or a COPY names."""

    name: str
    digest: str
    write: Callable[[Path], Path]  # gives a tar, in this folder if it must make one; called only for a new layer
    is_archive: bool = False  # whether the Dockerfile names that tar itself, and not its members


class Layers:
    """The layers of one run. Each is tagged with a hash of all that went into it."""

    def __init__(self, engine: Engine, settings: InjectedSettings, *, refresh: bool) -> None:
        self._engine = engine
        self._settings = settings
        self._refresh = refresh
        self._ids: Once[str] = Once()

    def built(self, parent: str, lines: Sequence[str], inputs: Sequence[LayerInput], activity: Activity) -> str:
        """The image that instructions other than RUN make."""
        dockerfile = "".join(f"{line}\n" for line in (f"FROM {parent}", *lines))

        def build(tag: str) -> None:
            with scratch_folder() as scratch:
                archives = {each.name: each.write(scratch) for each in inputs}
                activity.progress("building the image")
                if len(inputs) == 1 and inputs[0].is_archive and lines == [f"ADD {inputs[0].name} /"]:
                    with suppress(InfrastructureError):  # some image stores want the parent's layers sent again
                        return self._load(parent, archives[inputs[0].name], tag, activity)
                context = _write_context(dockerfile, inputs, archives, scratch)
                return with_retries(lambda: self._build(context, tag, activity), activity)

        key = digest(dockerfile, [each.digest for each in inputs])
        return self._layer(key, parent, build, activity, again=False)

    def after(self, parent: str, command: Sequence[str], variables: Mapping[str, str], activity: Activity) -> str:
        """The image that a RUN leaves. The classic builder could give it no file or secret without storing it."""
        given = {"MAX_JOBS": str(self._engine.host.compilers), **variables}

        def run(tag: str, is_cached: bool, activity: Activity) -> None:
            mounts = (volumes.pip_mount(),) if is_cached else ()
            spec = ContainerSpec(parent, INSTALL_TIMEOUT, self._settings, mounts=mounts)
            with Container(self._engine, spec) as container:
                env = given | (volumes.link_pip_cache(container) if is_cached else {})
                must_succeed(partial(container.run, command, variables=env, timeout=INSTALL_TIMEOUT), activity)
                if is_cached:
                    volumes.record_size(self._engine, container, activity)
                activity.progress("saving the layer")
                container.commit(tag, [f'LABEL {OWNER_LABEL}=""', 'CMD ["/bin/sh"]'])

        def make(tag: str) -> None:
            activity.note(f"RUN {command[-1]}")
            install_packages(command[-1], partial(run, tag), activity, refresh=self._refresh)

        key = digest(parent, command, variables, self._settings.index_digest)
        return self._layer(key, parent, make, activity, again=self._refresh)

    def _layer(self, key: str, parent: str, make: Callable[[str], None], activity: Activity, *, again: bool) -> str:
        tag = f"{REPOSITORY}:{key[:32]}"

        def find_or_make() -> str:
            with locked(f"{self._engine.identity} {tag}", activity, "another run's build"):
                image = None if again else self._engine.image(tag)
                if not image:
                    cache_use.has_built = True
                    make(tag)
                    image = self._engine.image(tag)
            if not image:
                raise InfrastructureError("The Docker build ended without an image.", hint="Run the matrix again.")
            tag_as_used(self._engine, image, parent)
            return str(image["Id"])

        if self._ids.is_busy(key):
            activity.progress("waiting for a layer that another cell is building")
        return self._ids.get(key, find_or_make)

    def _load(self, parent: str, archive: Path, tag: str, activity: Activity) -> None:
        """Load an archive as a layer. That takes a third of the time that the builder's ADD does."""
        below = {} if parent == "scratch" else self._engine.image(parent) or {}
        members = image_on_top(below, archive, tag, self._engine.host.architecture)
        with events(self._engine, lambda api: api.load_image(tar_stream(members, activity)), activity) as load:
            list(load)

    def _build(self, context: Path, tag: str, activity: Activity) -> None:
        # Its base is here already, so the build needs no registry, and a broken credential helper must not stop it.
        self._engine.api._set_auth_headers = lambda headers: None
        options = {"dockerfile": _DOCKERFILE, "tag": tag, "rm": True, "forcerm": True, "use_config_proxy": False}
        with context.open("rb") as file:
            options |= {"fileobj": file, "custom_context": True, "decode": True}
            with events(self._engine, lambda api: api.build(**options), activity) as build:
                for event in build:
                    activity.write(event.get("stream", "").encode())


def _write_context(dockerfile: str, inputs: Sequence[LayerInput], archives: Mapping[str, Path], scratch: Path) -> Path:
    """Write the tar that the engine builds from, and return its path."""
    (scratch / _DOCKERFILE).write_text(dockerfile, encoding="utf-8")
    # The engine keeps a Dockerfile from COPY only if the context's ignore file lists it.
    ignore_file, ignored = tarfile.TarInfo(IGNORE_FILE), IGNORE_FILE.encode()
    with tarfile.open(scratch / "context.tar", "w") as context:
        for each in inputs:
            if each.is_archive:
                context.add(archives[each.name], each.name)
                continue
            with tarfile.open(archives[each.name]) as files:
                for member in files:
                    content = files.extractfile(member) if member.isfile() else None
                    if member.name != IGNORE_FILE:
                        context.addfile(member, content)
                    elif content:
                        ignore_file, ignored = member, content.read()
        ignored += f"\n{_DOCKERFILE}\n".encode()
        ignore_file.size = len(ignored)
        context.addfile(ignore_file, io.BytesIO(ignored))
        context.add(scratch / _DOCKERFILE, _DOCKERFILE)
    return scratch / "context.tar"
