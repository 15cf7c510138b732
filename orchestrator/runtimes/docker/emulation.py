"""An x86 engine as an arm64 one: whether its host can emulate that CPU, and how it gets that CPU's images."""

import copy
import re
import struct
from contextlib import suppress
from dataclasses import replace

from docker.errors import APIError
from docker.utils import parse_repository_tag

from orchestrator.catalog.tags import parse_image
from orchestrator.errors import Category, InfrastructureError, PullFailed
from orchestrator.runtimes.docker.container import Container
from orchestrator.runtimes.docker.engine import OWNER_LABEL, Engine, empty_image, new_container_name, translate_errors
from orchestrator.runtimes.docker.images import Images
from orchestrator.runtimes.docker.uploads import tar_stream
from orchestrator.support.activity import Activity
from orchestrator.support.cache import locked
from orchestrator.support.hashing import digest
from orchestrator.support.processes import this_process
from orchestrator.support.retries import with_retries

_REPOSITORY = "cudamatrix/arm64"
_ANSWER_SECONDS = 60


def emulates_arm64(engine: Engine) -> bool:
    """Whether the engine's containers can run arm64 programs. One is tried, so nothing is pulled or changed."""
    api, name = engine.api, new_container_name()
    program = b"".join(tar_stream({"program": _arm64_program()}, Activity(), 0o755))
    try:
        with translate_errors():
            config = api.create_host_config(network_mode=engine.network)
            labels = {OWNER_LABEL: this_process()}
            api.create_container(empty_image(api), ["/program"], name=name, labels=labels, host_config=config)
            api.put_archive(name, "/", program)
            with suppress(APIError):  # some engines report a program that cannot start here, and others by its exit
                api.start(name)
                return bool(api.wait(name, _ANSWER_SECONDS)["StatusCode"] == 0)
        return False
    finally:
        engine.remove_container(name)


def _arm64_program() -> bytes:
    """An ELF file that only exits with 0: its header, that of its one segment, and three instructions."""
    address, headers = 0x400000, 64 + 56
    code = struct.pack("<3I", 0xD2800000, 0xD2800BA8, 0xD4000001)  # mov x0, #0; mov x8, #93 (exit); svc #0
    size = headers + len(code)
    header = struct.pack("<7s9xHHIQQQI6H", b"\x7fELF\2\1\1", 2, 183, 1, address + headers, 64, 0, 0, 64, 56, 1, 0, 0, 0)
    return header + struct.pack("<II6Q", 1, 5, 0, address, address, size, size, 0x10000) + code


def as_arm64(engine: Engine) -> Engine:
    """The same engine and connections, asking for arm64 wherever there is a choice."""
    emulating = copy.copy(engine)
    emulating.host = replace(engine.host, architecture="aarch64", is_emulated=True)
    emulating.platform = "linux/arm64"
    return emulating


class Arm64Images(Images):
    """The images of an emulating engine.

    One name may have an image for each CPU, as JetPack 7's does, but on an engine it stands for only one of them. So
    the arm64 image is kept under a name of ours, and the user's name stays as it was.
    """

    def _fetch(self, name: str, activity: Activity) -> str:
        present = self.engine.image(name)
        if present["Architecture"] == "arm64" if present else parse_image(name).for_jetson:
            return super()._fetch(name, activity)
        readable = re.sub(r"[^\w.]", "-", name.rpartition("/")[2], flags=re.ASCII)[:100]
        ours = f"{_REPOSITORY}:{readable}-{digest(name)[:12]}"
        with locked(f"{self.engine.identity} {ours}", activity, "another run's pull"):
            if self._refresh or not self.engine.image(ours):
                self._pull_as(name, ours, activity)
        return str((self.engine.image(ours) or {})["Id"])

    def _pull_as(self, name: str, ours: str, activity: Activity) -> None:
        before = self.engine.image(name)
        activity.note(f"pulling {name} for arm64")
        try:
            with_retries(lambda: self._pull(name, activity), activity)
        except PullFailed as error:
            if not before or error.category is not Category.IMAGE_UNAVAILABLE:
                raise
            raise _not_for_arm64(name) from None
        try:
            # Some image stores keep every CPU's image under one id. A commit has one CPU on all of them.
            with Container(self.engine, name) as container:
                container.commit(ours, [f'LABEL {OWNER_LABEL}=""', 'CMD ["/bin/sh"]'])
        finally:
            self._restore(name, before["Id"] if before else None)
        if (self.engine.image(ours) or {}).get("Architecture") != "arm64":
            with translate_errors():
                self.engine.api.remove_image(ours)
            raise _not_for_arm64(name)

    def _restore(self, name: str, image: str | None) -> None:
        """Make a name stand for the image that it did before the pull, or for none."""
        with translate_errors(), suppress(APIError):
            if image:
                self.engine.api.tag(image, *parse_repository_tag(name))
            else:
                self.engine.api.remove_image(name, noprune=True)


def _not_for_arm64(name: str) -> InfrastructureError:
    hint = "A cell for a Jetson needs an arm64 image. Name one, or leave `image` out."
    return InfrastructureError(f"{name} is not built for arm64.", Category.IMAGE_UNAVAILABLE, hint=hint)
