"""From `--runtime`, `--hosts` and `--ray` to an executor."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

from rich.filesize import decimal

from orchestrator.cleanup.limit import keep_to_limit
from orchestrator.errors import InfrastructureError, InputError
from orchestrator.execution.context import RunContext
from orchestrator.execution.executor import Executor
from orchestrator.runtimes.base import HOST_TIMEOUT_SECONDS, Runtime
from orchestrator.runtimes.host_settings import read_settings
from orchestrator.runtimes.registry import AUTO, RUNTIME_NAMES, choose_runtime, remove_leftovers, runtime_class
from orchestrator.scheduling.host_pool import HostPool
from orchestrator.scheduling.worker import Worker
from orchestrator.store.records import HostTrouble
from orchestrator.support.cache import cache_held, visit
from orchestrator.support.files import portable
from orchestrator.support.sizes import cache_limit, object_limit, source_limit

if TYPE_CHECKING:
    from orchestrator.scheduling.hosts_file import ListedHost
    from orchestrator.scheduling.ray.cluster import Cluster


@dataclass(frozen=True)
class Target:
    runtime: str = "auto"
    hosts: Path | None = None
    ray: str | None = None
    refresh: bool = False

    def __post_init__(self) -> None:
        choices = (AUTO, *RUNTIME_NAMES)
        if self.runtime not in choices:
            raise InputError(f"Unknown runtime {self.runtime!r}. Use {', '.join(choices[:-1])} or {choices[-1]}.")
        takes_hosts = self.runtime == AUTO or runtime_class(self.runtime).takes_hosts_file
        if self.hosts and (self.ray is not None or not takes_hosts):
            other = f"--runtime {self.runtime}" if self.ray is None else "--ray"
            raise InputError(f"--hosts lists Docker engines, and cannot go with {other}. Leave one out.")

    @property
    def flags(self) -> dict[str, object]:
        """For a command that is to run in the same place. A published one has no cluster's address."""
        return {"--runtime": self.runtime != "auto" and self.runtime, "--hosts": self.hosts and portable(self.hosts)}


def connect(where: Target, jobs: int | None, say: Callable[[str], None]) -> Executor:
    """Dead runs' leftovers are removed on the way."""
    if where.ray is not None:
        return join_cluster(where, say)
    if where.hosts:
        return _listed_fleet(where.hosts, jobs, say, refresh=where.refresh)
    runtime, notice = choose_runtime(where.runtime, refresh=where.refresh)
    if notice:
        say(notice)
    remove_leftovers(runtime)
    return HostPool([Worker(runtime, jobs, HOST_TIMEOUT_SECONDS, is_listed=False)])


def join_cluster(where: Target, say: Callable[[str], None]) -> "Cluster":
    if not find_spec("ray"):
        raise InputError("--ray needs Ray. Install it with `pip install 'cudamatrix[ray]'`.")
    from orchestrator.scheduling.ray.cluster import Cluster

    return Cluster(str(where.ray), where.runtime, say, refresh=where.refresh)


def reach(file: Path, *, refresh: bool = False) -> list[tuple["ListedHost", Runtime | InfrastructureError]]:
    """All at once, as one that does not answer takes seconds."""
    from orchestrator.runtimes.docker.runtime import DockerRuntime
    from orchestrator.scheduling.hosts_file import read_hosts

    def one(host: "ListedHost") -> Runtime | InfrastructureError:
        try:
            runtime = DockerRuntime(settings, host.address, refresh=refresh)
        except InfrastructureError as fault:
            return fault
        remove_leftovers(runtime)
        return runtime

    hosts, settings = read_hosts(file), read_settings()
    with ThreadPoolExecutor(32) as pool:
        return list(zip(hosts, pool.map(one, hosts), strict=True))


def _listed_fleet(file: Path, jobs: int | None, say: Callable[[str], None], *, refresh: bool) -> HostPool:
    reached, members, silent = reach(file, refresh=refresh), [], []
    share = jobs and ceil(jobs / max(1, sum(isinstance(each, Runtime) for _, each in reached)))
    for host, found in reached:
        if isinstance(found, Runtime):
            slots = min(host.jobs, jobs) if host.jobs and jobs else host.jobs or share
            members.append(Worker(found, slots, host.address.timeout, is_listed=True))
        else:
            silent.append(HostTrouble(host.address.name, f"{found} {found.hint}", dropped=True))
            say(str(silent[-1]))
    if not members:
        raise InfrastructureError(f"No host of {file} answers.")
    return HostPool(members, silent)


# MERGED An executor from its start to its end, with the care of the cache on either side.
@contextmanager
def connected(context: RunContext, where: Target, say: Callable[[str], None]) -> Iterator[Executor]:
    cache_limit()  # a bad value is refused before any work
    object_limit()
    source_limit()
    with ExitStack() as stack:
        with cache_held(lambda: say("Waiting for the cache to be cleaned.")) as began:
            executor = stack.enter_context(closing(connect(where, context.options.jobs, say)))
            for name in (name for name in context.matrix.secrets if name not in os.environ):
                say(f"The secret {name} is not set, so steps will not see it.")
            yield executor
        has_grown = (visit.has_built or where.ray) and not context.cancellation.is_cancelled
        if has_grown and (freed := keep_to_limit(executor.runtimes, began)):
            say(f"Freed {decimal(freed)} of the cache, for CUDAMATRIX_CACHE_LIMIT.")
