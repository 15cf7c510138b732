"""The observers and the compiler wrapper in one workspace, and what they have recorded."""

import os
import posixpath
from dataclasses import dataclass, replace
from functools import partial

from orchestrator.axes.registry import AXES
from orchestrator.compilers import wrapper
from orchestrator.compilers.ledger import read_ledger
from orchestrator.errors import InfrastructureError
from orchestrator.execution import reported, simulated_gpu
from orchestrator.execution.compiled import Compiled, source_sizes
from orchestrator.execution.drafted import RECORD_FAILED_CALL
from orchestrator.execution.handover.notes import BuiltCell
from orchestrator.execution.preparation import Prepared
from orchestrator.execution.probes import Probes
from orchestrator.observers import libraries, reads
from orchestrator.observers.launches import Launches, read_launches
from orchestrator.observers.lookups import Lookups, read_lookups
from orchestrator.observers.network import NetworkUse, network_use
from orchestrator.observers.paths import PathUse, read_path_use
from orchestrator.runtimes.base import Environment, Runtime, Workspace
from orchestrator.runtimes.installers import must_succeed
from orchestrator.support.activity import Activity
from orchestrator.support.shipped import package_text

_HANDED_OVER = ("children", "network", "compilers", "lookups", "launches", "asked", "written")
_SMOKE_ONLY = ("launches", "driver", "asked")


@dataclass(frozen=True)
class Inputs:
    """What the steps used beside the cell's own files and environment."""

    doubt: str = ""  # why that may have changed by the next run
    host_reads: tuple[str, ...] = ()  # as `reads.keep` takes them
    pages: frozenset[str] = frozenset()  # the file names that the observer of pages saw


class Instruments:
    """What watches a session's steps. It is made before the workspace, which needs the ccache of its `environment`."""

    def __init__(self, prepared: Prepared, activity: Activity) -> None:
        self._built = built = prepared.request.built
        self.sources = built.notes.sources if built else source_sizes(prepared.archives)
        self.calls = built.notes.calls if built else ()  # the compiler calls, as last read
        self.environment, self._note = prepared.environment, ""
        if self.sources and wrapper.has_cache() and not (built or prepared.context.matrix.untrusted):
            self.environment, self._note = _with_cache(prepared.runtime, prepared.environment, activity)
        self.wrapper: wrapper.Wrapper | None = None
        self._prepared, self._activity = prepared, activity
        self._observers = libraries.Observers()
        self._network_log = b""
        self._lookups_read = 0  # bytes of that log
        self._refusing: dict[str, str] = {}  # the variables that keep compilers from starting

    @property
    def sees_nvcc(self) -> bool:
        return "compilers" in self._observers.names

    def install(self, workspace: Workspace) -> None:
        prepared = self._prepared
        if self._built:
            self._install_handed_over(workspace, self._built)
            return
        if self.sources or prepared.job.toolkits:
            scripts = [axis.call_script for name, axis in AXES.items() if prepared.job.requested[name]]
            installed = wrapper.install(
                workspace,
                self.environment,
                prepared.variables,
                self._activity,
                fresh=prepared.context.options.fresh,
                uncached=prepared.request.uncached,
                twins=prepared.request.twins,
                stop_at=prepared.request.stop_at,
                sm=prepared.job.requested.sm,
                call_scripts=[RECORD_FAILED_CALL, *scripts] if prepared.context.matrix.draft else scripts,
            )
            self.wrapper = replace(installed, note=self._note or installed.note)
            if self.wrapper.note:
                self._activity.note(f"building without the compiler cache: {self.wrapper.note}")
        if prepared.build_gpu == "simulated":
            simulated_gpu.install(workspace, prepared, self._activity)
        matrix = prepared.context.matrix
        is_tested = matrix.steps[-1].name == "smoke"
        wanted = {
            "children": True,
            "network": True,
            "lookups": True,
            "driver": prepared.is_cpu,
            "files": workspace.sees_host_files,
            "pages": any(snapshot.pages for snapshot in prepared.snapshots),
            "compilers": self.wrapper and self.wrapper.variables,
            "launches": prepared.choice.gpus,
            "reported": matrix.untrusted and reported.VARIABLE in prepared.variables,  # so there is no compiler cache
            "written": is_tested and matrix.artifacts and not (prepared.choice.gpus or prepared.is_cpu),
        }
        names = [name for name, is_wanted in wanted.items() if is_wanted]
        names += self.wrapper.libraries if self.wrapper else ()
        architecture = prepared.runtime.host.architecture
        self._observers = libraries.install(workspace, names, architecture, prepared.variables, self._activity)
        if "reported" in self._observers.names:
            given = {"script": package_text("observers/files/reported.sh"), "folder": self._observers.folder}
            workspace.capture('printf %s "$script" >"$folder/reported.so.sh"', given, self._activity)

    def _install_handed_over(self, workspace: Workspace, built: BuiltCell) -> None:
        """Installs the observers that came with a cell that was built elsewhere, and lets no compiler start."""
        script, folder = package_text("execution/handover/files/install.sh"), workspace.paths.wrapper
        must_succeed(partial(workspace.ask, script, {"wrapper": folder}, 300), self._activity)
        self._refusing = {"CUDAMATRIX_WRAPPER": folder}
        files = {name: built.read(f"{name}.so") for name in _HANDED_OVER}
        self._observers = libraries.install_built(workspace, files, self._activity)

    def observer_files(self, workspace: Workspace) -> dict[str, bytes]:
        """The observers for a smoke step on another host, which may have no compiler. No step can follow this."""
        architecture, variables = self._prepared.runtime.host.architecture, self._prepared.variables
        observers = libraries.install(workspace, _HANDED_OVER, architecture, variables, self._activity)
        return {f"{name}.so": workspace.read(f"{observers.folder}/{name}.so") for name in observers.names}

    def refused_calls(self, workspace: Workspace) -> list[str]:
        """The compiler calls of a cell that was built elsewhere."""
        return workspace.read(f"{workspace.paths.wrapper}/refused").decode(errors="replace").splitlines()

    def path_use(self, workspace: Workspace) -> PathUse:
        """What the steps of a cell that is or will be handed over did with files."""
        output = bytearray()  # with no limit, as each start of Python adds hundreds
        for name in {"asked", "written"}.intersection(self._observers.names):
            log = {"log": self._observers.log(name)}
            workspace.ask('cat "$log"', log, 300, replace(self._activity, write=output.extend))
        return read_path_use(bytes(output))

    def variables(self, step: str) -> dict[str, str]:
        own = self.wrapper.libraries if self.wrapper else ()  # the wrapper loads them itself
        left_out = (*own, *(() if step == "smoke" else _SMOKE_ONLY))
        names = [name for name in self._observers.names if name not in left_out]
        stand_ins = self.wrapper.variables if self.wrapper and step == "build" else self._refusing
        if step == "build" and self._prepared.build_gpu == "simulated":
            stand_ins = stand_ins | simulated_gpu.variables(self._prepared)
        return stand_ins | self._observers.variables(*names)

    def network(self, workspace: Workspace) -> NetworkUse | None:
        """What the steps did on the network since the last call."""
        if not self._observers.names:
            return None
        start, self._network_log = len(self._network_log), workspace.read(self._observers.log("network"))
        return network_use(self._network_log, start)

    def lookups(self, workspace: Workspace) -> Lookups:
        """What the steps looked for since the last call."""
        names, log_of = self._observers.names, self._observers.log
        log = workspace.read(log_of("lookups")) if "lookups" in names else b""
        start, self._lookups_read = self._lookups_read, len(log)
        return read_lookups(log[start:] + (workspace.read(log_of("driver")) if "driver" in names else b""))

    def compiled(self, workspace: Workspace) -> Compiled:
        if built := self._built:
            return Compiled(self.calls, self.sources, built.notes.work, Probes([built.source], built.notes.commands))
        if not self.wrapper:
            return Compiled()
        probes = Probes(self._prepared.archives, self._prepared.context.matrix.commands)
        source = (self.sources, workspace.paths.work, probes)
        self.calls = tuple(read_ledger(workspace, self._activity))
        compiled = Compiled(self.calls, *source)
        if compiled.tried_cuda or not compiled.cuda_sources:
            return compiled
        self.calls = tuple(read_ledger(workspace, self._activity, search=True))
        return Compiled(self.calls, *source)

    def reported_places(self, workspace: Workspace) -> tuple[str, ...] | None:
        """The places of a bug report's error that were compiled so far. None where nothing looks out for them."""
        if "reported" not in self._observers.names:
            return None
        log, variables = workspace.read(self._observers.log("reported")), self._prepared.variables
        return tuple(reported.compiled_places(log, self.calls, variables, workspace.paths.work))

    def launches(self, workspace: Workspace) -> Launches | None:
        return read_launches(workspace.read(self._observers.log("launches"))) if self._observers.names else None

    def inputs(self, workspace: Workspace) -> Inputs:
        observers = self._observers
        if not observers.names:
            return Inputs("what its steps read could not be observed")
        host_reads: tuple[str, ...] = ()
        if "files" in observers.names:
            paths = reads.logged_reads(workspace, observers.log("files"), self._activity)
            host_reads = tuple(line for line in paths if posixpath.dirname(observers.folder) not in line)
        log = workspace.read(observers.log("pages")) if "pages" in observers.names else b""
        pages = frozenset(os.fsdecode(line.removeprefix(b"read ")) for line in log.splitlines())
        if network_use(self._network_log):
            return Inputs("its steps used the network", host_reads, pages)
        children = workspace.read(observers.log("children")).decode(errors="replace")
        if unwatched := children.partition("unwatched ")[2].split():
            return Inputs(
                f"what {unwatched[0]} read could not be observed, as it is static or in Go", host_reads, pages
            )
        return Inputs("", host_reads, pages)


def _with_cache(runtime: Runtime, environment: Environment, activity: Activity) -> tuple[Environment, str]:
    """The environment, and why it has no ccache if it has none. That costs time, and never a verdict."""
    try:
        return replace(environment, ccache=runtime.ccache(environment, replace(activity, write=lambda _: None))), ""
    except InfrastructureError as fault:
        return environment, f"ccache could not be installed ({str(fault)[:200]})"
