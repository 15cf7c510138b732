"""The steps for a report: the reporter's command as it can run in a cell, or else the project's own build."""

import posixpath
import re
import shlex
from copy import deepcopy
from dataclasses import replace

from orchestrator.catalog.images import needs_image
from orchestrator.errors import Category
from orchestrator.execution import reported
from orchestrator.scaffold.bug_report import BugReport
from orchestrator.scaffold.bug_report.commands import Command, Tool
from orchestrator.scaffold.draft import DraftSteps, Value, Values
from orchestrator.scaffold.from_report.source import Source
from orchestrator.scaffold.project.make import MAKEFILES
from orchestrator.support.text import package_name

_PIP_BUILD = "python3 -m pip install --verbose --no-build-isolation ."
_ANY_BUILD = (
    f"if [ -f setup.py ] || [ -f pyproject.toml ]; then {_PIP_BUILD}; "
    'elif [ -f CMakeLists.txt ]; then cmake -S . -B build && cmake --build build; else make -j"$MAX_JOBS"; fi'
)
# In the work folder, Python would import the source in place of what the reporter's command installed.
_FROM_ELSEWHERE = 'cd "$(mktemp -d)" && python "$OLDPWD/my_gpu_test.py"'
# The cell's axes and its host decide these.
_SET_BY_THE_CELL = re.compile(
    r"(?:-D)?(?:CC|CXX|CUDAHOSTCXX|CUDACXX|CUDA_HOME|CUDA_VISIBLE_DEVICES|(?:LD_|LD_LIBRARY_|LIBRARY_|C|PYTHON)?PATH|MAX_JOBS|CUDAARCHS"
    r"|TORCH_CUDA_ARCH_LIST|CMAKE_BUILD_PARALLEL_LEVEL|(?:CMAKE_)?(?:C|CXX|CUDA_HOST)_COMPILER(?:_LAUNCHER)?|CMAKE_GENERATOR_\w+"
    r"|(?:PIP|UV)_\w*(?:INDEX|LINKS)\w*|\w+_PROXY|\w*(?:TOKEN|PASSWORD|SECRET)\w*)(?::\w+)?="
)
_TOOLKIT = re.compile(r"(?<![\w/.$}-])/(?:[\w.-]+/)*cuda(?:[-/]\d[\d.]*)?(?![\w.-])")
_OWN_PATH = re.compile(
    r"""(?:^|[=:"' ]|-[IL])(?:/(?!/|usr(?:/local)?(?:$|["' ]))|~|[A-Z]:[\\/]|\$\{?(?:HOME|CONDA_PREFIX|VIRTUAL_ENV))"""
)
_TARGETS = re.compile(r"""(CMAKE_CUDA_ARCHITECTURES(?::\w+)?=)(?:native|\d+(?![\d;a-z-])|"(?:native|\d+)")""")
_MAX_JOBS_KEPT = 8
_WITH_STUBS = 'export LIBRARY_PATH="${LIBRARY_PATH:+$LIBRARY_PATH:}$CUDA_HOME/lib64/stubs"'
_IS_A_DRAFT = "a failure that these steps may have caused is an `error`. Remove this once they are right"
_OF_THE_CODE = (Category.COMPILE_ERROR, Category.LINK_ERROR)
# Packages, each with the sign that a build calls it.
_TOOLS = {"cmake": r"\bcmake\b", "ninja": r"(?:\b|-G)ninja\b"}
_TOOLS |= dict.fromkeys(("autoconf", "automake", "libtool", "pkg-config"), r"\b(?:autoreconf|autogen|bootstrap)\b")


def uses_torch(report: BugReport, source: Source) -> bool:
    if source.project:
        return source.project.torch is not None
    return report.failure.uses_torch or "torch" in report.facts


def draft_steps(report: BugReport, source: Source) -> DraftSteps:
    failure, folder = report.failure, source.layout.folder
    steps = deepcopy(source.project.steps) if source.project else DraftSteps()
    if not source.project and uses_torch(report, source):
        steps.env["FORCE_CUDA"] = Value("1", "many torch extensions leave their kernels out when they see no GPU")
    if failure.step != "smoke":
        steps.smoke = []
    # With `draft: true`, the very failure that was reported could be an `error`.
    steps.draft = None if failure.may_be_the_setups else Value("true", note=_IS_A_DRAFT)
    if steps.draft and failure.category in _OF_THE_CODE and (words := reported.describe((), [failure.line])):
        steps.env[reported.VARIABLE] = Value(words, note=reported.NOTE)
    if _installed_a_wheel(report, source):
        _install_as_published(steps, source)
    elif command := _reporters_command(report, source):
        # The project's own steps may look for what this command does not make.
        if steps.artifacts:
            steps.smoke_example = _FROM_ELSEWHERE
        steps.build, steps.artifacts, steps.check, steps.smoke, steps.is_from_report = [command], [], [], [], True
        is_isolated = "pip" in command.text and "--no-build-isolation" not in command.text
        if is_isolated and uses_torch(report, source) and "named 'torch'" not in failure.line:
            steps.env["PIP_NO_BUILD_ISOLATION"] = Value("0", "0 turns isolation off, so pip sees torch")
    else:
        is_pip = failure.package or source.kind == "pypi"
        stand_in = (
            Value(_PIP_BUILD, "the log is pip's")
            if is_pip
            else Value(_ANY_BUILD, "FILL IN: the report gives no build command")
        )
        steps.build = [_with_failed_target(each, report) for each in steps.build] or [stand_in]
        if folder != ".":
            enter = Value(f"cd {shlex.quote(f'./{folder}')}", note="the reporter built there")
            steps.build, steps.check, steps.smoke = (
                [enter, *step] if step else [] for step in (steps.build, steps.check, steps.smoke)
            )
            steps.artifacts = [replace(each, text=f"{folder}/{each.text}") for each in steps.artifacts]
    if source.links_driver and not re.search(r"(?:-l|lib)cuda\b", failure.line):
        steps.build.insert(0, Value(_WITH_STUBS, note="in place of the reporter's driver"))
    if failure.statement:
        steps.check = _import_check(report, source, steps)
    script = " ".join(each.text for each in steps.build)
    for tool, sign in _TOOLS.items():
        if re.search(sign, script, re.I) and tool not in (package_name(each.text) for each in steps.conda):
            steps.conda.append(Value(tool, "the build may call it"))
    return steps


def fit_to_image(steps: DraftSteps, axes: Values) -> DraftSteps:
    """The steps for cells that have an image, which may be old, or have no compiler's headers."""
    if "cuda" in axes and "image" in axes:
        if axes["image"].text.startswith(("ubuntu", "debian")):
            return replace(steps, apt=[Value("build-essential", note="with the system's own headers"), Value("git")])
        if not axes["image"].text.startswith("archlinux"):
            return replace(
                steps, yum=[Value("glibc-devel", note="the system's own headers"), Value("make"), Value("git")]
            )
    if "cuda" in axes and not needs_image(axes["cuda"].text):
        return steps
    steps = replace(steps, libraries=[], check=[step for step in steps.check if "importlib.metadata" not in step.text])
    if steps.artifacts and "wheel" not in (package_name(each.text) for each in steps.pip):
        steps.pip = [*steps.pip, Value("wheel", note="an image's setuptools may need it to build one")]
    return steps


def _with_failed_target(command: Value, report: BugReport) -> Value:
    """The project's command. Where it has to name a target of make, the one in the log replaces the guess."""
    target, guessed = report.failure.make_target, re.fullmatch(r"(make .* )\w[\w./-]*", command.text)
    if not (target and guessed) or report.failure.is_from_cmake or "." in target:
        return command
    return Value(guessed[1] + target, "make failed at that target in the log")


def _installed_a_wheel(report: BugReport, source: Source) -> bool:
    """Whether what failed to load may be a published binary, whose fault a build from source would hide."""
    command = report.build and report.build.commands[0]
    is_forced = command and re.search("--no-binary|FORCE_BUILD", " ".join([*command.variables, *command.words]))
    return source.kind == "pypi" and report.failure.step == "check" and not is_forced


def _install_as_published(steps: DraftSteps, source: Source) -> None:
    assert isinstance(source.location, Value)
    version = "" if source.version["release"].text == "latest" else '=="$MATRIX_RELEASE"'
    if version:
        source.newest = {}
    command = f"pip install --no-build-isolation {source.location.text}{version}"
    steps.build = [
        Value("cd /"),
        Value(command, note="as the reporter did, so it takes a published wheel if there is one"),
    ]
    steps.artifacts, steps.compiles_cuda = [], Value("false")
    steps.env = {name: value for name, value in steps.env.items() if "FORCE_BUILD" not in name}


def _import_check(report: BugReport, source: Source, steps: DraftSteps) -> list[Value]:
    script = " ".join(each.text for each in steps.build)
    is_installed = steps.artifacts or re.search(r"pip3? install|setup\.py .*(?:install|develop)", script)
    folder = "/" if is_installed else f"./{source.layout.folder}"
    # torch's libraries are found only once it is loaded, and that may be the very fault.
    torch = (
        "import torch; "
        if uses_torch(report, source) and not re.search(r"lib(?:c10|torch)\w*\.so: cannot", report.failure.line)
        else ""
    )
    enter = [] if folder == "./." else [Value(f"cd {shlex.quote(folder)}")]
    return [*enter, Value(f'python -c "{torch}{report.failure.statement}"', note="this failed for the reporter")]


def _reporters_command(report: BugReport, source: Source) -> Value | None:
    """The reporter's build as one line. None where the report has only a part of it."""
    if not report.build:
        return None
    first, *rest = report.build.commands
    layout, folder = source.layout, source.layout.folder
    dropped: list[str] = []
    words = list(first.words)
    if first.package:
        extras = first.package.extras
        is_relative = first.folder == "." or layout.inside(first.folder) == "."
        target, folder = (f"./{folder}" if folder != "." else ".", ".") if is_relative else (".", folder)
        editable = [word for word in words if word in ("-e", "--editable")]
        words = [
            *(word for word in words if word not in editable),
            *editable,
            f'"{target}{extras}"' if extras else target,
        ]
        if uses_torch(report, source) and report.failure.step == "build" and "--no-deps" not in words:
            words.append("--no-deps")  # a dependency may replace the cell's torch
    elif source.kind == "pypi" or not _fits(first, report, source):
        return None
    lines = [_portable(first, words, dropped)]
    if first.tool is Tool.MAKE:
        lines = [" ".join([*lines, *_also_given_to_make(first, report, source)])]
    if first.tool is Tool.CONFIGURE:
        lines, below = _with_build(first, words, rest, dropped)
        lines = [f"mkdir -p {below} && cd {below}", *lines] if below else lines
        if report.build.prepared and words[0] != "cmake":
            lines.insert(0, report.build.prepared)
    if folder != ".":
        lines.insert(0, f"cd {shlex.quote(folder if folder[0] != '-' else f'./{folder}')}")
    note = f"without {' '.join(dict.fromkeys(dropped))}, of the reporter's machine" if dropped else ""
    return Value(" && ".join(lines), note=note)


def _also_given_to_make(command: Command, report: BugReport, source: Source) -> list[str]:
    """What the log shows that make had, and the command lacks: the GPU's target, and the goal that failed."""
    given = [*command.variables, *command.words[1:]]
    names = {word.partition("=")[0] for word in given}
    own = " ".join(each.text for each in source.project.steps.build) if source.project else ""
    # The reporter has set it in the Makefile, whose default this nvcc may refuse.
    targets = re.findall(r' (\w+)=("[^"]*\$\{?CUDAARCHS[^"]*")', own) if "logged_sm" in report.facts else []
    words = [f"{name}={value}" for name, value in targets if name not in names and own.startswith("make -j")]
    goals = [word for word in given if re.fullmatch(r"[A-Za-z]\w*", word)]
    failed = report.failure.make_target
    return words + ([failed] if goals and failed and failed not in goals and "." not in failed else [])


def _fits(command: Command, report: BugReport, source: Source) -> bool:
    """Whether the command can start in a fresh copy of the source."""
    layout = source.layout
    if command.tool is Tool.MAKE:
        if command.words[0] != "make":
            return False
        if layout.is_read:
            return layout.has(layout.folder, *MAKEFILES) or "-C" in command.words or "-f" in command.words
        return layout.inside(command.folder) in (".", layout.folder) and not report.failure.is_from_cmake
    needed = {"cmake": "CMakeLists.txt", "./configure": "configure"}.get(command.words[0])
    needed = "configure.ac" if needed == "configure" and report.build and report.build.prepared else needed
    needed = command.words[1] if command.tool is Tool.SETUP else needed
    return not (needed and layout.is_read) or layout.has(layout.folder, needed)


def _with_build(configure: Command, words: list[str], rest: list[Command], dropped: list[str]) -> tuple[list[str], str]:
    """The lines that configure and build, and the folder that they need. Configuring alone would compile nothing."""
    make = rest[0] if rest else None
    if words[0] != "cmake":
        return [
            _portable(configure, words, dropped),
            _portable(make, list(make.words), dropped) if make else 'make -j"$MAX_JOBS"',
        ], ""
    line = " ".join(words)
    line = re.sub(r""" -G ?["']Visual Studio[^"']*["']| -[AT] \S+""", "", line)
    output = re.search(r" -B ?([\w./-]+)", line)
    is_below = re.search(r" (?:-S ?)?\.\.[\w./-]*(?= |$)", line)
    # The command runs in the folder of CMakeLists.txt, or in a new one just below it.
    line = re.sub(
        r" (-S ?)(?!\.(?: |$))[\w./~-]+|(?<!-B) ()\.[\w./-]+(?= |$)",
        lambda each: f" {each[1] or ''}{'..' if is_below else '.'}",
        line,
    )
    where = output[1] if output else "."
    build = ["cmake", "--build", where]
    if "--preset" in line and not output:
        build = (
            list(make.words)
            if make
            else ["cmake", "--build", "--preset", re.split("--preset[ =]", line + " ")[-1].split(" ")[0]]
        )
    elif make and make.words[0] == "cmake":
        build += make.words[3:]
    elif make and posixpath.normpath(where) == ".":
        build = list(make.words)
    lines = [
        _portable(configure, re.findall(r"""(?:"[^"]*"|'[^']*'|\$\([^()]*\)|\S)+""", line), dropped),
        _portable(replace(make or configure, variables=()), build, dropped),
    ]
    return lines, "build" if is_below else ""


def _portable(command: Command, words: list[str], dropped: list[str]) -> str:
    """The command with the cell's toolkit, targets and cores, and without what only the reporter's machine has."""
    kept: list[str] = []
    for word in [*command.variables, *words]:
        if kept[-1:] == ["-D"]:
            word = kept.pop() + word
        word = _TOOLKIT.sub("$CUDA_HOME", word) if "'" not in word else word
        if _SET_BY_THE_CELL.match(word):
            continue
        if _OWN_PATH.search(word):
            dropped.append(word.partition("=")[0])
        else:
            kept.append(_TARGETS.sub(r"\1$CUDAARCHS", word))

    def jobs(option: re.Match[str]) -> str:
        is_modest = (option[1] or "").isdigit() and int(option[1]) <= _MAX_JOBS_KEPT
        return option[0] if is_modest else ' -j"$MAX_JOBS"'

    return re.sub(
        r""" (?:-j|--parallel|--jobs)(?:[ =]?(\d{1,4}|"?\$\([^()]*\)"?|"?\$\{?\w+\}?"?))?(?= |$)""",
        jobs,
        " ".join(kept),
    )
