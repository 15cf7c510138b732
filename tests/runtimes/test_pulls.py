"""Pulls, from a real registry on loopback."""

import platform
import shutil
from contextlib import suppress

import pytest

from benchmarks.images import tiny_root
from orchestrator.scheduling.retries import lacks_image
from orchestrator.store.records import OUTCOME
from tests.helpers.needs import require
from tests.helpers.project import Project
from tests.helpers.registry import running_registry

OURS, FOREIGN = ("arm64", "amd64") if platform.machine() == "aarch64" else ("amd64", "arm64")


@pytest.fixture(scope="module")
def registry(engine, tmp_path_factory):
    from docker.errors import APIError

    require(shutil.which("docker-registry"), "a registry on loopback needs docker-registry")
    with running_registry(tmp_path_factory.mktemp("registry")) as running:
        yield running
    for image in engine.api.images():
        for name in (*(image["RepoTags"] or ()), *(image["RepoDigests"] or ())):
            if name.startswith(running.repository):
                with suppress(APIError):  # a digest goes with its last tag
                    engine.api.remove_image(name)


@pytest.fixture(scope="module")
def root():
    return tiny_root()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, "--runtime", "docker")


def test_an_image_is_pulled_once_and_refresh_sees_that_its_tag_moved(project, registry, root):
    registry.push("moving", root, OURS, "EDITION=1")
    first = project.run(matrix={"image": [f"{registry.repository}:moving"]}, build='test "$EDITION" = 1')
    assert first.verdicts == [("pass", None)]

    registry.push("moving", root, OURS, "EDITION=2")
    kept = project.run()
    assert (kept.verdicts, kept.cell["environment"]) == ([("pass", None)], first.cell["environment"])
    moved = project.run("--refresh")
    assert moved.verdicts == [("fail", "build")]
    assert moved.cell["environment"] != first.cell["environment"]


def test_a_missing_tag_is_an_error_with_remedies_before_another_cell_builds(project, registry, root):
    registry.push("present", root, OURS)
    images = [f"{registry.repository}:{tag}" for tag in ("present", "removed")]
    result = project.run("--jobs", "1", matrix={"image": images}, build="true")
    assert (result.code, result.verdicts) == (3, [("pass", None), ("error", "environment")])
    cause = result.cells[1]["diagnosis"]
    assert cause["category"] == "image-unavailable"
    assert "mirror" in cause["hint"]
    assert "`cuda` axis" in cause["hint"]
    # With one slot, the cell that is reported first had ended before the other began.
    reported = [line for line in result.stderr.splitlines() if "pass" in line or "error" in line]
    assert ":removed" in reported[0]


def test_an_image_for_another_cpu_runs_no_step(project, registry, root):
    """Its programs are this host's, so they would run, as they do under emulation."""
    registry.push_list("listed", registry.push("single", root, FOREIGN))
    images = [f"{registry.repository}:{tag}" for tag in ("single", "listed")]
    result = project.run(matrix={"image": images}, build="echo step-$((40 + 2))")
    assert result.verdicts == [("error", "environment")] * 2
    assert [cell["diagnosis"]["category"] for cell in result.cells] == ["image-unavailable"] * 2
    assert f"built for {FOREIGN}" in result.cells[0]["diagnosis"]["line"]
    assert "CPU" in result.cells[1]["diagnosis"]["hint"]
    assert "step-42" not in result.log(0) + result.log(1)


def test_a_registry_that_is_down_is_not_held_against_the_host(project, engine, tmp_path):
    require(shutil.which("docker-registry"), "a registry on loopback needs docker-registry")
    (tmp_path / "registry").mkdir()
    with running_registry(tmp_path / "registry") as stopped:
        image = f"{stopped.repository}:any"
    cell = project.run(matrix={"image": [image]}, build="true").cell
    assert cell["diagnosis"]["category"] == "network"
    assert lacks_image(OUTCOME.validate_python(cell))
