"""Finishes the `built` cells of a stored run on this command's hosts, and stores a new run with all its cells."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from orchestrator.axes.base import Pin
from orchestrator.catalog.target_list import TargetList
from orchestrator.catalog.versions import Sm
from orchestrator.errors import Category, InputError
from orchestrator.execution.handover.environments import job_as_built, settings_for
from orchestrator.execution.handover.notes import NOTES, NOTES_FILE, BuiltCell
from orchestrator.execution.handover.runner import SmokeRequest, as_built, unserved
from orchestrator.execution.outcomes import mark_expected
from orchestrator.execution.plan import Planner
from orchestrator.execution.request import Listener, RunContext, RunOptions, open_context
from orchestrator.execution.verdict import Verdict, make_diagnosis
from orchestrator.matrix.load import load_matrix
from orchestrator.matrix.model import Matrix
from orchestrator.matrix.settings import settings_of
from orchestrator.runtimes.registry import AUTO, runtime_class
from orchestrator.scheduling.connect import Target, open_executor
from orchestrator.scheduling.executor import Executor
from orchestrator.store.artifacts import damage, is_inside, link_or_copy, relocated
from orchestrator.store.records import Outcome, Run, findings_of
from orchestrator.store.results import Results
from orchestrator.support.activity import thread_pool
from orchestrator.support.hashing import digest
from orchestrator.support.text import counted

_BUILD_AGAIN = "Use the matrix file that was built, or build again with `cudamatrix run`."
_OF_THE_TEST = ("timeout", "sanitize")
_OFFLINE = "With no network, name an image that the engine has with --image, or use --runtime local."


@dataclass(frozen=True)
class Waiting:
    """A matrix's newest run, and the cells of it that are to be finished."""

    matrix: Matrix
    results: Results
    run: Run
    cells: Sequence[Outcome]


def find_waiting(file: Path, only: Sequence[str], results: Results) -> Waiting:
    """Raises `InputError` if there is no such run, or the matrix is no longer the one that it built."""
    matrix = load_matrix(file, only, built=True)
    run = _newest_run(matrix, results)
    return Waiting(matrix, results, run, _cells_to_finish(matrix, run))


def finish(waiting: Waiting, target: Target, options: RunOptions, listener: Listener, image: str | None) -> Run:
    """Returns the new run, which is unfinished after Ctrl-C, or the stored one if it has no cell to finish."""
    if image and target.runtime != AUTO and not runtime_class(target.runtime).has_containers:
        raise InputError(f"--image names a container's image, and cannot go with --runtime {target.runtime}.")
    matrix, earlier = waiting.matrix, waiting.run
    if not waiting.cells:
        listener.notice(f"The run {earlier.id} has no cell that waits for a GPU.")
        return earlier if earlier.finished else waiting.results.end(earlier, finished=True)

    only_smoke = replace(matrix, steps=matrix.steps[-1:], gpu_in_build=False)
    context = open_context(only_smoke, waiting.results, options, listener)
    smoke = _Smoke(context, matrix, earlier, image)
    try:
        with open_executor(context, target) as executor:
            smoke.begin()
            is_open = target.runtime == AUTO and not (target.hosts or image or matrix.untrusted)
            is_open = is_open and executor.runtimes[0].has_containers
            stuck = smoke.run_on(executor, waiting.cells, may_try_again=is_open)
        if stuck:  # an engine that can get no image, as on a host with no network, is as good as none
            listener.notice(f"Docker has no environment for {counted(len(stuck), 'cell')}. Trying the local runtime.")
            with open_executor(replace(context, listener=Listener()), Target("local")) as executor:
                smoke.run_on(executor, stuck, is_second_try=True)
    except KeyboardInterrupt:
        if not smoke.run:
            raise
        return smoke.end(finished=False)
    return smoke.end(finished=True)


class _Smoke:
    """The new run. It has every cell from its start, so that nothing is lost however it ends."""

    def __init__(self, context: RunContext, matrix: Matrix, earlier: Run, image: str | None) -> None:
        self.run: Run | None = None
        self.outcomes: dict[str, Outcome] = {}
        self._context, self._results, self._matrix = context, context.results, matrix
        self._earlier, self._image = earlier, image
        self._troubles = list(earlier.host_troubles)
        self._planner: Callable[[bytes], Planner] = cache(self._new_planner)

    def begin(self) -> None:
        earlier, smoke = self._earlier, self._matrix.steps[-1]
        own = ("format", "id", "started", "finished", "cudamatrix", "cells", "findings", "resumes")
        fields = {name: value for name, value in vars(earlier).items() if name not in own}
        scripts = earlier.scripts | {smoke.name: digest(smoke.commands)}
        now = settings_of(self._matrix)
        settings = earlier.settings | {key: now[key] for key in (*_OF_THE_TEST, "known_failures")}
        fields.update(scripts=scripts, settings=settings, completes=earlier.id)
        run, is_new_test = self._results.begin(**fields), bool(_changes_of_test(self._matrix, earlier))
        for outcome in earlier.cells:
            if is_new_test and outcome.handover:
                outcome = replace(as_built(outcome), reason="its smoke step has changed")
            if outcome.status == "built" or settings != earlier.settings:
                outcome = mark_expected(self._context, outcome)
            self._record(run, self._carried(run, outcome))
        self.run = replace(run, started=earlier.started)  # a table is dated by its builds

    def run_on(
        self, executor: Executor, cells: Sequence[Outcome], *, may_try_again: bool = False, is_second_try: bool = False
    ) -> list[Outcome]:
        """Returns the cells that may be tried again, as they got no environment."""
        context, run, stuck = self._context, self.run, []
        assert run

        def settle(outcome: Outcome) -> None:
            before = self.outcomes[outcome.id]
            if is_second_try and not outcome.gpu and outcome.stage != "smoke":
                if outcome.log and outcome.log != before.log:
                    (self._results.folder / outcome.log).unlink(missing_ok=True)
                outcome = before
            self._record(run, outcome)
            if before.log and before.log != outcome.log:  # the new one starts with it
                (self._results.folder / before.log).unlink(missing_ok=True)
            if may_try_again and _lacks_environment(outcome):
                stuck.append(outcome)
            else:
                context.listener.finished(outcome)

        def collect() -> None:
            requests = []
            for cell in cells:
                context.cancellation.check()
                built = _read_built(self._results.folder, self.outcomes[cell.id])
                if isinstance(built, str):
                    cause = make_diagnosis(Category.UNKNOWN, f"{built}.", "Copy the results folder again, whole.")
                    damaged = replace(as_built(self.outcomes[cell.id]), status="error", stage="source", diagnosis=cause)
                    settle(mark_expected(context, damaged))
                else:
                    requests.append(self._request(run, built, "again-" if is_second_try else "smoke-"))
            with closing(executor.run_all(context, requests)) as arriving:
                for outcome in arriving:
                    settle(self._with_its_build(outcome))

        # In a thread, so that Ctrl-C reaches the work as a cancellation, and never in the middle of its bookkeeping.
        with thread_pool(1, context.cancellation) as pool:
            pool.submit(collect).result()
        self._troubles += executor.troubles
        return stuck

    def end(self, *, finished: bool) -> Run:
        assert self.run
        cells = tuple(self.outcomes[cell_id] for cell_id in self.run.planned)
        run = replace(self.run, cells=cells, findings=tuple(findings_of(cells)), host_troubles=tuple(self._troubles))
        failed = {cell.id for cell in self._earlier.cells if cell.status == "fail"}
        if run.exploration and failed != {cell.id for cell in cells if cell.status == "fail"}:
            run = replace(run, exploration=run.exploration.without_offers)
        return self._results.end(run, finished=finished)

    def _record(self, run: Run, outcome: Outcome) -> None:
        self._results.record(run, outcome)
        self.outcomes[outcome.id] = outcome

    def _carried(self, run: Run, old: Outcome) -> Outcome:
        """The outcome with its log and kept files in the new run. A file that is lost shows where it is needed."""
        folder = self._results.folder
        new = replace(relocated(old, f"runs/{run.id}"), log=old.log and f"{self._results.log_prefix(run)}{old.id}.log")
        paths = [(source.path, copy.path) for source, copy in zip(old.kept_files, new.kept_files, strict=True)]
        with self._results.translate_full_disk():
            for source, copy in [*paths, (old.log or "", new.log or "")]:
                if is_inside(folder, source) and is_inside(folder, copy) and (folder / source).is_file():
                    link_or_copy(folder / source, folder / copy)
        return new

    def _request(self, run: Run, built: BuiltCell, log_name: str) -> SmokeRequest:
        planner, outcome = self._planner(_PINS.dump_json(self._pins(built))), built.outcome
        job = job_as_built(planner, built)
        settings = settings_for(planner, job, built, self._image)
        requested = job.requested
        if (code := outcome.device_code) and not requested.sm:
            machine, ptx = (tuple(filter(None, map(Sm.parse, names))) for names in (code.targets, code.ptx))
            requested = requested.with_value("sm", str(TargetList(machine, ptx)))
        recipe = replace(settings[0].recipe, stack=replace(settings[0].recipe.stack, skip=None))
        return SmokeRequest(
            replace(job, recipe=recipe, requested=requested, found_cuda=next(iter(job.toolkits), None)),
            run.id,
            self._results.log_prefix(run) + log_name,
            self._context.options.repeat,
            reuse=False,
            keep_in=f"runs/{run.id}",
            built=built,
            as_built=job,
            settings=settings,
        )

    def _pins(self, built: BuiltCell) -> list[tuple[str, str, Pin]]:
        """What each value such as `latest` stood for in the build."""
        axes, guess = built.outcome.axes, self._context.planner.pin
        pins = built.notes.pins.items()
        return [
            (axis, axes[axis], pin) for axis, pin in pins if axis in axes and (pin.torch or guess(axis, axes[axis]))
        ]

    def _new_planner(self, pins: bytes) -> Planner:
        return Planner(
            replace(self._matrix, pins={(axis, value): pin for axis, value, pin in _PINS.validate_json(pins)})
        )

    def _with_its_build(self, outcome: Outcome) -> Outcome:
        """The scheduler's own outcomes, of cells that it has no host for, know nothing of the build."""
        before = self.outcomes[outcome.id]
        if not outcome.handover:
            reason = outcome.reason or (outcome.diagnosis.line if outcome.diagnosis else None)
            return unserved(self._context, before, Verdict("built", outcome.stage, reason=reason))
        cause = outcome.diagnosis
        if cause and _lacks_environment(outcome) and runtime_class(outcome.runtime).has_containers:
            return replace(outcome, diagnosis=replace(cause, hint=f"{cause.hint} {_OFFLINE}".strip()))
        return outcome


_PINS = TypeAdapter(list[tuple[str, str, Pin]])


def _lacks_environment(outcome: Outcome) -> bool:
    return (outcome.status, outcome.stage) == ("error", "environment")


def _newest_run(matrix: Matrix, results: Results) -> Run:
    for run in map(results.load, reversed(results.run_ids())):
        is_whole = len(run.cells) == len(run.planned)
        if run.matrix != matrix.name or (run.completes and not is_whole):  # killed as it began
            continue
        if not (run.finished or run.completes):
            raise InputError(f"The run {run.id} in {results.folder} was cut short. Finish it with `cudamatrix run`.")
        return run
    raise InputError(
        f"{results.folder} holds no run of {matrix.name}. Copy the results folder of its build, and name it with "
        "--results."
    )


def _changes_of_test(matrix: Matrix, run: Run) -> list[str]:
    """What has changed since the run, of all that a smoke step's verdict rests on and a build's does not."""
    settings, is_same = settings_of(matrix), digest(matrix.steps[-1].commands) == run.scripts.get("smoke")
    keys = [f"`{key}`" for key in _OF_THE_TEST if settings[key] != run.settings.get(key)]
    return keys if is_same else ["`smoke` step", *keys]


def _cells_to_finish(matrix: Matrix, run: Run) -> list[Outcome]:
    """The chosen cells that have no verdict of today's smoke step. Raises `InputError` if the matrix has changed."""
    scripts = {step.name: digest(step.commands) for step in matrix.steps}
    if "smoke" not in run.steps and "smoke" not in scripts:
        return []
    waiting = [cell for cell in run.cells if cell.status == "built" and not cell.handover and not cell.passed_on_cpu]
    if waiting and not any(cell.handover for cell in run.cells):
        raise InputError(
            f"{matrix.file}: the run {run.id} kept nothing to test. List what the smoke step needs in `artifacts`, "
            "and build again on a host with no GPU for it. On one that has a GPU, use `cudamatrix run`."
        )
    steps = (step for step in scripts | run.scripts if step != "smoke" or step not in scripts.keys() & run.scripts)
    changed = [f"`{step}` step" for step in steps if scripts.get(step) != run.scripts.get(step)]
    is_new_test = _changes_of_test(matrix, run)
    if not all(cell.handover or not (cell.gpu or cell.passed_on_cpu) for cell in run.cells):
        changed += is_new_test  # some cells were tested by `run`, and kept nothing to be tested again
    settings = settings_of(matrix)
    changed += [f"`{key}`" for key in ("environment", "artifacts") if settings[key] != run.settings.get(key)]
    if changed and run.scripts:
        raise InputError(f"{matrix.file}: its {changed[0]} has changed since the run {run.id}. {_BUILD_AGAIN}")

    chosen = {cell.id for cell in (matrix if matrix.only else load_matrix(matrix.file, run.only, built=True)).cells}
    cells = [cell for cell in run.cells if cell.handover and (is_new_test or cell.status in ("built", "error"))]
    if not matrix.only and (gone := next((cell for cell in cells if cell.id not in chosen), None)):
        raise InputError(f"{matrix.file} no longer has the cell {gone.label} of the run {run.id}. {_BUILD_AGAIN}")
    if matrix.only and chosen.isdisjoint(run.planned):
        raise InputError(f"--only chooses no cell of the run {run.id}. `cudamatrix report` shows its cells.")
    return [cell for cell in cells if cell.id in chosen]


def _read_built(results: Path, outcome: Outcome) -> BuiltCell | str:
    """The cell with its notes, or what is wrong with its files."""
    if found := next(filter(None, (damage(results, each) for each in outcome.kept_files)), None):
        return found
    for file in outcome.handover:
        with suppress(ValidationError):
            if file.name == NOTES_FILE:
                return BuiltCell(outcome, NOTES.validate_json((results / file.path).read_bytes()), results)
    return "The cell was built by a release of cudamatrix that this one cannot go on from"
