"""What a Jetson's engine is asked for. There is no board here, so the engine only records the request."""

from unittest.mock import Mock

import pytest

from orchestrator.runtimes.base import Host
from orchestrator.runtimes.docker import gpus
from orchestrator.runtimes.docker.container import Container
from orchestrator.runtimes.jetson import JetsonHost


def created(jetson, **options):
    engine = Mock(host=Host("board", "aarch64", 8, 8 << 30, "", jetson), host_options={})
    with Container(engine, "image", **options):
        runtime = engine.api.create_host_config.call_args.kwargs.get("runtime")
        return runtime, engine.api.create_container.call_args.kwargs["environment"]


@pytest.mark.parametrize("l4t", ["32.7.1", "35.4.1", "36.4.4", "38.2"])
def test_a_build_on_a_board_has_the_drivers_libraries_and_sees_no_gpu(l4t):
    runtime, variables = created(JetsonHost(l4t))
    assert (runtime, variables["NVIDIA_VISIBLE_DEVICES"], variables["CUDA_VISIBLE_DEVICES"]) == ("nvidia", "all", "")
    assert ("NVIDIA_REQUIRE_JETPACK" in variables) == (l4t == "32.7.1")


def test_the_smoke_step_sees_the_boards_gpu():
    board = JetsonHost("36.4.4", "tegra234")
    runtime, variables = created(board, gpu=gpus.request(gpus.RUNTIME, board.gpu(gpus.RUNTIME)))
    assert (runtime, variables["CUDA_VISIBLE_DEVICES"]) == ("nvidia", "0")


def test_a_board_without_the_runtime_still_builds():
    assert created(JetsonHost("36.4.4", has_runtime=False))[0] is None
