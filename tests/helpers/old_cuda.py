"""Stand-ins for NVIDIA's images of CUDA 11, with the real nvcc from Debian's non-free."""

import platform
import shlex
from pathlib import Path

from tests.helpers.debian import PATH, bootstrap, load_image
from tests.helpers.needs import require

# The update, the release of Debian that has it, and the GCC.
TOOLKITS = {"11.2": ("11.2.2", 11, 10), "11.8": ("11.8.0", 12, 11)}


def root_with(cuda):
    """The archive of a root file system with this toolkit. It downloads 800 MB once."""
    require(platform.machine() == "x86_64", "the stand-ins for CUDA 11 are for x86")
    _, debian, gcc = TOOLKITS[cuda]
    script = shlex.quote(Path(__file__).with_suffix(".sh").read_text())
    hook = f'--customize-hook=chroot "$1" sh -c {script} sh {cuda} {gcc}'
    return bootstrap(debian, [f"g++-{gcc}", "make", "ca-certificates"], components=("main", "non-free"), options=[hook])


def load_stand_in(engine, cuda, registry):
    """Makes an image under this registry's name, whose tag reads as NVIDIA's do."""
    update, debian, _ = TOOLKITS[cuda]
    env = {"PATH": f"/usr/local/cuda/bin:{PATH}", "CUDA_VERSION": update, "LIBRARY_PATH": "/usr/local/cuda/lib64/stubs"}
    return load_image(engine, f"{registry}/cuda:{update}-devel-debian{debian}", root_with(cuda), env=env)
