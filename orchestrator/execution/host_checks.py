"""Questions to the host of a failed step. A log may name a fault that did not happen, or hide one that did."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator.catalog.compilers import oldest_driver
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.versions import parts
from orchestrator.execution.versions import read_versions
from orchestrator.runtimes.base import Workspace
from orchestrator.support.activity import Activity, BoundedBuffer
from orchestrator.support.disks import MIN_FREE_BYTES

# Only a write meets a quota, and needs no program that an image may lack. Beside the work folder, no step sees it.
_WRITE = f"""
probe=${{work%/*}}/room
true >"$probe" || exit
printf %{MIN_FREE_BYTES}s '' >"$probe" || echo 'No space left'
true >"$probe"
"""
_LITTLE_ROOM_KIB = 100 << 10
_MEMORY_LIMITS = 'ulimit -v; ulimit -d; read -r mode </proc/sys/vm/overcommit_memory; echo "overcommit $mode"'
_GPU_MEMORY = (
    "nvidia-smi ${CUDA_VISIBLE_DEVICES:+-i $CUDA_VISIBLE_DEVICES} "
    "--query-gpu=memory.free,memory.total --format=csv,noheader,nounits"
)


@dataclass(frozen=True)
class Host:
    """The host, as a cell with these variables sees it. It cannot be asked after a timeout."""

    workspace: Workspace
    variables: Mapping[str, str]
    activity: Activity

    def has_no_room(self) -> bool:
        said = self._ask(_WRITE, work=self.workspace.paths.work)
        return "No space left" in said or "quota exceeded" in said

    def has_little_room(self) -> bool:
        """A tool that meets a full disk removes what it had written, which leaves a little room again."""
        free = re.findall(r"\s(\d+)\s+\d+%\s", self._ask('df -Pk . "${TMPDIR:-/tmp}"'))
        return any(int(kib) < _LITTLE_ROOM_KIB for kib in free)

    def has_program(self, name: str) -> bool:
        return "found" in self._ask('if command -v "$name" >/dev/null; then echo found; fi', name=name)

    def limits_allocations(self) -> bool:
        """If it does not, Linux refuses only a request for more than all its memory, and kills for anything less."""
        return bool(re.search(r"^(?:\d+|overcommit 2)$", self._ask(_MEMORY_LIMITS), re.MULTILINE))

    def has_full_gpu(self) -> bool:
        """The step has ended, so what is in use is held by others."""
        memory = re.search(r"^(\d+), (\d+)\s*$", self._ask(_GPU_MEMORY), re.MULTILINE)
        return bool(memory and 2 * int(memory[1]) < int(memory[2]))

    def has_old_driver(self, driver: str, toolkits: Sequence[str], catalog: Catalog, *, for_ptx: bool) -> bool:
        """A driver runs the code of any toolkit of its major version, but not the PTX of a newer one."""
        found = read_versions(self.workspace, dict(self.variables), self.activity)
        runtimes = [version for name, version in found.packages.items() if name.startswith("nvidia-cuda-runtime")]
        named = (*toolkits, *runtimes, found.versions.get("cuda"), found.versions.get("torch_cuda"))
        newest = max((each for each in named if each and parts(each)), key=parts, default=None)
        if not (newest and parts(driver)):
            return False
        if (oldest := oldest_driver(catalog, newest)) and parts(driver) < parts(oldest):
            return True
        own = re.search(r"CUDA Version *: (\d+\.\d+)", self._ask("nvidia-smi")) if for_ptx else None
        return bool(own and parts(own[1]) < parts(newest)[:2])

    def _ask(self, script: str, **variables: str) -> str:
        said = BoundedBuffer()
        given = {**self.variables, **variables, "LC_ALL": "C"}
        self.workspace.run(script, given, 300, replace(self.activity, write=said.extend))
        return said.decode(errors="replace")
