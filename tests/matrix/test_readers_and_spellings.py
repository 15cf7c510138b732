"""Axes that are read without being named, values that are spelt twice, and steps that came from GitHub Actions."""

import pytest

from orchestrator.errors import InputError
from orchestrator.execution.axis_usage import check_axes_are_used_offline


@pytest.mark.parametrize(
    ("step", "name", "content", "is_read"),
    [
        ("for name in ${!MATRIX_@}; do make $name; done", "a.c", "", True),
        ("make $(env | grep ^MATRIX_)", "a.c", "", True),
        ("env | grep ^MATRIX_ > config.mk; make", "a.c", "", True),
        ("make", "setup.py", "flags = [key for key in os.environ if key.startswith('MATRIX_')]", True),
        ("make", "setup.py", 'value = os.getenv(f"MATRIX_{name.upper()}")', True),
        ("make", "Makefile", "FLAGS = $(filter MATRIX_%,$(.VARIABLES))", True),
        ("make", "CMakeLists.txt", "set(${name} $ENV{MATRIX_${name}})", True),
        ("env | grep MATRIX_ | sort || true; make", "a.c", "", False),
        ("make # sees MATRIX_*", "README.md", "Builds read MATRIX_*.", False),
        ("make", "a.cu", '#define ROWS(n) MATRIX_##n\nconst char *kind = "SPARSE_MATRIX_";', False),
    ],
)
def test_a_scan_of_the_environment_reads_every_axis(load, tmp_path, step, name, content, is_read):
    (tmp_path / name).write_text(content)
    matrix = load(f"source: {{path: .}}\nmatrix: {{tile: [8, 16]}}\nbuild: |\n  {step}")
    if is_read:
        assert check_axes_are_used_offline(matrix, tmp_path / "results") == []
    else:
        with pytest.raises(InputError, match="nothing reads the axis 'tile'"):
            check_axes_are_used_offline(matrix, tmp_path / "results")


def test_a_value_has_one_spelling_in_all_cells(labels):
    section = "include: [{cuda: cu121, gcc: 11}, {cuda: 12.1, gcc: gcc-12}, {cuda: 12.4, gcc: 12}]"
    assert labels(section) == ["cuda=cu121 gcc=11", "cuda=cu121 gcc=gcc-12", "cuda=12.4 gcc=gcc-12"]
    assert labels(section, "cuda=12.1", "gcc=12") == ["cuda=cu121 gcc=gcc-12"]


def test_an_expression_of_github_s_is_refused(load, refusal):
    message = refusal("build: |\n  make\n  cp app ${{ github.workspace }}")
    assert "m.yaml:3" in message and "only GitHub Actions fills in" in message
    assert load("build: |\n  # was ${{ github.sha }}\n  python -c \"print(f'${{HOME}}')\"").cells
