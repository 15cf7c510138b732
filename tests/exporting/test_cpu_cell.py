"""The export of a cell with `cuda: cpu` runs its smoke step with no GPU, as a run does."""

import pytest


@pytest.mark.parametrize(
    ("smoke", "code", "words"),
    [
        ("true", 0, "exited with 0 on the CPU"),
        ("echo the sum is wrong; false", 1, "fail: the smoke step"),
        ("echo AssertionError: Torch not compiled with CU''DA enabled; false", 3, "may need CUDA"),
        ("test -e /dev/nvidia0", 3, "may need CUDA"),
    ],
)
def test_the_smoke_step_runs_on_the_cpu(runner, smoke, code, words):
    assert runner.export(matrix={"cuda": "cpu"}, build="true", smoke=smoke).code == 0
    status, said = runner.reproduce()
    assert (status, words in said) == (code, True)
