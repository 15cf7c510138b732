"""`init` on source releases from PyPI, and `run` on its drafts with no edit."""

import tarfile

import pytest

from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.torch import newest_row
from orchestrator.runtimes.host_settings import read_settings
from orchestrator.sources.pypi.source import ReleaseSource
from orchestrator.support.activity import Activity
from tests.helpers.project import Project
from tests.scaffold.projects import CMAKE, KERNEL, drafted, write

pytestmark = pytest.mark.slow


def unpack(name, version, folder):
    with tarfile.open(ReleaseSource(name, [], read_settings()).snapshot(version, Activity()).archive) as archive:
        files = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def run_draft(project, *flags):
    assert project.command("init").code == 0
    return project.command("run", "cudamatrix.yaml", "--json", *project.flags, *flags)


@pytest.mark.parametrize(
    ("name", "version", "variables", "check"),
    [
        ("torchsort", "0.1.10", None, 'python -c "import torch, torchsort.isotonic_cuda"'),
        ("pycudwt", "1.0.2", None, 'python -c "import pycudwt"'),
        (
            "torch-linear-assignment",
            "0.1.0",
            {"TLA_BUILD_LEGACY_CUDA": "1", "FORCE_CUDA": "1"},
            'python -c "import torch, torch_linear_assignment._backend"',
        ),
        ("torch-scatter", "2.1.2", {"FORCE_ONLY_CUDA": "1"}, "cudamatrix-load dist/*.whl"),
        (
            "causal-conv1d",
            "1.5.2",
            {"CAUSAL_CONV1D_FORCE_BUILD": "TRUE"},
            'python -c "import torch, causal_conv1d_cuda"',
        ),
    ],
)
def test_the_draft_of_a_release(tmp_path, name, version, variables, check):
    matrix = drafted(unpack(name, version, tmp_path), {})
    assert (matrix.get("environment", {}).get("env"), matrix["check"]) == (variables, [check])


@pytest.mark.torch
@pytest.mark.parametrize(
    ("name", "version", "runtime"), [("pycudwt", "1.0.2", "local"), ("torchsort", "0.1.10", "docker")]
)
def test_a_release_builds_as_drafted_on_the_newest_stack(engine, tmp_path, name, version, runtime):
    project = Project(unpack(name, version, tmp_path), "--runtime", runtime)
    cell = run_draft(project, "--only", f"cuda={newest_row(load_catalog()).default}").cell
    assert (cell["status"], cell["device_code"]["kernels"] > 0) == ("pass", True)


@pytest.mark.torch
def test_a_drafted_cmake_matrix_builds_the_kernels_that_an_option_hides(local):
    text = 'option(WITH_CUDA "" OFF)\nif(WITH_CUDA)\nenable_language(CUDA)\nadd_library(twice twice.cu)\nendif()\n'
    workflow = "jobs: {a: {strategy: {matrix: {cuda: [12.4]}}}}"
    write(local.folder, {"CMakeLists.txt": CMAKE + text, "twice.cu": KERNEL, ".github/workflows/a.yml": workflow})
    cell = run_draft(local, "--only", "cuda=12.4").cell
    assert (cell["status"], cell["device_code"]["kernels"]) == ("pass", 1)


@pytest.mark.torch
def test_a_drafted_check_loads_the_module_and_adds_nothing_to_the_toolkit(local):
    text = "find_package(CUDA REQUIRED)\nfind_package(Python3 COMPONENTS Development)\n"
    text += "include_directories(${Python3_INCLUDE_DIRS})\ncuda_add_library(twice SHARED twice.cu)\n"
    text += 'set_target_properties(twice PROPERTIES PREFIX "")\n'
    module = '#include <Python.h>\nstatic PyModuleDef module = {PyModuleDef_HEAD_INIT, "twice"};\n'
    module += "PyMODINIT_FUNC PyInit_twice() { return PyModule_Create(&module); }\n"
    workflow = "jobs: {a: {strategy: {matrix: {cuda: [12.4]}}}}"
    files = {"CMakeLists.txt": CMAKE.replace("3.18", "3.4") + text, "twice.cu": module + KERNEL}
    write(local.folder, files | {".github/workflows/a.yml": workflow})
    result = run_draft(local, "--only", "cuda=12.4")
    assert (result.cell["status"], result.cell["added_libraries"]) == ("pass", [])
    assert "loaded twice.so" in result.log()


def test_a_draft_that_compiles_no_kernel_is_no_pass(local):
    workflow = "jobs: {a: {strategy: {matrix: {cuda: [12.4]}}}}"
    makefile = "a:\n\techo done\nifdef FAST\n\tnvcc -x cu -c twice.cpp\nendif\n"
    write(local.folder, {"Makefile": makefile, "twice.cpp": KERNEL, ".github/workflows/a.yml": workflow})
    cell = run_draft(local, "--only", "cuda=12.4").cell
    assert (cell["status"], cell["diagnosis"]["line"]) == ("error", "The steps compiled no CUDA.")
