"""Files come out of a cell on each runtime, and nothing else does."""

import os
from contextlib import closing

import pytest

from benchmarks.images import tiny_root
from orchestrator.errors import InfrastructureError
from orchestrator.execution.plan import plan
from orchestrator.matrix.load import load_matrix
from orchestrator.runtimes.registry import choose_runtime
from orchestrator.support.activity import Activity

BUILD = """
mkdir -p dist/sub dist/empty leaky
echo wheel >dist/a.whl; echo tool >dist/sub/tool; chmod 755 dist/sub/tool; chmod 600 dist/a.whl
ln -s a.whl dist/latest; ln -s ../../.. leaky/up; ln -s "$OUTSIDE" host
"""


@pytest.fixture(scope="module", params=["local", "docker"])
def workspace(request, tmp_path_factory):
    folder, activity = tmp_path_factory.mktemp("outside"), Activity()
    axes = ""
    if request.param == "docker":
        image = request.getfixturevalue("make_image")(tiny_root("ln"))
        axes = f"matrix: {{image: '{image}'}}"
    (folder / "m.yaml").write_text(f"{axes}\nbuild: make\n")
    (job,) = plan(load_matrix(folder / "m.yaml"))
    with (
        closing(choose_runtime(request.param)[0]) as runtime,
        runtime.open(runtime.prepare(job.recipe, activity), [], 600, activity) as opened,
    ):
        built = opened.capture(BUILD, {"OUTSIDE": str(folder)}, activity)
        assert built.exit.ok, built.text
        yield opened


def test_a_file_and_a_folder(workspace, tmp_path):
    workspace.copy_out("dist/a.whl", tmp_path / "one", Activity())
    assert {path.name: path.read_text() for path in (tmp_path / "one").iterdir()} == {"a.whl": "wheel\n"}
    workspace.copy_out("./dist/", tmp_path / "all", Activity())
    copied = tmp_path / "all/dist"
    assert sorted(os.listdir(copied)) == ["a.whl", "empty", "latest", "sub"]
    assert os.readlink(copied / "latest") == "a.whl"
    assert os.access(copied / "sub/tool", os.X_OK)
    assert (copied / "a.whl").stat().st_mode & 0o777 == 0o600


def test_nothing_is_overwritten(workspace, tmp_path):
    (tmp_path / "a.whl").write_text("mine")
    with pytest.raises(OSError, match="already exists"):
        workspace.copy_out("dist/a.whl", tmp_path, Activity())
    assert (tmp_path / "a.whl").read_text() == "mine"


@pytest.mark.parametrize("path", ["absent", "dist/a.whl/x", "..", "dist/../..", "/bin/sh", "host/m.yaml"])
def test_what_is_not_in_the_work_folder_is_missing(workspace, tmp_path, path):
    with pytest.raises(FileNotFoundError):
        workspace.copy_out(path, tmp_path, Activity())
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("path", ["host", "leaky"])
def test_a_link_that_leads_out_is_refused(workspace, tmp_path, path):
    with pytest.raises(InfrastructureError, match=f"Cannot copy {path} out"):
        workspace.copy_out(path, tmp_path, Activity())
    assert not any(each.is_symlink() or each.is_file() for each in tmp_path.rglob("*"))
