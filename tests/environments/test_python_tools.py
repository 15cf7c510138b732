"""Which pip and setuptools a cell gets, and what happens where they, or its torch, cannot do the job."""

import re
import shlex
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from orchestrator.environments.dockerfile import instructions
from orchestrator.environments.installs import SETUPTOOLS
from orchestrator.environments.scripts import shipped_scripts
from tests.helpers.index import serving, wheel
from tests.helpers.stand_ins import PYPROJECT

UBUNTU = "nvidia/cuda:11.8.0-devel-ubuntu22.04"
SCRIPT = "sh /opt/cudamatrix/python.sh"


@pytest.fixture
def commands(jobs):
    def read(axes, environment="{}"):
        (job,) = jobs(f"matrix: {{{axes}}}\nenvironment: {environment}")
        return [each.value for each in instructions(job.recipe.dockerfile) if each.keyword == "RUN"]

    return read


@pytest.mark.parametrize(("torch", "allowed"), [("2.1.2", ["69.5", "79.0"]), ("2.5.1", ["69.5", "70.3", "79.0"])])
def test_setuptools_is_upgraded_as_far_as_torch_and_old_projects_allow(commands, torch, allowed):
    upgrade = re.search(r"--upgrade (\S+)", "\n".join(commands(f"image: '{UBUNTU}', torch: {torch}")))
    limits = Requirement(shlex.split(upgrade[1])[0]).specifier
    assert list(limits.filter(["69.5", "70.3", "79.0", "80.9", "82.0"])) == allowed


@pytest.mark.parametrize(("setuptools", "is_upgraded"), [("81.0.0", False), ("68.2.2", True)])
def test_a_python_that_has_the_torch_keeps_a_recent_setuptools(commands, tmp_path, setuptools, is_upgraded):
    """So that a host with no index can run the cell. The modules here stand in front of the real ones."""
    modules = {"torch": "", "setuptools": f"__version__ = '{setuptools}'", "pip": "import sys; print(sys.argv)"}
    for name, text in modules.items():
        (tmp_path / f"{name}.py").write_text(text)
    install = next(each for each in commands("torch: 2.5.1") if "torch==" in each)
    script = f'python() {{ {shlex.quote(sys.executable)} "$@"; }}; {install}'
    said = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, text=True)
    assert ("--upgrade" in said, "torch==2.5.1" in said) == (is_upgraded, True)


def test_the_script_chooses_the_same_setuptools():
    assert f"--upgrade '{SETUPTOOLS}'" in shipped_scripts()["cudamatrix-python.sh"].read_text()


@pytest.mark.parametrize(
    ("axes", "environment", "call"),
    [
        (f"image: '{UBUNTU}'", "{apt: [python3-pip]}", "install"),
        (f"image: '{UBUNTU}'", "{apt: [python-pip, python3-pip]}", None),
        (f"image: '{UBUNTU}'", "{apt: [make]}", None),
        ("jetpack: 4.6.1, torch: '1.10'", "{}", "install"),  # its torch is the image's, and its `python` is 2.7
        ("image: 'nvidia/cuda:11.8.0-devel-rockylinux8', torch: 2.1.2", "{}", "which"),
        ("torch: 2.5.1", "{}", None),
    ],
)
def test_an_image_is_prepared_only_where_the_cell_uses_python(commands, axes, environment, call):
    calls = [each.split()[2] for each in commands(axes, environment) if each.startswith(SCRIPT)]
    assert calls[:1] == ([call] if call else [])


@pytest.mark.parametrize(("jetpack", "cuda", "numpy"), [("6.2", "12", "'numpy<2,!=1.19.5'"), ("7.0", "13", " numpy ")])
def test_a_jetsons_wheel_gets_its_libraries_and_its_numpy(commands, jetpack, cuda, numpy):
    *_, system, _, torch, libraries, check = commands(f"jetpack: '{jetpack}', torch: 2.9.1")
    assert "libopenblas-dev" in system
    assert numpy in torch
    assert (libraries, check) == (f"{SCRIPT} jetson-libraries {cuda}", "python -c 'import torch'")


def test_a_package_that_an_old_setuptools_left_nameless_is_no_verdict(local):
    local.write("src/pyproject.toml", PYPROJECT)
    local.write("src/kernels/__init__.py", "")
    result = local.run(
        source={"path": "src"},
        environment={"pip": ["setuptools==59.6.0", "wheel"]},
        build="pip install --no-build-isolation .",
    )
    assert result.verdicts == [("error", "build")]
    assert "UNKNOWN" in result.cell["diagnosis"]["line"]


def test_a_license_that_an_old_setuptools_cannot_read_is_no_verdict(local):
    local.write("src/pyproject.toml", '[project]\nname = "kernels"\nversion = "1"\nlicense = "MIT"\n')
    result = local.run(
        source={"path": "src"},
        environment={"pip": ["setuptools==68.2.2", "wheel"]},
        build="pip install --no-build-isolation .",
    )
    assert result.verdicts == [("error", "build")]
    assert "setuptools>=77" in result.cell["diagnosis"]["hint"]


@pytest.mark.torch
def test_a_torch_that_cannot_be_imported_is_no_verdict(local):
    broken = {"torch/__init__.py": "import ctypes\nctypes.CDLL('libabsent.so.0')\n"}
    with serving(wheel("torch", "2.5.1+cpu", broken)) as url:
        local.env["CUDAMATRIX_TORCH_INDEX"] = url
        result = local.run(matrix={"torch": "2.5.1+cpu", "python": "3.11"}, build="python -c 'import torch'")
    assert result.verdicts == [("error", "environment")]
    assert "libabsent.so.0" in result.cell["diagnosis"]["line"]
