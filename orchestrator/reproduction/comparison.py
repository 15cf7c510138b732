"""Whether a cell's failure is the one in a report. In doubt it is not."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from orchestrator.errors import Category
from orchestrator.reproduction import messages
from orchestrator.reproduction.messages import Message
from orchestrator.store.log_search import step_output
from orchestrator.store.records import Outcome

_MAX_DRIFT = 25  # lines, for an error that neither its words nor its source line identify
_WORK_FOLDER = re.compile(r"""[^\s'"`(]*/(?:cudamatrix|cells/\w+)/work/""")
_UNKNOWN_FOLDERS = re.compile(r"(?:.*/)?(?:\.{2,}|\u2026|~)/")
_LACKING = (Category.DEPENDENCY, Category.MISSING_HEADER, Category.LINK_ERROR)
_ABSENT = re.compile(
    r"No module|No such file|not (?:be |been )?(?:found|set|installed|detected)|missing|is required|please install"
    r"|(?:can.?t|can ?not|could ?not|couldn.t|unable to|failed to) (?:find|locate|open|detect)",
    re.I,
)


class Match(NamedTuple):
    """One error, as the report has it and as a cell's log does."""

    reported: Message
    seen: Message


def errors_of(outcome: Outcome, results: Path) -> list[Message]:
    """The errors of a `fail`, its cause first. Those that the step went past are left out."""
    cause = outcome.diagnosis
    if not (outcome.status == "fail" and cause and outcome.log):
        return []
    with step_output(results / outcome.log, str(outcome.stage), cause.line_number) as (output, section):
        return messages.in_log(output, cause, section.first_line, section.first_line + section.lines_gone_past)


def find_match(reported: Sequence[Message], seen: Sequence[Message]) -> Match | None:
    """The error that shows two failures to be one. Each list starts with its main error.

    Later errors often follow from an earlier one, and different mistakes share them. So the report's main error must be
    in the log, unless the log never got to its file.
    """
    if not (reported and seen):
        return None
    main = reported[0]
    wanted = [main]
    if not main.is_specific:
        wanted += [each for each in reported if each.is_specific and each.file == main.file][:1]
    pairs = [Match(theirs, ours) for theirs in wanted for ours in seen]
    if not any(main.file and each.file and is_same_file(main.file, each.file) for each in seen):
        firsts = {each.file: each for each in reversed(reported)}
        pairs += [Match(theirs, seen[0]) for theirs in firsts.values() if theirs.file != main.file]
    return next((pair for pair in pairs if _is_same(*pair)), None)


def may_match(reported: Message, seen: Sequence[Message]) -> bool:
    """Whether a log has the words of the reported error, but no place shows that the two are one."""
    alike = [each for each in seen if _says_the_same(reported, each)]
    return any(not (reported.file or reported.source) or _is_librarys_assertion(each) for each in alike)


def without_work_folder(line: str) -> str:
    """The line, with each path in the cell's work folder made relative to that."""
    return _WORK_FOLDER.sub("", line)


def may_be_our_lack(error: Message, outcome: Outcome) -> bool:
    """Whether the error says only that something is absent, which our draft may have failed to install."""
    if error.category not in _LACKING or not _ABSENT.search(error.text):
        return False
    if module := re.search(r"No module named '?([\w.]+)", error.text):
        # Python names the first part that it could not find. An installed package is hidden by build isolation.
        installed = set(map(canonicalize_name, [*outcome.packages, *outcome.versions]))
        return "." not in module[1] and canonicalize_name(module[1]) not in installed
    return not re.search(r'#\s*include\s*"(?!torch/|ATen/|c10/|pybind11/|Python\.h)', error.source)


def _is_same(reported: Message, seen: Message) -> bool:
    if reported.exception and seen.exception and reported.exception != seen.exception:
        return False
    if reported.file and not (seen.file and is_same_file(reported.file, seen.file)):
        return False
    if not _says_the_same(reported, seen):
        return False
    if not (seen.types.startswith(reported.types) or reported.types.startswith(seen.types)):  # either may be cut short
        return False
    if seen.is_specific or _is_librarys_assertion(seen):
        return seen.is_specific
    if reported.source and seen.source:
        return reported.source == seen.source
    return bool(reported.row and seen.row) and abs(reported.row - seen.row) <= _MAX_DRIFT


def _is_librarys_assertion(seen: Message) -> bool:
    """Whether it is a `static_assert` with no message, outside the source. Many mistakes fail on that one line."""
    return bool(re.fullmatch(r"static.assert(?:ion)? failed", seen.text)) and _in_source(seen.file)[:1] == "/"


def _in_source(path: str) -> str:
    """A path from the work folder, if it is in there. The folders above that may have spaces."""
    return _WORK_FOLDER.split(path)[-1]


def _says_the_same(reported: Message, seen: Message) -> bool:
    theirs, ours = reported.text, seen.text
    if theirs == ours:
        return True
    if ours.startswith(theirs) and theirs:
        is_first_sentence = reported.is_specific and seen.is_from_toolchain and ours[len(theirs) :][:2] in (". ", "! ")
        return is_first_sentence or bool(re.match(_unspaced(ours) + r"(?!\w)", reported.continued))
    # A sentence may quote the message.
    is_bare = not (reported.file or reported.exception)
    return is_bare and bool(re.search(rf"(?<!\w){re.escape(ours)}(?!\s*\w)", theirs))


def _unspaced(text: str) -> str:
    """A pattern for a text that may have lost a space where its line was broken."""
    return " ?".join(map(re.escape, text.split()))


def is_same_file(reported: str, seen: str) -> bool:
    """Whether two paths agree as far as both go. Of a file outside the source, only the name is the same everywhere."""
    ours = _UNKNOWN_FOLDERS.sub("", _in_source(seen))
    parts = ours.split("/")[-1:] if ours.startswith("/") else ours.split("/")
    theirs = _UNKNOWN_FOLDERS.sub("", reported).split("/")
    return all(one == other for one, other in zip(parts[::-1], theirs[::-1], strict=False))
