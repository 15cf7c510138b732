"""What a bug report states or betrays: versions, repository, commits and build command.

Each value is cut out by a narrow pattern, as the report is a stranger's text.
"""

import re

from orchestrator.catalog.jetpack import jetpack_of
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.versions import Sm, parts, series
from orchestrator.scaffold.draft import Value, Values

_HASH = re.compile(r"(?:(?<=/commit/)|(?<=[Cc]ommit[:=])|(?<![\w/.+=:-]))[0-9a-f]{7,40}(?![\w/-]|\.\w)")
_RANGE = re.compile(r"(?<![\w/.])([0-9a-f]{7,40})\.{2,3}([0-9a-f]{7,40})\b")
_ABOUT_COMMITS = re.compile(r"\b(?:commits?|revision|rev|checkout|checked out|HEAD|master|main|bisect\w*|git)\b", re.I)
_OTHER_HASH = re.compile(r"(?:sha256|sha1sum|md5|checksum|digest|container|image id|uuid|build id|address|root@)", re.I)
_BROKEN = re.compile(
    r"\b(?:fail\w*|br(?:oke|eak)\w*|bad|errors?|regress\w*|introduced|no longer|stopped|unable)\b"
    r"|(?:n't|n\u2019t|not|never) (?:\w+ )?(?:work|buil[dt]|compil|ok\b|good|fine|pass|succe)"
    r"|\bsince (?:commit )?[0-9a-f]{7}|^\s*not (?:at|on|with|after)\b",
    re.I,
)
_WORKING = re.compile(
    r"\b(?:work(?:s|ed|ing)|good|fixed|fine|ok|okay|succe\w+|builds|built|compile[sd]|passe[sd])\b", re.I
)
_CLAUSE = re.compile(r"[.;!?]\s|\b(?:but|while|whereas|however)\b", re.I)
_REPOSITORY = r"https://(?:github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)/\w[\w.-]*/\w[\w.-]*(?<!\.)"
_COMMAND = re.compile(
    r"(?:[A-Z_][A-Z0-9_]*=(?:\"[^\"]*\"|[^\s\"]*) )*"
    r"(?:python[\d.]* setup\.py (?:install|build|develop|bdist)"
    r"|(?:python[\d.]* -m )?pip3? install .*(?<= )\.(?:/|\[\w+\])?(?= |$)"
    r"|bazel (?:--\S+ )*build |cmake (?:-|\.)|make(?:$| -| [A-Z_]+=| all\b)|mkdir (?:-p )?build && )"
)
_PROMPT = re.compile(r"^\s*(?:(?:\(\S+\) )?(?:\S+@\S+|\[\S+ \S+\])?[$#] )?(?:sudo )?")


_IS = r"(?:[ _]version)?(?: \([^)\n]{0,40}\))?[ \t:=|]{0,40}(?:is )?v?"
_TWO = r"(\d{1,2}\.\d{1,2})(?!\d)"
_THREE = r"(\d{1,2}\.\d{1,2}(?:\.\d{1,2})?)(?!\d)"
_TORCH = r"([0-2]\.\d{1,2}(?:\.\d)?(?:\+cu\d{2,3}|\+cpu)?)(?!\d)"
_PATH = "from a path in the log"

# For each fact, the most trustworthy pattern comes first. The second item says why a match is only a guess.
_PATTERNS = {
    "image": [
        (r"(?<![\w./-])((?:[a-z0-9][a-z0-9.-]{0,60}/){0,3}"
         r"(?:nvidia/(?:cuda|cudagl|pytorch|tensorrt|tensorflow|l4t-[a-z]+)"
         r"|pytorch/pytorch):\w[\w.-]{0,100}(?<![.-]))", ""),
    ],
    "cuda": [
        (rf"Cuda compilation tools, release {_TWO}", ""),
        (rf"CUDA runtime version: {_TWO}", ""),
        (rf"CUDA compiler identification is NVIDIA {_TWO}", ""),
        (rf"detected CUDA version \({_TWO}", ""),
        (rf"(?<![\w/-])nvcc{_IS}{_TWO}", ""),
        (rf"(?<![\w/-])(?:CUDA(?: toolkit)?|CUDA/cuDNN){_IS}{_TWO}", ""),
        (rf"\bcuda_{_TWO}\.r\d", ""),
        (rf"/cuda-{_TWO}", _PATH),
        (r"(?<![\w/-])CUDA ?(8|9|1[0-3])\b(?!\.\d)", "the report gives only the major version"),
    ],
    "torch_cuda": [(rf"CUDA used to build PyTorch: {_TWO}", ""), (rf"used to compile\s+PyTorch \({_TWO}", "")],
    "driver_cuda": [(rf"Driver Version: [\d.]+\s+CUDA Version: {_TWO}", "")],
    "torch": [
        (rf"PyTorch version: {_TORCH}", ""),
        (rf"(?<![\w/-])(?:py)?torch(?:\.__version__)?{_IS}{_TORCH}", ""),
        (rf"(?<![\w-])torch-{_TORCH}", _PATH),
    ],
    "python": [
        (r"Python version: ([23]\.\d{1,2})", ""),
        (rf"(?<![\w/-])Python(?=[ :]){_IS}([23]\.\d{{1,2}})(?!\d)", ""),
        (r"python([23]\.\d{1,2})/(?:dist|site)-packages", _PATH),
        (r"\bpython([23]\.\d{1,2})", _PATH),
    ],
    "gcc": [
        (r"GCC version: \([^)\n]*\) (\d{1,2})\.", ""),
        (r"CXX compiler identification is GNU (\d{1,2})\.", ""),
        # Python's banner names the GCC that built Python, in brackets.
        (rf"(?<![\w/\[-])(?:gcc|g\+\+)(?:/compiler)?{_IS}-?(\d{{1,2}})\b", ""),
        (r"/(?:include/c\+\+|gcc/[\w-]{1,40})/(\d{1,2})\b", _PATH),
    ],
    "tensorrt": [(rf"\bTensorRT{_IS}{_TWO}", "")],
    "jetpack": [
        (rf"\b(?:JetPack|JP){_IS}-?(\d\.\d(?:\.\d)?)(?!\d)", ""),
        (rf"\b(?:JetPack|JP){_IS}-?([3-9])(?![\d.]?\d)", "the report gives only the major version"),
    ],
    "l4t": [(rf"\b(?:L4T|Jetson Linux){_IS}R?{_THREE}", ""), (r"\bR((?:28|3\d)\.\d(?:\.\d)?)(?!\d)", "")],
}  # fmt: skip
_JETSONS = {"Thor": "11.0", "Orin": "8.7", "Xavier": "7.2", "TX2i?": "6.2", "TX1|Jetson[ -]Nano": "5.3"}
_GPUS = {
    r"RTX ?50[5-9]0|RTX PRO \d000": "12.0",
    "G?B[12]00": "10.0",
    "G?H[128]00|H20": "9.0",
    r"RTX ?40[5-9]0|L4|L40S?|RTX \d{4} Ada": "8.9",
    r"RTX ?30[5-9]0|RTX A\d{4}|A10G?|A40|A6000": "8.6",
    "A[18]00|A30": "8.0",
    r"RTX ?20[6-8]0|GTX ?16[56]0|T4|Titan RTX|Quadro RTX \d000": "7.5",
    "V100S?|Titan V": "7.0",
    "GTX ?10[5-8]0|P40|Titan Xp": "6.1",
    "P100": "6.0",
    "GTX ?9[5-8]0|M[46]0": "5.2",
    "K80": "3.7",
}
_SYSTEMS = (
    (r"Ubuntu[ -]?(\d\d\.04)", "ubuntu"),
    (r"CentOS(?: Linux)?(?: release)?[ -]?([678])", "centos"),
    (r"(?:Rocky|Alma) ?Linux(?: release)? ?([89])", "rockylinux"),
    (r"(?:RHEL|Red Hat Enterprise Linux)(?: Server)?(?: release)? ?([789])", "ubi"),
)
_VERSIONED = r"(?:CUDA|gcc|(?:py)?torch) ?\d+(?:\.\d+)*"
# Lines that name a CUDA or a GCC which is not the reporter's toolchain.
_MISLEADING = re.compile(
    r"Driver Version: [\d.]+\s+CUDA Version: [\d.]+|^\[(?:conda|pip3?)\] (?!(?:py)?torch[ =]).*|^CUDA Version\s{5,}:.*"
    r"|nvidia-smi[^.\n]{0,40}CUDA(?: version)?:? [\d.]+|CUDA(?: version)?:? [\d.]+ \((?:from )?(?:nvidia-smi|driver)"
    r"|gcc versions later than \d+"
    rf"|(?:works|builds|worked|built|fine)(?: fine)? (?:with|on) {_VERSIONED}"
    rf"(?: (?:and|\+) {_VERSIONED}(?=[.,;]\s|\.?$))*"
    rf"|{_VERSIONED} (?:works|worked|is fine)\b(?! with)|(?:requires?|at least) {_VERSIONED}"
    rf"|{_VERSIONED} (?:and|or) (?:above|later|newer|higher|greater)",
    re.I | re.M,
)
_TOOL = r"(?:CUDA(?: toolkit)?|nvcc|gcc|(?:py)?torch|Python|TensorRT|JetPack)"
# Each is rewritten as "tool version": an issue form's answer below its heading, an upgrade, and `apt show`.
_APART = (
    rf"^#* ?({_TOOL})(?: version)?:?\n+(?=v?\d+(?:\.\d|$))",
    rf"\bfrom ({_TOOL}) ?[\d.]+ to (?:\1 ?)?(?=\d)",
    rf"\b({_TOOL}) from [\d.]+ to (?=\d)",
    r"^Package: nvidia-(jetpack)\nVersion: ",
)


def read_facts(text: str, catalog: Catalog) -> Values:
    """The versions and the hardware in a report, by the names in `_PATTERNS`, and `system`, `jetson` and `sm`."""
    for pattern in _APART:
        text = re.sub(pattern, r"\1 ", text, flags=re.I | re.M)
    trusted = _MISLEADING.sub("", text)
    facts: Values = {}
    for name, patterns in _PATTERNS.items():
        for pattern, why in patterns:
            if found := re.findall(pattern, text if name == "driver_cuda" else trusted, re.I | re.A):
                spell = series if name == "cuda" else str
                first, *others = dict.fromkeys(map(spell, found))
                others = [other for other in others if not (other.startswith(first) or first.startswith(other))]
                doubt = f"the report also names {', '.join(others[:3])}" if others else ""
                facts[name] = Value(first.lower() if name == "torch" else first, why or doubt)
                break
    if release := re.search(r"R(\d\d) \(release\), REVISION: (\d(?:\.\d)?)", text, re.A):
        facts["l4t"] = Value(f"{release[1]}.{release[2]}")
    if "jetpack" not in facts and (l4t := facts.get("l4t")) and (jetpack := jetpack_of(catalog, l4t.text)):
        alike = [name for name, row in catalog.jetpack.items() if row.l4t == catalog.jetpack[jetpack].l4t]
        is_sure = len(alike) == 1 and (*parts(l4t.text), 0)[:3] == (*parts(catalog.jetpack[jetpack].l4t), 0)[:3]
        facts["jetpack"] = Value(jetpack, "" if is_sure else "the nearest JetPack", f"L4T R{l4t.text}")
    stated = "".join(re.findall(r"^\W*OS\b.*\n", text, re.M))
    for part in (stated, text):
        for pattern, family in _SYSTEMS:
            if system := re.search(pattern, part, re.I | re.A):
                facts.setdefault("system", Value(family + system[1]))
    return facts | _hardware(text)


def read_commits(text: str) -> dict[str, bool | None]:
    """Whether each commit works, or None where the prose does not say. The broken come first, and the working last."""
    found: dict[str, bool | None] = {}
    before = ""
    for line in _RANGE.sub(r"; commit \1; commit \2; ", text).splitlines():
        is_alone = bool(_HASH.fullmatch(line.strip(" -*")))
        context = f"{before} {line}" if is_alone else line
        for clause in _clauses(context):
            verdict = _verdict(clause)
            for match in _HASH.finditer(clause):
                word = match[0]
                is_named = _ABOUT_COMMITS.search(context) or len(word) == 40
                is_judged = verdict is not None and len(word) <= 12 and not re.search(r"error:|\w/\w", context)
                is_mixed = re.search(r"\d", word) and re.search("[a-f]", word)
                is_plain = len(word) != 32 and (is_mixed or clause[: match.start()].lower().endswith("commit "))
                if is_plain and (is_named or is_judged) and not _OTHER_HASH.search(clause[: match.start()][-30:]):
                    known = next((old for old in found if old.startswith(word) or word.startswith(old)), word)
                    earlier = found.pop(known, None)
                    found[max(known, word, key=len)] = verdict if earlier is None else earlier
        if line.strip() and not is_alone:
            before = _HASH.sub("", line)
    order = {False: 0, None: 1, True: 2}
    return {commit: found[commit] for commit in sorted(found, key=lambda commit: order[found[commit]])}


def read_repository(text: str) -> str | None:
    """What was cloned, else what a commit links to, else the first one named. No pattern admits a password."""
    patterns = (
        r"git clone (?:-\S+ )*(https://[\w.-]+/[\w./-]+(?<!\.))",
        rf"({_REPOSITORY})/commit/",
        rf"(?!https://github\.com/(?:user-attachments|pypa)/)({_REPOSITORY})",
    )
    return next((found[1] for pattern in patterns if (found := re.search(pattern, text, re.A))), None)


def read_command(marked: str) -> str | None:
    """The first line or `code span` that starts as a build does. `marked` still has its backticks."""
    lines = re.sub(r"[ \t]*\\\n\s*", " ", marked).splitlines()
    for index, line in enumerate(lines):
        for candidate in (*re.findall(r"`([^`]+)`", line), re.sub(r"^[\w ]{0,30}: ", "", line)):
            command = _PROMPT.sub("", candidate).strip()
            if _COMMAND.match(command) and not re.search(r"://\S*@|\{\{", command):
                if command.startswith("cmake") and not re.search(r"--build|&&", command):
                    return _with_cmake_build(command, lines[index + 1 : index + 2])
                return command
    return None


def _hardware(text: str) -> Values:
    if re.search(r"Jetson|JetPack|L4T|tegra|\(release\), REVISION|\bTX[12]\b|\bAGX\b", text, re.I):
        for pattern, sm in _JETSONS.items():
            if model := re.search(rf"\b(?:{pattern})\b", text, re.I):
                return {"jetson": Value(model[0]), "sm": Value(sm, note=model[0])}
    cards = re.sub(r"\b[rg]tx", lambda word: word[0].upper(), text, flags=re.I)
    for pattern, sm in _GPUS.items():
        if model := re.search(rf"(?<![\w#/-])(?:{pattern})(?:Ti)?\b(?! \w+ [Bb]oard)", cards):
            return {"sm": Value(sm, note=model[0])}
    targets = {Sm.parse(digits) for digits in re.findall(r"\b(?:sm|compute)_(\d{2,3})\b", text, re.A)} - {None}
    return {"sm": Value(str(targets.pop()), "the only target in the log")} if len(targets) == 1 else {}


def _clauses(line: str) -> list[str]:
    """Split a line into clauses. One that both praises and blames is split further."""
    return [
        part
        for clause in _CLAUSE.split(line)
        for part in (re.split(r",|\band\b", clause) if _BROKEN.search(clause) and _WORKING.search(clause) else [clause])
    ]


def _verdict(clause: str) -> bool | None:
    """Whether a clause says that its commit works, or None if it does not say."""
    clause = re.sub(r"\b(?:without|no)(?: any)? errors?|(?:n't|not|no longer) fails?\b", " fine", clause, flags=re.I)
    # "It worked before X" blames X, and "it failed before X" says nothing of X.
    is_about_earlier = re.search(r"\b(?:before|until|prior to|reverting) (?:commit )?[0-9a-f]{7}", clause, re.I)
    if _BROKEN.search(clause):
        return None if is_about_earlier else False
    return not is_about_earlier if _WORKING.search(clause) else None


def _with_cmake_build(configure: str, following: list[str]) -> str:
    """Add the build to a command that configures, which alone would pass with nothing compiled."""
    folder = re.search(r" -B ?([\w./-]+)", configure)
    build = _PROMPT.sub("", "".join(following)).strip()
    if not (_COMMAND.match(build) and build.startswith(("make", "cmake --build"))):
        build = f"cmake --build {folder[1] if folder else '.'}"
    return ("mkdir -p build && cd build && " if ".." in configure.split() else "") + f"{configure} && {build}"
