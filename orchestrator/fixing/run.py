"""A fix from the failing cell to its record: rewrite while a rule knows the error, then check another cell."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from orchestrator.errors import InfrastructureError
from orchestrator.execution.plan import Job
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.fixing.files import WorkFiles
from orchestrator.fixing.neighbours import breaks_of, candidates, stored_verdicts
from orchestrator.fixing.record import Attempt, Change, Fix, Place, Purpose, launched_in
from orchestrator.matrix.axes import SOURCE_AXES
from orchestrator.matrix.model import STEP_NAMES, Cell, Patch
from orchestrator.rewrites.rewrite import Failure, Rewrite, rewrite
from orchestrator.rewrites.rules import rules_for
from orchestrator.scheduling.executor import Executor
from orchestrator.sources.patches import make_patch, require_git
from orchestrator.store.log_search import step_output
from orchestrator.store.records import Outcome
from orchestrator.store.results import new_id
from orchestrator.support.activity import Activity, thread_pool
from orchestrator.support.files import as_json
from orchestrator.support.text import storable

_PATCH = "fix.patch"
_MAX_ROUNDS = 30


def fix(context: RunContext, executor: Executor, job: Job, listed: Sequence[Cell], budget: int) -> Fix:
    """Fixes the job, and stores the record. At most `budget` other cells are tried, mostly from the `listed` ones."""
    require_git()
    # In a thread, so that Ctrl-C reaches the work as a cancellation.
    with thread_pool(1, context.cancellation) as pool:
        return pool.submit(_Fixer(context, executor, job, listed, budget).run).result()


class _Fixer:
    """One fix. Every attempt is a whole cell from clean files, which the compiler cache makes cheap."""

    def __init__(self, context: RunContext, executor: Executor, job: Job, listed: Sequence[Cell], budget: int) -> None:
        self._context, self._executor, self._job, self._listed, self._budget = context, executor, job, listed, budget
        self._id = new_id()
        self._folder = context.results.folder / "fixes" / self._id
        self._activity = Activity(cancellation=context.cancellation)
        self._attempts: list[Attempt] = []
        self._rewrites: list[Rewrite] = []
        self._patch: Patch | None = None

    def run(self) -> Fix:
        self._context.results.create_folder(self._folder / "logs")
        first = self._attempt("failing", self._job)
        if _works(first):
            return self._conclude("The cell does not fail, so there is nothing to fix.")
        if not _is_open_to_rules(first):
            return self._conclude("The cell got no verdict, so no rewrite was tried.")
        last = self._rewrite_while_known(first)
        if not _is_open_to_rules(last) and not _works(last):
            return self._conclude("With the rewrites, the cell got no verdict.")
        if not self._patch:
            return self._conclude("No rule can mend this error.", self._find_working(any_source=True))
        if not _works(last):
            reason = "The rewrites leave an error that no rule can mend."
            return self._conclude(reason, self._find_working(any_source=True))
        if not last.passed(first.stage):
            return self._conclude(f"With the rewrites, the step that failed gave no verdict: {last.reason}.")
        if not (before := self._find_working(any_source=False)):
            return self._conclude("The patch mends the cell.", is_fixed=True)
        after = self._attempt("other-patched", self._context.planner.job(Cell(before.id, before.axes)))
        if after.status == "fail":
            return self._conclude("The rewrites mend the cell, but break one that worked.", before)
        if not (_works(after) and _has_patch(after, self._patch) and after.passed("smoke") >= before.passed("smoke")):
            return self._conclude("The rewrites mend the cell, but one that worked got no verdict with them.", before)
        return self._conclude("The patch mends the cell.", before, is_fixed=True)

    def _rewrite_while_known(self, outcome: Outcome) -> Outcome:
        """Rewrites and runs the cell until it works, or no rule changes anything. Returns its last outcome."""
        original = WorkFiles(self._context.sources.snapshots(self._job.cell, self._activity))
        changed: dict[str, bytes] = {}
        tried = {b""}
        while len(tried) <= _MAX_ROUNDS and _is_open_to_rules(outcome):
            rewrites = rewrite(self._failure(outcome), ChainMap(changed, original))  # type: ignore[arg-type]
            changed = changed | {name: text for each in rewrites for name, text in each.files.items()}
            if (content := make_patch(original, changed, self._activity) if changed else b"") in tried:
                break
            tried.add(content)
            self._rewrites += rewrites
            self._patch = Patch(_PATCH, content, _PATCH)
            self._context.listener.notice(f"Rewriting: {', '.join(dict.fromkeys(each.rule.name for each in rewrites))}")
            outcome = self._attempt("rewritten", self._job)
            if outcome.status != "error" and not _has_patch(outcome, self._patch):
                raise InfrastructureError("The source changed during the fix.", hint="Run it again.")
        return outcome

    def _find_working(self, *, any_source: bool) -> Outcome | None:
        """A near cell that works with no patch. Only with `any_source` may it be another commit or release."""
        context, failing = self._context, self._job.cell
        listed = [
            cell
            for cell in self._listed
            if any_source or all(cell.axes.get(axis) == failing.axes.get(axis) for axis in SOURCE_AXES)
        ]
        outcomes = [each.outcome for each in self._attempts]
        breaks = breaks_of(outcomes, context.planner.catalog)
        stored = stored_verdicts(context.results, context.matrix.name)
        for job in islice(candidates(failing, listed, context.planner, breaks, stored), self._budget):
            outcome = self._attempt("other", job)
            if _works(outcome) and outcome.passed(outcomes[0].stage):
                return outcome
        return None

    def _attempt(self, purpose: Purpose, job: Job) -> Outcome:
        context = self._context
        if self._patch and purpose in ("rewritten", "other-patched"):
            context = replace(context, sources=context.sources.with_patch(self._patch))
        prefix = f"fixes/{self._id}/logs/{len(self._attempts) + 1:02}-"
        outcome = self._executor.run_pinned(context, CellRequest(job, self._id, prefix, context.options.repeat)).outcome
        context.listener.finished(outcome)
        self._attempts.append(Attempt(purpose, outcome))
        return outcome

    def _failure(self, outcome: Outcome) -> Failure:
        assert outcome.diagnosis
        log = self._context.results.folder / str(outcome.log)
        with step_output(log, str(outcome.stage), outcome.diagnosis.line_number) as (output, _):
            text = output.read().decode(errors="replace")
        sm = self._job.requested.sm
        return Failure(outcome.diagnosis, text, outcome.versions, tuple(map(str, sm.architectures)) if sm else ())

    def _conclude(self, reason: str, working: Outcome | None = None, *, is_fixed: bool = False) -> Fix:
        results, path = self._context.results, None
        if is_fixed and self._patch:
            results.write(path := self._folder / _PATCH, self._patch.content)
        rewritten = [each.outcome for each in self._attempts if each.purpose == "rewritten"]
        changes = _changes(self._rewrites)
        record: Fix = storable(
            Fix(
                self._id,
                self._context.matrix.name,
                "fixed" if path else "not-fixed",
                reason,
                patch=str(path.absolute()) if path else None,
                rules=tuple(change.rule for change in changes),
                changes=changes,
                kernel_ran=bool(path and launched_in(rewritten[-1])),
                nearest=working.axes if working else None,
                attempts=tuple(self._attempts),
                applies_in=self._applies_in(changes) if path else None,
            )
        )
        # Results are passed on, so they name no folder of this machine.
        stored = replace(record, patch=str(path.relative_to(results.folder)) if path else None)
        results.write(self._folder / "fix.json", as_json(stored.document()))
        return record

    def _applies_in(self, changes: Sequence[Change]) -> Place | None:
        """The one folder of the user's that has the files as the patch needs them."""
        if self._attempts[0].outcome.patches:
            return None
        listed = self._context.sources.listed_files(self._activity)
        copied = WorkFiles([listed] if listed else [])
        places: set[Place] = {"files" if name in copied else "source" for each in changes for name in each.files}
        return places.pop() if len(places) == 1 else None


def _works(outcome: Outcome) -> bool:
    return outcome.status in ("pass", "built")


def _is_open_to_rules(outcome: Outcome) -> bool:
    """Whether a step failed. A known error counts even where it may not be the code's fault, as in a draft."""
    cause = outcome.diagnosis
    return bool(cause and outcome.stage in STEP_NAMES and (outcome.status == "fail" or rules_for(cause)))


def _has_patch(outcome: Outcome, patch: Patch) -> bool:
    return any(each.sha256 == patch.sha256 for each in outcome.patches)


def _changes(rewrites: Sequence[Rewrite]) -> tuple[Change, ...]:
    """One for each rule, however many rounds it took."""
    changes: dict[str, Change] = {}
    for each in rewrites:
        known = changes.get(each.rule.name, Change(each.rule.name, each.rule.summary, ()))
        notes = tuple(filter(None, dict.fromkeys([*known.notes, each.note])))
        changes[known.rule] = replace(known, files=tuple(sorted({*known.files, *each.files})), notes=notes)
    return tuple(changes.values())
