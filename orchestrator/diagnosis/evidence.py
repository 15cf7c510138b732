"""Weighs the lines of a log against each other: was it the code, or the machine and network under it?"""

from dataclasses import replace

from orchestrator.diagnosis import clues
from orchestrator.diagnosis.clues import Clue
from orchestrator.diagnosis.failures import Ending, Failures
from orchestrator.diagnosis.lines import Line
from orchestrator.diagnosis.named_tests import NamedTests
from orchestrator.diagnosis.programs import missing_program
from orchestrator.diagnosis.rules import Rule, Rulebook, Weight
from orchestrator.diagnosis.surroundings import explanation, is_in_cmake_warning, last_frame, paragraph
from orchestrator.errors import Category

_ABSURD = "No machine has that much memory. Look for a size that overflowed, or was never set."


class Evidence:
    """Holds the clues of one command against the code, and the best against the infrastructure, as lines arrive.

    `complaints` has a line for each kind of fault that was named at all, and `program` the last that was not found.
    """

    def __init__(self, book: Rulebook, *, is_whole: bool) -> None:
        self._book = book
        self._fault: Clue | None = None
        self._is_fault_reported = self._has_absurd_size = False
        self._suspects: dict[str, Clue] = {}
        self._unfinished: dict[str, Clue] = {}
        self._headings = 0
        self._heading_rule: Rule | None = None
        self.failures = Failures(is_whole=is_whole)
        self.named_tests = NamedTests()
        self.complaints: dict[Category, Clue] = {}
        self.program: tuple[str, Clue] | None = None

    def ending(self) -> Ending:
        return self.failures.ending(self._fault)

    def against_code(self, ending: Ending) -> Clue | None:
        return ending.cause and self._categorised(ending.cause)

    def against_host(self, ending: Ending, last: Line | None) -> Clue | None:
        """A fault counts where it can explain all that failed. `last` ends the log."""
        cause = ending.cause
        if fault := self._fault:
            is_explained = cause and cause.rule.weight >= Weight.EXCEPTION
            if is_explained and not self._is_fault_reported:
                return None
            # A build tool's own word stands, as what it leaves behind can fail in any way.
            is_firsthand = clues.is_from_toolchain(fault.line.text) and cause and cause.rule.weight is Weight.DIAGNOSTIC
            return fault if is_firsthand or clues.explains(fault.rule.category, ending.proofs) else None
        if last and (cause is None or cause.rule.weight <= Weight.REMARK):
            for clue in self._unfinished.values():
                if clue.rule.log_ends_in and clue.rule.log_ends_in.match(last.text):
                    return clue
        return None

    def _categorised(self, cause: Clue) -> Clue:
        rule = cause.rule
        if rule.category is not Category.UNKNOWN or not Weight.REMARK <= rule.weight <= Weight.ABSENCE:
            return cause
        text = f"{cause.line.text} {explanation(cause.line)}" if rule.continues else cause.line.text
        if (guess := self._book.last_resort(text)) is None:
            return cause
        return cause._replace(rule=replace(rule, category=guess.category, hint=guess.hint))

    def add(self, line: Line) -> None:
        self._review_suspects(line)
        self._review_headings(line)
        self.failures.review(line, is_configuring_in_vain=self._headings > 0)
        self.named_tests.add(line)
        found = self._book.match(line.text, last_frame(line), line.previous)
        if found is None or not _fits(found[0], line):
            return
        rule, file = found
        if not rule.is_fault and rule.weight > Weight.REMARK and is_in_cmake_warning(line):
            rule = replace(rule, weight=Weight.REMARK)
        clue = Clue(rule, line, file)
        if rule.continues:
            self._heading_rule = rule
            self._headings += 1
            clue = self._explained(clue)
            rule = clue.rule
        if rule.log_ends_in:
            self._unfinished.setdefault(rule.name, clue)
        if rule.confirmed_by:
            self._suspects[rule.name] = clue
        elif rule.log_ends_in:
            return
        elif rule.is_fault:
            self._add_words_of_fault(clue)
        elif rule.weight > Weight.NOISE:
            self._add_cause(clue)

    def _explained(self, heading: Clue) -> Clue:
        """CMake wraps its message below a heading, so no single line of it need make sense."""
        lines = [line for line in paragraph(heading.line) if line.text]
        if not (lines and heading.line.text.endswith(":")):
            return heading
        whole = " ".join(line.text for line in lines)
        for text in (whole, f"CMake Error: {whole}"):
            if (found := self._book.match(text)) and (rule := found[0]).category is not Category.UNKNOWN:
                return Clue(rule, next((line for line in lines if rule.pattern.match(line.text)), lines[0]), None)
        # The rest of the message goes along, for the signature.
        rest = "\n".join(line.text for line in lines[1:]).encode()
        return heading._replace(line=lines[0]._replace(after=rest))

    def _review_headings(self, line: Line) -> None:
        rule = self._heading_rule
        if rule and rule.withdrawn_by and rule.withdrawn_by.match(line.text):
            self._headings, self._heading_rule = 0, None

    def _review_suspects(self, line: Line) -> None:
        for name, suspect in list(self._suspects.items()):
            rule = suspect.rule
            if rule.withdrawn_by and rule.withdrawn_by.match(line.text):
                del self._suspects[name]
                self._unfinished.pop(name, None)
            elif rule.confirmed_by and rule.confirmed_by.match(line.text):
                self._add_fault(Clue(rule, line, None) if rule.cites_confirmation else suspect)

    def _add_words_of_fault(self, clue: Clue) -> None:
        """They may be no fault at all."""
        rule = clue.rule
        if clues.is_absurd(clue):
            category = Category.KERNEL_ERROR if rule.name == "gpu-out-of-memory" else Category.UNKNOWN
            mistake = replace(rule, is_fault=False, category=category, weight=Weight.RUNTIME, hint=_ABSURD)
            self._has_absurd_size = True
            if self._fault and self._fault.rule.category is Category.OUT_OF_MEMORY:
                self._fault = None
            self._add_cause(clue._replace(rule=mistake))
        elif self._has_absurd_size and rule.category is Category.OUT_OF_MEMORY:
            return  # a summary repeats the error without its size
        elif clues.is_assertion(clue):
            self.complaints.setdefault(rule.category, clue)
            self._add_cause(clue._replace(rule=self._book.named("assertion")))
        elif clues.is_dealt_with(clue.line.text):
            self.complaints.setdefault(rule.category, clue)
        else:
            self._add_fault(clue, is_reported=clues.is_report(clue.line.text))

    def _add_fault(self, clue: Clue, *, is_reported: bool = True) -> None:
        rule, held, cause = clue.rule, self._fault, self.failures.latest
        if rule.yields and cause and cause.rule.weight >= rule.weight:
            return
        self.complaints.setdefault(rule.category, clue)
        if held and held.rule.category is rule.category:
            is_reported = self._is_fault_reported = is_reported or self._is_fault_reported
        if held is None or (is_reported, rule.weight) > (self._is_fault_reported, held.rule.weight):
            self._fault, self._is_fault_reported = clue, is_reported

    def _add_cause(self, clue: Clue) -> None:
        rule, fault, held = clue.rule, self._fault, self.failures.latest
        if fault and (
            (rule.weight > fault.rule.weight and fault.rule.category not in rule.excused_by)
            or _compiled_instead(fault, clue.line)
        ):
            self._fault = None
        if name := missing_program(clue):
            self.program = (name, clue)
        follows = bool(held and self._follows_from(held.rule, rule))
        self.failures.add(clue, fault, follows=follows)

    def _follows_from(self, held: Rule, rule: Rule) -> bool:
        """Whether a tool that has already failed is only carrying on."""
        if self._headings > 1 and held.weight >= Weight.EXCEPTION and rule.weight <= Weight.ABSENCE:
            return True
        return rule.carries_on is not None and rule.carries_on == held.carries_on and rule.weight <= held.weight


def _compiled_instead(fault: Clue, line: Line) -> bool:
    """Whether a build script dealt with a failed download by compiling, and then failed at that."""
    is_download = fault.rule.category in (Category.NETWORK, Category.DEPENDENCY)
    return is_download and "Error compiling" in line.text and b"During handling" in line.before


def _fits(rule: Rule, line: Line) -> bool:
    """Whether the line's neighbours let it mean what the rule says."""
    if rule.unless_after and any(rule.unless_after.match(text.strip()) for text in line.above(1)):
        return False
    if rule.only_before:
        return line.is_near_end and all(rule.only_before.match(text.strip()) for text in line.below() if text.strip())
    return True
