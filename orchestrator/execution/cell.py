"""One cell on one host, from its `CellRequest` to its `CellResult`: a reused result, or else the steps."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from orchestrator.errors import Category, InfrastructureError
from orchestrator.execution import artifacts
from orchestrator.execution.added_libraries import AddedLibraries
from orchestrator.execution.compiled import source_sizes
from orchestrator.execution.gpus import Lease, lease
from orchestrator.execution.jetson import at_most_built
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.missing_toolkit import named_in_source, probed_in_source, with_hosts_toolkit
from orchestrator.execution.outcomes import blank_outcome, error_outcome, mark_expected
from orchestrator.execution.preparation import Prepared, fetch_sources, prepare
from orchestrator.execution.replay import Replay
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.execution.result_cache import ResultCache
from orchestrator.execution.steps import StepsResult, run_steps
from orchestrator.execution.verdict import make_diagnosis
from orchestrator.runtimes.base import Runtime
from orchestrator.sources.snapshot import Snapshot
from orchestrator.store.artifacts import relocated
from orchestrator.store.records import Outcome, Patched
from orchestrator.support.hashing import digest

_MAX_NAMED = 5
# What a reused outcome takes from the cell that reuses it. It still names the host that ran the steps.
_OWN_FIELDS = (
    "id",
    "axes",
    "resolved",
    "commit",
    "release",
    "patches",
    "files",
    "image",
    "machine",
    "warnings",
    "added_libraries",
)


@dataclass(frozen=True)
class CellResult:
    """What comes back from a cell."""

    outcome: Outcome


class CellRunner:
    """Runs one cell in two phases, so that a scheduler can make it wait between them: `prepare`, then `execute`.

    Both raise only `Interrupted`. Any other exception becomes the cell's `error`, and the other cells go on.
    """

    _prepared: Prepared
    _cache: ResultCache

    def __init__(self, context: RunContext, request: CellRequest, runtime: Runtime) -> None:
        runtime = runtime.for_recipe(request.job.recipe)
        self._context, self._request, self._runtime = context, request, runtime
        self.logger = CellLogger(context, request)
        self._known = blank_outcome(request.job, runtime.name, runtime.host)  # each stage adds to it
        self._added = AddedLibraries(context.results, context.matrix, request.job)

    def prepare(self) -> CellResult | None:
        """Gets the source and the environment. Returns a reused result or an error, or None if the steps must run."""
        context, runtime, job = self._context, self._runtime, self._request.job
        try:
            snapshots = fetch_sources(context, runtime, job, self.logger)
            if snapshots:
                source, files = snapshots[0], digest([each.digest for each in snapshots])
                self._known = replace(self._known, commit=source.commit, release=source.release, files=files)
                patches = tuple(Patched(each.name, each.sha256) for each in source.patches)
                self._known = replace(self._known, patches=patches)
            libraries = self._request.libraries
            if libraries is None:
                libraries = () if context.options.refresh else self._added.recall()
            self._prepare_environment(snapshots, libraries)
            return self._reuse()
        except Exception as error:
            return CellResult(error_outcome(context, self._known, self.logger, error))

    @property
    def cuda_files(self) -> int:
        """How many the source has, once the cell is prepared."""
        return sum(name.endswith(".cu") for name in source_sizes(self._prepared.archives))

    def execute(self, compilers: int, lease_gpu: Lease = lease) -> CellResult:
        """Runs the steps with so many compilers at once, unless an equal cell has just done so."""
        try:
            self._add_libraries(probed_in_source(self._prepared))
            if self._request.replay:
                steps = run_steps(self._prepared, self.logger, compilers, lease_gpu, Replay)
                self.logger.log.close()
                return CellResult(self._outcome_of(steps))
            while True:
                with self._cache.lock(self.logger.activity):
                    if reused := self._reuse():
                        return reused
                    started_ns = time.time_ns()
                    steps = run_steps(self._prepared, self.logger, compilers, lease_gpu)
                    if not steps.verdict.lacks:
                        return self._store(steps, started_ns)
                # Libraries are large, so a cell first gets only those that it lacked. If its log then shows that it
                # stopped for want of another, it gets all that it names.
                cause = steps.verdict.diagnosis
                stopped_again = self._known.added_libraries and cause and cause.line_number
                named = named_in_source(self._prepared) if stopped_again else ()
                if not self._add_libraries(steps.verdict.lacks, named):
                    return self._store(steps, started_ns)
        except Exception as error:
            artifacts.discard(self._context, self._request)
            return CellResult(error_outcome(self._context, self._known, self.logger, error))

    def close(self) -> None:
        with suppress(OSError):
            self.logger.log.close()

    def _prepare_environment(self, snapshots: Sequence[Snapshot], libraries: Collection[str]) -> None:
        """Builds the environment with these packages added to its toolkit, and records that."""
        request = replace(self._request, libraries=tuple(sorted(libraries)))
        self._prepared = prepared = prepare(self._context, self._runtime, request, list(snapshots), self.logger)
        built = prepared.environment
        self._known = replace(self._known, image=built.base, environment=built.identity, warnings=prepared.warnings)
        self._known = replace(self._known, added_libraries=tuple(sorted(libraries)))
        self._cache = ResultCache(prepared)
        self._added.remember(libraries, self.logger.activity)

    def _add_libraries(self, lacking: Collection[str], guessed: Collection[str] = ()) -> bool:
        """Adds packages that the steps lack, with the guessed ones if possible, and says whether that could be done."""
        before, activity = set(self._known.added_libraries), self.logger.activity
        for packages in dict.fromkeys([frozenset({*lacking, *guessed}) - before, frozenset(lacking) - before]):
            if not packages:
                break
            activity.note(f"adding {', '.join(sorted(packages))} to the toolkit, for the steps")
            try:
                self._prepare_environment(self._prepared.snapshots, before | packages)
                return True
            except InfrastructureError as fault:
                if fault.category is not Category.DEPENDENCY:
                    raise
                activity.note(f"that cannot be done: {fault}")
        return False

    def _reuse(self) -> CellResult | None:
        stored = self._cache.get()
        if not stored:
            return None
        index, keep_in = self._context.result_index, self._request.keep_in
        own = {name: getattr(self._known, name) for name in _OWN_FIELDS}
        reused = replace(stored, **own, log=self.logger.log_name, cached=True)
        reused = relocated(reused, keep_in) if keep_in else _without_files(reused)
        if reused.kept_files and not index.copy_kept(stored, reused):
            return None
        self.logger.log.close()
        index.copy_log(str(stored.log), self.logger.log_name)
        return CellResult(self._finish(reused))

    def _store(self, steps: StepsResult, started_ns: int) -> CellResult:
        log = self.logger.log
        log.close()
        outcome = self._cache.put(self._outcome_of(steps), steps.inputs, started_ns, log_is_cut=log.is_cut)
        return CellResult(self._finish(outcome))

    def _outcome_of(self, steps: StepsResult) -> Outcome:
        verdict, gpu = with_hosts_toolkit(steps.verdict, self._prepared, steps.inputs.host_reads), steps.gpu
        is_kept = self._request.keep_in and verdict.status != "error" and verdict.stage != "build"
        if not is_kept:
            artifacts.discard(self._context, self._request)
        return replace(
            self.logger.stamp(self._known),
            status=verdict.status,
            stage=verdict.stage,
            diagnosis=verdict.diagnosis,
            reason=verdict.reason,
            passed_on_cpu=verdict.passed_on_cpu,
            gpu=gpu.model if gpu else None,
            build_gpu=self._prepared.build_gpu,
            versions=steps.detected.versions | ({"driver": gpu.driver} if gpu else {}),
            packages={**self._prepared.environment.packages, **steps.detected.packages},
            repeats=steps.repeats,
            compiles=steps.compiles,
            device_code=steps.compiled.device_code,
            kernels=steps.kernels,
            artifacts=steps.artifacts if is_kept else (),
            handover=steps.handover if is_kept else (),
            artifact_warnings=steps.artifact_warnings if is_kept else (),
        )

    def _finish(self, outcome: Outcome) -> Outcome:
        """Applies what is not stored for reuse, as it depends on this command: warnings, and the need for a GPU."""
        warnings = (*outcome.warnings, *outcome.artifact_warnings, *observed_warnings(outcome))
        outcome = replace(outcome, versions=outcome.versions | self._prepared.fetched, warnings=warnings)
        needs_gpu = self._prepared.choice.broken or self._context.options.require_gpu
        if outcome.status == "built" and needs_gpu and not self._prepared.is_cpu:
            outcome = _without_files(without_gpu_is_an_error(outcome))
        return mark_expected(self._context, at_most_built(outcome))


def _without_files(outcome: Outcome) -> Outcome:
    return replace(outcome, artifacts=(), handover=())


def without_gpu_is_an_error(built: Outcome) -> Outcome:
    if built.gpu:
        hint = "Make the smoke step launch the build's kernels, and fail where it cannot."
        cause = make_diagnosis(Category.UNKNOWN, f"--require-gpu asks for a kernel, but {built.reason}.", hint)
    else:
        hint = "Run `cudamatrix doctor` to see what the host lacks."
        cause = make_diagnosis(Category.DRIVER, f"The smoke step could not run: {built.reason}", hint)
    return replace(built, status="error", stage="smoke", diagnosis=cause, reason=None)


def observed_warnings(outcome: Outcome) -> Iterator[str]:
    if outcome.compiles and (ignored := outcome.compiles.ignored):
        more = f" and {len(ignored) - _MAX_NAMED} more" if len(ignored) > _MAX_NAMED else ""
        yield f"{', '.join(ignored[:_MAX_NAMED])}{more} did not compile, and the steps went on."
    if outcome.status != "error" and outcome.compiles and outcome.compiles.off_target:
        yield f"{outcome.compiles.off_target} of the build's kernels have no code for the sm that the cell lists."
    if outcome.status == "pass" and outcome.kernels and outcome.kernels.refused:
        yield f"the driver refused every launch of {outcome.kernels.refused} of the smoke step's kernels."
