"""A real compiler meets a real limit, in a control group like those of Slurm and systemd."""

import os
import uuid
from pathlib import Path

import pytest

from tests.helpers.needs import require
from tests.helpers.project import wait_until


@pytest.fixture
def limit(local):
    """The file that sets the memory of a new group, in which the project's commands run."""
    top = Path("/sys/fs/cgroup")
    is_unified = (top / "cgroup.controllers").exists()
    group = (top if is_unified else top / "memory") / f"cudamatrix-test-{uuid.uuid4().hex[:8]}"
    require(os.access(group.parent, os.W_OK), "a control group needs root")
    group.mkdir()
    for swap in (group / "memory.swap.max", group / "memory.swappiness"):
        if swap.exists():
            swap.write_text("0")
    local.prefix = ("sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh")
    yield group / ("memory.max" if is_unified else "memory.limit_in_bytes")
    wait_until(lambda: not (group / "cgroup.procs").read_text())
    group.rmdir()


def test_a_killed_compiler_is_tried_with_fewer_jobs_and_is_then_an_error(local, limit):
    greedy = "echo '#include \"/dev/zero\"' | cc -x c -c - -o a.o"
    result = local.run(build=[f"echo 300M > {limit}", "echo jobs=$MAX_JOBS", f"{greedy} 2>&- || exit 1"])
    assert (result.code, result.cell["status"], result.cell["diagnosis"]["category"]) == (3, "error", "out-of-memory")
    jobs = [int(line[5:]) for line in result.log().splitlines() if line.startswith("jobs=")]
    assert jobs == sorted(set(jobs), reverse=True) and len(jobs) > 1

    (host,) = (
        each for each in local.command("doctor", "--runtime=local", "--json").document["checks"] if each["runtime"]
    )
    assert host["facts"]["memory"] == 300 << 20
