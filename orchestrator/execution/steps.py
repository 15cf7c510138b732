"""Runs a cell's steps in a workspace of its own."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from orchestrator import smoke
from orchestrator.compilers import wrapper
from orchestrator.errors import Category, InfrastructureError
from orchestrator.execution import kernels, sanitizer
from orchestrator.execution.blame import FailedStep, blame
from orchestrator.execution.commands import run_commands
from orchestrator.execution.compiled import Compiled, hidden_failure, lacks_target, left_cuda_out
from orchestrator.execution.compiling import FailedBuild
from orchestrator.execution.context import OnHost
from orchestrator.execution.instruments import Inputs, Instruments
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.preparation import Prepared
from orchestrator.execution.verdict import Verdict
from orchestrator.execution.versions import DetectedVersions, read_versions, verify_versions
from orchestrator.matrix.model import Step
from orchestrator.runtimes import gpus
from orchestrator.runtimes.base import Workspace
from orchestrator.store.records import Compiles, Kernels, Repeats
from orchestrator.support.activity import BoundedBuffer
from orchestrator.support.retries import with_retries


@dataclass
class Seen:
    """What was learnt about a cell on the way to its verdict."""

    found: DetectedVersions = field(default_factory=DetectedVersions)
    compiled: Compiled = field(default_factory=Compiled)
    compiles: Compiles | None = None
    gpu: gpus.Gpu | None = None
    kernels: Kernels | None = None
    repeats: Repeats | None = None
    inputs: Inputs = field(default_factory=lambda: Inputs("its steps did not end"))


class _TryAgain(InfrastructureError):
    def __init__(self, verdict: Verdict, seen: Seen) -> None:
        super().__init__("", transient=True)
        self.verdict, self.seen = verdict, seen


def run_steps(context: OnHost, prepared: Prepared, tracker: CellLogger) -> tuple[Verdict, Seen]:
    """Each attempt starts from clean files, as a step that broke off may have left anything."""
    compilers = context.compilers()

    def attempt() -> tuple[Verdict, Seen]:
        nonlocal compilers
        tracker.enter("environment")
        steps = _Attempt(context, prepared, tracker, compilers)
        verdict = steps.run()
        if verdict.status == "error" and (cause := verdict.diagnosis):
            if cause.transient:
                raise _TryAgain(verdict, steps.seen)
            fewer_can_help = compilers > 1 and "MAX_JOBS" not in prepared.variables and verdict.stage == "build"
            if cause.category is Category.OUT_OF_MEMORY and fewer_can_help:
                compilers = max(1, compilers // 4)
                raise _TryAgain(verdict, steps.seen)
        return verdict, steps.seen

    try:
        return with_retries(attempt, tracker.activity)
    except _TryAgain as last:
        return last.verdict, last.seen


class _Attempt:
    """One run of the steps, in one workspace."""

    def __init__(self, context: OnHost, prepared: Prepared, tracker: CellLogger, compilers: int) -> None:
        self.seen = Seen()
        self._context, self._prepared, self._tracker = context, prepared, tracker
        self._activity = tracker.activity
        self._variables = prepared.step_variables(compilers, context.secrets)
        self._instruments = Instruments(context, prepared, self._activity)

    def run(self) -> Verdict:
        context, archives, instruments = self._context, self._prepared.archives, self._instruments
        lifetime = context.matrix.timeout * (len(context.matrix.steps) - 1 + context.options.repeat)
        with ExitStack() as stack:
            opened = context.runtime.open(instruments.environment, archives, lifetime, self._activity)
            workspace = stack.enter_context(opened)
            instruments.install(workspace)
            verdict = self._all_steps(workspace)
            if instruments.wrapper and context.keep and (verdict.status, verdict.stage) == ("fail", "build"):
                context.keep(FailedBuild(workspace, archives, stack.pop_all()))
        if instruments.sees_nvcc and verdict.status != "error" and verdict.stage != "build" and not _timed_out(verdict):
            return left_cuda_out(self.seen.compiled, context.matrix, self._prepared) or verdict
        return verdict

    def _all_steps(self, workspace: Workspace) -> Verdict:
        verdict = Verdict("pass")
        for step in self._context.matrix.steps:
            if step.name == "smoke" and not self._prepared.choice.gpus:
                verdict = Verdict("built", reason=self._prepared.choice.reason)
                break
            self._tracker.enter(step.name)
            if step.name == "smoke":
                return self._smoke(workspace, step)
            verdict = self._checked(workspace, step, self._repeated(workspace, step))
            if verdict.status != "pass":
                break
        self._note_inputs(workspace, verdict)
        return verdict

    def _note_inputs(self, workspace: Workspace, verdict: Verdict) -> None:
        if verdict.status != "error" and not _timed_out(verdict):
            self.seen.inputs = self._instruments.inputs(workspace)

    def _checked(self, workspace: Workspace, step: Step, failure: Verdict | None) -> Verdict:
        """Any step may have installed other versions than the axes name, or compiled for another target."""
        verdict, prepared, context, seen = failure or Verdict("pass"), self._prepared, self._context, self.seen
        if _timed_out(failure):
            return verdict
        found = seen.found = read_versions(workspace, prepared.variables, self._activity)
        if installed := self._instruments.wrapper:
            ignored = tuple(seen.compiled.never_compiled) if verdict.stage != "build" else ()
            off_target = seen.compiled.kernels_without(sm)[0] if (sm := prepared.job.requested.sm) else 0
            seen.compiles = Compiles(
                found.calls, found.hits, installed.note, found.failed, context.options.uncached, ignored, off_target
            )
        commands, target = context.matrix.commands, prepared.choice.sm
        verdict = verify_versions(verdict, step.name, context.planner.catalog, prepared.job, found, commands, target)
        if verdict.status == "error" or verdict.stage == "build":
            return verdict
        return lacks_target(seen.compiled, prepared.job.requested.sm, step.name) or verdict

    def _smoke(self, workspace: Workspace, step: Step) -> Verdict:
        seen, tool = self.seen, self._context.matrix.sanitize
        if tool:
            self._variables |= sanitizer.variables(tool, workspace, self._prepared.variables, self._activity)
        if self._instruments.wrapper and self._context.keep:
            wrapper.forget(workspace, self._activity)
        workspace.freeze(self._activity)
        with (
            self._context.lease(self._prepared.choice.gpus, self._activity) as gpu,
            workspace.on_gpu(gpu, self._activity) as attached,
        ):
            self._activity.progress(f"on {gpu.model}")
            failure = self._repeated(attached, step)
            if failure and failure.status == "fail" and not _timed_out(failure):
                self._require_healthy_gpu(attached)
            launches = self._instruments.launches(attached)
            verdict = self._checked(attached, step, failure and kernels.with_allocations(failure, launches))
            self._note_inputs(attached, verdict)
            if verdict.status == "built":  # the driver is too old, so nothing was learnt on this GPU
                return verdict
        seen.gpu = gpu
        seen.kernels = kernels.counted(launches, seen.compiled) if launches else None
        if verdict.status != "pass":
            return verdict
        return self._said(kernels.judge(launches, seen.compiled, is_ready_made=smoke.is_only(step.commands)))

    def _require_healthy_gpu(self, workspace: Workspace) -> None:
        said = BoundedBuffer()
        workspace.run(gpus.QUERY, {}, 120, replace(self._activity, write=said.extend))
        survey = gpus.read_survey(said.decode(errors="replace"), "")
        if survey.broken:
            raise InfrastructureError(
                f"The GPU stopped answering: {survey.reason}", Category.DRIVER, hint="Check nvidia-smi on the host."
            )

    def _repeated(self, workspace: Workspace, step: Step) -> Verdict | None:
        """The first failure, which stands whatever happens later; else what ended the repeats early."""
        count = self._context.options.repeat if step is self._context.matrix.steps[-1] else 1
        failures: list[Verdict] = []
        for number in range(1, count + 1):
            try:
                failure = self._once(workspace, step, f"{step.name} ({number} of {count})" if count > 1 else step.name)
            except InfrastructureError:
                if not failures:
                    raise
                break
            failures += [failure] if failure and failure.status == "fail" else []
            self.seen.repeats = Repeats(number, len(failures)) if count > 1 else None
            if failure and (failure.status != "fail" or _timed_out(failure)):
                return failures[0] if failures else failure
        return failures[0] if failures else None

    def _once(self, workspace: Workspace, step: Step, title: str) -> Verdict | None:
        variables = self._variables | self._instruments.variables(step.name)
        start = self._tracker.log.section(title)
        ending, command = run_commands(
            workspace, step.commands, variables, self._context.matrix.timeout, self._activity
        )
        network = self._instruments.network(workspace)
        if not ending.timed_out:
            self.seen.compiled = self._instruments.compiled(workspace)
        if not ending.ok:
            failed = FailedStep(step.name, command, ending, start, workspace, network)
            context, log = self._context, self._tracker.log
            unset = [name for name in context.matrix.secrets if not context.secrets.get(name)]
            verdict = blame(failed, context.matrix, self._prepared, context.planner.catalog, unset, log, self._activity)
            if step.name == "smoke" and self._context.matrix.sanitize and not ending.timed_out:
                return sanitizer.verdict_in(self._tracker.log.path, start) or verdict
            return verdict
        if step.name == "build" and (hidden := hidden_failure(self.seen.compiled)):
            return self._said(hidden)
        return None

    def _said(self, verdict: Verdict) -> Verdict:
        """A cause that we saw ourselves joins the step's output, so that `log_contains` and --match can name it."""
        if verdict.diagnosis:
            self._activity.write(f"cudamatrix: {verdict.diagnosis.line}\n".encode(errors="replace"))
        return verdict


def _timed_out(verdict: Verdict | None) -> bool:
    return bool(verdict and verdict.diagnosis and verdict.diagnosis.category is Category.TIMEOUT)
