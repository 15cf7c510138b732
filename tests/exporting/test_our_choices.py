"""run.sh gives no verdict where the target or the GPU that it gave a step may be at fault."""

import pytest

REFUSAL = 'echo "ValueError: Unknown CUDA arch ({}) or GPU not supported"; false'


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ({"build": REFUSAL.format("$TORCH_CUDA_ARCH_LIST")}, 3, "does not know sm 7.5"),
        ({"build": REFUSAL.format("9.0+PTX"), "matrix": {"sm": "8.0;9.0+PTX"}}, 3, "does not know sm 9.0"),
        ({"build": REFUSAL.format("9.0a"), "matrix": {"sm": "9.0"}}, 1, "fail: the build step"),
        ({"build": "echo '  assert torch.cuda.is_available()'; echo AssertionError; false"}, 3, "needs a GPU"),
        ({"build": "false", "gpu_in_build": True, "matrix": {"sm": "3.0"}}, 3, "only simulated"),
    ],
)
def test_a_step_that_our_choice_may_have_broken_is_no_fail(runner, keys, code, words):
    assert runner.export(**keys).code == 0
    status, said = runner.reproduce()
    assert (status, words in said) == (code, True)
