"""One cell, from its job to its outcome: source, environment, then a stored result or the steps."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from orchestrator.errors import Category, Interrupted
from orchestrator.execution import result_cache
from orchestrator.execution.context import OnHost
from orchestrator.execution.gpus import GpuChoice
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.outcomes import blank, errored, timed
from orchestrator.execution.plan import Job
from orchestrator.execution.preparation import Prepared, fetch_sources, prepare
from orchestrator.execution.result_cache import Keys, inputs_key, result_keys
from orchestrator.execution.steps import run_steps
from orchestrator.execution.verdict import make_diagnosis
from orchestrator.store.records import Outcome
from orchestrator.support.cache import locked
from orchestrator.support.hashing import digest

_MOST_NAMED = 5


def run_cell(context: OnHost, job: Job) -> Outcome:
    """Raises only `Interrupted`: any other trouble is this cell's `error`, and the other cells go on."""
    return context.expecting(_Pipeline(context, job).outcome())


def recall_cell(context: OnHost, job: Job) -> Outcome | None:
    """The cell's stored outcome, if one may be reused. No step is run."""
    outcome = _Pipeline(context, job, may_run=False).outcome()
    return context.expecting(outcome) if outcome.cached else None


class _Pipeline:
    def __init__(self, context: OnHost, job: Job, *, may_run: bool = True) -> None:
        self._context, self._job, self._may_run = context, job, may_run
        self._tracker = CellLogger(context, job.cell)
        self._activity = self._tracker.activity
        self._known = blank(job, context.runtime.name, context.runtime.host)

    def outcome(self) -> Outcome:
        try:
            return self._run()
        except Interrupted:
            raise
        except Exception as error:
            self._activity.cancellation.check()
            return errored(self._known, self._tracker, error)
        finally:
            with suppress(OSError):
                self._tracker.log.close()

    def _run(self) -> Outcome:
        context, job, runtime = self._context, self._job, self._context.runtime
        snapshots = fetch_sources(context, job, self._tracker)
        if snapshots:
            self._known = replace(
                self._known,
                commit=snapshots[0].commit,
                release=snapshots[0].release,
                files=digest([each.digest for each in snapshots]),
            )

        prepared = prepare(context, job, snapshots, self._tracker)
        environment, choice = prepared.environment, prepared.choice
        warnings = prepared.job.warnings + environment.warnings
        self._known = replace(self._known, image=environment.base, environment=environment.identity, warnings=warnings)

        place = (runtime.name, environment.identity, runtime.settings.index_digest, context.secrets_digest)
        keys = result_keys(context.matrix, place, snapshots, prepared.variables, next(iter(choice.gpus), None))
        if not (outcome := self._recall(keys, prepared)):
            if not self._may_run:
                return self._known
            self._tracker.wait_for_turn(context.turns)
            lock = f"{context.results.folder.resolve()} {keys.build}"
            with locked(lock, self._activity, "a cell with the same inputs"):
                outcome = self._recall(keys, prepared) or self._execute(prepared, keys)
                if not outcome.cached and outcome.status != "error":
                    inputs = inputs_key(context.matrix, job, snapshots)
                    context.results.supersede(inputs, outcome, filter(None, (keys.build, keys.smoke)))
        warnings = (*outcome.warnings, *_observed_warnings(outcome))
        return self._insist_on_gpu(
            replace(outcome, versions=outcome.versions | prepared.fetched, warnings=warnings), choice
        )

    def _recall(self, keys: Keys, prepared: Prepared) -> Outcome | None:
        options, results = self._context.options, self._context.results
        if not options.reuse:
            return None
        if options.fresh or options.repeat > 1:
            if not options.scope:
                return None
            keys = keys.within((options.scope, options.repeat))
        stored = self._stored(keys.build, prepared)
        if keys.smoke and not (stored and stored.status == "fail"):
            stored = self._stored(keys.smoke, prepared)
        elif stored and stored.status == "built":
            stored = replace(stored, reason=prepared.choice.reason)
        if not stored:
            return None
        self._tracker.log.close()
        results.share_log(str(stored.log), self._tracker.log_name)
        known = self._known
        return replace(
            stored,
            id=known.id,
            axes=known.axes,
            commit=known.commit,
            release=known.release,
            files=known.files,
            image=known.image,
            machine=known.machine,
            warnings=known.warnings,
            log=self._tracker.log_name,
            cached=True,
        )

    def _stored(self, key: str, prepared: Prepared) -> Outcome | None:
        stored = self._context.results.recall(key)
        if stored and result_cache.still_holds(stored, prepared.snapshots, self._context.options.command):
            return stored
        return None

    def _execute(self, prepared: Prepared, keys: Keys) -> Outcome:
        started = time.time_ns()
        verdict, seen = run_steps(self._context, prepared, self._tracker)
        self._tracker.log.close()
        outcome = replace(
            timed(self._known, self._tracker),
            status=verdict.status,
            stage=verdict.stage,
            diagnosis=verdict.diagnosis,
            reason=verdict.reason,
            gpu=seen.gpu.model if seen.gpu else None,
            versions=seen.found.versions | ({"driver": seen.gpu.driver} if seen.gpu else {}),
            packages={**prepared.environment.packages, **seen.found.packages},
            repeats=seen.repeats,
            compiles=seen.compiles,
            device_code=seen.compiled.device_code,
            kernels=seen.kernels,
        )
        if outcome.status != "error":
            outcome = replace(
                outcome,
                reuse=result_cache.conditions(
                    verdict, seen.inputs, prepared.snapshots, self._context.options.command, started
                ),
            )
            # A later `log_contains` or --match may ask for a line that was cut.
            lacks_evidence = outcome.status == "fail" and self._tracker.log.is_cut
            # One run may pass where a second does not, as a step need not be made to run twice.
            may_pass_once = outcome.repeats and 0 < outcome.repeats.failures < outcome.repeats.runs
            offer = None if lacks_evidence or may_pass_once else outcome
            # What was seen now replaces whatever it contradicts.
            self._remember(keys, offer, on_gpu=bool(seen.gpu))
            if (options := self._context.options).scope and (options.fresh or options.repeat > 1):
                self._remember(keys.within((options.scope, options.repeat)), outcome, on_gpu=bool(seen.gpu))
        return outcome

    def _remember(self, keys: Keys, outcome: Outcome | None, *, on_gpu: bool) -> None:
        key = keys.smoke if keys.smoke and on_gpu else keys.build
        for other in {keys.build, keys.smoke or key} - {key}:  # first, as we may be killed between the two
            self._context.results.remember(other, None)
        self._context.results.remember(key, outcome)

    def _insist_on_gpu(self, outcome: Outcome, choice: GpuChoice) -> Outcome:
        if outcome.status != "built" or not (choice.broken or self._context.options.require_gpu):
            return outcome
        if outcome.gpu:
            hint = "Make the smoke step launch the build's kernels, and fail where it cannot."
            cause = make_diagnosis(Category.UNKNOWN, f"--require-gpu asks for a kernel, but {outcome.reason}.", hint)
        else:
            hint = "Run `cudamatrix doctor` to see what the host lacks."
            cause = make_diagnosis(Category.DRIVER, f"The smoke step could not run: {outcome.reason}", hint)
        return replace(outcome, status="error", stage="smoke", diagnosis=cause, reason=None)


def _observed_warnings(outcome: Outcome) -> Iterator[str]:
    if outcome.compiles and (ignored := outcome.compiles.ignored):
        more = f" and {len(ignored) - _MOST_NAMED} more" if len(ignored) > _MOST_NAMED else ""
        yield f"{', '.join(ignored[:_MOST_NAMED])}{more} did not compile, and the steps went on."
    if outcome.status != "error" and outcome.compiles and outcome.compiles.off_target:
        yield f"{outcome.compiles.off_target} of the build's kernels have no code for the sm that the cell lists."
    if outcome.status == "pass" and outcome.kernels and outcome.kernels.refused:
        yield f"the driver refused every launch of {outcome.kernels.refused} of the smoke step's kernels."
