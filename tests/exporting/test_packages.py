"""Exports that name their conda packages."""

import json
import os
import shutil
import subprocess
import tarfile
import urllib.request
from contextlib import ExitStack, suppress

import docker
import pytest

from orchestrator.exporting.layout import layout_commands
from orchestrator.exporting.packages import public_channels
from orchestrator.support.activity import Activity
from orchestrator.support.shipped import package_text
from tests.helpers.apt import serving_folder
from tests.helpers.arm64 import emulating_engine, load_jetpack_image
from tests.helpers.project import ROOT

# Each file with its kind, mode, owner and link, and then each hash. Python compiles its modules as it goes. Each
# installer has its own records, and its own wording of the commands that start pip and wheel. Two packages have
# kill and uptime, and our installer takes either. ldconfig's aux-cache holds inode numbers.
LISTING = r"""
  cd / && set -- /opt/cudamatrix /usr /etc /var /tmp /root /bin /lib64 \
    \( -name __pycache__ -o -name __clobbers__ -o -name CACHEDIR.TAG -o -name aux-cache \
    -o -path '/etc/host*' \) -prune -o
  find "$@" -printf '%p %y %m %U:%G %l\n' | sort
  find "$@" ! -regex '.*/bin/\(pip3?\|wheel\|kill\|uptime\)' -type f -print0 | sort -z | xargs -0 cksum
"""
PLAIN_PROGRAMS = """
  awk cat chmod cksum cp cut dirname docker du find grep head ln ls mkdir mkfifo mktemp od readlink rm sed sha256sum
  sleep sort tail tar tee tr
"""
HAS_MAKE = "test -x /opt/cudamatrix/toolchain/bin/make"
DEMO = ("--only=cuda=12.1", "--only=gcc=12")


def tree(folder):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.stat().st_mode, path.is_file() and path.read_bytes()

    return {str(path.relative_to(folder)): describe(path) for path in folder.rglob("*")}


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*"))


@pytest.fixture(scope="module")
def package_images(engine):
    """Removes the images that run.sh makes of packages, once these tests have shared them."""

    def tags():
        found = (tag for image in engine.images.list("cudamatrix/export") for tag in image.tags)
        return {tag for tag in found if tag.split(":")[1].startswith(("base-", "toolchain-", "installer-"))}

    before = tags()
    yield
    for tag in tags() - before:
        with suppress(docker.errors.APIError):  # another test's container may hold it
            engine.api.remove_image(tag)


@pytest.fixture
def runner(runner, package_images):
    runner.image = None
    return runner


def test_the_commands_repeat_every_kind_of_change(tmp_path):
    script = """
        umask 022 && mkdir -p installed/p/doc/deep installed/p/was-folder && cd installed
        echo a >p/kept && echo b >p/moved && echo c >p/edited && echo d >p/doc/deep/x && echo e >p/now-a-program
        ln -s kept p/link && ln -s kept p/relinked
        cp -a . ../wanted && cp -a . ../made && cd ../wanted
        rm -r p/doc p/was-folder && ln -s . p/was-folder && ln -sfn edited p/relinked
        mkdir -m 1777 tmp && mv p/moved "tmp/it's \\$(here)" && echo new >p/edited && chmod +x p/now-a-program
        ln p/kept ./-hard
    """
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    with tarfile.open(tmp_path / "wanted.tar", "w") as tar:
        for path in (tmp_path / "wanted").iterdir():
            tar.add(path, path.name)
    commands = list(layout_commands(tmp_path / "installed", tmp_path / "wanted.tar", tmp_path / "files", Activity()))
    script = "\n".join(["umask 022; installed=../installed files=../files", *commands])
    subprocess.run(["sh", "-ec", script], cwd=tmp_path / "made", check=True)
    assert tree(tmp_path / "made") == tree(tmp_path / "wanted")
    assert set(tree(tmp_path / "files")) == {"p", "p/edited"}


def test_a_file_that_two_packages_have_is_carried_where_the_other_won(tmp_path):
    for root, (kept, overwritten) in {"installed": "ab", "wanted": "ba"}.items():
        (tmp_path / root / "p/__clobbers__" / overwritten).mkdir(parents=True)
        (tmp_path / root / "p/__clobbers__" / overwritten / "kill").write_text(overwritten)
        (tmp_path / root / "p/kill").write_text(kept)
    subprocess.run("tar -cf wanted.tar -C wanted p && cp -a installed made", shell=True, cwd=tmp_path, check=True)
    commands = layout_commands(tmp_path / "installed", tmp_path / "wanted.tar", tmp_path / "files", Activity())
    script = "\n".join(["rm -r p/__clobbers__; installed=../made files=../files", *commands])  # as after micromamba
    subprocess.run(["sh", "-ec", script], cwd=tmp_path / "made", check=True)
    assert {path.name: path.read_text() for path in (tmp_path / "made/p").iterdir()} == {"kill": "b"}


@pytest.mark.parametrize(
    ("prepended", "arguments", "given"),
    [
        ("-ccbin=/c/clang++", "a.cu", "| -ccbin /c/clang++ a.cu"),
        ("-O2", "a.cu", "-O2| -ccbin /c/clang++ a.cu"),
        ("-ccbin=/c/clang++", "-ccbin own a.cu", "| -ccbin own a.cu"),
        ("--compiler-bindir=own", "a.cu", "--compiler-bindir=own| a.cu"),
    ],
)
def test_nvcc_gets_clang_as_an_argument_unless_the_build_chooses(tmp_path, prepended, arguments, given):
    (tmp_path / "nvcc").write_text('#!/bin/sh\necho "$NVCC_PREPEND_FLAGS|" "$@"')
    (tmp_path / "nvcc").chmod(0o755)
    script = package_text("exporting/script/nvcc.sh") + f'sh -c "$nvcc_wrapper" nvcc {arguments}'
    env = {"real": str(tmp_path / "nvcc"), "CUDAMATRIX_CCBIN": "/c/clang++", "NVCC_PREPEND_FLAGS": prepended}
    assert subprocess.check_output(["sh", "-c", script], env=env, text=True) == f"{given}\n"


def test_a_build_that_asks_for_a_gpu_is_told_of_one(runner, tiny_image):
    runner.image = tiny_image
    keys = {"build": 'test "$CUDAMATRIX_SIMULATED_GPU" = 9.0', "check": 'test -z "${CUDAMATRIX_SIMULATED_GPU-}"'}
    assert runner.export(matrix={"sm": "9.0a"}, gpu_in_build=True, **keys).code == 0
    code, said = runner.reproduce(CUDA_VISIBLE_DEVICES="")
    assert (code, "the build has no GPU" in said) == (0, True)


@pytest.mark.torch
def test_the_demo_fits_on_an_issue_and_gets_the_environment_of_a_run(runner, engine):
    file = ROOT / "matrices/quickstart.yaml"
    for pybind11, ending in (("2.11.1", (1, True)), ("2.13.6", (0, False))):
        assert runner.export(*DEMO, f"--only=pybind11={pybind11}", file=file).code == 0
        code, said = runner.reproduce(CUDA_VISIBLE_DEVICES="")
        assert (code, "expected template-name" in said) == ending
        assert size(runner.out) < 10**6
    assert "built, not run" in said and "installing the packages" not in said

    del runner.env["DOCKER_HOST"]
    ran = runner.command("run", str(file), *DEMO, "--only=pybind11=2.13.6", "--runtime=docker", "--json")
    images = (json.loads(ran.stdout)["cells"][0]["environment"], runner.kept_image)
    ours, exported = (
        set(engine.containers.run(each, ["sh", "-c", LISTING], remove=True).splitlines()) for each in images
    )
    assert len(ours) > 10000
    assert ours ^ exported == set()


@pytest.mark.torch
def test_a_mirror_serves_the_locks_and_every_package_is_checked(runner, engine, tiny_image, tmp_path):
    runner.image = tiny_image
    assert runner.export(environment={"conda": ["make"]}, build=HAS_MAKE).code == 0
    rows = [line.split() for lock in runner.out.glob("*/*.lock") for line in lock.read_text().splitlines()]
    # In another order, the locks are not those of any image that another test has left.
    for lock in runner.out.glob("*/*.lock"):
        lock.write_text("".join(reversed(lock.read_text().splitlines(keepends=True))))
    mirror = tmp_path / "mirror/conda-forge"
    for path in {path for _, path in rows}:
        (mirror / path).parent.mkdir(parents=True, exist_ok=True)
        urllib.request.urlretrieve(f"{public_channels()}/conda-forge/{path}", mirror / path)
    programs = tmp_path / "no-curl"
    programs.mkdir()
    for name in PLAIN_PROGRAMS.split():
        (programs / name).symlink_to(shutil.which(name))

    with serving_folder(mirror.parent, "me:hunter2") as url:
        for name in ("micromamba", "make"):
            (package,) = mirror.glob(f"*/{name}-*")
            whole = package.read_bytes()
            package.write_bytes(next(mirror.glob("*/libgomp-*")).read_bytes())
            code, said = runner.reproduce(
                CONDA_CHANNEL_ALIAS=url, **({"PATH": str(programs)} if name == "make" else {})
            )
            assert (code, "hunter2" in said) == (3, False)
            assert "does not have the hash" in said or "SHA256 doesn't match" in said
            package.write_bytes(whole)
        code, said = runner.reproduce(CONDARC=str(runner.write("condarc", f"channel_alias: '{url}/'\n")))
    assert (code, "hunter2" in said) == (0, False)
    assert b"hunter2" not in b"".join(engine.api.get_image(runner.kept_image))


@pytest.mark.torch
def test_a_self_contained_export_builds_with_no_channel(runner, tiny_image):
    runner.image = tiny_image
    result = runner.export("--self-contained", "--json", environment={"conda": ["make"]}, build=HAS_MAKE)
    assert "cudamatrix-toolchain.tar" in result.document["files"]
    assert "cudamatrix-conda" not in result.document["files"]
    assert runner.reproduce(CONDA_CHANNEL_ALIAS="file:///absent")[0] == 0


@pytest.mark.torch
def test_an_nvcc_from_wheels_is_named_too_and_keeps_clang_and_its_targets(runner):
    runner.write("a.cu", "#ifndef __clang__\n#error GCC is the host compiler\n#endif\n__global__ void k() {}\n")
    build = ["nvcc -c a.cu", "NVCC_PREPEND_FLAGS=-O2 nvcc -c a.cu", "cuobjdump -lelf a.o | grep -c sm_ | grep -x 2"]
    assert runner.export(matrix={"cuda": "13.5", "clang": "17", "sm": "8.0;9.0"}, files=["a.cu"], build=build).code == 0
    assert size(runner.out) < 10**6
    assert runner.reproduce()[0] == 0


@pytest.mark.torch
def test_a_jetpack_cell_is_emulated_and_at_most_built(exporter):
    exporter.image = "local/jetpack:test"
    exporter.write("k.cu", "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }\n")
    exporter.write("t.j2", '{% extends "base.Dockerfile.j2" %}{% block extra %}RUN uname -m >/cpu\n{% endblock %}')
    keys = {"matrix": {"jetpack": "5.1.2", "sm": "8.7"}, "files": ["k.cu"], "environment": {"template": "t.j2"}}
    endings = {
        "grep aarch64 /cpu && nvcc -c k.cu && cuobjdump -lelf k.o | grep sm_87": (0, "built, not run: arm64 was"),
        "nvcc -include immintrin.h -c k.cu": (1, "fail: the build step"),
        "sh -c 'kill -SEGV $$'": (3, "crashed under the arm64 emulator"),
    }
    with ExitStack() as stack:
        daemon, _ = emulating_engine(stack)
        load_jetpack_image(daemon.client, exporter.image)
        for build, (expected, words) in endings.items():
            assert exporter.export(build=build, **keys).code == 0
            code, said = exporter.reproduce(DOCKER_HOST=daemon.url)
            assert (code, words in said) == (expected, True)
