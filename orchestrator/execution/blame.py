"""Gathers the evidence about a failed step, and turns it into a verdict."""

from dataclasses import dataclass, replace

from orchestrator.diagnosis.signatures import of_message
from orchestrator.execution.context import OnHost
from orchestrator.execution.judgement import Verdict, is_routine, judge, on_a_full_disk
from orchestrator.execution.omissions import with_omissions
from orchestrator.execution.preparation import Prepared
from orchestrator.execution.room import has_no_room
from orchestrator.execution.tracker import Tracker
from orchestrator.observers.network import NetworkUse
from orchestrator.runtimes.api import Workspace
from orchestrator.store.logs import Place
from orchestrator.support.hashing import digest
from orchestrator.support.processes import Exit


@dataclass(frozen=True)
class FailedStep:
    """One run of a step that did not succeed."""

    name: str
    command: str  # the last that started
    ending: Exit
    start: Place  # of the step's output in the log
    workspace: Workspace
    network: NetworkUse | None  # None where it could not be observed


def blame(step: FailedStep, context: OnHost, prepared: Prepared, tracker: Tracker) -> Verdict:
    """It also ends the step's part of the log."""
    log, ending = tracker.log, step.ending
    said = log.diagnose(step.start)
    if is_routine(step.name, said):
        said = log.diagnose(step.start, ignoring={of_message(said.line)})
    verdict = judge(step.name, ending, said, prepared.environment.recipe, context.matrix.timeout)
    if verdict.status == "fail" and not ending.timed_out and has_no_room(step.workspace, tracker.activity):
        verdict = on_a_full_disk(step.name)
    verdict = with_omissions(verdict, prepared.snapshots, log.path, step.start)
    if (cause := verdict.diagnosis) and not cause.errors:  # so little is known that all of it must tell it apart
        signature = digest(cause.signature, step.command, None if ending.timed_out else ending.code)[:16]
        verdict = replace(verdict, diagnosis=replace(cause, signature=signature))
    log.section(f"{step.name} " + ("ran out of time" if ending.timed_out else f"exited with {ending.code}"))
    return verdict
