import pickle
from pathlib import Path

import pytest

from orchestrator.errors import InputError
from orchestrator.matrix.load import load_matrix
from orchestrator.matrix.model import EnvironmentSection, KnownFailure, Located, Source, Step

WHOLE = """
name: blur
source:
  git: https://example.org/blur.git
  paths: [./setup.py, csrc/, a/../lib, csrc]
matrix:
  torch:
    - 2.1.2
    - 2.10
  commit: [v1, main]
  exclude: [{torch: 2.1.2, commit: main}]
  include: [{jetpack: 6.1, torch: 2.10}]
environment:
  template: base.j2
  apt: libfoo-dev
  conda: [cmake]
  pip:
    - ninja
    - "numpy{{ '<2' if torch == '2.1.2' }}"
  env: {FORCE_CUDA: 1, BLANK: ""}
secrets: [TOKEN, TOKEN]
files: [./café test.py, data/]
smoke: python smoke.py
build: [cd csrc, make]
check: |
  true
  false
timeout: 1h30m
known_failures:
  - {when: {torch: [2.1.2, 1.0]}, log_contains: 404, stage: check}
  - when: {}
"""


def test_every_key(load, tmp_path):
    (tmp_path / "base.j2").touch()
    (tmp_path / "café test.py").touch()
    (tmp_path / "data").mkdir()
    matrix = load(WHOLE)
    assert (matrix.name, matrix.file, matrix.timeout) == ("blur", tmp_path / "m.yaml", 5400)
    assert matrix.source == Source(git="https://example.org/blur.git", paths=("setup.py", "csrc", "lib"))
    assert [cell.label for cell in matrix.cells] == [
        "torch=2.1.2 commit=v1",
        "torch=2.10 commit=v1",
        "torch=2.10 commit=main",
        "torch=2.10 jetpack=6.1",
    ]
    assert matrix.environment == EnvironmentSection(
        template=tmp_path / "base.j2",
        apt=(Located("libfoo-dev", "m.yaml:14"),),
        conda=(Located("cmake", "m.yaml:15"),),
        pip=(Located("ninja", "m.yaml:17"), Located("numpy{{ '<2' if torch == '2.1.2' }}", "m.yaml:18")),
        env={"FORCE_CUDA": Located("1", "m.yaml:19"), "BLANK": Located("", "m.yaml:19")},
    )
    assert (matrix.secrets, matrix.files) == (("TOKEN",), ("café test.py", "data"))
    assert matrix.steps == (
        Step("build", ("cd csrc", "make")),
        Step("check", ("true\nfalse\n",)),
        Step("smoke", ("python smoke.py",)),
    )
    assert matrix.known_failures == (KnownFailure({"torch": ("2.1.2", "1.0")}, "404", "check"), KnownFailure({}))
    assert [matrix.known_failure_for(cell).stage for cell in matrix.cells] == ["check", None, None, None]
    assert (matrix.place_of("torch", "2.10"), matrix.place_of("jetpack", "6.1")) == ("m.yaml:8", "m.yaml:11")
    assert pickle.loads(pickle.dumps(matrix)) == matrix


def test_defaults(load):
    matrix = load("build: make")
    assert (matrix.name, matrix.source, matrix.timeout) == ("m", None, 6 * 3600)
    assert [cell.axes for cell in matrix.cells] == [{}]
    assert (matrix.steps, matrix.environment) == ((Step("build", ("make",)),), EnvironmentSection())


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("30m", 1800), ("2h", 7200), ("1h 30m", 5400), ("1.5h", 5400), ("45", 45)]
)
def test_timeout(load, text, seconds):
    assert load(f"build: make\ntimeout: {text}").timeout == seconds


@pytest.mark.parametrize("text", ["0", "0h", "-5m", "soon", "1h30", "5ms", "inf", "nan", "''", "[1]", "9" * 400])
def test_bad_timeout(refusal, text):
    assert refusal(f"build: make\ntimeout: {text}").startswith("m.yaml:2: 'timeout' is not a positive length")


@pytest.mark.parametrize("name", ["absent.yaml", "."])
def test_unreadable_file(tmp_path, name):
    with pytest.raises(InputError, match="cannot read this file"):
        load_matrix(tmp_path / name)


def test_the_reference_example_loads(load, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "matrix.md").read_text(encoding="utf-8")
    (tmp_path / "compare.py").touch()
    assert len(load(page.split("```yaml\n")[1].split("```")[0]).cells) == 7
