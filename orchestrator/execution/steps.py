"""Runs a cell's steps in a workspace of its own."""

from contextlib import ExitStack
from dataclasses import replace

from orchestrator.compilers import wrapper
from orchestrator.errors import Category, InfrastructureError
from orchestrator.execution.blame import FailedStep, blame
from orchestrator.execution.commands import run_commands
from orchestrator.execution.compiling import FailedBuild, has_sources, with_cache
from orchestrator.execution.context import OnHost
from orchestrator.execution.honesty import held_to_axes
from orchestrator.execution.judgement import Verdict
from orchestrator.execution.preparation import Prepared
from orchestrator.execution.tracker import Tracker
from orchestrator.execution.versions import Found, read_versions
from orchestrator.matrix.model import Step
from orchestrator.observers import libraries
from orchestrator.observers.network import NetworkUse, network_use
from orchestrator.runtimes import gpus
from orchestrator.runtimes.api import Workspace
from orchestrator.store.records import Compiles, Repeats
from orchestrator.support.answers import Answer
from orchestrator.support.retries import with_retries


class _TryAgain(InfrastructureError):
    def __init__(self, verdict: Verdict) -> None:
        super().__init__("", transient=True)
        self.verdict = verdict


class Steps:
    """After `run`, the attributes hold what was learnt on the way to the verdict."""

    def __init__(self, context: OnHost, prepared: Prepared, tracker: Tracker) -> None:
        self.found = Found()
        self.gpu: gpus.Gpu | None = None
        self.repeats: Repeats | None = None
        self._context, self._prepared, self._tracker = context, prepared, tracker
        self._activity = tracker.activity
        self._compilers = context.compilers()
        self._wrapper: wrapper.Wrapper | None = None
        self._observers, self._network_read = libraries.Observers(), 0

    @property
    def compiles(self) -> Compiles | None:
        found, uncached = self.found, self._context.options.uncached
        return Compiles(found.calls, found.hits, self._wrapper.note, found.failed, uncached) if self._wrapper else None

    def run(self) -> Verdict:
        try:
            return with_retries(self._attempt, self._activity)
        except _TryAgain as last:
            return last.verdict

    def _attempt(self) -> Verdict:
        """Each attempt starts from clean files, as a step that broke off may have left anything."""
        matrix, prepared = self._context.matrix, self._prepared
        lifetime = matrix.timeout * (len(matrix.steps) - 1 + self._context.options.repeat)
        self._tracker.enter("environment")
        runtime, activity, options = self._context.runtime, self._activity, self._context.options
        wraps = has_sources(prepared.archives)
        environment, note = with_cache(runtime, prepared.environment, activity) if wraps else (prepared.environment, "")
        with ExitStack() as stack:
            workspace = stack.enter_context(runtime.open(environment, prepared.archives, lifetime, activity))
            names, self._network_read = ("children", "network"), 0
            self._observers = libraries.install(
                workspace, names, runtime.host.architecture, prepared.variables, activity
            )
            if wraps:
                installed = wrapper.install(
                    workspace,
                    environment,
                    prepared.variables,
                    activity,
                    fresh=options.fresh,
                    uncached=options.uncached,
                    records=bool(self._context.keep),
                )
                self._wrapper = replace(installed, note=note or installed.note)
                if self._wrapper.note:
                    activity.note(f"building without the compiler cache: {self._wrapper.note}")
            verdict = self._all_steps(workspace)
            if wraps and self._context.keep and (verdict.status, verdict.stage) == ("fail", "build"):
                self._context.keep(FailedBuild(workspace, prepared.archives, stack.pop_all()))
        if verdict.status == "error" and (cause := verdict.diagnosis):
            if cause.transient:
                raise _TryAgain(verdict)
            fewer_can_help = self._compilers > 1 and "MAX_JOBS" not in prepared.variables and verdict.stage == "build"
            if cause.category is Category.OUT_OF_MEMORY and fewer_can_help:
                self._compilers = max(1, self._compilers // 4)
                raise _TryAgain(verdict)
        return verdict

    def _all_steps(self, workspace: Workspace) -> Verdict:
        for step in self._context.matrix.steps:
            if step.name == "smoke" and not self._prepared.choice.gpus:
                return Verdict("built", reason=self._prepared.choice.reason)
            self._tracker.enter(step.name)
            if step.name == "smoke":
                return self._smoke(workspace, step)
            verdict = self._checked(workspace, step, self._repeated(workspace, step))
            if verdict.status != "pass":
                return verdict
        return Verdict("pass")

    def _checked(self, workspace: Workspace, step: Step, failure: Verdict | None) -> Verdict:
        """Any step may have installed other versions than the axes name."""
        verdict, prepared, matrix = failure or Verdict("pass"), self._prepared, self._context.matrix
        if _timed_out(failure):
            return verdict
        self.found = read_versions(workspace, prepared.variables, self._activity)
        catalog = self._context.planner.catalog
        return held_to_axes(verdict, step.name, catalog, prepared.job, self.found, matrix.commands, prepared.choice.sm)

    def _smoke(self, workspace: Workspace, step: Step) -> Verdict:
        if self._wrapper and self._context.keep:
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
            verdict = self._checked(attached, step, failure)
        self.gpu = None if verdict.status == "built" else gpu
        return verdict

    def _require_healthy_gpu(self, workspace: Workspace) -> None:
        said = Answer()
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
            self.repeats = Repeats(number, len(failures)) if count > 1 else None
            if failure and (failure.status != "fail" or _timed_out(failure)):
                return failures[0] if failures else failure
        return failures[0] if failures else None

    def _once(self, workspace: Workspace, step: Step, title: str) -> Verdict | None:
        variables = self._prepared.step_variables(self._compilers, self._context.secrets)
        if self._wrapper and step.name == "build":
            variables |= self._wrapper.variables
        variables |= self._observers.variables("children", "network")
        start = self._tracker.log.section(title)
        ending, command = run_commands(
            workspace, step.commands, variables, self._context.matrix.timeout, self._activity
        )
        network = self._network_use(workspace)
        if ending.ok:
            return None
        failed = FailedStep(step.name, command, ending, start, workspace, network)
        return blame(failed, self._context, self._prepared, self._tracker)

    def _network_use(self, workspace: Workspace) -> NetworkUse | None:
        if not self._observers.names:
            return None
        log = workspace.read(self._observers.log("network"))
        start, self._network_read = self._network_read, len(log)
        return network_use(log, start)


def _timed_out(verdict: Verdict | None) -> bool:
    return bool(verdict and verdict.diagnosis and verdict.diagnosis.category is Category.TIMEOUT)
