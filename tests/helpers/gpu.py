"""A stand-in for a GPU host, for what needs no real kernel. tests/gpu has the real thing."""

import subprocess
from pathlib import Path

from tests.helpers.needs import require_programs


def build_launcher(folder):
    """Put `launch` in the folder, with the driver that it uses. See launch.c."""
    require_programs("gcc")
    here = Path(__file__).parent
    driver = ["-shared", "-fPIC", "-Wl,-Bsymbolic,-soname,libcuda.so.1", here / "driver.c", "-o", "libcuda.so.1"]
    launcher = [here / "launch.c", "libcuda.so.1", "-ldl", "-Wl,-rpath,$ORIGIN", "-o", "launch"]
    for arguments in (driver, launcher):
        subprocess.run(["gcc", *arguments], cwd=folder, check=True)


def give_gpus(project, monkeypatch, *rows):
    """The rows are nvidia-smi's, and a test may rewrite them in the file `gpus`. Steps get `launch`."""
    project.write("gpus", "".join(f"{row}\n" for row in rows))
    project.write("bin/nvidia-smi", f"#!/bin/sh\ncat '{project.folder}/gpus'\n").chmod(0o755)
    build_launcher(project.folder / "bin")
    monkeypatch.setenv("PATH", str(project.folder / "bin"), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return project
