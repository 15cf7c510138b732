"""An engine that emulates arm64, and a stand-in for a JetPack's image.

The emulator is registered in a user namespace of the engine's own, so the rest of this machine goes on without it.
"""

import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.daemon import Daemon
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, locked
from orchestrator.support.files import replacing
from tests.helpers.debian import PATH, bootstrap, load_image
from tests.helpers.needs import require, require_programs

BINFMT = "/proc/sys/fs/binfmt_misc"
_PACKAGES = (
    "base-files",
    "bash",
    "coreutils",
    "dash",
    "findutils",
    "g++-11",
    "grep",
    "libc-bin",
    "make",
    "mawk",
    "sed",
)
_WHEELS = ("nvidia-cuda-runtime-cu11==11.8.89", "nvidia-cuda-nvcc-cu11==11.8.89")
_PROFILE = """\
TOP = $(_HERE_)/..
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64"
"""


class Namespaces:
    """A user namespace in which each user is itself, with mounts and a network of its own."""

    def __init__(self, stack):
        command = ["unshare", "--user", "--mount", "--net", "sh", "-c", "echo made; read -r _"]
        holder = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        require(holder.stdout.readline(), "needs user namespaces")
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{holder.pid}/{name}").write_text("0 0 65536")
        self.enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--net"]
        self.run("ip link set lo up && mount -t tmpfs none /run")
        has_binfmt = subprocess.run([*self.enter, "mount", "-t", "binfmt_misc", "none", BINFMT]).returncode == 0
        require(has_binfmt, "needs Linux 6.7, for a binfmt_misc of its own")

    def run(self, script, stdin=None):
        subprocess.run([*self.enter, "sh", "-c", script], input=stdin, text=True, check=True)

    def emulate(self):
        folder = _unpacked_qemu()
        rule = (folder / "usr/lib/binfmt.d/qemu-aarch64.conf").read_text()
        self.run(f"cat >{BINFMT}/register", rule.replace(":/usr/", f":{folder}/usr/"))


def emulating_engine(stack):
    """A running engine, and the namespaces that it is in."""
    require(os.geteuid() == 0 and platform.machine() == "x86_64", "needs root on an x86 host")
    require_programs("dockerd", "unshare", "nsenter", "ip", "apt-get")
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cm")))
    namespaces = Namespaces(stack)
    namespaces.emulate()
    daemon = Daemon(folder / "arm64", prefix=namespaces.enter)
    stack.callback(daemon.stop)
    return daemon, namespaces


def load_jetpack_image(engine, name):
    """Debian's arm64 GCC 11 and nvcc 11.8, laid out as in NVIDIA's images. It has nothing of Tegra's."""
    env = {"PATH": f"/usr/local/cuda/bin:{PATH}", "LD_LIBRARY_PATH": "/usr/local/cuda/lib64"}
    return load_image(engine, name, _root_with_nvcc(), architecture="arm64", env=env)


def _unpacked_qemu():
    folder = cache_folder("tests") / "qemu"
    with locked("qemu", Activity()):
        if not folder.exists():
            with _unpacked("qemu-user-static", "amd64") as files:
                for path in files.glob("usr/bin/qemu-*"):
                    if path.name != "qemu-aarch64-static":
                        path.unlink()
                shutil.move(files, folder)
    return folder


def _root_with_nvcc():
    archive = cache_folder("tests") / "arm64-nvcc.tar"
    with locked(archive.name, Activity()):
        if not archive.exists():
            system = bootstrap(12, _PACKAGES, architecture="arm64", options=["--variant=extract"])
            with replacing(archive) as draft, _unpacked("nvidia-cuda-toolkit", "arm64") as files:
                shutil.copyfile(system, draft)
                with tarfile.open(draft, "a") as tar:
                    tar.add(_toolkit(files), "usr/local/cuda")
                    _add_what_installation_makes(tar)
    return archive


def _add_what_installation_makes(tar):
    for name, target in {"cc": "gcc-11", "gcc": "gcc-11", "c++": "g++-11", "g++": "g++-11", "awk": "mawk"}.items():
        link = tarfile.TarInfo(f"usr/bin/{name}")
        link.type, link.linkname = tarfile.SYMTYPE, target
        tar.addfile(link)


def _toolkit(files):
    """Debian's programs with the wheels' headers. The shared runtime stands in for the static one."""
    home = files / "cuda"
    shutil.copytree(files / "usr/lib/nvidia-cuda-toolkit/bin", home / "bin", symlinks=True)
    for name in ("gcc", "g++", "nvcc.profile"):
        (home / "bin" / name).unlink()
    (home / "bin/nvcc.profile").write_text(_PROFILE)
    for name in ("cudafe++", "cuobjdump", "cu++filt", "fatbinary", "nvlink", "ptxas"):
        shutil.move(files / "usr/bin" / name, home / "bin")
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--platform=manylinux2014_aarch64"]
    subprocess.run([*download, "-d", files, *_WHEELS], check=True)
    for wheel in files.glob("*.whl"):
        with zipfile.ZipFile(wheel) as packed:
            packed.extractall(files)
    places = {"cuda_runtime/include": "include", "cuda_runtime/lib": "lib64", "cuda_nvcc/include": "include"}
    for source, target in (places | {"cuda_nvcc/nvvm/libdevice": "nvvm/libdevice"}).items():
        shutil.copytree(files / "nvidia" / source, home / target, dirs_exist_ok=True)
    for name in ("libcudart.so", "libcudart_static.a"):
        (home / "lib64" / name).write_text("INPUT(libcudart.so.11.0)\n")
    (home / "lib64/libcudadevrt.a").write_text("!<arch>\n")
    return home


@contextmanager
def _unpacked(package, architecture):
    """The files of one package of Debian 12. Nothing is installed."""
    with tempfile.TemporaryDirectory(dir=cache_folder("tests")) as scratch:
        hook = f'export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG"; apt-get download {package} && dpkg -x *.deb files'
        command = ["mmdebstrap", "--quiet", "--variant=extract", "--include=base-files", "--components=main,non-free"]
        options = [f"--architectures={architecture}", f"--extract-hook={hook}"]
        subprocess.run([*command, *options, "bookworm", "/dev/null"], cwd=scratch, check=True)
        yield Path(scratch, "files")
