"""Functions of the shipped scripts, on a folder in place of an image."""

import os
import subprocess

from orchestrator.environments.scripts import shipped_scripts


def call(script, end_of_functions, command, folder):
    functions = shipped_scripts()[script].read_text().rpartition(end_of_functions)[0]
    path = {"PATH": f"{folder}/bin:{os.environ['PATH']}"}
    subprocess.run(["sh"], input=f"{functions}\n{command}", text=True, cwd=folder, env=path, check=True)


def test_the_images_programs_keep_the_library_that_later_toolkits_dropped(tmp_path):
    for folder in ("old/lib64", "new/cuda/lib64"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("libcudart.so.12", "libnvToolsExt.so", "libnvToolsExt.so.1"):
        (tmp_path / "old/lib64" / name).touch()
    call("cudamatrix-toolchain.sh", "for part;", "prefix=new version=12.9.86; retire old", tmp_path)
    assert os.listdir(tmp_path / "new/cuda/lib64") == ["libnvToolsExt.so.1"]


def test_an_old_pip_is_renewed_for_a_user_who_is_not_root(tmp_path):
    (tmp_path / "bin").mkdir()
    for name, text in {"id": "echo 1000", "python3": 'echo "$*" >>calls; echo "pip 20.0.2 from here"'}.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    call("cudamatrix-python.sh", "case $1 in", "install_python", tmp_path)
    assert "pip==20.3.4" in (tmp_path / "calls").read_text()
