"""Which wheel of torch a cell gets: by its CUDA, its C library, its Python and its host's CPU."""

import re

import pytest

from orchestrator.axes.base import Inspection
from orchestrator.axes.registry import AXES
from orchestrator.catalog.load import load_catalog
from orchestrator.environments.installs import install_commands
from orchestrator.errors import InputError
from orchestrator.execution.plan import Planner
from orchestrator.execution.request import RunOptions, open_context
from orchestrator.matrix.load import load_matrix
from orchestrator.runtimes.base import Host
from orchestrator.scheduling.placement import HostProfile, place
from orchestrator.store.results import Results

UBUNTU_18 = "image=nvidia/cuda:11.8.0-devel-ubuntu18.04"


@pytest.fixture
def on_arm(job, tmp_path):
    def make(words):
        planned = job(words)
        return Planner(load_matrix(tmp_path / "m.yaml")).on_machine(planned, "aarch64")

    return make


@pytest.mark.parametrize(
    ("cell", "wheel"),
    [
        *((f"torch={each} cuda=12.9 apex=master", f"{each}+cu129") for each in ("2.9.1", "2.10.0", "2.12.1", "2.13.0")),
        ("torch=1.4.0 cuda=10.0 apex=master", "1.4.0+cu100"),
        ("torch=2.6.0 cuda=12.6", "2.6.0+cu126"),
        (f"{UBUNTU_18} torch=2.6.0 cuda=12.6", "2.6.0"),
        ("torch=2.16 cuda=13.2", "2.16.0"),
        ("torch=2.16 cuda=12.6", "2.16.0+cu126"),  # pip's own wheel cannot suit it, and this one may exist
    ],
)
def test_the_build_suits_the_toolkit_and_the_system(job, cell, wheel):
    planned = job(cell)
    assert (planned.skip, planned.recipe.stack.torch.requirement) == (None, f"torch=={wheel}")


def test_one_build_of_a_release_may_need_a_newer_glibc(job):
    assert "needs glibc 2.28, and ubuntu18.04 has 2.27" in job(f"{UBUNTU_18} torch=2.6.0+cu126 cuda=12.6").skip


@pytest.mark.parametrize("release", ["2.15", "2.16"])
def test_the_newest_releases_get_their_toolkit(job, release):
    planned = job(f"torch={release}")
    assert (planned.recipe.toolchain.cuda, planned.warnings) == ("13.2", ())


@pytest.mark.parametrize(
    ("cell", "wheel", "folder", "toolkit"),
    [
        ("torch=2.9.1 cuda=12.8", "2.9.1+cu128", "cu128", "12.8"),
        ("torch=2.9.1+cu128", "2.9.1+cu128", "cu128", "12.8"),
        ("torch=2.9.1", "2.9.1+cu128", "cu128", "12.8"),
        ("torch=2.8.0 cuda=12.8", "2.8.0+cu129", "cu129", "12.8"),
        ("torch=2.7.1", "2.7.1+cu128", "cu128", "12.8"),
        ("torch=2.5.1 cuda=12.4", "2.5.1", "cu124", "12.4"),
        ("torch=2.5.1 cuda=cpu", "2.5.1", "", None),
        ("torch=2.11.0", "2.11.0", "", "13.0"),
    ],
)
def test_an_arm64_server_gets_a_cuda_build_where_pips_wheel_is_for_the_cpu(on_arm, cell, wheel, folder, toolkit):
    stack = on_arm(cell).recipe.stack
    assert (stack.torch.requirement, stack.torch.folder, stack.base.cuda) == (f"torch=={wheel}", folder, toolkit)


def test_a_build_with_no_suffix_is_taken_from_torchs_index_alone(on_arm):
    command = install_commands("python", on_arm("torch=2.5.1").recipe.stack.torch, ())["torch"]
    assert '--no-deps --index-url "${CUDAMATRIX_TORCH_INDEX' in command


@pytest.mark.parametrize("cell", ["torch=2.1.2 cuda=12.1", "torch=2.1.2", "torch=2.7.1 cuda=11.8"])
def test_a_cell_with_no_build_for_arm64_goes_to_another_host_or_is_skipped(job, tmp_path, cell):
    planned = job(cell)
    context = open_context(load_matrix(tmp_path / "m.yaml"), Results(tmp_path), RunOptions())
    arm, x86 = (HostProfile("docker", Host(cpu, cpu, 8, 32 << 30, "")) for cpu in ("aarch64", "x86_64"))
    assert place(context, planned, [arm, x86]).all == (x86,)
    assert re.search("for arm64 is built for .*no CUDA", place(context, planned, [arm]).reason)


def test_a_wheels_name_may_follow_its_url(job):
    url = "https://example.org/static/fjtbno0vpo.whl"
    planned = job(f"jetpack=4.6.1 torch={url}#torch-1.10.0-cp36-cp36m-linux_aarch64.whl")
    assert (planned.skip, planned.requested["torch"], planned.pins) == (None, "1.10.0", {})
    assert f"{url} ./torch-1.10.0-cp36-cp36m-linux_aarch64.whl" in planned.recipe.dockerfile


@pytest.mark.parametrize("spelling", ["3.13t", "cp313t", "py313t", "python3.13t", "3.13T"])
def test_free_threaded_python_is_a_build_of_its_own(job, spelling):
    assert "python 3.13.* *_cp*t" in job(f"python={spelling}").recipe.toolchain.host_specs


@pytest.mark.parametrize(("value", "remedy"), [("3.12t", "came with Python 3.13"), ("313t", "Write 3.13t")])
def test_a_free_threaded_python_that_cannot_exist_is_refused(job, value, remedy):
    with pytest.raises(InputError, match=remedy):
        job(f"python={value}")


@pytest.mark.parametrize(
    ("cell", "is_built"),
    [
        ("torch=2.5.1 python=3.13t", False),
        ("torch=2.7.1 python=3.13t", True),
        ("torch=2.8.0 python=3.14t", False),
        ("torch=2.12.0 python=3.13t", True),
        ("torch=2.12.1 python=3.13t", False),
        ("torch=2.16.0 python=3.15t", True),
        ("torch=https://example.org/torch-2.7.1-cp313-cp313-linux_x86_64.whl python=3.13t", False),
        ("torch=https://example.org/torch-2.7.1-cp313-cp313t-linux_x86_64.whl python=3.13", False),
        ("torch=https://example.org/torch-2.7.1-cp313-cp313t-linux_x86_64.whl python=3.13t", True),
    ],
)
def test_only_some_releases_of_torch_are_free_threaded(job, cell, is_built):
    assert (job(cell).skip is None) == is_built


@pytest.mark.parametrize("wanted", ["3.13", "3.13t"])
@pytest.mark.parametrize("found", ["3.13.5", "3.13.5t"])
def test_one_build_of_python_does_not_pass_for_the_other(job, wanted, found):
    planned = job(f"python={wanted}")
    cell = Inspection(load_catalog(), planned.requested, planned.recipe.stack, versions={"python": found})
    assert bool(list(AXES["python"].differences(cell))) == (wanted.endswith("t") != found.endswith("t"))


@pytest.mark.torch
def test_a_free_threaded_cell_runs_without_the_gil(local):
    result = local.run(
        matrix={"python": ["3.13", "3.13t"]},
        build="python -c 'import sys; print(\"GIL:\", sys._is_gil_enabled())'",
        compiles_cuda=False,
    )
    assert result.verdicts == [("pass", None)] * 2
    assert [cell["versions"]["python"].endswith("t") for cell in result.cells] == [False, True]
    assert ("GIL: True" in result.log(0), "GIL: False" in result.log(1)) == (True, True)
