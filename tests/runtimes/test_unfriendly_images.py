"""Python builds in images that have the traits of NVIDIA's: old tools, a managed Python, pins, and no `which`."""

import re
import subprocess
import uuid

import pytest

from tests.helpers import apt
from tests.helpers.index import serving, wheel
from tests.helpers.needs import require_programs
from tests.helpers.project import ROOT, Project
from tests.helpers.stand_ins import NO_WHICH, NVCC, PYPROJECT, like_ngc, torch_wheel

pytestmark = pytest.mark.torch

README_BUILD = "pip install --no-build-isolation ."
IS_INSTALLED = "cd / && python -c 'import kernels; from importlib.metadata import version; assert version(\"kernels\")'"
BUILT = ("built", None)
MANAGED_PYTHON = ["python3-pip", "python3-setuptools", "python-is-python3"]


@pytest.fixture(scope="module")
def stand_in(engine, make_debian, made_images):
    """Makes a Debian image that is named like one of nvidia/cuda."""

    def make(release, packages=(), *, system="ubuntu22.04", files=None, env=None):
        files = NO_WHICH | {"usr/local/bin/nvcc": NVCC.format("11.8")} | (files or {})
        name = f"cudamatrix-test/{uuid.uuid4().hex[:12]}/nvidia/cuda:11.8.0-devel-{system}"
        engine.api.tag(make_debian(release, packages, files=files, env=env), *name.split(":"))
        made_images.append(name)
        return name

    return make


@pytest.fixture(scope="module")
def torch_index():
    with serving(torch_wheel("2.1.2+cu118", "11.8") | torch_wheel("2.5.1+cu118", "11.8")) as url:
        yield url


@pytest.fixture
def project(tmp_path, torch_index):
    made = Project(tmp_path, "--runtime", "docker")
    made.env = {"CUDAMATRIX_TORCH_INDEX": torch_index, "CUDA_VISIBLE_DEVICES": ""}
    made.write("src/pyproject.toml", PYPROJECT)
    made.write("src/kernels/__init__.py", "")
    return made


def run(project, build=README_BUILD, check=(), **keys):
    smoke = "python tests/kernels.py"
    return project.run(source={"path": "src"}, build=build, check=[*check, IS_INSTALLED], smoke=smoke, **keys)


@pytest.mark.parametrize(("release", "system"), [(11, "ubuntu22.04"), (12, "ubuntu22.04"), (13, "ubuntu24.04")])
def test_the_readmes_matrix_installs_a_pyproject_project(project, stand_in, release, system):
    project.image = stand_in(release, system=system)
    project.write("src/setup.py", "import pkg_resources, setuptools, torch.utils.cpp_extension\nsetuptools.setup()\n")
    has_headers = (
        """test -f "$(python -c 'import sysconfig; print(sysconfig.get_config_var("INCLUDEPY"))')/Python.h\""""
    )
    result = run(project, matrix={"torch": ["2.1.2", "2.5.1"]}, check=[has_headers])
    assert result.verdicts == [BUILT, BUILT]
    assert [cell["packages"]["kernels"] for cell in result.cells] == ["1.0", "1.0"]


def test_a_pip_from_apt_builds_in_place_with_no_torch_axis(project, stand_in):
    """Debian 11 has pip 20.3 and setuptools 52. Its importlib_metadata is too old for a newer setuptools."""
    project.image = stand_in(11)
    packages = ["python3-pip", "python3-importlib-metadata"]
    result = run(project, environment={"apt": packages}, check=["test -d kernels.egg-info"])
    assert result.verdicts == [BUILT]


def test_a_managed_python_takes_a_steps_packages(project, stand_in):
    project.image = stand_in(13, MANAGED_PYTHON, system="ubuntu24.04")
    assert run(project).verdicts == [BUILT]


def test_a_step_can_replace_one_of_debians_packages_or_there_is_no_verdict(project, stand_in):
    project.image = stand_in(13, MANAGED_PYTHON, system="ubuntu24.04")
    keys = {"matrix": {"pip": ["none", "six"]}, "environment": {"pip": ["{{ pip if pip != 'none' }}"]}}
    result = run(project, ["pip install packaging==24.2", README_BUILD], **keys)
    assert result.verdicts == [("error", "build"), BUILT]
    assert "environment.pip" in result.cells[0]["diagnosis"]["hint"]


def test_the_torch_axis_replaces_a_pinned_torch_and_what_was_compiled_against_it(project, stand_in):
    files, env = like_ngc(13)
    python_2 = {"usr/local/bin/python": "#!/bin/sh\nexit 2\n"}
    packages = MANAGED_PYTHON
    project.image = stand_in(13, packages, system="ubuntu24.04", files=files | python_2, env=env)
    project.write("src/pyproject.toml", PYPROJECT + 'dependencies = ["torch"]\n')
    check = ["images-own-pytest", "python -c 'import torch.utils.cpp_extension'"]
    result = run(project, matrix={"torch": "2.5.1"}, check=check)
    assert result.verdicts == [BUILT]
    assert result.cell["versions"]["torch"] == "2.5.1+cu118"
    assert {"bystander", "torchvision"} & result.cell["packages"].keys() == {"bystander"}


def test_another_partys_stale_source_does_not_stop_apt(project, stand_in, tmp_path):
    require_programs("gpg", "dpkg-deb")
    with apt.signing_key() as key:
        apt.publish(tmp_path / "site/tools", key, [("unsigned", "1", [], {})])
    with apt.serving_folder(tmp_path / "site") as url:
        project.image = stand_in(12, files={"etc/apt/sources.list.d/tools.list": f"deb {url}/tools /\n"})
        result = project.run(matrix={"name": ["make", "unsigned"]}, environment={"apt": ["{{ name }}"]}, build="true")
    assert result.verdicts == [("pass", None), ("error", "environment")]
    assert f"without the source {url}/tools" in result.log(1)


def test_a_jetsons_torch_gets_the_library_that_it_lacks(project, stand_in, tmp_path):
    """The script runs on this machine's CPU, with a torch that links to a library of that name."""
    require_programs("cc")
    project.write("empty.c", "")
    link = "cc -shared empty.c -o cudss.so -Wl,-soname,libcudss.so.0"
    link += " && cc -shared empty.c -o torch.so -Wl,--no-as-needed,-rpath,'$ORIGIN' cudss.so"
    subprocess.run(link, shell=True, cwd=tmp_path, check=True)
    loads = "import ctypes\nctypes.CDLL(__path__[0] + '/lib/libtorch_cuda.so')\n"
    torch = {"torch/__init__.py": loads, "torch/lib/libtorch_cuda.so": (tmp_path / "torch.so").read_bytes()}
    cudss = {"nvidia/cu12/lib/libcudss.so.0": (tmp_path / "cudss.so").read_bytes()}
    project.image = stand_in(13, MANAGED_PYTHON, system="ubuntu24.04")
    project.write(
        "t.j2", "FROM {{ image }}\nRUN pip install torch\nRUN sh /opt/cudamatrix/python.sh jetson-libraries 12\n"
    )
    with serving(wheel("torch", "2.8.0", torch) | wheel("nvidia_cudss_cu12", "0.7.1", cudss)) as url:
        project.env["PIP_INDEX_URL"] = url
        result = project.run(environment={"template": "t.j2"}, build="python -c 'import torch'")
    assert result.verdicts == [("pass", None)]


def test_real_torch_builds_a_cuda_extension_on_debian_11(project, make_debian):
    project.image = make_debian(11, files=NO_WHICH)
    for name in ("saxpy.cu", "setup.py"):
        text = (ROOT / "matrices/torch-header" / name).read_text()
        project.write(f"src/{name}", re.sub(r" *(name|version|py_modules)=.*\n", "", text))
    project.write("src/chosen_header.h", "#include <ATen/ATen.h>\n")
    loads = "import importlib.util as u, torch; torch.ops.load_library(u.find_spec('saxpy').origin)"
    result = run(project, matrix={"cuda": "12.4", "torch": "2.5.1"}, check=[f'(cd / && python -c "{loads}")'])
    assert result.verdicts == [BUILT]
    assert result.cell["device_code"]["kernels"] >= 1
