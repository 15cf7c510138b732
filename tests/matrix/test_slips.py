"""Files that are valid, and most likely do not say what was meant."""

import pytest

from orchestrator.execution.plan import plan


@pytest.fixture
def warnings(load):
    return lambda text: plan(load(text))[0].warnings


@pytest.mark.parametrize(
    ("key", "remedy"), [("check", "to the top level."), ("smoke", "to the top level."), ("pip", "under 'environment'.")]
)
def test_a_key_that_is_indented_as_an_axis_gets_a_warning(warnings, key, remedy):
    (warning,) = warnings(f"build: make\nmatrix:\n  name: a\n  {key}: b")
    assert warning.startswith(f"m.yaml:4: the axis '{key}'") and warning.endswith(remedy)
    assert not warnings(f"build: make $MATRIX_{key.upper()}\nmatrix:\n  {key}: b")


@pytest.mark.parametrize(
    ("text", "line"), [("build:\n  echo a\n  false", 2), ("build: &b echo a\n  false", 1), ("build:\n- a\n- b\n  c", 3)]
)
def test_lines_that_yaml_joins_get_a_warning(warnings, text, line):
    (warning,) = warnings(text)
    assert warning.startswith(f"m.yaml:{line}: YAML joins these lines of 'build'")


@pytest.mark.parametrize(
    "step",
    [
        "|\n  a\n  b",
        ">\n  a\n  b",
        '"a\n  b"',
        "\n  a b\n\n",
        "\n- a b\n- c d",
        "a b # c\n",
        "&b # c\n  a b",
        "!!str\n  a b",
        "\n  a b\n\n  c d",
    ],
)
def test_other_steps_get_none(warnings, step):
    assert not warnings(f"build: {step}\ncheck: a b")


def test_a_run_shows_them_when_it_reuses_a_result(local):
    for cached in (False, True):
        result = local.run(build="true", matrix={"check": "false"})
        assert result.cell["cached"] == cached
        assert "move it to the top level" in result.cell["warnings"][0]


def test_a_key_behind_no_break_spaces_is_refused_for_them(refusal):
    assert "no-break space" in refusal("build: make\nmatrix:\n\xa0\xa0cuda: [12.1]")
