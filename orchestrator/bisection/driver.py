"""The loop of a bisect: ask the search what to try, run it, and confirm the answer.

Each policy that it follows is a class: `IgnoredErrors` in failure.py, `ReplayPolicy` in replay.py, `LookAhead` in
probes.py, `Evidence` for confirming, and `Journal` for rechecking and storing.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from posixpath import basename

from orchestrator.bisection.conditions import Conditions
from orchestrator.bisection.evidence import Evidence, weigh, with_confidence
from orchestrator.bisection.failure import IgnoredErrors, TargetFailure, is_host_trouble, is_sealed
from orchestrator.bisection.guess import Guess, guess
from orchestrator.bisection.journal import Journal, JournalEntry
from orchestrator.bisection.model import MAX_RESTARTS, Answer, Observation, ProbeVerdict, Question, Span, TrialSource
from orchestrator.bisection.probes import LookAhead, Prober
from orchestrator.bisection.replay import ReplayPolicy
from orchestrator.bisection.reverts import Reverts
from orchestrator.bisection.search import FindReverts, decide, likely_answer, upcoming
from orchestrator.bisection.summary import concluded, side_effects
from orchestrator.errors import InfrastructureError
from orchestrator.execution.request import Listener, RunContext
from orchestrator.matrix.axes import SOURCE_AXES
from orchestrator.scheduling.executor import Executor
from orchestrator.store.bisects import Probe
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Activity

# A cell tries again by itself where it knows that this can help. This is for all other trouble.
_ATTEMPTS = 2


class BisectListener(Listener):
    """Receives a bisect's progress. This one ignores it."""

    def preparing(self, detail: str) -> None:
        pass

    def asking(self, question: Question) -> None:
        pass

    def answered(self, probe: Probe) -> None:
        pass


class Driver:
    """Runs one bisect."""

    def __init__(
        self,
        context: RunContext,
        executor: Executor,
        span: Span,
        journal: Journal,
        listener: BisectListener,
        refreshing: Callable[[], Executor] | None,  # opens an executor that installs anew, unless this one does
    ) -> None:
        self._context, self._span, self._journal, self._listener = context, span, journal, listener
        self._refreshing = refreshing
        self._opened = ExitStack()
        self._activity = Activity(cancellation=context.cancellation)
        self._git = context.sources.git if journal.record.axis == "commit" else None
        self._prober = Prober(context, executor, journal.record, journal.store)
        self._target: TargetFailure | None = None  # None until the bad end has run
        self._target_changes = 0
        self._reverts: FindReverts | None = None
        self._host_moves = executor.moves
        self._ignored_errors = IgnoredErrors(context.results.folder)
        self._replays = ReplayPolicy(self._prober, span, self._git)
        self._look_ahead = LookAhead(self._prober)

    def run(self) -> None:
        """Store the answer in the journal's record, or else the trouble that stopped the search."""
        journal = self._journal
        try:
            journal.save({})
            with self._opened, closing(self._look_ahead):
                answer = self._search()
            record = concluded(journal.record, self._span, answer, self._evidence().flaky, self._git, self._activity)
            journal.record = journal.store.finish(record)
        except InfrastructureError as fault:
            journal.record = replace(journal.record, error=f"{fault} {fault.hint}".strip())
            journal.store.save(journal.record)

    def _search(self) -> Answer:
        while True:
            if self._prober.executor.moves != self._host_moves:
                self._follow_host_move()
            step = decide(self._span, self._seen(), self._reverts, self._replays.weights)
            if isinstance(step, Question):
                self._probe(step)
            elif answer := self._confirm(step):
                return answer

    def _probe(self, question: Question) -> None:
        """Try a value by the cheapest means. The likely good side of the answer is built whole at once."""
        likely = likely_answer(self._span, self._seen(), question, self._replays.weights)
        if not self._replays.source:
            self._listener.asking(question)
            self._look_ahead.start(question.value, self._likely_next())
            self._build(question)
        elif guessed := self._guess_to_build():
            self._build_side(question, guessed)
        elif likely:
            self._look_ahead.stop()
            failing = likely.old if likely.new == question.value else likely.new
            if not (failing and self._replay_first_failure(replace(question, value=failing))):
                self._listener.asking(question)
                self._build(question, again=True)
                self._follow_other_file(self._journal.newest(question.value))
        else:
            self._listener.asking(question)
            self._look_ahead.start(question.value, self._likely_next(), self._replays.source)
            if not self._replay(question.value):
                self._look_ahead.stop()
                self._build(question)

    def _guess_to_build(self) -> Guess | None:
        """The guess, if its good side is untried and one build of each side will prove it."""
        guessed, is_enough = self._guess(), self._target and is_sealed(self._target.example)
        return guessed if guessed and is_enough and guessed.good not in self._seen() else None

    def _build_side(self, question: Question, guessed: Guess) -> None:
        """Build a side of the guess whole, the failing one first. With a spare core, both are built at once."""
        failing = None if self._evidence().has_run(guessed.failing) else guessed.failing
        if self._look_ahead.spare_replays():
            error = self._target.telling_error if self._target else ""
            self._look_ahead.start_sides(guessed.good, failing, self._replays.source, error)
            unseen = [value for value in guessed.checks if value not in self._seen()]
            self._look_ahead.add_replays(unseen, self._replays.source)
        question = replace(question, value=failing or guessed.good)
        self._listener.asking(question)
        self._build(question, again=True)
        if question.value == guessed.good:
            self._follow_other_file(self._journal.newest(guessed.good))

    def _confirm(self, answer: Answer) -> Answer | None:
        """The answer, once the bisect's own runs bear it out. Until then, each call takes one step toward that."""
        self._look_ahead.stop()
        self._reinstall_if_packages_differ(answer)
        if self._target and self._ignored_errors.learn(self._target, self._journal.record.probes, answer):
            self._start_over("A good value prints that error too. The bisect starts again without it.")
            return None
        step = self._evidence().lacking(answer) or with_confidence(answer, self._seen())
        if isinstance(step, Answer):
            return step
        if answer.verdict == "not-reproduced" or not self._replay_first_failure(step):
            self._listener.asking(step)
            self._build(step, again=True)
        return None

    def _follow_host_move(self) -> None:
        """Start over on the new host. It builds its own environment, so what was seen before may not hold."""
        self._host_moves = self._prober.executor.moves
        if self._host_moves > MAX_RESTARTS:
            raise InfrastructureError("The bisect stopped, as one host after another failed.", hint="Mend one of them.")
        self._start_over("The bisect has moved to another host, and starts again there.")

    def _start_over(self, reason: str) -> None:
        self._listener.notice(reason)
        self._replays.source = self._replays.weights = None
        self._look_ahead.stop()
        self._journal.clear()
        self._target = None

    def _replay(self, value: str, *, again: bool = False) -> bool:
        """Whether a replay, or a stored result in its place, has answered."""
        early = self._look_ahead.result(value)
        outcome = early or self._prober.run(self._prober.request(value, again=again, replay=self._replays.source))
        outcome = self._ignored_errors.left_out_of(outcome)
        has_told = outcome.cached or outcome.status in ("pass", "fail")
        verdict = self._judge(value, outcome) if has_told else None
        self._replays.count(has_told=bool(verdict))
        if not verdict or (again and verdict != "bad"):
            return False
        self._record(JournalEntry.of(value, verdict, "stored" if outcome.cached else "replay", outcome))
        return True

    def _replay_first_failure(self, question: Question) -> bool:
        """Have a failure that is only stored come again, as it must before the pass. For that, a replay will do."""
        entries = [entry for entry in self._journal.entries if entry.value == question.value]
        if not (self._replays.source and {(each.source, each.verdict) for each in entries} == {("stored", "bad")}):
            return False
        self._listener.asking(question)
        if not self._replay(question.value, again=True):
            self._build(question, again=True)
        return True

    def _follow_other_file(self, unexpected: JournalEntry | None) -> None:
        """Where a value that seemed good has the failure in another file, the replays so far say nothing."""
        compiles = unexpected and unexpected.outcome.compiles
        if unexpected and unexpected.verdict == "bad" and compiles and self._replays.source not in compiles.failed:
            self._journal.discard_replays()
            self._replays.distrust(unexpected.outcome)

    def _likely_next(self) -> list[str]:
        """The values to run ahead. Replays that each need an environment are not cheap enough for a mere spare core."""
        if not self._target:
            return []
        is_cheap = self._replays.source and self._journal.record.axis in SOURCE_AXES
        most = (
            self._look_ahead.spare_replays() if is_cheap else self._look_ahead.spare_slots(self._journal.record.probes)
        )
        return upcoming(self._span, self._seen(), most, self._reverts if is_cheap else None, self._replays.weights)

    def _build(self, question: Question, *, again: bool = False) -> None:
        """Run the value's whole cell. With `again`, no stored result may answer."""
        value = question.value
        for _ in range(_ATTEMPTS):
            early = self._look_ahead.result(value)
            outcome = early or self._prober.run(self._prober.request(value, more_runs=question.more_runs, again=again))
            outcome = self._ignored_errors.left_out_of(outcome)
            if verdict := self._judge(value, outcome):
                source: TrialSource = "early" if early else "run"
                return self._accept(JournalEntry.of(value, verdict, "stored" if outcome.cached else source, outcome))
            self._look_ahead.stop()  # the other probes may have taken its memory
        raise self._no_verdict(value, outcome)

    def _accept(self, entry: JournalEntry) -> None:
        """Record a full run, unless it shows that what the search has gone by does not hold."""
        before = self._journal.newest(entry.value)
        if before and (contradiction := self._journal.recheck(before, entry)):
            self._journal.count(entry)
            self._listener.answered(entry.as_probe())
            self._prober.reuse = False
            self._start_over(f"{contradiction}. The bisect starts again, and reuses no result.")
            return
        if before and before.source == "replay" and before.verdict != entry.verdict:
            self._replays.distrust(entry.outcome if entry.verdict == "bad" else None)
        if before and entry.value == self._span.bad and entry.outcome.status == "fail":
            entry = self._retarget(entry)
        self._record(entry)

    def _record(self, entry: JournalEntry) -> None:
        self._journal.entries.append(entry)
        self._journal.count(entry)
        self._journal.save(self._evidence().seen)
        self._listener.answered(entry.as_probe())

    def _judge(self, value: str, outcome: Outcome) -> ProbeVerdict | None:
        """The value's verdict, if the outcome gives one. The first is the bad end's, and sets the target."""
        if not self._target and (is_host_trouble(outcome) or outcome.status == "built"):
            return None  # its failure may be in a step that did not run
        target = self._target or TargetFailure(outcome, self._journal.record.match, self._context.results.folder)
        verdict = target.judge(outcome)
        if value in (self._span.good, self._span.bad) and verdict == "skip" and outcome.status != "fail":
            return None
        if not self._target:
            self._target = target
            self._replays.begin(outcome)
            if self._git:
                name = basename(outcome.diagnosis.file or "") if outcome.diagnosis else ""
                repository, replays = self._git.fullest_repository(self._activity), self._replays
                conditions = Conditions(repository, self._activity, name, replays.error, replays.read)
                self._reverts = cache(Reverts(conditions, self._span.parents))
        return verdict

    def _retarget(self, entry: JournalEntry) -> JournalEntry:
        """Hunt this failure of the bad end, if its first run passed by chance or met one that does not come again."""
        assert self._target
        if self._target.example.status == "fail":
            if entry.verdict == "bad" or self._target.match or self._target_changes >= MAX_RESTARTS:
                return entry
            self._target_changes += 1
            self._start_over("The bad end now fails in another way. The bisect starts again with that.")
        self._target = None
        return replace(entry, verdict=self._judge(entry.value, entry.outcome) or entry.verdict)

    def _reinstall_if_packages_differ(self, answer: Answer) -> None:
        """Have both sides installed anew, once. Environments of different ages may differ for that reason alone."""
        old, new = self._journal.newest(answer.old), self._journal.newest(answer.new)
        if self._refreshing and old and new and side_effects(self._journal.record.axis, old.outcome, new.outcome):
            self._listener.notice("The two sides differ in other packages too, so both are installed again.")
            self._prober.executor = self._opened.enter_context(closing(self._refreshing()))
            self._refreshing = None
            self._host_moves = self._prober.executor.moves
            self._journal.demote({"run", "early"}, "stored")

    def _evidence(self) -> Evidence:
        is_repeated = self._target and self._target.example.stage in (None, self._context.matrix.steps[-1].name)
        repeat = self._context.options.repeat if is_repeated else 1
        return weigh(self._span, self._journal.entries, repeat, self._replays.explaining)

    def _observed(self) -> dict[str, Observation]:
        return self._evidence().seen | {value: Observation("skip") for value in self._journal.record.skipped}

    def _guess(self) -> Guess | None:
        explaining = () if self._evidence().flaky else self._replays.explaining
        return guess(self._span, self._observed(), explaining, self._reverts)

    def _seen(self) -> dict[str, Observation]:
        """What the search may go by."""
        guessed = self._guess()
        return {**(guessed.presumed if guessed else {}), **self._observed()}

    def _no_verdict(self, value: str, outcome: Outcome) -> InfrastructureError:
        cause = outcome.diagnosis
        log = f" Its log is {self._context.results.folder / outcome.log}." if outcome.log else ""
        step_past = "" if value in (self._span.good, self._span.bad) else f", and --skip {value} steps past it"
        return InfrastructureError(
            f"The bisect stopped, as {self._journal.record.axis} {value} gave no verdict at "
            f"{outcome.stage or 'smoke'}: {cause.line if cause else outcome.reason}",
            hint=f"{cause.hint if cause else ''}{log} The same command goes on from here{step_past}.".strip(),
        )
