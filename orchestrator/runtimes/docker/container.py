"""A container that waits for commands, and is removed however its block ends."""

import io
import posixpath
import tarfile
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from docker.errors import APIError, NotFound
from docker.types import LogConfig, Mount

from orchestrator.errors import HostLost, InfrastructureError
from orchestrator.runtimes import shell
from orchestrator.runtimes.docker import injected_settings
from orchestrator.runtimes.docker.engine import OWNER_LABEL, Engine, faults
from orchestrator.runtimes.docker.streams import Stream, run_attached
from orchestrator.support.activity import Activity, BoundedBuffer, deadline
from orchestrator.support.owner import this_process
from orchestrator.support.processes import Exit

_GRACE_SECONDS = 3600  # for copying and committing
_PROMPT_SECONDS = 10
_HOST_MEMORY_SHARE = 0.9


@dataclass(frozen=True)
class GpuRequest:
    """The default is no GPU. It must be said, as CUDA images ask for every GPU where nvidia is the default runtime."""

    visible: str = "void"
    host_options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Spec:
    """The container ends by itself some time after `lifetime`, even if its owner is killed."""

    image: str
    lifetime: float
    loan: injected_settings.InjectedSettings | None = None
    folder: str | None = None
    gpu: GpuRequest = field(default_factory=GpuRequest)
    mounts: tuple[Mount, ...] = ()


class Container:
    def __init__(self, engine: Engine, spec: Spec) -> None:
        self.spec = spec
        self._engine = engine
        self._name = f"cudamatrix-{uuid.uuid4().hex[:16]}"

    def __enter__(self) -> "Container":
        try:
            with faults():
                self._create()
                if self.spec.loan:
                    self._engine.api.put_archive(self._name, injected_settings.FOLDER, self.spec.loan.archive)
                self._engine.api.start(self._name)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            with faults(), suppress(NotFound):
                self._engine.api.remove_container(self._name, force=True, v=True)
        except InfrastructureError:
            self._engine.strays.add(self._name)

    def unpack(self, archive: Path, folder: str) -> None:
        with archive.open("rb") as file, faults():
            self._engine.api.put_archive(self._name, folder, file)

    def write(self, folder: str, files: Mapping[str, bytes]) -> None:
        parent, name = posixpath.split(folder)
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as tar:
            entry = tarfile.TarInfo(name)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o777
            tar.addfile(entry)
            for file, content in files.items():
                entry = tarfile.TarInfo(f"{name}/{file}")
                entry.size, entry.mode = len(content), 0o666
                tar.addfile(entry, io.BytesIO(content))
        with faults():
            self._engine.api.put_archive(self._name, parent, packed.getvalue())

    def download(self, path: str) -> Iterator[bytes]:
        """A file or a folder as the chunks of a tar. The engine reads it, so the container need not be running."""
        with faults():
            try:
                yield from self._engine.api.get_archive(self._name, path)[0]
                return
            except APIError as error:
                if not (isinstance(error, NotFound) or "not a directory" in str(error)):
                    raise
            self._require_running()
        raise FileNotFoundError(f"The cell has no {path}.")

    def read(self, path: str) -> bytes:
        packed = BoundedBuffer()
        try:
            for chunk in self.download(path):
                packed.extend(chunk)
        except FileNotFoundError:
            return b""
        with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
            member = tar.getmembers()[0]
            content = tar.extractfile(member) if member.isfile() else None
            return content.read() if content else b""

    def run(
        self,
        command: Sequence[str],
        activity: Activity,
        *,
        variables: Mapping[str, str] | None = None,
        timeout: float = 300,
        user: str = "",
    ) -> Exit:
        """A timeout or a cancellation ends the whole container."""
        code, timed_out = self._execute(command, activity, variables or {}, timeout, user)
        if code == 0 or timed_out:
            return Exit(code, timed_out)
        # Also proves that the container is still there: if it is not, the exit code says nothing about the command.
        counters = BoundedBuffer()
        reader = ["/bin/sh", "-c", 'for file; do while read -r line; do echo "$line"; done <"$file"; done', "sh"]
        self._execute([*reader, *shell.OOM_COUNTERS], replace(activity, write=counters.extend), {}, 300, "")
        return Exit(code, out_of_memory=shell.oom_kills(bytes(counters)) > 0)

    def interact(self, command: Sequence[str], variables: Mapping[str, str]) -> int:
        execution = run_attached(self._engine, self._name, command, self._with_loan(variables))
        with faults():
            self._require_running()
            return self._exit_code(execution)

    def output(self, script: str, activity: Activity) -> str:
        said = BoundedBuffer()
        self._execute(["/bin/sh", "-c", script], replace(activity, write=said.extend), {}, 120, "")
        return said.decode(errors="replace")

    def commit(self, tag: str | None, changes: Sequence[str] = ()) -> str:
        with faults():
            return str(self._engine.api.commit(self._name, tag, changes=list(changes), pause=False)["Id"])

    def _with_loan(self, variables: Mapping[str, str]) -> dict[str, str]:
        return {**(self.spec.loan.variables if self.spec.loan else {}), **variables}

    def _create(self) -> None:
        api, spec, memory = self._engine.api, self.spec, int(self._engine.host.memory * _HOST_MEMORY_SHARE)
        gpu, variables, jetson = spec.gpu, {"NVIDIA_DISABLE_REQUIRE": "1"}, self._engine.host.jetson
        if jetson and jetson.lends_toolkit:  # nvcc comes only with the GPU, so that is hidden in another way
            hidden = gpu.visible == "void"
            variables |= {"NVIDIA_REQUIRE_JETPACK": "csv-mounts=all", "CUDA_VISIBLE_DEVICES": "" if hidden else "0"}
            gpu = GpuRequest("all", {"runtime": "nvidia"})
        host_config = api.create_host_config(
            network_mode=self._engine.network,
            mounts=[*spec.mounts, *([Mount(injected_settings.FOLDER, None)] if spec.loan else [])],
            log_config=LogConfig(type="none"),
            mem_limit=memory,
            memswap_limit=memory,  # a compiler that swaps takes hours to fail
            shm_size="2g",
            **gpu.host_options,
        )
        api.create_container(
            spec.image,
            name=self._name,
            entrypoint=[""],
            command=["/bin/sh", "-c", f"sleep {int(spec.lifetime) + _GRACE_SECONDS} || read -r _"],
            stdin_open=True,
            detach=True,
            working_dir=spec.folder,
            environment={"NVIDIA_VISIBLE_DEVICES": gpu.visible, **variables},
            labels={OWNER_LABEL: this_process()},
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,
            host_config=host_config,
        )

    def _execute(
        self, command: Sequence[str], activity: Activity, variables: Mapping[str, str], timeout: float, user: str
    ) -> tuple[int, bool]:
        api = self._engine.api
        environment = self._with_loan(variables)
        streams: list[Stream] = []
        execution, overran = None, threading.Event()

        def stop() -> None:
            try:
                self._engine.api.kill(self._name)
            finally:
                for stream in streams:
                    stream.cut()

        def expire() -> None:
            """Only a host that answers can tell a slow command from a cut link."""
            asked = time.monotonic()
            try:
                if self._engine.api.exec_inspect(execution)["Running"] and time.monotonic() - asked < _PROMPT_SECONDS:
                    overran.set()
            finally:
                stop()

        with activity.cancellation.stopping(stop), deadline(timeout, expire) as expired:
            try:
                with faults():
                    self._require_running()
                    execution = api.exec_create(self._name, list(command), environment=environment, user=user)
                    with closing(Stream(api, execution)) as stream:
                        streams.append(stream)
                        for _, chunk in stream.output():
                            activity.write(chunk)
                    code = self._exit_code(execution)
            except InfrastructureError:
                if not expired.is_set():
                    with faults():
                        self._require_running()  # it may have been removed between any two calls
                    raise
        if not expired.is_set():
            return code, False
        if not overran.is_set():
            raise HostLost("it was silent when a command's time ran out")
        return 137, True

    def _exit_code(self, execution: Any) -> int:
        """A broken connection ends the stream just as the command's end does."""
        for _ in range(100):
            state = self._engine.api.exec_inspect(execution)
            if not state["Running"] and state["ExitCode"] is not None:
                return int(state["ExitCode"])
            time.sleep(0.05)
        raise InfrastructureError("The connection to the container broke while a command ran.", transient=True)

    def _require_running(self) -> None:
        with suppress(NotFound):
            if self._engine.api.inspect_container(self._name)["State"]["Running"]:
                return
        raise InfrastructureError(
            "The container was stopped from outside, or its image cannot run /bin/sh on this host.",
            hint="Check that the image suits the host's CPU, and that nothing else removes containers there.",
            transient=True,
        )
