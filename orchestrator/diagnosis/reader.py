"""From the output of a failed step to its root cause."""

from collections.abc import Collection
from typing import BinaryIO

from orchestrator.diagnosis import signatures
from orchestrator.diagnosis.clues import Clue, subject
from orchestrator.diagnosis.evidence import Evidence
from orchestrator.diagnosis.failures import Ending
from orchestrator.diagnosis.hints import hint_for
from orchestrator.diagnosis.lines import NEXT_COMMAND, Line, LineScanner
from orchestrator.diagnosis.model import Diagnosis, Reading
from orchestrator.diagnosis.named_tests import is_only_a_place
from orchestrator.diagnosis.programs import was_only_tried
from orchestrator.diagnosis.rules import Weight, rulebook
from orchestrator.diagnosis.surroundings import explanation
from orchestrator.errors import Category


def diagnose(stream: BinaryIO, first_line: int = 1, *, ignoring: Collection[str] = ()) -> Diagnosis:
    """Reads from the stream's position to its end. `first_line` is the number of the line at that position.

    `ignoring` holds the hashes, by `signatures.of_message`, of lines that are known to be harmless.
    """
    return read(stream, first_line, ignoring=ignoring, is_whole=False).cause


def read(stream: BinaryIO, first_line: int = 1, *, ignoring: Collection[str] = (), is_whole: bool = True) -> Reading:
    """As `diagnose`, with what else the output says. `is_whole` is false for a log that someone may have edited."""
    book = rulebook()
    scanner = LineScanner(stream, book.keywords, first_line)
    evidence, earlier = Evidence(book, is_whole=is_whole), _EarlierCommands()
    for line in scanner:
        if NEXT_COMMAND.match(line.text):
            earlier.add(evidence, line)
            evidence = Evidence(book, is_whole=is_whole)
        elif not (ignoring and signatures.of_message(line.text) in ignoring):
            evidence.add(line)
    last = scanner.last if scanner.last and scanner.last.number > earlier.end else None
    ending = evidence.ending()

    def described(clue: Clue) -> Diagnosis:
        signature, errors = _by_tests(clue, evidence, ending) or _identify(clue, ending)
        return Diagnosis(
            category=clue.rule.category,
            line=clue.line.text,
            line_number=clue.line.number,
            file=clue.file,
            signature=signature,
            hint=hint_for(clue, saw_nvcc=scanner.saw_nvcc),
            transient=clue.rule.category is Category.NETWORK and book.is_transient(clue.line.text),
            infrastructure=clue.rule.is_fault,
            errors=errors,
        )

    clue = evidence.against_code(ending)
    fault = evidence.against_host(ending, last) or earlier.fault_behind(clue)
    failure = described(clue) if clue else _unexplained(last)
    program = _needed_program(evidence, clue, ending)
    tolerated = ending.tolerated or earlier.tolerated
    return Reading(
        cause=described(fault) if fault else failure,
        failure=failure,
        is_explained=bool(clue and clue.rule.weight >= Weight.EXCEPTION),
        subject=subject(clue.line) if clue else failure.line,
        proofs=ending.proofs,
        complaints={category: described(each) for category, each in (earlier.complaints | evidence.complaints).items()},
        program=program[0] if program else None,
        program_line=described(program[1]) if program else None,
        tolerated=described(tolerated) if tolerated else None,
        since=ending.since or earlier.since,
        doubt=ending.doubt,
    )


class _EarlierCommands:
    """What is kept of the commands that succeeded. `end` is the number of the note that follows them."""

    def __init__(self) -> None:
        self.end = 0
        self.complaints: dict[Category, Clue] = {}
        self.tolerated: Clue | None = None
        self.since: int | None = None

    def add(self, evidence: Evidence, note: Line) -> None:
        self.end = note.number
        self.complaints |= evidence.complaints
        if (clue := evidence.failures.gravest()) and clue.rule.weight >= Weight.COMPLAINT:
            self.tolerated, self.since = clue, note.number

    def fault_behind(self, clue: Clue | None) -> Clue | None:
        """A download that failed unnoticed explains a file that is missing later."""
        excuses = clue.rule.excused_by if clue else frozenset()
        return next((each for category, each in self.complaints.items() if category in excuses), None)


def _needed_program(evidence: Evidence, cause: Clue | None, ending: Ending) -> tuple[str, Clue] | None:
    if not (evidence.program and cause):
        return None
    name, missing = evidence.program
    if name.endswith("-config") and cause.rule.excused_by:  # the flags that it would have given are missing
        return evidence.program
    if missing.line.number < (ending.since or 0) or was_only_tried(missing.line, evidence.failures.last_not_found):
        return None
    return evidence.program if cause.rule.weight <= Weight.ASSERTION else None


def messages(stream: BinaryIO) -> set[str]:
    """The hash of each line that `diagnose` would weigh."""
    lines = LineScanner(stream, rulebook().keywords, 1)
    return {signatures.of_message(line.text) for line in lines if not NEXT_COMMAND.match(line.text)}


def _by_tests(clue: Clue, evidence: Evidence, ending: Ending) -> tuple[str, tuple[str, ...]] | None:
    """An error for each test that failed, with the cause's words where they say anything."""
    rule, line, tests = clue.rule, clue.line, evidence.named_tests.kept()
    if not tests or rule.is_fault or rule.weight is Weight.DIAGNOSTIC or line.text.startswith("FAILED "):
        return None
    said = "" if rule.weight <= Weight.SUMMARY or is_only_a_place(line) else _identify(clue, ending)[0]
    errors = tuple(sorted(signatures.signature_of([said, test]) for test in tests))
    return signatures.signature_of(errors), errors


def _identify(clue: Clue, ending: Ending) -> tuple[str, tuple[str, ...]]:
    """The signature, and the set of errors."""
    rule, line = clue.rule, clue.line
    if rule.is_fault:
        root = signatures.of_message(line.text)
    elif rule.weight <= Weight.SUMMARY:
        # It is no error itself, and only what came before tells one such failure from another.
        said = next(filter(str.strip, line.above()), "")
        return signatures.of_message(f"{said} {line.text}"), ()
    elif rule.weight is Weight.DIAGNOSTIC:
        root = signatures.of_build_error(line, clue.file).identity
        return signatures.signature_of(ending.diagnostics.kept() or [root]), ending.diagnostics.around(root)
    elif rule.continues:
        root = signatures.of_message(f"{line.text} {explanation(line)}")
    else:
        root = signatures.of_run_time_error(line)
    if line.text.startswith("FAILED ") and not rule.is_fault:
        errors = ending.failed_tests.around(root)
        return signatures.signature_of(errors), errors
    return root, (root,)


def _unexplained(last: Line | None) -> Diagnosis:
    if last is None:
        return Diagnosis(Category.UNKNOWN, "", hint="The step failed without printing anything.")
    return Diagnosis(
        Category.UNKNOWN,
        last.text,
        last.number,
        signature=signatures.of_message(last.text),
        hint="No line of the log looks like an error. This is its last.",
    )
