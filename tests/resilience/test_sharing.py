"""Two runs at once, with one cache, one results folder and one GPU. The GPU is a stand-in."""

import pytest

from orchestrator.store.results import Results
from tests.helpers.gpu import give_gpus
from tests.helpers.needs import require_programs
from tests.helpers.project import is_running, wait_until


@pytest.fixture
def host(local, monkeypatch):
    return give_gpus(local, monkeypatch, "0, GPU-aaa, 550.54.14, NVIDIA A100, 8.0")


def test_each_cell_is_built_once_and_the_gpu_serves_one_at_a_time(host):
    host.commit({"a": "1"})
    host.matrix(
        source={"git": (host.folder / "repo").as_uri()},
        matrix={"n": ["1", "2", "3", "4"]},
        build=f"echo $MATRIX_N >> '{host.folder}/built'",
        smoke=[f"mkdir '{host.folder}/busy'", "sleep 0.2", f"rmdir '{host.folder}/busy'", "launch"],
    )
    both = [host.start_run("--jobs=3", *(f"--only=n={n}" for n in values)) for values in ("123", "234")]
    for result in map(host.finish, both):
        assert result.verdicts == [("pass", None)] * 3
        assert Results(result.results).load(result.document["id"]).document() == result.document
        assert all("==> smoke" in result.log(index) for index in range(3))
    assert sorted((host.folder / "built").read_text().split()) == list("1234")


def test_a_killed_runs_smoke_step_is_ended_before_the_next_gets_its_gpu(host):
    require_programs("flock")
    host.matrix(
        matrix={"seconds": ["47.16", "0"]},
        build="echo built for $MATRIX_SECONDS.",
        smoke=f"flock --timeout 1 '{host.folder}/gpu' sleep $MATRIX_SECONDS; launch",
    )
    holder = host.start_run("--only=seconds=47.16")
    wait_until(lambda: is_running("sleep 47.16"))
    waiting = host.start_run("--only=seconds=0")
    host.wait_for_log("built for 0.")
    holder.kill()
    holder.communicate()
    assert host.finish(waiting).verdicts == [("pass", None)]
