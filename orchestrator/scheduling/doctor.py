"""What each host can run, and how to mend what it cannot."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.errors import InfrastructureError
from orchestrator.execution.plan import Job
from orchestrator.execution.request import RunContext, RunOptions, open_context
from orchestrator.matrix.model import Matrix, Step, make_cell
from orchestrator.runtimes.base import Host, Runtime
from orchestrator.runtimes.gpus import GpuSurvey
from orchestrator.runtimes.registry import choose_runtime, names_for, remove_leftovers, runtime_class
from orchestrator.scheduling.connect import Target, join_cluster, reach
from orchestrator.scheduling.placement import ask_for_emulator
from orchestrator.store.results import Results
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, cache_root

_MIN_FREE_BYTES = 10 << 30
_NAME_AN_IMAGE = "Name an image that the engine has, with --image."
_TELL_RAY = "If it has one, start Ray there with --num-gpus."
_TURN_ON_EMULATION = (
    "To build JetPack cells with no Jetson, install qemu-user-static on that host, or run "
    "`docker run --privileged --rm tonistiigi/binfmt --install arm64` there. Either changes the whole host."
)


@dataclass(frozen=True)
class Check:
    """One line of the doctor's report."""

    name: str
    ok: bool
    detail: str
    remedy: str = ""
    runtime: str | None = None  # for a host that answers
    facts: dict[str, object] = field(default_factory=dict)  # of such a host, or of its GPUs


def check_hosts(where: Target, image: str | None) -> Iterator[Check]:
    """Check this machine and each host. Docker looks for GPUs in `image`, or else in the base from conda-forge."""
    matrix = Matrix("doctor", Path("--image"), (), (Step("smoke", ()),))
    context = open_context(matrix, Results(Path()), RunOptions())
    job = context.planner.job(make_cell({"image": image} if image else {}))
    hosts = _nodes(where, context, job) if where.ray is not None else _hosts(_runtimes(where), job)
    git = shutil.which("git")
    yield Check("git", bool(git), git or "not installed", "" if git else "Install git, for `git` sources.")
    yield _cache()
    yield from hosts


def _cache() -> Check:
    try:
        free = shutil.disk_usage(cache_folder("locks")).free
    except OSError as error:
        return Check("cache", False, f"{cache_root()}: {error.strerror}", "Name a folder in CUDAMATRIX_CACHE.")
    remedy = "" if free >= _MIN_FREE_BYTES else "Toolchains take gigabytes. Free some space, or move CUDAMATRIX_CACHE."
    return Check("cache", not remedy, f"{cache_root()}, {free / (1 << 30):.0f} GiB free", remedy)


def _runtimes(where: Target) -> dict[str, Runtime | InfrastructureError]:
    if where.hosts:
        return {host.address.name: found for host, found in reach(where.hosts)}
    found: dict[str, Runtime | InfrastructureError] = {}
    for name in names_for(where.runtime):
        try:
            found[name] = runtime = choose_runtime(name)[0]
            remove_leftovers(runtime)
        except InfrastructureError as error:
            found[name] = error
    return found


def _hosts(runtimes: dict[str, Runtime | InfrastructureError], job: Job) -> Iterator[Check]:
    for name, runtime in runtimes.items():
        if isinstance(runtime, InfrastructureError):
            yield Check(name, False, str(runtime), runtime.hint)
            continue
        yield _host(name, runtime.name, runtime.host)
        try:
            yield _gpus(name, runtime.survey_gpus(job.recipe, Activity()), runtime.gpu_remedy)
        except InfrastructureError as error:
            yield Check(f"{name} GPU", False, f"cannot look: {error}", _NAME_AN_IMAGE)
        yield from _emulation(name, ask_for_emulator(runtime))
        runtime.close()


def _nodes(where: Target, context: RunContext, job: Job) -> Iterator[Check]:
    with closing(join_cluster(where, lambda _: None)) as cluster:
        yield from (Check(each.host, False, each.trouble) for each in cluster.troubles)
        cluster.survey(context, [job])
        cluster.ask_for_emulators(context)
        for node in cluster.nodes:
            name, runtime, survey = node.name, node.runtime_name, node.survey
            yield _host(name, runtime, node.host)
            remedy = runtime_class(runtime).gpu_remedy if node.gpus else _TELL_RAY
            yield _gpus(name, survey, remedy) if survey else Check(f"{name} GPU", False, "cannot look", _NAME_AN_IMAGE)
            yield from _emulation(name, node.emulates_arm64)


def _host(name: str, runtime: str, host: Host) -> Check:
    l4t = host.jetson and host.jetson.l4t
    detail = f"{host.description}, {host.architecture}, {host.cpus} cores, {host.memory / (1 << 30):.0f} GiB"
    if host.name != name:
        detail = f"{host.name}: {detail}"
    if l4t:
        detail += f", a Jetson with L4T {l4t}"
    facts = {"architecture": host.architecture, "cpus": host.cpus, "memory": host.memory, "l4t": l4t}
    return Check(name, True, detail, runtime=runtime, facts=dict(facts))


def _emulation(host: str, emulates: bool | None) -> Iterator[Check]:
    """A line for a host that could emulate arm64, whether it does or not."""
    if emulates is not None:
        detail = "emulated, so it can build cells of JetPack 5 and later" if emulates else "not emulated"
        remedy = "" if emulates else _TURN_ON_EMULATION
        yield Check(f"{host} arm64", emulates, detail, remedy, facts={"emulates_arm64": emulates})


def _gpus(host: str, survey: GpuSurvey, remedy: str) -> Check:
    name = f"{host} GPU"
    if survey.gpus:
        listed = [{"model": gpu.model, "sm": gpu.sm and str(gpu.sm), "driver": gpu.driver} for gpu in survey.gpus]
        detail = f"{', '.join(map(str, survey.gpus))}, through {survey.gpus[0].route}"
        return Check(name, True, detail, facts={"gpus": listed, "route": survey.gpus[0].route})
    remedy = "Mend the driver: a reboot often does it." if survey.broken else remedy
    return Check(name, False, survey.reason, f"{remedy} Until then, no smoke step runs.")
