import time

import pytest

from benchmarks.oversized import MATRICES, axes


@pytest.mark.parametrize("name", MATRICES)
def test_past_a_limit_the_refusal_is_quick(refusal, name):
    text, cause = MATRICES[name]
    start = time.process_time()
    assert cause in refusal(f"build: make\n{text}")
    assert time.process_time() - start < 2


def test_ten_thousand_cells_load_quickly_under_many_excludes(load):
    excludes = "".join(f"    - {{a0: 0, a1: {n // 100}, a2: {n // 10 % 10}, a3: {n % 10}}}\n" for n in range(1000))
    start = time.process_time()
    matrix = load(f"build: make\n{axes(4, 10)}  exclude:\n{excludes}")
    assert time.process_time() - start < 1
    assert len({cell.id for cell in matrix.cells}) == 9000
