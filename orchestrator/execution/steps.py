"""Runs a cell's steps in a session, and after each one calls the checks that judge it (see verdict.py)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

from orchestrator import smoke
from orchestrator.catalog.versions import Sm
from orchestrator.errors import Category, InfrastructureError
from orchestrator.execution import cpu_cells, jetson, kernels, sanitizer, simulated_gpu, wheels
from orchestrator.execution.artifacts import CellArtifacts
from orchestrator.execution.blame import blame
from orchestrator.execution.commands import run_commands
from orchestrator.execution.compiled import Compiled, hidden_failure, lacks_target, left_cuda_out
from orchestrator.execution.draft_choices import excuse_choices
from orchestrator.execution.drafted import excuse_draft
from orchestrator.execution.failed_step import FailedStep
from orchestrator.execution.gpus import Lease
from orchestrator.execution.handover.packing import hand_over
from orchestrator.execution.instruments import Inputs
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.missing_toolkit import with_missed_folder
from orchestrator.execution.optional_libraries import sought_part, with_sought_part
from orchestrator.execution.our_targets import excuse_target, excuse_torch, with_other_target
from orchestrator.execution.preparation import Prepared
from orchestrator.execution.python_tools import excuse_python_tools
from orchestrator.execution.session import CellSession
from orchestrator.execution.verdict import Verdict
from orchestrator.execution.versions import DetectedVersions, read_versions, verify_versions
from orchestrator.matrix.model import Step
from orchestrator.observers.launches import Launches
from orchestrator.observers.lookups import Lookups
from orchestrator.runtimes import gpus
from orchestrator.runtimes.base import Workspace
from orchestrator.store.log_search import step_title
from orchestrator.store.records import Artifact, Compiles, Kernels, Repeats
from orchestrator.support.retries import with_retries

_PASS = Verdict("pass")


@dataclass
class StepsResult:
    """The verdict of a cell's steps, and what was observed on the way to it."""

    verdict: Verdict = _PASS
    detected: DetectedVersions = field(default_factory=DetectedVersions)
    compiled: Compiled = field(default_factory=Compiled)
    compiles: Compiles | None = None
    gpu: gpus.Gpu | None = None
    kernels: Kernels | None = None
    repeats: Repeats | None = None
    artifacts: tuple[Artifact, ...] = ()
    artifact_warnings: tuple[str, ...] = ()
    handover: tuple[Artifact, ...] = ()
    refused_target: Sm | None = None  # one that we chose, and that the cell's torch or nvcc does not know
    inputs: Inputs = field(default_factory=lambda: Inputs("its steps did not end"))


class _TryAgain(InfrastructureError):
    """An attempt that ended in an `error` which another attempt may not meet."""

    def __init__(self, result: StepsResult) -> None:
        super().__init__("", transient=True)
        self.result = result


def run_steps(
    prepared: Prepared, logger: CellLogger, compilers: int, lease: Lease, kind: "type[Attempt] | None" = None
) -> StepsResult:
    """Runs the steps, and again after a transient fault. Each attempt has a new session, as the last may be spoilt."""
    matrix, request = prepared.context.matrix, prepared.request
    lifetime = prepared.timeout * (len(matrix.steps) - 1 + request.repeat)

    def attempt() -> StepsResult:
        nonlocal compilers
        logger.enter("environment")
        held = lease(prepared.runtime, prepared.choice.gpus, logger.activity) if prepared.build_gpu == "real" else None
        with (
            held or nullcontext() as gpu,
            CellSession(prepared, logger.activity, compilers=compilers, lifetime=lifetime, gpu=gpu) as session,
        ):
            result = (kind or Attempt)(session, logger, lease).run()
        verdict = result.verdict
        if verdict.status == "error" and (cause := verdict.diagnosis):
            if cause.transient:
                raise _TryAgain(result)
            fewer_can_help = compilers > 1 and "MAX_JOBS" not in prepared.variables and verdict.stage == "build"
            if cause.category is Category.OUT_OF_MEMORY and fewer_can_help:
                compilers = max(1, compilers // 4)
                raise _TryAgain(result)
        return result

    try:
        result = with_retries(attempt, logger.activity)
    except _TryAgain as last:
        return last.result
    if result.refused_target and (again := with_other_target(prepared, result.refused_target, logger.activity)):
        return run_steps(again, logger, compilers, lease, kind)
    return result


class Attempt:
    """One run of the steps, in one session."""

    def __init__(self, session: CellSession, logger: CellLogger, lease: Lease) -> None:
        self._session, self._prepared, self._instruments = session, session.prepared, session.instruments
        self._matrix, self._request = self._prepared.context.matrix, self._prepared.request
        self._logger, self._activity, self._lease = logger, logger.activity, lease
        self._result = StepsResult()
        self._artifacts = CellArtifacts(session, self._activity)
        self._lookups = Lookups()  # of the last step

    def run(self) -> StepsResult:
        verdict = self._all_steps(self._session.workspace)
        has_built = verdict.status != "error" and verdict.stage != "build" and not _timed_out(verdict)
        if has_built and self._instruments.sees_nvcc:
            verdict = left_cuda_out(self._result.compiled, self._prepared) or verdict
        self._result.verdict = verdict
        if verdict.status != "error" and verdict.stage != "build":
            self._artifacts.audit()
        self._result.artifacts, self._result.artifact_warnings = self._artifacts.kept, self._artifacts.all_warnings
        waits_for_gpu = verdict.status == "built" and not (self._prepared.choice.gpus or self._prepared.is_cpu)
        if waits_for_gpu and self._result.artifacts and self._request.keep_in:
            self._result.handover = hand_over(self._session, self._result.artifacts, self._activity)
        return self._result

    def install(self, names: Sequence[str]) -> Verdict | None:
        """Installs these wheels of the work folder, and returns the verdict if that failed. It ends the build step."""
        workspace, step = self._session.workspace, Step("build", (wheels.install_script(names),))
        self._activity.progress("installing the wheels")
        failure = self._run_once(workspace, step, step_title(step.name, "installing the wheels"))
        if failure and _timed_out(failure):
            return failure
        verdict = self._verify(workspace, step, (failure and (wheels.refusal(workspace) or failure)) or _PASS)
        return None if verdict.status == "pass" else verdict

    def _all_steps(self, workspace: Workspace) -> Verdict:
        verdict = _PASS
        for step in self._matrix.steps:
            if step.name == "smoke" and self._prepared.is_cpu:
                self._logger.enter(step.name)
                failure, log = self._repeat(workspace, step), self._logger.log.path
                verdict = cpu_cells.judge_smoke(failure, step, log, self._lookups, self._prepared.archives)
                verdict = self._verify(workspace, step, verdict)
                break
            if step.name == "smoke" and not self._prepared.choice.gpus:
                verdict = Verdict("built", reason=self._prepared.choice.reason)
                break
            self._logger.enter(step.name)
            if step.name == "smoke":
                return self._smoke(workspace, step)
            if step.name == "build":
                self._artifacts.mark(workspace)
            verdict = self._verify(workspace, step, self._repeat(workspace, step) or _PASS)
            if verdict.status == "pass" and step.name == "build":
                verdict = self._keep(workspace) or verdict
            if verdict.status != "pass":
                break
        self._record_inputs(workspace, verdict)
        return verdict

    def _keep(self, workspace: Workspace) -> Verdict | None:
        """Keeps what the build made, and installs the wheels among it."""
        if fault := self._artifacts.keep(workspace):
            return self._log_cause(fault)
        return self.adopt(self._artifacts.kept)

    def adopt(self, artifacts: Sequence[Artifact]) -> Verdict | None:
        """Makes these files of the work folder the ones that later steps test. Returns the verdict if that failed."""
        self._artifacts.kept = tuple(artifacts)
        if (names := self._artifacts.wheels) and (failure := self.install(names)):
            return failure
        self._artifacts.watch()
        return None

    def _smoke(self, workspace: Workspace, step: Step) -> Verdict:
        result, prepared, activity = self._result, self._prepared, self._activity
        if tool := self._matrix.sanitize:
            self._session.variables |= sanitizer.variables(tool, workspace, prepared.variables, activity)
        with self._on_gpu(workspace) as (gpu, attached):
            activity.progress(f"on {gpu.model}")
            failure = self._repeat(attached, step)
            if failure and failure.status == "fail" and not _timed_out(failure):
                self._require_healthy_gpu(attached)
            launches = self._instruments.launches(attached)
            verdict = self._verify(attached, step, kernels.with_allocations(failure, launches) if failure else _PASS)
            self._record_inputs(attached, verdict)
            if verdict.status == "built":  # the driver is too old, so nothing was learnt on this GPU
                return verdict
            has_succeeded = verdict.status == "pass"
            if has_succeeded:
                verdict = kernels.judge(launches, result.compiled, is_ready_made=smoke.is_only(step.commands))
            if (excused := self._excuse_torch(verdict, launches, attached)) is not verdict:
                return excused
        if self._matrix.draft:
            verdict = excuse_draft(verdict)
        result.gpu = gpu
        result.kernels = kernels.counted(launches, result.compiled) if launches else None
        return self._log_cause(verdict) if has_succeeded else verdict

    def _excuse_torch(self, verdict: Verdict, launches: Launches | None, workspace: Workspace) -> Verdict:
        torch, own = self._result.detected.versions.get("torch"), self._result.compiled.kernels
        return excuse_torch(verdict, torch, launches, own, self._prepared, workspace, self._logger)

    @contextmanager
    def _on_gpu(self, workspace: Workspace) -> Iterator[tuple[gpus.Gpu, Workspace]]:
        """A GPU, and the workspace with it attached. A build that had one keeps it."""
        prepared, activity = self._prepared, self._activity
        if self._session.gpu:
            yield self._session.gpu, workspace
            return
        workspace.freeze(activity)
        with (
            self._lease(prepared.runtime, prepared.choice.gpus, activity) as gpu,
            workspace.on_gpu(gpu, activity) as attached,
        ):
            yield gpu, attached

    def _repeat(self, workspace: Workspace, step: Step) -> Verdict | None:
        """Runs a step as often as it is asked for. The first `fail` stands, whatever happens later."""
        count = self._request.repeat if step is self._matrix.steps[-1] else 1
        failures: list[Verdict] = []
        for number in range(1, count + 1):
            title = step_title(step.name, f"{number} of {count}" if count > 1 else "")
            try:
                failure = self._run_once(workspace, step, title)
            except InfrastructureError:
                if not failures:
                    raise
                break
            if failure and failure.status == "fail":
                failures.append(failure)
            if count > 1:
                self._result.repeats = Repeats(number, len(failures))
            if failure and (failure.status != "fail" or _timed_out(failure)):
                return failures[0] if failures else failure
        return failures[0] if failures else None

    def _run_once(self, workspace: Workspace, step: Step, title: str) -> Verdict | None:
        """Runs a step's commands, and returns the verdict if they failed."""
        matrix, log = self._matrix, self._logger.log
        variables = self._session.variables | self._instruments.variables(step.name)
        start = log.section(title)
        ending, command = run_commands(workspace, step.commands, variables, self._prepared.timeout, self._activity)
        network = self._instruments.network(workspace)
        lookups = self._lookups = self._instruments.lookups(workspace)
        if not ending.timed_out:
            self._result.compiled = self._instruments.compiled(workspace)
        sought = None if ending.timed_out else sought_part(step.name, lookups, self._prepared, workspace)
        if not ending.ok:
            failed = FailedStep(step.name, command, ending, network, workspace, self._prepared, self._activity, lookups)
            verdict = jetson.excused(blame(failed, log, start), ending, self._prepared, log.path)
            if step.name == "smoke" and matrix.sanitize and not ending.timed_out:
                return sanitizer.verdict_in(log.path, start) or verdict
            verdict = with_missed_folder(verdict, failed, used_nvcc=self._result.compiled.tried_cuda)
            return with_sought_part(verdict, sought)
        if sought:
            return self._log_cause(sought)
        if step.name == "build" and (hidden := hidden_failure(self._result.compiled)):
            return self._log_cause(jetson.excused(hidden, ending, self._prepared, log.path))
        return None

    def _verify(self, workspace: Workspace, step: Step, verdict: Verdict) -> Verdict:
        """Overturns the verdict if the step left other versions than the axes name, or built for another target."""
        if _timed_out(verdict):
            return verdict
        result, prepared, sm = self._result, self._prepared, self._prepared.job.requested.sm
        found = result.detected = read_versions(workspace, prepared.variables, self._activity)
        if installed := self._instruments.wrapper:
            ignored = tuple(result.compiled.never_compiled) if verdict.stage != "build" else ()
            off_target = result.compiled.kernels_without(sm)[0] if sm else 0
            result.compiles = Compiles(
                found.calls, found.hits, installed.note, found.failed, self._request.uncached, ignored, off_target
            )
            if (places := self._instruments.reported_places(workspace)) is not None:
                result.compiles = replace(result.compiles, reported=places, unbuilt=len(result.compiled.unbuilt))
        verdict = verify_versions(verdict, step.name, found, prepared)
        verdict = excuse_python_tools(verdict, step.name, found.packages, workspace, self._activity)
        verdict, result.refused_target = excuse_target(verdict, found.versions, prepared)
        verdict = simulated_gpu.excused(verdict, prepared)
        if self._session.gpu and step.name != "smoke":
            verdict = self._excuse_torch(verdict, None, workspace)
        if self._matrix.draft and step.name != "smoke":
            verdict = excuse_choices(excuse_draft(verdict), found.failed, self._session, self._activity)
        if verdict.status == "error" or verdict.stage == "build":
            return verdict
        is_tested = step.name != "build" and verdict.status != "fail"
        if is_tested and (changed := self._artifacts.changed_by(step.name, workspace)):
            return self._log_cause(changed)
        return lacks_target(result.compiled, sm, step.name) or verdict

    def _record_inputs(self, workspace: Workspace, verdict: Verdict) -> None:
        if verdict.status != "error" and not _timed_out(verdict):
            self._result.inputs = self._instruments.inputs(workspace)

    def _require_healthy_gpu(self, workspace: Workspace) -> None:
        survey = gpus.read_survey(workspace.capture(gpus.QUERY, {}, self._activity, 120).text, "")
        if survey.broken:
            raise InfrastructureError(
                f"The GPU stopped answering: {survey.reason}", Category.DRIVER, hint="Check nvidia-smi on the host."
            )

    def _log_cause(self, verdict: Verdict) -> Verdict:
        """Adds a cause that we saw ourselves to the step's output, so that `log_contains` and --match can name it."""
        if verdict.diagnosis:
            self._activity.write(f"cudamatrix: {verdict.diagnosis.line}\n".encode(errors="replace"))
        return verdict


def _timed_out(verdict: Verdict) -> bool:
    return bool(verdict.diagnosis and verdict.diagnosis.category is Category.TIMEOUT)
