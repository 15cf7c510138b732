"""A torch extension and the ready-made smoke tests on a real GPU, with the torch that the host or image has."""

import shutil
from importlib.metadata import PackageNotFoundError, version

import pytest

from tests.helpers.project import ROOT

pytestmark = pytest.mark.gpu


def test_a_torch_extension_passes_its_smoke_test(gpu_project):
    try:
        torch = version("torch").partition("+")[0]
    except PackageNotFoundError:
        pytest.skip("needs torch on the host")
    shutil.copytree(ROOT / "matrices/torch-header", gpu_project.folder / "src")
    result = gpu_project.run(
        source={"path": "src"},
        matrix={"torch": torch},
        build=["echo '#include <ATen/ATen.h>' > chosen_header.h", "python3 setup.py build_ext --inplace"],
        smoke=["python3 smoke.py", "cudamatrix-smoke cuda torch"],
    )
    print(result.log(), result.cell["versions"])
    assert result.verdicts == [("pass", None)]
    assert (result.cell["kernels"]["own"], result.cell["device_code"]["kernels"]) == (1, 1)
    assert {"cuda", "nvcc", "gcc", "python", "torch", "torch_cuda", "driver"} <= set(result.cell["versions"])


def test_a_ready_made_smoke_test_fails_when_its_kernel_cannot_run(gpu_project):
    elsewhere = 'if [ "$CUDAARCHS" = 120 ]; then CUDAARCHS=75-real; else CUDAARCHS=120-real; fi'
    result = gpu_project.run(build="true", smoke=[elsewhere, "cudamatrix-smoke cuda"])
    assert (result.verdicts, result.cell["diagnosis"]["category"]) == ([("fail", "smoke")], "unsupported-arch")


def test_the_apex_smoke_test_compares_numbers(gpu_project):
    """A module with the signature of apex's kernel stands in for it."""
    pytest.importorskip("torch")
    gpu_project.write(
        "fused_layer_norm_cuda.py",
        """
        import os, torch
        def forward(x, shape, epsilon):
            return [torch.nn.functional.layer_norm(x, shape, eps=epsilon) + float(os.environ["MATRIX_OFF"])]
        """,
    )
    result = gpu_project.run(
        files=["fused_layer_norm_cuda.py"],
        matrix={"off": ["0", "0.5"]},
        build="true",
        smoke='PYTHONPATH="$PWD" cudamatrix-smoke apex',
    )
    assert result.verdicts == [("pass", None), ("fail", "smoke")]
    assert "layer norm" in result.cells[1]["diagnosis"]["line"]
