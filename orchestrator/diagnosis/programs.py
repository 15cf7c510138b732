"""The name of a program that could not be started, in the words of each tool that starts programs."""

import re

from orchestrator.diagnosis.clues import Clue
from orchestrator.diagnosis.lines import Line

_NAME = r"""['"\u2018`]?([^\s'"\u2018\u2019`:]+)['"\u2019]?"""
_NAMING = [
    re.compile(pattern.replace("NAME", _NAME))
    for pattern in (
        r"(?:^|: )NAME: [Cc]ommand not found$",
        r"^\S+: (?:line )?\d+: (?:\S+: )?NAME: not found$",
        r"^g?make(?:\[\d+\])?: NAME: No such file",
        r"^\S+: line \d+: NAME: No such file or directory$",
        r"(?:^|/|: )(?:env|xargs|nice|nohup|time|timeout|stdbuf): (?:failed to run command )?NAME: No such file",
        r": NAME: bad interpreter: No such file",
        r"(?:command|unable to execute|cannot execute|error trying to exec) NAME"
        r"(?: failed)?: (?:exec\w*: )?No such file",
        r"(?:Cannot find command|Could not find compiler|Can't exec) NAME",
        r"ERROR: Program(?:\(s\))? \[?NAME\]? not found",
        r"exec: NAME: executable file not found",
        r"using the following names: ([\w.+-]+)",
        r"Could NOT find (\w+) \(missing: \w+_EXECUTABLE",
        r"^\S*python[\d.]*: No module named (\w+)$",
        r"Command .\[.which., NAME\]. returned non-zero",
        r"^(?:\S*/)?(gcc|g\+\+|nvcc): No such file",
    )
]
_BY_PYTHON = re.compile(r"(?:FileNotFound|OS)Error: \[Errno 2\] No such file or directory: '([^']+)'")
_BY_SETUPTOOLS = re.compile(r"error: \[Errno 2\] No such file or directory: '([^']+)'")
_DESCRIBING = {
    "nvcc": r"CUDA_HOME environment variable is not set|Failed to find nvcc|No CMAKE_CUDA_COMPILER could"
    r"|Could not find .?nvcc|CMAKE_CUDA_COMPILER-NOTFOUND|Specify CUDA_TOOLKIT_ROOT_DIR"
    r"|nvcc (?:binary )?(?:was |could )?not (?:be )?(?:found|located)",
    "c++": r"No CMAKE_CXX_COMPILER could|No working C\+\+ compiler found",
    "cc": r"No CMAKE_C_COMPILER could|no acceptable C compiler|Failed to find C compiler",
    "gfortran": r"No CMAKE_Fortran_COMPILER could",
    "ninja": r'Ninja is required|build program corresponding to "Ninja',
    "make": r'build program corresponding to "Unix Makefiles',
    "cmake": r"CMake must be installed|[Cc]annot find [Cc][Mm]ake",
    "rustc": r"can't find Rust compiler",
    "pkg-config": r"Could NOT find PkgConfig|pkg-config script could not be found",
}
_DESCRIBED = re.compile("|".join(f"({words})" for words in _DESCRIBING.values()))
_NOT_A_FULL_PATH = "is not a full path"
_MAY_LACK = re.compile(r"not |No |no |find|Can.t|names|required|must be|which|NOTFOUND|Specify")

NOT_FOUND_STATUS = re.compile(r"(?:Error|code|status|assert)\W+127\b")
_BY_A_SHELL = re.compile(r".*: (?:[Cc]ommand )?not found$|g?make(?:\[\d+\])?: [^\s*]+: No such file")
_CONSEQUENCE = re.compile(r"No such file|cannot find|no input|install|required|needed|missing|usage", re.I)


def was_only_tried(line: Line, last_status: int) -> bool:
    """Whether a shell or make went on without a program, as builds do that ask git for a version.

    `last_status` is the number of the last line that has the exit code of a program that was not found.
    """
    if not _BY_A_SHELL.match(line.text) or last_status > line.number:
        return False
    if any(text.strip().startswith("FAILED: ") for text in line.above(3)):  # ninja says so first
        return False
    below = [text for text in line.below() if text.strip() and not text.startswith("==> ")]
    gives_up = len(below) == 1 and re.search("fail|error|abort", below[0], re.I)
    return bool(below) and not gives_up and not any(map(_CONSEQUENCE.search, below[:2]))


def missing_program(clue: Clue) -> str | None:
    """As the tool named it, so it may be a path."""
    line = clue.line
    if not _MAY_LACK.search(line.text):
        return None
    if described := _DESCRIBED.search(line.text):
        return list(_DESCRIBING)[(described.lastindex or 1) - 1]
    if found := _BY_PYTHON.search(line.text):
        # A folder that is missing gives the same error.
        was_started = b"child_exception_type" in line.before[-500:]
        is_folder = re.search(rb"cwd=.%b\W" % re.escape(found[1].encode()), line.before)
        return found[1] if was_started and not is_folder else None
    if clue.rule.name == "command-missing" and (found := _BY_SETUPTOOLS.match(line.text)):
        return found[1]
    if line.text.startswith(_NOT_A_FULL_PATH):  # CMake has named the compiler in the paragraph above
        return next((text.strip() for text in line.above() if text.strip()), None)
    return next((named[1] for pattern in _NAMING if (named := pattern.search(line.text))), None)
