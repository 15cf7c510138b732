import pytest

from benchmarks.oversized import MATRICES, axes


@pytest.mark.parametrize("name", MATRICES)
def test_a_file_past_a_limit_is_refused(refusal, name):
    text, cause = MATRICES[name]
    assert cause in refusal(f"build: make\n{text}")


def test_ten_thousand_cells_load_under_many_excludes(load):
    excludes = "".join(f"    - {{a0: 0, a1: {n // 100}, a2: {n // 10 % 10}, a3: {n % 10}}}\n" for n in range(1000))
    matrix = load(f"build: make\n{axes(4, 10)}  exclude:\n{excludes}")
    assert len({cell.id for cell in matrix.cells}) == 9000
