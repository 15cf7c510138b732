import codecs
import json
import random

import pytest

from orchestrator.errors import InputError

CLEAN = "matrix:\n  flavour: [café, 2.10]\nbuild: |\n  cd x\n  make\n"


@pytest.mark.parametrize(
    "text", ["2.10", "1e5432", "0012345", "no", "null", "~", "0x1F", "1_000", "2024-01-02", "1:30"]
)
def test_a_scalar_is_the_text_typed(load, text):
    assert load(f"build: make\nmatrix:\n  a: {text}").cells[0].axes == {"a": text}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode(),
        f"%YAML 1.2\n---\n{CLEAN}...\n".encode(),
        f"---\n{CLEAN}---\n# nothing more\n".encode(),
    ],
)
def test_ways_of_saving(load, content):
    matrix = load(content)
    assert [cell.label for cell in matrix.cells] == ["flavour=café", "flavour=2.10"]
    assert matrix.steps[0].commands == ("cd x\nmake\n",)


def test_anchors_and_merge_keys(load):
    matrix = load("""
        x-old: &old {cuda: 12.1, gcc: 11}
        x-new: &new {cuda: 12.4, python: 3.12}
        x-unused:
        build: &step make
        check: *step
        matrix:
          include:
            - *old
            - {gcc: 12, <<: *old}
            - {<<: [*new, *old], python: 3.10}
    """)
    assert [cell.label for cell in matrix.cells] == [
        "cuda=12.1 gcc=11",
        "cuda=12.1 gcc=12",
        "cuda=12.4 gcc=11 python=3.10",
    ]
    assert matrix.steps[1].commands == ("make",)
    assert matrix.place_of("cuda", "12.4") == "m.yaml:2"


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("build: make\nmatrix:\n\ta: 1", 3, "tab"),
        ("build: make\nmatrix:\n  a: 1\n\tb: 1", 4, "tab"),
        ("build: a\ncheck: b\nbuild: c", 3, "duplicate key 'build', first on line 1"),
        ("name:\xa0x\nbuild: make", 1, "no-break space"),
        ("```yaml\nbuild: make\n```", 1, "code fence"),
        ("build: a\n---\nbuild: b", 2, "second YAML document"),
        ("name: x\nbuild: echo a: b", 2, "in quotes"),
        ("build:\n  - make\n  - echo a: b", 3, "in quotes"),
        ("build:\n  - make\n  - echo a:", 3, "in quotes"),
        ("name: x\nbuild: {{ cuda }} make", 2, "$MATRIX_CUDA"),
        ("build: make\nenvironment:\n  env:\n    A: {{ cuda }}", 4, "unquoted '{{'"),
        ("build: make\nenvironment:\n  pip: [torch=={{ torch }}]", 3, "unquoted '{{'"),
        ("build:\n  - make\n  - ! grep error log", 3, "leading '!'"),
        ("build: !!python/name:os.getcwd ''", 1, "tags are not supported"),
        ("name: x\nbuild: 'make\ncheck: b\n", 2, "never closed"),
        ('name: x\nbuild: "grep \\d"', 2, "single quotes"),
        ("matrix:\n  a: [1, 2\nbuild: make\n", 2, "brackets"),
        ("name: x\nbuild make\ncheck: b\n", 2, "Add the ': '"),
        ("name: x\nbuild: *step", 2, "names no anchor"),
        ("build: &loop [*loop]", 1, "names no anchor"),
        ("build: make\n<<: text", 2, "merges mappings only"),
        ("build: make\n[a]: b", 2, "not a name"),
        ('build: make\nmatrix: {a: "x\\0"}', 2, "NUL"),
        ("build: make\nname: \x1b", 2, "U+001B"),
        ("build: make\nname: café\n".encode("latin-1"), 2, "Save the file as UTF-8"),
        ("build: make\r\n\r\nname: a: b".encode("utf-16"), 3, "in quotes"),
    ],
)
def test_yaml_faults(refusal, content, line, cause):
    message = refusal(content)
    assert message.startswith(f"m.yaml:{line}: ")
    assert cause in message


def test_any_text_survives_as_a_value(load):
    chance = random.Random(1)
    values = list(dict.fromkeys("".join(chance.choices("ab $()|'\"\n\t\\{}#:,-é", k=6)) for _ in range(500)))
    matrix = load(json.dumps({"build": "make", "matrix": {"a": values}}))
    assert [cell.axes["a"] for cell in matrix.cells] == values


@pytest.mark.slow
def test_a_damaged_file_loads_or_is_refused_with_a_line(load):
    clean = (
        "x-a: &a {cuda: [12.1, 12.4]}\nname: n\nsource: {git: 'h:r', paths: [a]}\nmatrix:\n  <<: *a\n  commit: v1\n"
        "  exclude:\n    - cuda: 12.1\n  include: [{b: 1}]\nenvironment:\n  pip: [x]\n  env: {A: b}\nsecrets: [S]\n"
        "build: |\n  make\ncheck: [a, b]\ntimeout: 5m\nknown_failures:\n  - when: {b: 1}\n    stage: build\n"
    )
    pieces = [*"[]{}:,-&*!|>'\"#%?\t\n \\", "", ": ", "{{", "\n---\n", "<<", "*a", "[]", "{}", "\ufeff", "\x85"]
    chance = random.Random(2)
    for _ in range(3000):
        text = clean
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.choice([0, 0, 1, 4, 12]) :]
        try:
            assert load(text.encode()).cells
        except InputError as error:
            file, line, message = str(error).split(":", 2)
            assert file == "m.yaml" and 1 <= int(line) <= len(text.splitlines()) + 1, text
            assert message.endswith((".", "?")) and "\n" not in message, text
