"""Lists of targets, and which GPU gets which target."""

import pytest

from orchestrator.axes.registry import as_version, meaning
from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.target_list import TargetList
from orchestrator.errors import InputError
from orchestrator.execution.gpus import choose_gpus
from orchestrator.runtimes.gpus import GpuSurvey, read_survey

CATALOG = load_catalog()


def cuda(version):
    return f"image=nvidia/cuda:{version}-devel-ubuntu20.04"


def choose(job, sm, driver="580.65.06", **options):
    return choose_gpus(CATALOG, job, read_survey(f"0, GPU-a, {driver}, Some GPU, {sm}", ""), **options)


@pytest.mark.parametrize(
    ("typed", "for_torch", "for_cmake"),
    [
        ("9.0", "9.0", "90"),
        ("compute_90a", "9.0a", "90a"),
        ("8.0;9.0+PTX", "8.0;9.0+PTX", "80-real;90"),
        ("80-real;90", "8.0;9.0+PTX", "80-real;90"),
        ("90+ptx; 80;", "8.0;9.0+PTX", "80-real;90"),
        ("8.0 8.6", "8.0;8.6", "80-real;86-real"),
        ("7.5,8.0", "7.5;8.0", "75-real;80-real"),
        ("80;86", "8.0+PTX;8.6+PTX", "80;86"),
        ("sm_80 compute_90", "8.0;9.0+PTX", "80-real;90-virtual"),
        ("90-real", "9.0", "90-real"),
        ("90-virtual", "9.0+PTX", "90-virtual"),
        ("90-real;90-virtual", "9.0+PTX", "90"),
        ("12.0a+PTX 9.0a 10.0f", "9.0a;10.0f;12.0a+PTX", "90a-real;100f-real;120a"),
    ],
)
def test_a_list_is_translated_for_torch_and_for_cmake(typed, for_torch, for_cmake):
    targets = TargetList.parse(typed)
    assert targets.variables == {"TORCH_CUDA_ARCH_LIST": for_torch, "CUDAARCHS": for_cmake}
    assert TargetList.parse(str(targets)) == targets


def test_values_are_one_cell_only_if_they_ask_for_the_same_code():
    assert meaning("sm", "8.0;9.0+PTX") == meaning("sm", "90;80-real")
    assert len({meaning("sm", value) for value in ("90", "90-real", "90-virtual", "9.0+PTX")}) == 4
    assert as_version("sm", "90a-real") == as_version("sm", "9.0a")


@pytest.mark.parametrize("typed", ["8.0;Ampere", "all-major", "native", ";", "90-real+PTX", "+PTX", ">=8.0", "latest"])
def test_anything_else_is_refused_with_its_place(job, typed):
    with pytest.raises(InputError, match=r"m.yaml:\d+: sm .* Write it like"):
        job(f"sm={typed}")


def test_the_environment_cannot_drop_a_target_of_the_list(job):
    assert job("sm=8.0;9.0", environment={"env": {"CUDAARCHS": "80;90"}}).variables["CUDAARCHS"] == "80;90"
    with pytest.raises(InputError, match="would not be built for"):
        job("sm=8.0;9.0", environment={"env": {"CUDAARCHS": "80"}})


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("cuda=12.4 sm=8.0;12.0", "cannot compile for sm 12.0: it came with CUDA 12.8. Use cuda 12.8, or"),
        ("cuda=13.0 sm=70-virtual;90", "cannot compile for sm 7.0"),
        ("cuda=12.8 sm=9.0;10.0f", "cannot compile for sm 10.0f"),
    ],
)
def test_one_impossible_target_skips_the_cell(job, words, said):
    assert said in job(words).skip


def test_a_target_that_torch_does_not_know_is_a_doubt(job):
    doubtful = job("cuda=12.8 torch=2.5.1 sm=9.0a;12.0")
    assert not doubtful.skip
    assert [warning[:33] for warning in doubtful.warnings if "know" in warning] == ["torch 2.5.1 does not know sm 12.0"]
    for words in ("cuda=12.8 torch=2.7.1 sm=12.0", "cuda=13.0 torch=2.99.0 sm=12.0f"):
        assert not any("does not know" in warning for warning in job(words).warnings)


@pytest.mark.parametrize(
    ("sm", "suited", "unsuited"),
    [
        ("8.0", "8.0 8.6 8.9", "7.5 8.7 9.0"),
        ("8.7", "8.7", "8.6 8.9"),
        ("7.0", "7.5", "7.2"),
        ("7.5;9.0", "7.5 9.0", "8.0 10.0"),
        ("7.5;8.6+PTX", "7.5 8.7 8.9 9.0 12.1", "7.0 8.0"),
        ("90-virtual", "9.0 10.0 12.0", "8.9"),
        ("9.0a+PTX", "9.0", "10.0"),
        ("10.0a", "10.0", "10.3"),
        ("10.0f+PTX", "10.0 10.3", "10.1 12.0"),
    ],
)
def test_a_gpu_suits_if_any_target_runs_on_it(job, sm, suited, unsuited):
    cell = job(f"cuda=12.9 sm={sm}")
    assert [gpu for gpu in f"{suited} {unsuited}".split() if choose(cell, gpu).gpus] == suited.split()


def test_ptx_reaches_a_gpu_that_is_newer_than_its_toolkit_but_torchs_kernels_do_not(job):
    assert choose(job("cuda=12.4 sm=9.0+PTX"), "12.0").gpus
    assert not choose(job("cuda=12.4 torch=2.5.1 sm=9.0+PTX"), "12.0").gpus


def test_ptx_needs_the_driver_of_its_own_toolkit(job):
    cell = job("cuda=12.4 sm=8.0+PTX")
    assert choose(cell, "8.6", "535.183.01").gpus
    assert "too old for the PTX of CUDA 12.4, which needs 550" in choose(cell, "9.0", "535.183.01").reason
    assert choose(cell, "9.0", "535.183.01", force=True).gpus
    assert choose(cell, "9.0", "550.54.14").gpus


@pytest.mark.parametrize(
    ("toolkit", "gpu", "target"), [("11.7.1", "8.9", "8.6"), ("9.2", "7.5", "7.0"), ("12.8.1", "10.3", "10.0")]
)
def test_a_desktop_gpu_never_gets_a_jetsons_target(job, toolkit, gpu, target):
    assert str(choose(job(cuda(toolkit)), gpu).sm) == target


def test_a_jetson_never_gets_a_desktop_target(job):
    assert str(choose(job(cuda("11.4.3")), "8.7").sm) == "8.7"
    assert not choose(job(cuda("11.3.1")), "8.7").gpus


@pytest.mark.parametrize(
    ("words", "gpu", "target", "runs"),
    [
        (f"{cuda('11.8.0')} torch=1.13.1", "8.9", "8.6", True),
        (f"{cuda('11.8.0')} torch=1.13.1", "9.0", "7.5", False),
        ("cuda=12.8 torch=2.5.1", "12.0", "7.5", False),
        ("cuda=12.8 torch=2.7.1", "12.0", "12.0", True),
        ("cuda=13.0 torch=2.9.1", "8.8", "7.5", False),
    ],
)
def test_the_target_is_one_that_torch_accepts(job, words, gpu, target, runs):
    choice = choose(job(words), gpu)
    assert (str(choice.sm), bool(choice.gpus)) == (target, runs)


def test_a_jetpack_keeps_its_target_with_nvidias_torch(job):
    assert str(choose_gpus(CATALOG, job("jetpack=5.1.1 torch=2.0"), GpuSurvey()).sm) == "8.7"
