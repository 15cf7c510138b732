"""The shipped templates on the real engine, with Debian in place of NVIDIA's images and loopback for its servers."""

import json
import platform
import shutil
import subprocess
import uuid

import pytest

from orchestrator.environments.scripts import shipped_scripts
from tests.helpers.apt import publish, serving_folder, signing_key
from tests.helpers.index import serving, wheel
from tests.helpers.needs import require
from tests.helpers.project import Project

PASSWORD = "pa55w0rd-of-the-mirror"
UBUNTU = "12.8.1-devel-ubuntu22.04"
REPOSITORY = f"cuda/repos/debian12/{platform.machine().replace('aarch64', 'sbsa')}"
BUILDS = {"10.1.0.27": ["11.8", "12.4", "12.9"], "10.10.0.31": ["12.4", "12.9"], "10.11.0.33": ["12.9", "13.0"]}
PACKAGES = {
    "libnvinfer10": [],
    "libnvinfer-headers-dev": [],
    "libnvinfer-dev": ["libnvinfer10", "libnvinfer-headers-dev"],
    "libnvinfer-plugin10": ["libnvinfer10"],
    "libnvinfer-plugin-dev": ["libnvinfer-plugin10", "libnvinfer-dev"],
    "libnvonnxparsers10": ["libnvinfer10"],
    "libnvonnxparsers-dev": ["libnvonnxparsers10", "libnvinfer-dev"],
}
# The version probe needs only a preprocessor, and a whole compiler would triple the size of every layer.
PREPROCESSOR = """#!/bin/sh
exec cpp $(echo "$@" | sed s/c++/c/)
"""


def header(version):
    macros = zip(("MAJOR", "MINOR", "PATCH", "BUILD"), version.split("."), strict=True)
    return "".join(f"#define TRT_{name} {number}\n#define NV_TENSORRT_{name} TRT_{name}\n" for name, number in macros)


def tensorrt_packages():
    for version, cudas in BUILDS.items():
        files = {"libnvinfer-headers-dev": {"usr/include/NvInferVersion.h": header(version)}}
        for cuda in cudas:
            for name, needs in PACKAGES.items():
                yield name, f"{version}-1+cuda{cuda}", needs, files.get(name, {})


def pack_tensorrt(folder, version, name):
    root = folder / version / f"TensorRT-{version}"
    files = {"include/NvInferVersion.h": header(version), "include/NvInfer.h": "", "samples/a.cpp": ""}
    for path, text in (files | {"targets/lib/libnvinfer.so": "", "targets/lib/libnvinfer_static.a": ""}).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    (root / "lib").symlink_to("targets/lib")
    archive = folder / version.rpartition(".")[0] / "tars" / name
    archive.parent.mkdir(parents=True)
    subprocess.run(["tar", "-caf", archive, "-C", root.parent, root.name], check=True)


def holds_password(engine, image):
    described = json.dumps([engine.api.inspect_image(image), engine.api.history(image)]).encode()
    return PASSWORD.encode() in b"".join([*engine.api.get_image(image), described])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    require(all(map(shutil.which, ("gpg", "dpkg-deb", "zstd"))), "NVIDIA's stand-in needs gpg, dpkg-deb and zstd")
    folder = tmp_path_factory.mktemp("site")
    with signing_key() as key:
        publish(folder / "mirror" / REPOSITORY, key, tensorrt_packages())
        (folder / "lost" / REPOSITORY).mkdir(parents=True)
        for name in ("InRelease", "Packages"):
            shutil.copy(folder / "mirror" / REPOSITORY / name, folder / "lost" / REPOSITORY)
    with signing_key() as key:
        publish(folder / "rotated" / REPOSITORY, key, [("cuda-extra", "1", [], {"usr/share/cuda-extra": ""})])
    return folder


@pytest.fixture(scope="module")
def public(site):
    with serving_folder(site) as url:
        yield url


@pytest.fixture(scope="module")
def private(site):
    with serving_folder(site, f"me:{PASSWORD}") as url:
        yield url


@pytest.fixture(scope="module")
def like_nvidia(engine):
    """Gives an image a second name, with a tag of nvidia/cuda."""
    names = []

    def tag(image, like):
        names.append(f"cudamatrix-test/{uuid.uuid4().hex[:12]}/nvidia/cuda:{like}")
        engine.api.tag(image, *names[-1].split(":"))
        return names[-1]

    yield tag
    for name in names:
        engine.api.remove_image(name)


@pytest.fixture(scope="module")
def old_image(engine, debian_image, like_nvidia, public):
    """Its one source is signed by a key that it lacks."""
    script = """
        apt-get update && apt-get install -y --no-install-recommends cpp curl zstd && apt-get clean
        rm -rf /var/lib/apt/lists/* /etc/apt/sources.list /etc/apt/sources.list.d/*
        echo "deb $0 /" >/etc/apt/sources.list.d/cuda.list
        printf %s "$1" >/usr/bin/c++ && chmod +x /usr/bin/c++ && cpp --version
    """
    command = ["sh", "-ec", script, f"{public}/rotated/{REPOSITORY}", PREPROCESSOR]
    container = engine.containers.run(debian_image, command, network_mode="host", detach=True)
    try:
        assert container.wait()["StatusCode"] == 0, container.logs().decode()
        return like_nvidia(container.commit().id, UBUNTU)
    finally:
        container.remove(force=True)


@pytest.fixture
def project(tmp_path, private):
    made = Project(tmp_path, "--runtime", "docker")
    made.env = {"CUDAMATRIX_NVIDIA_REPOSITORIES": f"{private}/mirror", "CUDAMATRIX_TENSORRT_ARCHIVES": private}
    return made


@pytest.mark.torch
def test_an_image_with_no_python_gets_its_distributions(project, debian_image, like_nvidia):
    project.image = like_nvidia(debian_image, UBUNTU)
    with serving(wheel("early", "1.0")) as index, serving(wheel("late", "1.0")) as other:
        project.env["PIP_INDEX_URL"] = index
        result = project.run(
            environment={"pip": ["early"]},
            build=f"pip install --index-url {other} late",
            check=["python -c 'import early, late'", "test -f /usr/include/python3.11/Python.h"],
        )
    assert result.verdicts == [("pass", None)]
    assert result.cell["versions"]["python"].startswith("3.11.")


@pytest.mark.torch
def test_a_rotated_key_is_fetched(project, old_image):
    project.image = old_image
    result = project.run(environment={"apt": ["cuda-extra"]}, build="test -f /usr/share/cuda-extra")
    assert result.verdicts == [("pass", None)]


@pytest.mark.torch
def test_every_package_of_tensorrt_lands_on_one_pin(project, old_image, engine):
    """10.1 has a build for CUDA 12.4 in the catalog, and 10.11.0.33 one for 12.9. No repository has 10.9."""
    project.image = old_image
    result = project.run(
        matrix={"tensorrt": ["10.1", "10.11.0.33", "10.9"]},
        build="dpkg-query -W -f 'has ${Package} ${Version}\\n' 'libnv*'",
    )
    assert result.verdicts == [("pass", None), ("pass", None), ("error", "environment")]
    for index, (version, cuda) in enumerate([("10.1.0.27", "12.4"), ("10.11.0.33", "12.9")]):
        installed = {line for line in result.log(index).splitlines() if line.startswith("has ")}
        assert installed == {f"has {name} {version}-1+cuda{cuda}" for name in PACKAGES}
        assert result.cells[index]["versions"]["tensorrt"] == version
    cause = result.cells[2]["diagnosis"]
    assert (cause["category"], "10.9" in cause["line"]) == ("dependency", True)

    assert not holds_password(engine, result.cells[0]["environment"])
    kept = b"".join(path.read_bytes() for path in result.results.rglob("*") if path.is_file())
    assert PASSWORD not in result.stdout + result.stderr + kept.decode(errors="replace")


@pytest.mark.torch
def test_a_repair_that_fails_leaves_apts_complaint_in_the_log(project, old_image, private):
    project.image = old_image
    project.env["CUDAMATRIX_NVIDIA_REPOSITORIES"] = f"{private}/lost"
    result = project.run(matrix={"tensorrt": ["10.1"]}, build="true")
    assert result.verdicts == [("error", "environment")]
    assert "the public key is not available: NO_PUBKEY" in result.log()
    assert ".pub  404" in result.log()
    assert PASSWORD not in result.stdout + result.stderr + result.log()


@pytest.mark.torch
def test_tensorrt_comes_from_an_archive_where_there_is_no_apt(project, site, old_image, like_nvidia, engine):
    pack_tensorrt(site, "10.10.0.31", "TensorRT-10.10.0.31.Linux.x86_64-gnu.cuda-12.9.tar.gz")
    pack_tensorrt(site, "11.0.0.114", "TensorRT-Enterprise-11.0.0.114-Linux-x86_64-cuda-12.9-Release-external.tar.zst")
    project.image = like_nvidia(old_image, "12.9.1-devel-rockylinux9")
    result = project.run(
        matrix={"tensorrt": ["10.10", "11.0", "10.12"]},
        build=[
            'test -f "$LIBRARY_PATH/libnvinfer.so" && test -f "$LD_LIBRARY_PATH/libnvinfer.so"',
            'cd "$TENSORRT_ROOT" && test ! -e samples && test ! -e lib/libnvinfer_static.a && test ! -e archive',
        ],
    )
    assert result.verdicts == [("pass", None), ("pass", None), ("error", "environment")]
    assert [cell["versions"]["tensorrt"] for cell in result.cells[:2]] == ["10.10.0.31", "11.0.0.114"]
    assert not holds_password(engine, result.cells[0]["environment"])
    assert PASSWORD not in result.stdout + result.stderr + "".join(map(result.log, range(3)))


@pytest.fixture(scope="module")
def older_releases(site, public):
    """Repositories with the TensorRTs that are not simply in that of the image's system."""
    folder, cpu = site / "older", REPOSITORY.rpartition("/")[2]
    cudnn = [
        (name, f"8.9.{build}", needs, {})
        for build in ("0.131-1+cuda11.8", "7.29-1+cuda11.8", "7.29-1+cuda12.2")
        for name, needs in (("libcudnn8", []), ("libcudnn8-dev", ["libcudnn8"]))
    ]
    holder = {"etc/apt/sources.list.d/held.list": f"deb {public}/older/held /\n"}
    repositories = {
        f"cuda/repos/ubuntu2204/{cpu}": [
            ("libnvinfer-dev", "8.6.1.6-1+cuda11.8", ["libcudnn8-dev (>= 8)"], {}),
            *cudnn,
        ],
        f"cuda/repos/ubuntu2404/{cpu}": [("libnvinfer-dev", "10.16.1.11-1+cuda13.2", [], {})],
        f"machine-learning/repos/ubuntu1804/{cpu}": [("libnvinfer-dev", "7.2.1-1+cuda11.1", [], {})],
        f"machine-learning/repos/ubuntu1604/{cpu}": [
            ("nvinfer-runtime-trt-repo-ubuntu1604-4.0.1-ga-cuda9.0", "1-1", [], holder),
            ("nvinfer-runtime-trt-repo-ubuntu1604-5.0.2-ga-cuda9.0", "1-1", [], {}),
        ],
        "held": [("libnvinfer-dev", "4.1.2-1+cuda9.0", [], {})],
    }
    with signing_key() as key:
        for path, packages in repositories.items():
            publish(folder / path, key, packages)
    with signing_key() as key:
        publish(folder / "jetson/common", key, [("libnvinfer-dev", "10.16.2.10-1+cuda13.2", [], {})], "r39.2")
        shutil.copy(folder / "jetson/common" / key.file_name, folder / "jetson/jetson-ota-public.asc")
    return {
        "CUDAMATRIX_NVIDIA_REPOSITORIES": f"{public}/older",
        "CUDAMATRIX_JETSON_REPOSITORY": f"{public}/older/jetson",
    }


@pytest.mark.torch
@pytest.mark.parametrize(
    ("ubuntu", "arguments", "installed"),
    [
        ("16.04", "4.1 9.0", ["4.1.2-1+cuda9.0"]),
        ("20.04", "7.2 11.1", ["7.2.1-1+cuda11.1"]),
        ("22.04", "8.6 11.8", ["8.9.7.29-1+cuda11.8", "8.9.7.29-1+cuda11.8", "8.6.1.6-1+cuda11.8"]),
        ("24.04", "10.16.2 13.2 39.2", ["10.16.2.10-1+cuda13.2"]),
    ],
    ids=["in a repository package", "7 from an older system", "cudnn for the same cuda", "only for jetsons"],
)
def test_tensorrt_is_found_where_nvidia_keeps_it(engine, old_image, older_releases, ubuntu, arguments, installed):
    script = f"""
        printf 'ID=ubuntu\\nVERSION_ID={ubuntu}\\n' >/etc/os-release && mkdir -p /opt/cudamatrix
        printf %s "$0" >/opt/cudamatrix/packages.sh && sh -c "$1" sh apt {arguments}
        dpkg-query -W -f 'has ${{Version}}\\n' 'libcudnn*' libnvinfer-dev 2>/dev/null || :
    """
    texts = [shipped_scripts()[f"cudamatrix-{name}.sh"].read_text() for name in ("packages", "tensorrt")]
    options = {"network_mode": "host", "environment": older_releases, "remove": True}
    said = engine.containers.run(old_image, ["sh", "-ec", script, *texts], **options).decode()
    assert [line[4:] for line in said.splitlines() if line.startswith("has ")] == installed


@pytest.mark.parametrize("name", ["CUDAMATRIX_CENTOS_VAULT", "CUDAMATRIX_OLD_UBUNTU"])
def test_a_password_that_an_image_would_keep_is_refused(in_docker, private, name):
    in_docker.env[name] = private
    result = in_docker.run(build="true")
    assert result.code == 2
    assert f"{name} holds a password" in result.stderr
    assert PASSWORD not in result.stdout + result.stderr
