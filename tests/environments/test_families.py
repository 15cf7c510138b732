"""What the shipped templates render for each family of images, and what their repairs do to a copy of /etc."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from orchestrator.environments.dockerfile import instructions
from orchestrator.environments.scripts import shipped_scripts
from tests.helpers.needs import require

UBUNTU = [
    "9.0-cudnn7-devel-ubuntu16.04",
    "10.2-devel-ubuntu18.04",
    "11.8.0-devel-ubuntu20.04",
    "12.4.1-cudnn-devel-ubuntu22.04",
    "13.0.1-devel-ubuntu24.04",
]
RED_HAT = ["8.0-devel-centos7", "11.8.0-devel-rockylinux8", "12.8.1-devel-ubi9"]
EVERYTHING = {"apt": ["libdeb-dev"], "yum": ["rpm-devel"], "pip": ["numpy <2"]}
MIRROR = "http://127.0.0.1/mirror"
CENTOS = "[base]\nmirrorlist=http://mirrorlist.centos.org/?repo=os\n#baseurl=http://mirror.centos.org/centos/7/os/\n"
VAULTED = f"[base]\n#mirrorlist=http://mirrorlist.centos.org/?repo=os\nbaseurl={MIRROR}/centos/7/os/\n"


@pytest.fixture
def render(jobs):
    def dockerfile(environment=None, **axes):
        (job,) = jobs(f"matrix: {json.dumps(axes)}\nenvironment: {json.dumps(environment or {})}")
        assert not job.skip
        for command in commands(job.recipe.dockerfile):
            for shell in (shutil.which("dash") or "sh", "bash"):
                subprocess.run([shell, "-n", "-c", command], check=True)
        return job.recipe.dockerfile

    return dockerfile


@pytest.fixture
def rehearse(tmp_path):
    """Runs a Dockerfile's last command on files in a folder, with a script in place of the package manager."""
    require(sys.platform == "linux", "the templates use GNU sed")

    def run(dockerfile, files, program, script):
        for name, text in {**files, f"bin/{program}": f"#!/bin/sh\n{script}\n"}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        for path in (tmp_path / "bin").iterdir():
            path.chmod(0o755)
        command = commands(dockerfile)[-1]
        (tmp_path / "opt/cudamatrix").mkdir(parents=True, exist_ok=True)
        for source, target in (each.paths for each in instructions(dockerfile) if each.keyword == "COPY"):
            (tmp_path / target.lstrip("/")).write_text(relative(shipped_scripts()[source].read_text()))
        env = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "CUDAMATRIX_CENTOS_VAULT": MIRROR}
        env["CUDAMATRIX_OLD_UBUNTU"] = MIRROR
        return subprocess.run(["sh", "-c", relative(command)], cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def relative(script):
    return re.sub("/etc/|/var/|/usr/lib/|/opt/", r".\g<0>", script)


def commands(dockerfile):
    return [each.value for each in instructions(dockerfile) if each.keyword == "RUN"]


@pytest.mark.parametrize("image", [*(f"nvidia/cuda:{tag}" for tag in UBUNTU + RED_HAT), "debian:12"])
def test_a_bare_image_is_from_alone(render, image):
    assert render(image=image) == f"FROM {image}\n"


@pytest.mark.parametrize("tag", UBUNTU)
def test_ubuntu_installs_with_apt(render, tag):
    text = render(EVERYTHING, image=f"nvidia/cuda:{tag}")
    assert text.startswith(f"FROM nvidia/cuda:{tag}\nUSER root\n")
    system, python, pip = commands(text)
    assert "packages.sh apt libdeb-dev" in system
    assert "python.sh install" in python
    assert pip.endswith("'numpy <2'")
    assert "yum" not in text


@pytest.mark.parametrize("tag", RED_HAT)
def test_centos_rocky_and_ubi_install_with_yum(render, tag):
    text = render(EVERYTHING, image=f"nvidia/cuda:{tag}")
    system, python, _ = commands(text)
    assert "yum rpm-devel" in system
    assert "python.sh install" in python
    assert "apt" not in text


def test_an_image_of_no_known_family_can_use_either(render):
    system = commands(render(EVERYTHING, image="mine:1"))[0]
    assert "packages.sh apt libdeb-dev" in system
    assert "yum rpm-devel" in system


@pytest.mark.parametrize(
    ("tag", "tensorrt", "place"),
    [
        ("10.2-devel-ubuntu18.04", "7.0", "apt 7.0 10.2"),
        ("11.8.0-devel-ubuntu20.04", "8.6", "apt 8.6 11.8"),
        ("12.8.1-devel-ubi9", "10.8", "archive 10.8.0.43 12.8"),
        ("12.9.1-devel-rockylinux8", "11.0", "archive 11.0.0.114 12.9"),
    ],
)
def test_tensorrt_comes_from_where_the_family_has_it(render, tag, tensorrt, place):
    (command,) = commands(render(image=f"nvidia/cuda:{tag}", tensorrt=tensorrt))
    assert place in command


@pytest.mark.parametrize(
    ("cpu", "cuda", "tensorrt", "path"),
    [
        ("x86_64", "12.2", "9.3", "9.3.0/tensorrt-9.3.0.1.linux.x86_64-gnu.cuda-12.2.tar.gz"),
        ("aarch64", "12.4", "9.2", "9.2.0/tensorrt-9.2.0.5.Ubuntu-22.04.aarch64-gnu.cuda-12.2.tar.gz"),
        ("aarch64", "12.6", "10.3", "10.3.0/tars/TensorRT-10.3.0.26.Ubuntu-22.04.aarch64-gnu.cuda-12.5.tar.gz"),
        ("aarch64", "12.6", "10.5", "10.5.0/tars/TensorRT-10.5.0.18.Ubuntu-24.04.aarch64-gnu.cuda-12.6.tar.gz"),
        ("aarch64", "13.2", "10.16", "10.16.1/tars/TensorRT-10.16.1.11.Linux.aarch64-gnu.cuda-13.2.tar.gz"),
        ("x86_64", "12.9", "10.16.1", "10.16.1/tars/TensorRT-10.16.1.11.Linux.x86_64-gnu.cuda-12.9.tar.gz"),
        ("x86_64", "12.9", "11.3", "11.3.0/tars/TensorRT-Enterprise-11.3.0.99-Linux-x86_64-cuda-12.9-Release"),
        ("aarch64", "13.3", "11.2", "11.2.1/tars/TensorRT-Enterprise-11.2.1.2-Linux-aarch64-cuda-13.3-Release"),
    ],
)
def test_tensorrts_archive_has_the_name_of_its_release_and_cpu(render, rehearse, tmp_path, cpu, cuda, tensorrt, path):
    programs = {"bin/uname": f"#!/bin/sh\necho {cpu}", "bin/zstd": ""}
    ended = rehearse(render(cuda=cuda, tensorrt=tensorrt), programs, "curl", 'echo "$@"; exit 22')
    assert f"/machine-learning/tensorrt/{path}" in ended.stdout


def test_tensorrt_9_is_an_archive_even_on_ubuntu(jobs):
    images = [f"nvidia/cuda:12.2.2-{kind}-ubuntu22.04" for kind in ("devel", "cudnn8-devel")]
    planned = jobs(f"matrix: {{image: {images}, tensorrt: 9.3}}")
    assert {job.recipe.stack.tensorrt.description for job in planned} == {"9.3.0.1 for CUDA 12.2 from NVIDIA's archive"}
    assert [(job.skip, "cuDNN 8" in str(job.warnings)) for job in planned] == [(None, True), (None, False)]


def test_tensorrt_7_0_is_tried_on_cuda_9(render):
    assert "tensorrt.sh apt 7.0 9.0" in render(image="nvidia/cuda:9.0-devel-ubuntu16.04", tensorrt="7.0")


def test_jetpack_7_looks_in_the_jetsons_repository(render):
    assert "tensorrt.sh apt 10.16.2 13.2 39.2\n" in render(jetpack="7.2")


@pytest.mark.parametrize(
    ("jetpack", "image", "mounts", "installs_tensorrt"),
    [
        ("4.6.1", "l4t-base:r32.7.1", True, False),
        ("5.1.2", "l4t-jetpack:r35.4.1", False, False),
        ("6.2", "l4t-jetpack:r36.4.0", False, False),
        ("7.0", "cuda:13.0.1-devel-ubuntu24.04", False, True),
    ],
)
def test_a_jetpack_has_its_image(render, jetpack, image, mounts, installs_tensorrt):
    for environment in (None, EVERYTHING):
        text = render(environment, jetpack=jetpack)
        assert text.startswith(f"FROM nvcr.io/nvidia/{image}\n")
        assert ('\nENV NVIDIA_REQUIRE_JETPACK="csv-mounts=all"' in text) == ("build-essential" in text) == mounts
        assert ("tensorrt.sh apt" in text) == installs_tensorrt
        assert "yum" not in text


def test_jetpack_3_takes_the_users_image(render, jobs):
    assert render(jetpack="3.3", image="mine:tx2") == "FROM mine:tx2\n"
    text = render(EVERYTHING, jetpack="3.3", image="mine:tx2")
    assert ("apt libdeb-dev" in text, "yum" in text, "csv-mounts" in text) == (True, False, False)
    (job,) = jobs("matrix: {jetpack: '3.3'}")
    assert "your own `image`" in str(job.skip)


def test_yum_gets_the_vault_and_the_new_key_and_a_release_package_first(render, rehearse, tmp_path):
    text = render({"yum": ["devtoolset-7", "centos-release-scl"]}, image="nvidia/cuda:8.0-devel-centos7")
    cuda = f"[cuda]\nbaseurl={MIRROR}/cuda/repos/rhel7/x86_64/\ngpgkey=file:///old"
    files = {"CentOS-Base.repo": CENTOS, "cuda.repo": f"{cuda}\n", "epel.repo": "mirrorlist=kept\n"}
    yum = """
        ! grep ^mirrorlist= etc/yum.repos.d/CentOS-* && grep -q D42D0685 etc/yum.repos.d/cuda.repo || exit 1
        case "$*" in
          *devtoolset*) test -f etc/yum.repos.d/CentOS-SCLo.repo;;
          *release*) cp scl etc/yum.repos.d/CentOS-SCLo.repo;;
        esac
    """
    given = {f"etc/yum.repos.d/{name}": content for name, content in files.items()}
    for before in (given | {"scl": CENTOS.replace("#base", "# base")}, {}):  # a second time changes nothing
        assert rehearse(text, before, "yum", yum).returncode == 0
        assert {path.name: path.read_text() for path in (tmp_path / "etc/yum.repos.d").iterdir()} == files | {
            "CentOS-Base.repo": VAULTED,
            "CentOS-SCLo.repo": VAULTED,
            "cuda.repo": f"{cuda} {MIRROR}/cuda/repos/rhel7/x86_64/D42D0685.pub\n",
        }


@pytest.mark.parametrize("code", [0, 1])
def test_yum_decides_the_outcome_where_there_is_nothing_to_mend(render, rehearse, code):
    text = render({"yum": ["make"]}, image="nvidia/cuda:12.8.1-devel-ubi9")
    assert rehearse(text, {}, "yum", f'test "$1" = clean || exit {code}').returncode == code


@pytest.mark.parametrize(
    ("complaint", "moved"),
    [("404  Not Found", True), ("File has unexpected size (14042 != 14043).", False)],
)
def test_ubuntus_sources_move_only_when_the_release_is_gone(render, rehearse, tmp_path, complaint, moved):
    text = render({"apt": ["make"]}, image="nvidia/cuda:9.0-devel-ubuntu17.04")
    said = f"E: Failed to fetch http://archive.ubuntu.com/ubuntu/dists/zesty/Packages  {complaint}"
    apt = f"grep -q ubuntu.com etc/apt/sources.list || exit 0; echo '{said}'; exit 100"
    ended = rehearse(text, {"etc/apt/sources.list": "deb http://archive.ubuntu.com/ubuntu/ zesty\n"}, "apt-get", apt)
    assert (ended.returncode == 0, said not in ended.stdout) == (moved, moved)
    assert ((tmp_path / "etc/apt/sources.list").read_text() == f"deb {MIRROR}/ubuntu/ zesty\n") == moved
