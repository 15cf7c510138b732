"""A line that a rule has matched, and what its wording says of how much it proves."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from orchestrator.diagnosis.lines import Line
from orchestrator.diagnosis.rules import Rule, Weight
from orchestrator.diagnosis.surroundings import failing_source, last_frame
from orchestrator.errors import Category


class Clue(NamedTuple):
    rule: Rule
    line: Line
    file: str | None


# A check may be about the host's service itself: that a download worked, or that a call of CUDA did.
ABOUT_A_DOWNLOAD = re.compile(
    r"curl|wget|download|fetch|clone|url|http|connect|socket|status_code|\b50[0234]\b|checksum|sha\d|hash mismatch"
    r"|No such file|file not found|cannot open source|cannot find -l",
    re.I,
)
_ABOUT_THE_GPU = re.compile(r"cudaSuccess|CUDA_SUCCESS|STATUS_SUCCESS|cudaMalloc|is_available|device_?count", re.I)
_ABOUT = {
    Category.NETWORK: ABOUT_A_DOWNLOAD,
    Category.DEPENDENCY: ABOUT_A_DOWNLOAD,
    Category.DRIVER: _ABOUT_THE_GPU,
    Category.OUT_OF_MEMORY: _ABOUT_THE_GPU,
}

_RAISED = re.compile(r"(?:E +|\[\w+\]: +)?[\w.]*(?:Error|Exception)(?::|$)")
_GIVES_UP = re.compile(r"(?:\S+: )?(?:fatal|error|ERROR|E)\b|curl: \(|what\(\)")
_DEALT_WITH = re.compile(
    r"(?<![\w/.-])(?:caught|handled|(?:as|the|an) expected|simulat\w+|recover\w+|fall(?:ing|s)? ?back|left out|skipping"
    r"|ignor(?:ed|ing)|continuing|retrying|halving|(?:using|on|to) (?:the )?CPU|(?:taking|trying) (?:the next|another))"
    r"(?![\w/-])|\.\.\. ok\b|^ok \d|\[ *(?:OK|RUN) *\]",
    re.I,
)
_REPORT = re.compile(
    r"(?!.*warning: )(?:\S+: |.*(?:error|fatal|fail|exception|cannot|can't|could ?n|unable|denied|killed|terminat))",
    re.I,
)
_TOOLCHAIN = re.compile(
    r"(?:\S*[/-])?(?:gcc|[gc]\+\+|cc|cc1\w*|clang\S*|collect2|ld\S*|as|ar|nvcc|ptxas|cicc|g?make\S*)"
    r"(?:-[\d.]+)?(?::| (?:error|fatal))"
    r"|\S+:\d+:\d+: (?:fatal )?error|virtual memory exhausted|LLVM ERROR|\{standard input\}"
)
_ASSERTION = re.compile(r"(?:E +|FAILED \S+ - )?AssertionError\b|.*: Assertion .* failed")
_COMPARISON = re.compile(r" [!=]= | : |: Assertion ")
_WRONG_VALUE = re.compile(
    r"(?<!version )mismatch|differ\b|wrong (?:answer|result|value|number)|expected .*\b(?:got|but|was|actual)\b"
    r"|ERROR: (?:CHECK|REQUIRE)\w*\(|:FAIL\b|DID NOT RAISE",
    re.I,
)
_MISTAKE = re.compile(
    r"(?:E +|\[\w+\]: +)?(?:Value|Key|Type|Name|Index|Attribute|Syntax|Indentation|ZeroDivision|UnboundLocal"
    r"|NotImplemented|Recursion|Overflow)Error\b"
)
_TEST_HEADING = re.compile(r"_{2,} \S.* _{2,}$|ERROR: \w+ \(")
_CHAINED = ("During handling of the above", "The above exception was")
_GENERATED = re.compile(r"\{standard input\}|\.(?:s|ii|ptx)$|tmpxft_")
_SIZE = re.compile(r"(?<![\w.])(\d[\d.]*(?:e\+?\d+)?) ?(?:([KMGTPEZY])i?B|bytes|B)\b")
_TERABYTE = 10**12


def is_dealt_with(text: str) -> bool:
    """Whether a line that names a fault also says that the program went on."""
    return bool(_DEALT_WITH.search(text)) and not (_RAISED.match(text) or _GIVES_UP.match(text))


def is_report(text: str) -> bool:
    """Whether a line has the form of an error, rather than only the words of one."""
    return bool(_REPORT.match(text))


def is_from_toolchain(text: str) -> bool:
    return bool(_TOOLCHAIN.match(text))


def is_assertion(clue: Clue) -> bool:
    """Whether the words of a fault are only the message of a failed check. torch asserts that it has a driver."""
    text = clue.line.text
    if not _ASSERTION.match(text) or _ABOUT_THE_GPU.search(text):
        return False
    return clue.rule.category is not Category.DRIVER or bool(_COMPARISON.search(text))


def is_absurd(clue: Clue) -> bool:
    """Whether an allocation failed that no machine could have served."""
    if clue.rule.category is not Category.OUT_OF_MEMORY:
        return False
    # Later sentences tell what the machine has.
    request = re.split(r"total|capacity|\bfree\b", clue.line.text)[0]
    for number, unit in _SIZE.findall(request):
        scale = 1000 ** ("KMGTPEZY".index(unit) + 1) if unit else 1
        if number.count(".") < 2 and float(number) * scale >= _TERABYTE:
            return True
    return False


def proof(clue: Clue, fault: Clue | None) -> str | None:
    """What was being checked, if the line shows by itself that the code is wrong. `fault` came before it."""
    rule, line = clue.rule, clue.line
    if rule.weight is Weight.DIAGNOSTIC:
        # A compiler that is killed, or has no room, leaves half a file to the next tool.
        in_source = clue.file and not _GENERATED.search(clue.file)
        if not (in_source or "undefined reference" in line.text):
            return None
        return line.text if rule.excused_by else ""
    is_wrong_value = rule.category is Category.UNKNOWN and _WRONG_VALUE.search(line.text)
    if rule.weight is Weight.ASSERTION or is_wrong_value or _is_own_exception(clue, fault):
        return subject(line)
    return None


def subject(line: Line) -> str:
    """A failure's line, with the source and the test that it names."""
    if line.text.endswith(("Failure", "FAILED:")):  # GoogleTest and Catch2 say the rest below
        return " ".join([line.text, *line.below()[:5]])
    return f"{line.text} {failing_source(line)}"


def explains(fault: Category, proofs: Iterable[str]) -> bool:
    """Whether such a fault could have led to each of these."""
    about = _ABOUT.get(fault)
    return all(about and about.search(each) for each in proofs)


def _is_own_exception(clue: Clue, fault: Clue | None) -> bool:
    line = clue.line
    if clue.rule.weight is not Weight.EXCEPTION or not _RAISED.match(line.text):
        return False
    between = [text.strip() for text in line.above(line.number - fault.line.number)] if fault else []
    if any(text.startswith(_CHAINED) for text in between):
        return False
    if _MISTAKE.match(line.text):
        return bool(last_frame(line)) or line.text.startswith("E ")
    # A test runner's account of a failed test starts with a heading. What came before may be any test's.
    is_apart = fault and not _RAISED.match(fault.line.text) and any(map(_TEST_HEADING.match, between))
    return bool(is_apart) and not re.search("cuda|gpu|alloc", line.text, re.I)
