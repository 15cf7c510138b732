"""`explore` on several hosts, on Ray, and finished by `smoke`."""

import socket

import pytest

from tests.cli.test_smoke import GpuHost
from tests.exploration.test_command import TRUTH, explore, statuses
from tests.scheduling import test_hosts, test_ray

pytestmark = pytest.mark.torch

lab, fleet = test_hosts.lab, test_hosts.fleet
GRID = {"a": [1, 2, 3, 4, 5], "b": [1, 2, 3, 4]}
BUILD = 'if [ $MATRIX_A -ge 4 ] && [ $MATRIX_B -le 2 ]; then echo "k.c:1:1: error: it is too new"; exit 1; fi'


def check(project):
    project.matrix(matrix=GRID, build=BUILD)
    first = explore(project)
    assert statuses(first.cells + first.document["inferred"]) == TRUTH and first.document["inferred"]
    assert len({cell["host"] for cell in first.cells}) > 1
    assert explore(project).document["exploration"]["builds"] == 0


def test_it_uses_the_hosts_of_a_file(fleet):
    check(fleet)


def test_it_uses_the_nodes_of_a_cluster():
    with test_ray.new_cluster() as cluster:
        check(test_ray.on_ray(cluster, image=test_ray.IMAGE))


def smoked(local, tmp_path_factory, smoke):
    """An exploration with no GPU, and what `smoke` made of it."""
    local.env["CUDA_VISIBLE_DEVICES"] = ""
    local.matrix(
        matrix=GRID,
        compiles_cuda=False,
        build="echo $MATRIX_A $MATRIX_B >made",
        smoke=smoke,
        artifacts=["made"],
    )
    built = explore(local)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = GpuHost(tmp_path_factory.mktemp("gpu-host"), closed.getsockname()[1])
        host.receive(local)
        return built, host.smoke()


def test_nothing_is_offered_that_a_later_smoke_step_contradicts(local, tmp_path_factory):
    built, result = smoked(local, tmp_path_factory, "launch fill && [ $MATRIX_A != 5 ]")
    assert "a>=1,<=5" in built.stderr and "fail" in statuses(result.cells).values()
    assert "a>=1" not in result.stderr + result.stdout


def test_smoke_finishes_only_the_cells_that_ran(local, tmp_path_factory):
    built, result = smoked(local, tmp_path_factory, "launch fill")
    assert statuses(result.cells) == dict.fromkeys(statuses(built.cells), "pass")
    assert set(statuses(result.document["inferred"]).values()) == {"built"}
    assert "It builds in every possible cell." in result.stderr and "Nothing is inferred from them" in result.stderr
    assert len(list((result.results / "runs" / result.document["id"]).rglob("made"))) == len(built.cells)
