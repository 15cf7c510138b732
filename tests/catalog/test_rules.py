"""What cells resolve to, which are impossible, and which only get a warning."""

import re

import pytest

from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.tags import Tag, parse_image
from orchestrator.errors import InputError
from orchestrator.execution.plan import plan
from orchestrator.matrix.load import load_matrix
from orchestrator.support.shipped import MATRICES

CUDA = "image=nvidia/cuda:"


@pytest.mark.parametrize(
    ("image", "tag"),
    [
        ("nvidia/cuda:9.0-cudnn7-devel-ubuntu16.04", Tag("9.0", "ubuntu16.04", True)),
        ("nvcr.io/nvidia/cuda:12.4.1-cudnn-runtime-ubi9", Tag("12.4", "ubi9", False, update="12.4.1")),
        ("mirror:5000/x/cuda:11.8.0-devel-centos7@sha256:" + "0" * 64, Tag("11.8", "centos7", True, update="11.8.0")),
        ("nvidia/cuda:10.0-devel", Tag("10.0", None, True)),
        ("nvcr.io/nvidia/l4t-base:r32.7.1", Tag(for_jetson=True, l4t="32.7.1")),
        ("nvcr.io/nvidia/l4t-pytorch:r32.7.1-pth1.10-py3", Tag(for_jetson=True, l4t="32.7.1", torch="1.10")),
        ("nvcr.io/nvidia/l4t-cuda:12.2.12-devel", Tag("12.2", has_nvcc=True, for_jetson=True)),
        ("nvcr.io/nvidia/l4t-tensorrt:r10.3.0-devel", Tag(for_jetson=True)),
        ("me/cuda:1.0", Tag()),
        ("localhost:5000/ubuntu", Tag()),
    ],
)
def test_tags(image, tag):
    assert parse_image(image) == tag


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ("cuda=12.1 gcc=13", "nvcc 12.1 accepts GCC up to 12. Use gcc 12 or cuda 12.4, or --force"),
        (f"{CUDA}9.0-devel-ubuntu16.04 gcc=7", "Use gcc 6 or image nvidia/cuda:9.2-devel-ubuntu18.04"),
        ("cuda=13.0 sm=70", "CUDA 12.9 was the last that could. Use cuda 12.9 or sm 7.5"),
        ("cuda=12.4 sm=12.0", "it came with CUDA 12.8. Use cuda 12.8"),
        ("cuda=12.9 sm=11.0", "it came with CUDA 13.0"),
        ("torch=2.1.2 cuda=13.0", "for no CUDA 13. Use torch 2.9.1 or cuda 12.9"),
        ("torch=2.1.2 python=3.12", "Use python 3.11 or torch 2.2.2"),
        ("torch=1.7.0 python=3.9", "is built for Python 3.6, 3.7, 3.8."),
        ("torch=2.4.1+cu118 cuda=12.4", "another major version"),
        (f"{CUDA}11.8.0-devel-centos7 torch=2.7.1", "needs glibc 2.28, and centos7 has 2.17. Use torch 2.6.0"),
        ("torch=2.1.2 cuda=12.4 apex=master", "apex needs torch's own CUDA"),
        ("cuda=12.4 apex=master", "Add the `torch` axis"),
        ("jetpack=3.1", "NVIDIA has no image for JetPack 3.1. Add your own `image`"),
        ("jetpack=4.6.1 tensorrt=10.3", "comes with TensorRT 8.2.1. Use jetpack 6.1 or tensorrt 8.2"),
        ("jetpack=4.6.1 cuda=12.4", "comes with CUDA 10.2"),
        ("jetpack=4.6.1 sm=8.7", "nvcc 10.2 cannot compile for sm 8.7"),
        ("jetpack=4.6.1 torch=1.10 python=3.8", "is for Python 3.6"),
        ("jetpack=5.1.2 torch=2.1.0", "Give its wheel's URL"),
        ("jetpack=6.1 image=nvcr.io/nvidia/l4t-base:r32.7.1", "is for L4T 32.7.1"),
        (f"{CUDA}12.4.1-devel-ubuntu22.04 tensorrt=7.0", "for no CUDA 12"),
        ("cuda=12.0 tensorrt=8.6.1", "Name an nvidia/cuda `image`"),
    ],
)
def test_impossible_cells_get_the_reason_and_the_nearest_that_works(job, cell, reason):
    assert reason in job(cell).skip


@pytest.mark.parametrize(
    ("cell", "warning"),
    [
        ("cuda=14.0 gcc=19 sm=5.0", "CUDA 14.0 is not confirmed"),
        ("cuda=13.4.9", "CUDA 13.4.9 is not in the catalog"),
        ("cuda=12.3 gcc=13", "GCC 12 is safe"),
        ("cuda=13.0 sm=15.0", "sm 15.0 is not confirmed"),
        ("torch=3.0.0 cuda=13.0 python=3.16", "torch 3.0.0 is not confirmed"),
        ("torch=2.15.0 cuda=12.6", "as far as the catalog knows"),
        ("torch=2.5.1 python=3.13", "as far as the catalog knows"),
        ("torch=2.1.2 cuda=12.4", "which torch allows"),
        ("torch=2.1.2 cuda=12.4 apex=40555b3a", "apex needs torch's own CUDA"),
        ("torch=3.0.0", "the cell has no nvcc"),
        ("jetpack=8.0", "JetPack 8.0 is not confirmed"),
        ("torch=2.15 cuda=13.0 apex=master", "apex needs torch's own CUDA"),
        ("jetpack=6.2.3 tensorrt=10.7", "as far as the catalog knows"),
        ("jetpack=4.2.3", "is not confirmed"),
        (f"{CUDA}9.0-devel-ubuntu16.04 tensorrt=2.1", "TensorRT 2.1 is not confirmed"),
        (f"{CUDA}13.0.1-devel-ubuntu24.04 tensorrt=12.0", "TensorRT 12.0 is not confirmed"),
        (f"{CUDA}12.4.1-runtime-ubuntu22.04", "has no nvcc"),
    ],
)
def test_what_is_not_certain_warns_and_never_skips(job, cell, warning):
    planned = job(cell)
    assert planned.skip is None
    assert warning in " ".join(planned.warnings)


@pytest.mark.parametrize(
    ("cell", "resolved"),
    [
        (f"{CUDA}11.8.0-devel-ubuntu22.04 tensorrt=10.13", "10.13 for CUDA 11.8 from apt"),
        ("image=rockylinux:9 cuda=12.9 tensorrt=10.13", "10.13.3.9 for CUDA 12.9 from NVIDIA's archive"),
        ("jetpack=3.3 image=my/jetpack tensorrt=4.1.3", "4.1.3 for CUDA 9.0 from JetPack"),
        ("jetpack=7.0", "10.13.3 for CUDA 13.0 from apt"),
    ],
)
def test_tensorrt_comes_from_the_right_place(job, cell, resolved):
    planned = job(cell)
    assert (planned.skip, planned.recipe.stack.tensorrt.description) == (None, resolved)


def test_a_token_in_a_wheels_url_is_refused(job):
    with pytest.raises(InputError, match="holds a password"):
        job("torch=https://example.org/torch-2.1.0-cp38-cp38-linux_x86_64.whl?token=SEKRET123456")


def test_a_matrix_that_picks_its_own_host_compiler_is_tried(job):
    assert (
        job("cuda=12.1 gcc=13", environment={"env": {"NVCC_APPEND_FLAGS": "-allow-unsupported-compiler"}}).skip is None
    )


@pytest.mark.parametrize(
    ("cell", "wanted", "unwanted"),
    [
        ("torch=2.1.2 cuda=12.1", "torch==2.1.2 'numpy<2' 'setuptools!=70.*,<82'", "index"),
        ("torch=v2.5 cuda=12.6", "torch==2.5.1 numpy ninja", "index"),
        ("torch=2.4.1 cuda=12.4", '--extra-index-url "${CUDAMATRIX_TORCH_INDEX:-', "numpy<2"),
        ("torch=2.4.1+cu124", "/cu124 torch==2.4.1+cu124", "cu121"),
        (f"{CUDA}11.1.1-devel-ubuntu20.04 torch=1.8.1", "/torch_stable.html torch==1.8.1+cu111", "toolchain"),
        (f"{CUDA}10.0-devel-ubuntu16.04 torch=1.0.1", "/cu100/torch_stable.html torch==1.0.1 ", "+cu100"),
        (f"{CUDA}10.2-devel-ubuntu18.04 torch=1.8.2", "/lts/1.8/cu102 torch==1.8.2+cu102", "torch_stable"),
        ("jetpack=5.1.2 torch=2.0", "l4t-pytorch:r35.2.1-pth2.0-py3", "pip install"),
        ("jetpack=6.1 torch=2.8.0", "/jp6/cu126 torch==2.8.0", "toolchain"),
        ("jetpack=4.6.1 torch=1.10", "l4t-pytorch:r32.7.1-pth1.10-py3", "pip install"),
        ("jetpack=R35.4.1 torch=https://example.org/torch-2.1.0a0%2Bnv-cp38-cp38-linux_aarch64.whl", ".whl ", "==2.1"),
    ],
)
def test_torch_comes_from_the_right_place(job, cell, wanted, unwanted):
    planned = job(cell)
    assert planned.skip is None
    assert wanted in planned.recipe.dockerfile
    assert unwanted not in planned.recipe.dockerfile


@pytest.mark.parametrize(
    ("cell", "cuda", "python"),
    [
        ("torch=2.5.1", "12.4", "3.11"),
        ("torch=1.12.1", None, "3.10"),
        (f"{CUDA}12.1.1-devel-ubuntu24.04 torch=2.1.2 cuda=12.1", None, "3.11"),
        (f"{CUDA}12.1.1-runtime-ubuntu22.04 cuda=12.1", "12.1", None),
    ],
)
def test_conda_forge_adds_only_what_the_base_lacks(job, cell, cuda, python):
    toolchain = job(cell).recipe.toolchain
    assert (toolchain.cuda, toolchain.python) == (cuda, python)


@pytest.mark.parametrize("cell", ["torch=newest", "torch=2", "tensorrt=8.x", "jetpack=R99.1", "jetpack=orin"])
def test_a_value_that_means_nothing_is_refused_with_its_line(job, cell):
    with pytest.raises(InputError, match=r"m\.yaml:3: .* like"):
        job(cell)


def test_a_user_extends_the_catalog_field_by_field(job, tmp_path):
    (tmp_path / "more.yaml").write_text("cuda:\n  14.0: {gcc_max: 16}\n  12.1: {gcc_max: 13}\n")
    assert "up to 16" in job("cuda=14.0 gcc=17", catalog="more.yaml").skip
    assert job("cuda=12.1 gcc=13", catalog="more.yaml").skip is None
    assert load_catalog(tmp_path / "more.yaml").cuda["12.1"].driver == "525.60.13"
    (tmp_path / "more.yaml").write_text("cuda:\n  14.0:\n    gcc_mxa: 16\n")
    with pytest.raises(InputError, match=r"more\.yaml:3: 'cuda\.14\.0\.gcc_mxa' is not a key"):
        job("cuda=14.0", catalog="more.yaml")


def test_each_suggestion_really_removes_the_obstacle(job):
    checked = 0
    for cuda in ("12.0", "12.6", "13.0"):
        for other in ("gcc=16", "sm=3.5", "torch=1.13.1", "torch=2.12.0 python=3.9"):
            axes = dict(word.split("=") for word in f"cuda={cuda} {other}".split())
            reason = job(" ".join(map("=".join, axes.items()))).skip
            for axis, value in re.findall(r"\b(?:Use|or) (cuda|gcc|sm|torch|python) ([\d.]*\d)", reason):
                assert job(" ".join(map("=".join, (axes | {axis: value}).items()))).skip is None
                checked += 1
    assert checked >= 12


@pytest.mark.parametrize("path", sorted(MATRICES.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_matrix_plans_with_no_impossible_cell(path):
    assert {job.skip for job in plan(load_matrix(path))} == {None}


def test_clang_takes_the_place_of_gcc(job):
    toolchain = job("cuda=12.4 clang=clang-16").recipe.toolchain
    assert (toolchain.variables("/p")["CXX"], toolchain.gcc) == ("/p/bin/clang++", None)
    with pytest.raises(InputError, match=r"m\.yaml:4: clang '17' takes the place of gcc, .* `include`"):
        job("gcc=12 clang=17")


@pytest.mark.parametrize(("cell", "bound"), [("cuda=13.0 clang=14", 12), ("cuda=12.1 clang=15", 13), ("clang=21", 16)])
def test_clang_gets_a_standard_library_that_it_and_nvcc_can_read(job, cell, bound):
    assert f"gxx<{bound}" in job(cell).recipe.toolchain.host_specs


def test_a_clang_that_nvcc_refuses_is_skipped_unless_the_matrix_overrules_it(job):
    remedy = "Use clang 17 or cuda 12.6, or --force to try anyway."
    assert job("cuda=12.4 clang=18").skip == f"nvcc 12.4 accepts clang up to 17. {remedy}"
    allowed = job("cuda=12.4 clang=18", build="nvcc -allow-unsupported-compiler a.cu")
    assert (allowed.skip, len(allowed.warnings)) == (None, 1)


def test_an_old_clang_needs_an_image(job):
    assert "Use clang 14" in job("cuda=12.1 clang=12").skip
    assert job(f"{CUDA}11.5.2-devel-ubuntu20.04 clang=12").skip is None


def test_a_template_that_installs_clang_gets_none_from_conda_forge(job, tmp_path):
    (tmp_path / "own.j2").write_text("FROM debian\nRUN apt-get install clang-{{ clang }}\n")
    assert job("clang=14", environment={"template": "own.j2"}).recipe.toolchain is None


@pytest.mark.parametrize(
    ("cell", "skip"),
    [
        ("cuda=13.0 cudnn=9.10", "cudnn 9.10 is built for no CUDA 13. Use cudnn 9.12 or cuda 12.9, or --force"),
        ("cudnn=9.10", "cudnn is built for a CUDA version, and the cell has none. Add the `cuda` axis."),
        ("jetpack=6.1 cudnn=8.9", "JetPack 6.1 comes with cudnn 9.3.0."),
    ],
)
def test_a_library_must_suit_the_toolkit(job, cell, skip):
    assert job(cell).skip.startswith(skip)


def test_a_library_is_chosen_for_the_cells_cuda_and_keeps_its_zero(job, tmp_path):
    for cell in ("cuda=12.4", "torch=2.5.1", f"{CUDA}12.4.1-cudnn-devel-ubuntu22.04"):
        assert {"cudnn=9.10", "cuda-version=12.4"} <= set(job(f"{cell} cudnn=9.10").recipe.toolchain.host_specs)
    assert job("jetpack=6.1 cudnn=9.3").recipe.toolchain is None
    (tmp_path / "m.yaml").write_text("matrix: {cuda: 12.4, cudnn: [9.10, 9.1]}\nbuild: make\n")
    assert [each.requested["cudnn"] for each in plan(load_matrix(tmp_path / "m.yaml"))] == ["9.10", "9.1"]


def test_a_library_leaves_the_drivers_folders_on_the_loaders_path(job):
    assert 'LD_LIBRARY_PATH="/opt/cudamatrix/toolchain/cudnn/lib:/usr/local/nvidia/lib64:' in (
        job("cuda=12.4 cudnn=9.10").recipe.dockerfile
    )
