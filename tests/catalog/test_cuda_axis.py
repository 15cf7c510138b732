"""What a value of `cuda` resolves to: packages, the catalog's image, an exact update, or no toolkit."""

import pytest

from orchestrator.catalog.load import load_catalog
from orchestrator.errors import InputError
from orchestrator.runtimes.base import Host
from orchestrator.runtimes.local.runtime import LocalRuntime

CUDA = "image=nvidia/cuda:"


@pytest.mark.parametrize("cuda", load_catalog().cuda)
def test_every_release_of_the_catalog_has_a_toolkit_and_the_same_python(job, cuda):
    planned = job(f"cuda={cuda}")
    base, toolchain = planned.recipe.stack.base, planned.recipe.toolchain
    assert (planned.skip, base.cuda, toolchain.python) == (None, cuda, "3.11")
    if float(cuda) < 12:
        assert planned.recipe.dockerfile.startswith(f"FROM nvidia/cuda:{cuda}")
        assert (toolchain.cuda_specs, toolchain.has_compiler) == ([], False)
    else:
        assert (base.image, toolchain.cuda) == (None, cuda)


@pytest.mark.parametrize(
    ("cell", "image", "added"),
    [
        ("cuda=cu118", "nvidia/cuda:11.8.0-devel-ubuntu22.04", False),
        ("cuda=11.6.1", "nvidia/cuda:11.6.1-devel-ubuntu20.04", False),
        ("torch=1.13.1", "nvidia/cuda:11.7.1-devel-ubuntu22.04", False),
        ("torch=2.4.1+cu118", "nvidia/cuda:11.8.0-devel-ubuntu22.04", False),
        ("torch=1.13.1+cpu", None, False),
        ("cuda=11.8 image=my/own", "my/own", False),
        (f"cuda=11.8.0 {CUDA}11.8.0-devel-ubi8", "nvidia/cuda:11.8.0-devel-ubi8", False),
        (f"cuda=12.9.1 {CUDA}12.9.1-devel-ubi9", "nvidia/cuda:12.9.1-devel-ubi9", False),
        (f"cuda=12.9.0 {CUDA}12.9.1-devel-ubi9", "nvidia/cuda:12.9.1-devel-ubi9", True),
        (f"cuda=13.0 {CUDA}13.0.0-tensorrt-devel-ubuntu24.04", "nvidia/cuda:13.0.0-tensorrt-devel-ubuntu24.04", False),
        ("cuda=12.9.1", None, True),
    ],
)
def test_the_toolkit_comes_from_the_right_place(job, cell, image, added):
    planned = job(cell)
    assert (planned.skip, planned.recipe.image, planned.recipe.stack.base.adds_cuda) == (None, image, added)


def test_an_image_with_tensorrt_gets_the_torch_of_its_toolkit(job):
    assert job(f"{CUDA}13.0.0-tensorrt-devel-ubuntu24.04 torch=2.9.1").recipe.stack.torch.cuda == "13.0"


def test_the_other_axes_work_on_top_of_the_catalogs_image(job):
    planned = job("cuda=11.3 gcc=9 torch=1.12.1", environment={"apt": ["libpng-dev"]})
    toolchain, torch = planned.recipe.toolchain, planned.recipe.stack.torch
    assert (toolchain.gcc, toolchain.python, torch.requirement) == ("9", "3.10", "torch==1.12.1+cu113")
    assert "libpng-dev" in planned.recipe.dockerfile


def test_apt_packages_give_a_new_toolkit_its_image_too(job):
    planned = job("cuda=12.4", environment={"apt": ["libpng-dev"]})
    assert (planned.recipe.image, planned.recipe.toolchain.cuda) == ("nvidia/cuda:12.4.1-devel-ubuntu22.04", None)


@pytest.mark.parametrize(("cuda", "count"), [("11.8", 2), ("cpu", 2), ("12.4", 4)])
def test_parts_of_the_toolkit_are_added_only_to_an_added_toolkit(job, cuda, count):
    conda = ["cmake", "cuda-version", "libcurand-dev", "cuda-nvrtc-dev"]
    assert job(f"cuda={cuda}", environment={"conda": conda}).recipe.toolchain.extra == tuple(conda[:count])


def test_a_part_with_a_version_is_never_dropped(job):
    assert job("cuda=11.8", environment={"conda": ["cuda-cccl=12.4"]}).recipe.toolchain.extra == ("cuda-cccl=12.4",)


def test_an_image_with_no_cuda_axis_gets_every_package_that_is_listed(job):
    planned = job("image=nvidia/cuda:11.8.0-devel-ubuntu22.04", environment={"conda": ["cuda-cccl=12.4"]})
    assert planned.recipe.toolchain.extra == ("cuda-cccl=12.4",)


def test_a_catalog_can_name_a_mirrors_image(job, tmp_path):
    (tmp_path / "more.yaml").write_text("cuda: {10.2: {image: 'mirror:5000/cuda:10.2-devel-ubuntu18.04'}}")
    assert "has deleted" in job("cuda=10.2").warnings[0]
    mirrored = job("cuda=10.2", catalog="more.yaml")
    assert (mirrored.recipe.image, mirrored.warnings) == ("mirror:5000/cuda:10.2-devel-ubuntu18.04", ())


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        (f"cuda=11.8 {CUDA}12.4.1-devel-ubuntu22.04", "Leave out `image`, and the cell gets nvidia/cuda:11.8.0-devel"),
        (f"cuda=11.8 {CUDA}11.8.0-runtime-ubuntu22.04", "has no nvcc, and CUDA 11.8 is too old to be added"),
        (f"cuda=11.6.1 {CUDA}11.6.2-devel-ubuntu20.04", "has CUDA 11.6.2, and CUDA 11.6.1 is too old"),
        ("cuda=7.5", "the catalog has no image of CUDA 7.5"),
        ("cuda=11.8 gcc=12", "Use gcc 11 or cuda 12.0"),
        ("cuda=12.1.1 sm=3.5", "Use cuda 11.8"),
        (f"cuda=cpu {CUDA}12.4.1-devel-ubuntu22.04", "means no toolkit"),
        ("cuda=cpu jetpack=6.1", "means no toolkit"),
        ("cuda=cpu cudnn=9.10", "cudnn needs a toolkit"),
    ],
)
def test_impossible_toolkits(job, cell, reason):
    assert reason in job(cell).skip


@pytest.mark.parametrize(
    ("value", "remedy"), [("12.9.86", "Write 12.9.1."), ("10.2.89", "Write 10.2."), ("12", "12.4, 12.4.1 or cpu.")]
)
def test_a_value_that_names_no_toolkit_is_refused(job, value, remedy):
    with pytest.raises(InputError, match=rf"m\.yaml:3: .*{remedy}"):
        job(f"cuda={value}")


def test_a_cpu_cell_has_a_compiler_and_torchs_cpu_build_but_no_toolkit(job):
    planned = job("cuda=CPU torch=2.5.1")
    toolchain = planned.recipe.toolchain
    assert (planned.recipe.stack.torch.requirement, planned.toolkits) == ("torch==2.5.1+cpu", [])
    assert (toolchain.has_compiler, toolchain.cuda_specs) == (True, [])
    named = job("cuda=cpu torch=2.4.1+cu118").recipe
    assert (named.stack.torch.cuda, named.stack.base.cuda, named.image) == ("11.8", None, None)


@pytest.mark.parametrize(
    ("cell", "hosts", "refusal"),
    [
        ("cuda=11.8", "11.8", ""),
        ("cuda=11.8", "12.4", "the host's nvcc is 12.4"),
        ("cuda=11.8", None, "the host has no nvcc"),
        ("torch=1.13.1", None, ""),
        ("cuda=cpu", None, ""),
        ("cuda=cpu", "12.4", "the host has CUDA 12.4"),
    ],
)
def test_the_local_runtime_takes_a_cell_only_if_the_hosts_toolkit_suits(job, cell, hosts, refusal):
    said = LocalRuntime.refusal(Host("h", "x86_64", 2, 1 << 32, "", cuda=hosts), job(cell).recipe)
    assert refusal in said if refusal else said is None
