"""Asks the search what to try, runs it, and keeps the record."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace

from orchestrator.bisection import replay
from orchestrator.bisection.evidence import Evidence, weigh, with_confidence
from orchestrator.bisection.failure import Target, Tolerated, is_compile_error, is_host_trouble
from orchestrator.bisection.journal import Journal
from orchestrator.bisection.model import Answer, Observation, Question, Source, Span, Trial, Verdict
from orchestrator.bisection.probes import MOST_AT_ONCE, Prober
from orchestrator.bisection.replay import Shortcut
from orchestrator.bisection.reverts import Reverts
from orchestrator.bisection.search import decide, upcoming
from orchestrator.bisection.summary import concluded, has_drifted, side_effects
from orchestrator.errors import InfrastructureError
from orchestrator.execution.request import Listener, RunContext
from orchestrator.execution.session import CellSession
from orchestrator.matrix.axes import SOURCE_AXES
from orchestrator.scheduling.executor import Executor
from orchestrator.store.bisects import Bisect, BisectStore, Probe
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Activity
from orchestrator.support.sizes import object_limit

# A cell tries again by itself where it knows that this can help. This is for all other trouble.
_ATTEMPTS = 2
# How often a search begins again for each of these reasons: a lost host, a changed environment, another failure.
_MOST_RESTARTS = 2


class BisectListener(Listener):
    """Told of a bisect's progress. This one does nothing."""

    def preparing(self, detail: str) -> None:
        pass

    def asking(self, question: Question) -> None:
        pass

    def answered(self, probe: Probe) -> None:
        pass


class Driver:
    """`record` is always what is stored, however `run` ends.

    `refreshing` opens an executor that installs each environment anew. It is None if `executor` does so already.
    """

    def __init__(
        self,
        context: RunContext,
        executor: Executor,
        span: Span,
        record: Bisect,
        store: BisectStore,
        watcher: BisectListener,
        refreshing: Callable[[], Executor] | None = None,
    ) -> None:
        self.record = record
        self._context, self._span, self._store, self._watcher = context, span, store, watcher
        self._refreshing, self._opened = refreshing, ExitStack()
        self._activity = Activity(cancellation=context.cancellation)
        self._git = context.sources.git if record.axis == "commit" else None
        self._prober = Prober(context, executor, record, store)
        self._journal = Journal()
        self._target: Target | None = None
        self._shortcut: Shortcut | None = None
        self._reverts: Reverts | None = None
        self._tolerated = Tolerated(context.results.folder)
        self._moves, self._drifts, self._new_targets = executor.moves, 0, 0

    def run(self) -> Bisect:
        """Raises `InfrastructureError` when a probe keeps ending with no verdict."""
        self._store.save(self.record)
        with self._opened:
            try:
                answer = self._search()
            finally:
                self._give_up_replay()
                self._prober.close()
        flaky = self._evidence().flaky
        self.record = self._store.finish(concluded(self.record, self._span, answer, flaky, self._git, self._activity))
        return self.record

    def _search(self) -> Answer:
        while True:
            if self._prober.executor.moves > self._moves:
                self._follow_move()
            step = decide(self._span, self._seen(), self._reverts)
            if isinstance(step, Question):
                self._watcher.asking(step)
                self._probe(step.value)
            elif answer := self._confirmed(step):
                return answer

    def _confirmed(self, answer: Answer) -> Answer | None:
        """The answer, once the bisect's own runs bear it out. Until then, each call takes one step toward that."""
        self._give_up_replay()  # on the local runtime, only a build in its place finds its objects
        self._prober.look_ahead("", [])
        if self._refreshing and self._has_side_effects(answer):
            self._refresh(self._refreshing)
        if self._shares_errors_with_a_pass(answer):
            self._start_over()
            return None
        step = self._evidence().lacking(answer) or with_confidence(answer, self._seen())
        if isinstance(step, Answer):
            return step
        self._watcher.asking(step)
        self._in_full(step.value, again=True, more_runs=step.more_runs)
        return None

    def _evidence(self) -> Evidence:
        is_repeated = self._target and self._target.example.stage in (None, self._context.matrix.steps[-1].name)
        return weigh(self._span, self._journal.trials, self._context.options.repeat if is_repeated else 1)

    def _seen(self) -> dict[str, Observation]:
        return self._evidence().seen | {value: Observation("skip") for value in self.record.skipped}

    def _follow_move(self) -> None:
        """Another host has built its own environment, so what was seen on the last one may not hold."""
        self._moves = self._prober.executor.moves
        if self._moves > _MOST_RESTARTS:
            raise InfrastructureError("The bisect stopped, as one host after another failed.", hint="Mend one of them.")
        self._context.listener.notice("The bisect has moved to another host, and starts again there.")
        self._start_over()

    def _has_side_effects(self, answer: Answer) -> bool:
        old, new = (self._journal.newest(value) if value is not None else None for value in (answer.old, answer.new))
        return bool(old and new and side_effects(self.record.axis, old[1], new[1]))

    def _refresh(self, refreshing: Callable[[], Executor]) -> None:
        """Environments that were installed at different times may differ for that reason alone."""
        self._context.listener.notice("The two sides differ in other packages too, so both are installed again.")
        self._prober.executor = self._opened.enter_context(closing(refreshing()))
        self._refreshing, self._moves = None, 0
        self._journal.demote({"run", "early"}, "stored")

    def _shares_errors_with_a_pass(self, answer: Answer) -> bool:
        """If so, other failures may have been taken for the hunted one. The search is made again without those."""
        if self.record.match or not (target := self._target):
            return False
        probes = [probe for probe in self.record.probes if probe.value in answer.rests_on and not probe.replayed]
        passes = [probe.outcome for probe in probes if probe.verdict == "good"]
        if not any(self._tolerated.learn(outcome, target.example) for outcome in passes):
            return False
        self._context.listener.notice("A good value prints that error too. The bisect starts again without it.")
        return True

    def _start_over(self) -> None:
        self._give_up_replay()
        self._prober.look_ahead("", [])
        self._journal, self._target, self.record = Journal(), None, replace(self.record, probes=())

    def _probe(self, value: str) -> None:
        if not self._quickly(value):
            self._prober.look_ahead(value, upcoming(self._span, self._seen(), self._spare_slots()))
            self._in_full(value)

    def _quickly(self, value: str) -> bool:
        """Whether a stored result or a replay has answered."""
        if not (self._shortcut and self._target):
            return False
        stored = self._prober.stored(value)
        stored = stored and self._tolerated.left_out_of(stored)
        outcome = stored or self._shortcut.guess(value)
        if not outcome or not (verdict := self._judge(value, outcome)):
            return False
        if stored:
            self._learn(value, verdict, stored, None)
        self._note(_trial(value, verdict, "stored" if stored else "replay", outcome), outcome)
        return True

    def _in_full(self, value: str, *, again: bool = False, more_runs: int = 0) -> None:
        for _ in range(_ATTEMPTS):
            source: Source = "early" if self._prober.is_ahead(value) else "run"
            ran = self._prober.run_again(value, more_runs) if again else self._prober.run(value)
            outcome = self._tolerated.left_out_of(ran.outcome)
            verdict = self._judge(value, outcome)
            self._learn(value, verdict, outcome, ran.session)
            if verdict:
                trial = _trial(value, verdict, "stored" if outcome.cached else source, outcome)
                return self._take(trial, outcome)
        raise self._stopped(value, outcome)

    def _take(self, trial: Trial, outcome: Outcome) -> None:
        """Notes a full run, unless it shows that what the search has gone by does not hold."""
        if not (newest := self._journal.newest(trial.value)):
            return self._note(trial, outcome)
        before, then = newest
        differs = before.verdict != trial.verdict
        has_changed = before.is_own and self._drifts < _MOST_RESTARTS and has_drifted(then, outcome)
        self._drifts += has_changed
        if differs and (has_changed or before.source == "stored"):
            self._watcher.answered(_shown(trial, outcome))
            what = "The environment has changed" if has_changed else "An earlier result no longer holds"
            self._context.listener.notice(f"{what}. The bisect starts again, and reuses no result.")
            self._prober.reuse = False
            return self._start_over()
        if has_changed:
            self._journal.demote({"run"}, "early")
        if differs and before.source == "replay":
            self._journal.forget_replays()
        if trial.value == self._span.bad and outcome.status == "fail":
            trial = self._retargeted(trial, outcome)
        return self._note(trial, outcome)

    def _retargeted(self, trial: Trial, outcome: Outcome) -> Trial:
        """The bad end's first run may have passed by chance, or have met a failure that does not come again."""
        assert self._target
        had_failed = self._target.example.status == "fail"
        if had_failed and (trial.verdict == "bad" or self.record.match or self._new_targets >= _MOST_RESTARTS):
            return trial
        if had_failed:
            self._new_targets += 1
            self._context.listener.notice("The bad end now fails in another way. The bisect starts again with that.")
            self._start_over()
        self._target = None
        return replace(trial, verdict=self._judge(trial.value, outcome) or trial.verdict)

    def _judge(self, value: str, outcome: Outcome) -> Verdict | None:
        if not self._target and (is_host_trouble(outcome) or outcome.status == "built"):
            return None  # the bad end is always first, and its failure may be in a step that did not run
        target = self._target or Target(outcome, self.record.match, self._context.results.folder)
        verdict = target.judge(outcome)
        if value in (self._span.good, self._span.bad) and verdict == "skip" and outcome.status != "fail":
            return None
        if not self._target:
            self._hunt(target)
        return verdict

    def _hunt(self, target: Target) -> None:
        self._target = target
        if self._git:
            cause = target.example.diagnosis
            self._reverts = Reverts(self._git, self._span.parents, cause.file if cause else None, self._activity)
        if replay.suits(target.example) and (compiles := target.example.compiles):
            self._prober.uncached = compiles.failed
            is_worth_it = len(self._span.parents) > 3 and self._context.options.repeat == 1
            is_possible = self.record.axis in SOURCE_AXES and self._prober.executor.keeps_builds
            if is_worth_it and is_possible and object_limit():  # with the cache off, every probe is a whole build
                self._shortcut = Shortcut(self._prober, target, self._span.good)

    def _learn(self, value: str, verdict: Verdict | None, outcome: Outcome, build: CellSession | None) -> None:
        """Gives the shortcut what a full build has shown. A workspace that it does not take is closed."""
        if self._shortcut and verdict == "bad":
            return self._shortcut.saw_bad(value, outcome, build)
        if self._shortcut and verdict == "good":
            self._shortcut.saw_good(value)
        return build.close() if build else None

    def _spare_slots(self) -> int:
        """By default, the cores that a build has no use for. Two probes at once would gain next to nothing."""
        counts = [probe.outcome.compiles.total for probe in self.record.probes if probe.outcome.compiles]
        slots = self._context.options.jobs or (self._prober.executor.compilers // max(*counts, 1) if counts else 1)
        is_replaying = self._shortcut and self._shortcut.is_trusted
        return min(slots - 1, MOST_AT_ONCE) if self._target and slots > 2 and not is_replaying else 0

    def _note(self, trial: Trial, outcome: Outcome) -> None:
        self._journal.add(trial, outcome)
        probes = (self._journal.probe(value, seen.verdict) for value, seen in self._evidence().seen.items())
        self.record = replace(self.record, probes=tuple(probes))
        self._store.save(self.record)
        self._watcher.answered(_shown(trial, outcome))

    def _give_up_replay(self) -> None:
        if self._shortcut:
            self._shortcut.close()
            self._shortcut = None

    def _stopped(self, value: str, outcome: Outcome) -> InfrastructureError:
        cause = outcome.diagnosis
        log = f" Its log is {self._context.results.folder / outcome.log}." if outcome.log else ""
        step_past = "" if value in (self._span.good, self._span.bad) else f", and --skip {value} steps past it"
        return InfrastructureError(
            f"The bisect stopped, as {self.record.axis} {value} gave no verdict at {outcome.stage or 'smoke'}: "
            f"{cause.line if cause else outcome.reason}",
            hint=f"{cause.hint if cause else ''}{log} The same command goes on from here{step_past}.".strip(),
        )


def _trial(value: str, verdict: Verdict, source: Source, outcome: Outcome) -> Trial:
    repeats = outcome.repeats
    runs, failures = (repeats.runs, repeats.failures) if repeats else (1, 0)
    return Trial(value, verdict, source, runs, failures, is_compile_error(outcome))


def _shown(trial: Trial, outcome: Outcome) -> Probe:
    """One trial by itself, for the watcher."""
    return Probe(trial.value, trial.verdict, outcome.seconds, outcome.cached, outcome, trial.source == "replay")
