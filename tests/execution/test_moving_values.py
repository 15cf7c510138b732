"""`latest`, `nightly` and wheels that must be looked into. Small wheels on loopback stand in for torch's indexes."""

import json
import os
import pickle
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from orchestrator.axes.base import Inspection
from orchestrator.axes.registry import AXES
from orchestrator.bisection.values import fixed_axes, span_of
from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.torch import newest_row
from orchestrator.errors import InfrastructureError
from orchestrator.execution.pins import pin_values
from orchestrator.execution.plan import plan, select_single_job
from orchestrator.execution.request import RunOptions, open_context
from orchestrator.execution.result_cache import result_keys
from orchestrator.matrix.load import load_matrix
from orchestrator.store.results import Results
from orchestrator.support.activity import Activity
from tests.helpers.index import wheel

NEWEST = newest_row(load_catalog())


class Site:
    """pip's index in `simple/`, and torch's in `whl/`."""

    def __init__(self, folder):
        self.folder, self.requests, self.url = folder, [], ""
        for tool in ("numpy", "packaging", "ninja", "setuptools", "wheel"):
            self.put(f"simple/{tool}", wheel(tool, "79.0"))

    def put(self, folder, files):
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (self.folder / folder / name).write_bytes(content)

    def torch(self, folder, version, cuda=None, tags="py3-none-any"):
        text = f"__version__ = {version!r}\ncuda = {cuda!r}\n"
        (content,) = wheel("torch", version, {"torch/version.py": text}).values()
        self.put(f"{folder}/torch", {f"torch-{version}-{tags}.whl": content})
        return content

    def nightly(self, day, *builds, release="3.1.0"):
        for build in builds:
            cuda = None if build == "cpu" else f"{build[2:-1]}.{build[-1]}"
            self.torch(f"whl/nightly/{build}", f"{release}.dev{day}+{build}", cuda)


@pytest.fixture
def site(tmp_path_factory, monkeypatch):
    made = Site(tmp_path_factory.mktemp("site"))

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            made.requests.append(self.path)

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), partial(Handler, directory=made.folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        made.url = f"http://127.0.0.1:{server.server_port}"
        for name in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"{made.url}/simple")
        monkeypatch.setenv("CUDAMATRIX_TORCH_INDEX", f"{made.url}/whl")
        yield made
        server.shutdown()


@pytest.fixture
def matrix(tmp_path):
    def load(keys=None, **axes):
        (tmp_path / "m.yaml").write_text(json.dumps({"matrix": axes, "build": "make", **(keys or {})}))
        return load_matrix(tmp_path / "m.yaml")

    return load


def wheels(jobs):
    return [job.skip or (job.recipe.stack.torch.requirement, job.recipe.stack.torch.folder) for job in jobs]


@pytest.mark.parametrize("axis", ["cuda", "gcc", "clang", "python", "cudnn", "nccl", "tensorrt", "jetpack"])
def test_latest_is_the_catalogs_newest_and_keeps_its_name(matrix, axis):
    newest = matrix(**{axis: ">=0"}).cells[-1].axes[axis]
    moving, fixed = plan(matrix(**{axis: ["latest", newest]}))
    assert (moving.cell.axes, moving.resolved, fixed.resolved) == ({axis: "latest"}, {axis: newest}, {})
    assert moving.cell.id.startswith("latest-")
    assert (moving.requested, moving.variables) == (fixed.requested, fixed.variables)


def test_a_template_sees_the_version(matrix):
    environment = {"env": {"NEW": "{{ gcc is version('>=14') }}"}}
    assert plan(matrix({"environment": environment}, gcc="latest"))[0].variables["NEW"] == "True"


def test_a_plan_asks_no_index_and_says_that_it_guesses(site, matrix):
    latest, nightly, dated = plan(matrix(torch=["latest", "Nightly", "2.9.0.dev20250902"], cuda="13.2"))
    assert wheels([latest]) == [(f"torch=={NEWEST.last}", "")]
    assert nightly.recipe.stack.torch.folder == "nightly/cu132"
    assert wheels([dated]) == [("torch==2.9.0.dev20250902+cu130", "nightly/cu130")]
    assert "is looked up when the cell runs" in latest.warnings[0]
    assert (latest.resolved, site.requests) == ({}, [])


def test_a_matrix_of_fixed_values_asks_no_index(site, matrix):
    pin_values(matrix(torch="2.5.1", cuda="latest"))
    assert site.requests == []


def test_latest_torch_is_the_newest_release_for_linux_that_the_index_has(site, matrix):
    for version in ("2.4.1", "2.5.1", "2.6.0rc1"):
        site.torch("simple", version)
    site.torch("simple", "2.7.0", tags="cp311-cp311-win_amd64")
    jobs = plan(pin_values(matrix(torch=["latest", "latest+cu121"])))
    assert wheels(jobs) == [("torch==2.5.1", ""), ("torch==2.5.1+cu121", "cu121")]
    assert [(job.resolved, job.recipe.toolchain.cuda) for job in jobs] == [
        ({"torch": "2.5.1"}, "12.4"),
        ({"torch": "2.5.1"}, "12.1"),
    ]
    assert site.requests == ["/simple/torch/"]


def test_a_release_that_the_catalog_lacks_gets_the_toolkit_and_the_python_of_its_wheel(site, matrix):
    site.torch("simple", "3.0.0", "13.3", "cp313-cp313-manylinux_2_28_x86_64")
    for _ in range(2):
        (job,) = plan(pin_values(matrix(torch="latest")))
        assert (job.recipe.toolchain.cuda, job.recipe.toolchain.python, job.warnings) == ("13.3", "3.13", ())
    assert sum(path.endswith(".whl") for path in site.requests) == 1


def test_its_other_builds_are_found_in_torchs_index(site, matrix):
    site.torch("simple", "3.0.0", "13.3")
    site.torch("whl/cu130", "3.0.0+cu130")
    site.torch("whl/cu126", "2.9.0+cu126")
    *found, skipped = wheels(plan(pin_values(matrix(torch="latest", cuda=["13.3", "13.1", "12.6"]))))
    assert found == [("torch==3.0.0", ""), ("torch==3.0.0+cu130", "cu130")]
    assert "torch 3.0.0 is built for CUDA 13.0, 13.3, and for no CUDA 12" in skipped


def test_all_cells_get_the_newest_nightly_that_has_each_of_their_builds(site, matrix):
    site.nightly("20270101", "cu126", "cu130", "cu132", "cpu")
    site.nightly("20270102", "cu130", "cu132", "cpu")
    site.nightly("20270103", "cu132")
    assert wheels(plan(pin_values(matrix(torch="nightly", cuda=["12.8", "13.0", "cpu"])))) == [
        (f"torch==3.1.0.dev20270101+{build}", f"nightly/{build}") for build in ("cu126", "cu130", "cpu")
    ]
    assert plan(pin_values(matrix(torch="nightly", cuda="13.0")))[0].resolved == {"torch": "3.1.0.dev20270102"}
    (alone,) = plan(pin_values(matrix(torch="nightly")))
    assert (alone.resolved, alone.recipe.toolchain.cuda) == ({"torch": "3.1.0.dev20270103"}, "13.2")


def test_the_last_wheel_in_an_abandoned_folder_is_no_nightly(site, matrix):
    site.nightly("20250625", "cu118", "cu121", release="2.8.0")
    site.nightly("20270101", "cu126")
    skipped, found = wheels(plan(pin_values(matrix(torch="nightly", cuda=["11.8", "12.1"]))))
    assert "for no CUDA 11" in skipped
    assert found == ("torch==3.1.0.dev20270101+cu126", "nightly/cu126")


def test_a_dated_nightly_gets_a_build_of_that_day(site, matrix):
    site.nightly("20250416", "cu126", "cu128", release="2.8.0")
    (job,) = plan(pin_values(matrix(torch="2.8.0.dev20250416", cuda="12.9")))
    assert (wheels([job]), job.resolved) == ([("torch==2.8.0.dev20250416+cu128", "nightly/cu128")], {})


def test_a_node_plans_the_same_cell_without_asking(site, matrix):
    site.nightly("20270101", "cu130")
    pinned = pin_values(matrix(torch="nightly", cuda="13.0"))
    site.nightly("20270102", "cu130")
    site.requests.clear()
    assert plan(pickle.loads(pickle.dumps(pinned))) == plan(pinned)
    assert site.requests == []


def test_a_value_that_cannot_be_looked_up_is_never_guessed(site, matrix):
    pinned = pin_values(matrix(torch="latest", python="3.8"))
    (job,) = plan(pinned)
    assert (job.skip, job.resolved) == (None, {})
    with pytest.raises(InfrastructureError, match="Cannot tell what torch latest is"):
        select_single_job(pinned, force=False)
    with pytest.raises(InfrastructureError, match="Cannot tell what torch latest is"):
        fixed_axes(pinned, "python", ("3.8", "3.9"))


def test_latest_on_a_jetson_is_the_newest_in_its_own_index(site, matrix, monkeypatch):
    monkeypatch.setenv("CUDAMATRIX_JETSON_INDEX", f"{site.url}/jetson")
    site.torch("simple", "2.11.0")
    for version in ("2.7.0", "2.8.0", "2.9.0a0"):
        site.torch("jetson/jp6/cu126", version, tags="cp310-cp310-linux_aarch64")
    cells = [{"cuda": "13.0"}, {"jetpack": "6.2"}, {"jetpack": "7.0"}]
    desktop, orin, thor = plan(pin_values(matrix(include=[{**cell, "torch": "latest"} for cell in cells])))
    assert wheels([desktop, orin]) == [("torch==2.11.0", ""), ("torch==2.8.0", "jp6/cu126")]
    assert (orin.resolved, orin.variables["MATRIX_TORCH"]) == ({"torch": "2.8.0"}, "2.8.0")
    with pytest.raises(InfrastructureError, match="The Jetson index has no release"):
        thor.require_resolved()
    pinned = pin_values(matrix(jetpack="6.2", torch="latest", n=["1", "2"]))
    assert fixed_axes(pinned, "n", ("1", "2"))["torch"] == "2.8.0"


def test_a_bisect_records_versions_in_place_of_moving_values(site, matrix, tmp_path):
    site.torch("simple", "2.7.1")
    pinned = pin_values(matrix(torch="2.4.1", gcc="latest"), [("torch", "latest")])
    assert fixed_axes(pinned, "torch", ("2.4.1", "latest")) == {"gcc": AXES["gcc"].known_versions(load_catalog())[-1]}
    context = open_context(pinned, Results(tmp_path), RunOptions())
    span = span_of(context, "torch", "2.4.1", "latest", Activity(), every_version=False)
    assert (span.bad, sorted(span.parents)) == ("2.7.1", ["2.5.1", "2.6.0", "2.7.1"])


@pytest.mark.parametrize(
    ("wanted", "found", "differs"),
    [
        ("2.9.0.dev20250902", "2.9.0.dev20250902+cu128", False),
        ("2.9.0.dev20250902", "2.9.0.dev20250903+cu128", True),
        ("2.9.0.dev20250902", "2.9.0+cu128", True),
        ("2.9.0", "2.9.0.dev20250902+cu128", True),
    ],
)
def test_one_nightly_is_not_another_nor_the_release(matrix, wanted, found, differs):
    (job,) = plan(matrix(torch=wanted))
    cell = Inspection(load_catalog(), job.requested, job.recipe.stack, versions={"torch": found, "torch_cuda": "12.8"})
    assert bool(list(AXES["torch"].differences(cell))) == differs


def test_a_wheel_with_a_hash_for_a_name_is_planned_and_then_read(site, matrix):
    site.put("static", {"fjtbno0vpo.whl": site.torch("other", "1.13.0a0+nv22", "11.4"), "junk.whl": b"<html>"})
    unread = matrix(jetpack="4.6.1", torch=[f"{site.url}/static/{name}.whl" for name in ("fjtbno0vpo", "junk")])
    assert [job.skip for job in plan(unread)] == [None, None]
    job, junk = plan(pin_values(unread))
    assert job.resolved == {"torch": "1.13.0"}
    assert "setuptools!=70.*,<82" in job.recipe.stack.torch.needs
    assert job.recipe.stack.torch.saved_as == "torch-1.13.0a0+nv22-py3-none-any.whl"
    with pytest.raises(InfrastructureError, match=r"junk\.whl is not a wheel of torch"):
        junk.require_resolved()


def test_a_results_key_changes_when_the_value_moves_and_its_id_does_not(site, matrix):
    keys, ids = [], set()
    for day in ("20270101", "20270101", "20270102"):
        site.nightly(day, "cu130")
        pinned = pin_values(matrix(torch="nightly", cuda="13.0"))
        (job,) = plan(pinned)
        keys.append(result_keys(pinned, ["the same environment"], [], job.variables, None))
        ids.add(job.cell.id)
    assert (keys[0] == keys[1], keys[1] == keys[2], len(ids)) == (True, False, 1)


@pytest.mark.torch
def test_a_result_names_its_version_and_is_not_reused_once_that_has_moved(site, local):
    site.nightly("20270101", "cpu")
    keys = {"matrix": {"torch": ["nightly+cpu", "latest"], "python": "3.11"}, "build": 'echo "has $MATRIX_TORCH"'}
    first = local.run(**keys, compiles_cuda=False)
    assert first.verdicts == [("pass", None), ("error", "environment")]
    assert "has 3.1.0.dev20270101+cpu" in first.log()
    again = local.run().cells[0]
    assert (again["cached"], again["resolved"]) == (True, {"torch": "3.1.0.dev20270101"})

    site.nightly("20270102", "cpu")
    moved = local.run().cells[0]
    assert (moved["id"], moved["axes"]["torch"], moved["cached"]) == (again["id"], "nightly+cpu", False)
    assert (moved["resolved"], moved["versions"]["torch"]) == ({"torch": "3.1.0.dev20270102"}, "3.1.0.dev20270102+cpu")
    assert "pass, torch 3.1.0.dev20270102" in local.command("report", "--format", "md").stdout
    for form in ("html", "csv", "junit", "svg"):
        assert "3.1.0.dev20270102" in local.command("report", "--format", form).stdout


def test_the_latest_release_of_the_source_is_the_newest_final_one(site, matrix, tmp_path):
    for version in ("1.0", "1.10", "2.0rc1"):
        (tmp_path / f"blur-{version}").mkdir()
        (tmp_path / f"blur-{version}/setup.py").write_text(version)
        shutil.make_archive(site.folder / f"simple/blur/blur-{version}", "gztar", tmp_path, f"blur-{version}")
    context = open_context(matrix({"source": {"pypi": "blur"}}, release="latest"), Results(tmp_path), RunOptions())
    assert context.sources.snapshots(context.matrix.cells[0], Activity())[0].release == "1.10"
    assert span_of(context, "release", "1.0", "latest", Activity(), every_version=False).bad == "1.10"


def test_an_export_pins_the_version(site, local):
    site.nightly("20270101", "cu130")
    local.matrix(matrix={"image": "nvidia/cuda:13.0.2-devel-ubuntu24.04", "torch": "nightly"}, build="make")
    assert local.command("export", "m.yaml", "-o", "out").code == 0
    assert "/nightly/cu130 torch==3.1.0.dev20270101+cu130" in (local.folder / "out/Dockerfile").read_text()


@pytest.mark.torch
def test_moving_values_and_an_unnamed_wheel_install_in_an_image(site, in_docker, debian_image):
    site.torch("simple", "2.5.1")
    site.torch("whl/cpu", "2.5.1+cpu")
    site.nightly("20270101", "cpu")
    site.put("static", {"fjtbno0vpo.whl": site.torch("other", "2.3.0a0+nv24")})
    in_docker.image = debian_image
    values = ["latest", "nightly", f"{site.url}/static/fjtbno0vpo.whl"]
    result = in_docker.run(matrix={"torch": values, "cuda": "cpu"}, build="true")
    assert result.verdicts == [("pass", None)] * 3
    assert [cell["versions"]["torch"] for cell in result.cells] == [
        "2.5.1+cpu",
        "3.1.0.dev20270101+cpu",
        "2.3.0a0+nv24",
    ]
    shown = in_docker.command("shell", "m.yaml", "--only", "torch=nightly", "-c", "echo $MATRIX_TORCH")
    assert shown.stdout.strip() == "3.1.0.dev20270101"
