import fcntl
import os
import select
import shutil
import signal
import struct
import subprocess
import sys
import termios

import pytest

from orchestrator.support.cache import cache_root
from tests.helpers.project import ROOT, wait_until


def start(project, *flags, **streams):
    command = [sys.executable, "-m", "orchestrator", "shell", "m.yaml", *project.flags, *flags]
    env = {**os.environ, "PYTHONPATH": f"{ROOT}{os.pathsep}{os.environ.get('PYTHONPATH', ROOT)}", **project.env}
    return subprocess.Popen(command, cwd=project.folder, env=env, **streams)


def piped(project, *flags, text=""):
    process = start(project, *flags, text=True, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE))
    stdout, stderr = process.communicate(text, timeout=100)
    return process.returncode, stdout, stderr


class Screen:
    def __init__(self, project):
        self.ours, self.theirs = os.openpty()
        self.modes, self.seen = termios.tcgetattr(self.theirs), b""
        self.resize(31, 91)
        self.process = start(project, stdin=self.theirs, stdout=self.theirs, stderr=self.theirs)

    def resize(self, rows, columns):
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def answers(self, keys, text):
        def shown():
            if select.select([self.ours], [], [], 0)[0]:
                self.seen += os.read(self.ours, 1 << 16)
            return text.encode() in self.seen

        os.write(self.ours, keys.encode())
        wait_until(shown, 60)
        self.seen = self.seen.partition(text.encode())[2]

    def ending(self):
        code = self.process.wait(30)
        assert termios.tcgetattr(self.theirs) == self.modes
        return code


@pytest.fixture
def screen(project):
    project.matrix(build="true")
    screen = Screen(project)
    try:
        screen.answers("", "(cell) ")
        yield screen
    finally:
        print(screen.seen)
        screen.process.terminate()
        screen.process.wait()
        os.close(screen.ours)
        os.close(screen.theirs)


def test_piped_input_runs_with_what_a_step_has(project):
    project.write("src/a", "source\n")
    project.write("b", "file\n")
    project.env |= {"TOKEN": "sesame", "OTHER": "private"}
    keys = {"source": {"path": "src"}, "files": ["b"], "secrets": ["TOKEN"], "environment": {"env": {"E": "e"}}}
    project.matrix(matrix={"n": ["1", "2"]}, build="echo [a]\n\techo b", **keys)
    script = 'echo $(<a) $(<b) $MATRIX_N $TOKEN $E "$OTHER" ${MAX_JOBS:+jobs}\necho aside >&2\nfalse\n(exit 7)\n'
    code, stdout, stderr = piped(project, "--only=n=2", text=script)
    assert (code, stdout) == (7, "source file 2 sesame e  jobs\n")
    assert stderr.endswith("# build\necho [a]\n\techo b\naside\n")
    assert not (project.folder / "results").exists()


def test_a_command_gets_standard_input_and_stops_at_a_failure(project):
    project.matrix(build="true")
    text = ("x" * 999 + "\n") * 500
    command = 'while read -r line; do echo "$line"; done; false; echo late'
    assert piped(project, "-c", command, text=text)[:2] == (1, text)
    assert piped(project, "-c", "exit 5", text=text)[:2] == (5, "")


def test_a_terminal_is_interactive(screen):
    screen.answers("echo $LINES/$COLUMNS\n", "31/91")
    screen.resize(40, 100)
    screen.process.send_signal(signal.SIGWINCH)
    screen.answers("until [ $LINES = 40 ]; do sleep 0.1; done; echo $LINES/$COLUMNS\n", "40/100")
    screen.answers("(echo $((6 * 7))s; exec sleep 600)\n", "42s")
    screen.answers("\x03", "(cell) ")
    screen.answers("exit 9\n", "exit")
    assert screen.ending() == 9


def test_a_signal_restores_the_terminal_and_removes_the_cell(screen, project, request):
    screen.answers("echo $((6 * 7))s\n", "42s")
    if project.image:
        engine = request.getfixturevalue("engine")

        def leftovers():
            labels = [each["Labels"].get("cudamatrix.owner", "") for each in engine.api.containers(all=True)]
            return [label for label in labels if f"-{screen.process.pid}-" in label]
    else:

        def leftovers():
            name = f"*-{screen.process.pid}-*"
            return [*cache_root().glob(f"scratch/{name}"), *cache_root().glob(f"local/workplace/{name}")]

    assert leftovers()
    screen.process.terminate()
    assert screen.ending() == 130
    assert not leftovers()


@pytest.mark.torch
def test_a_shell_has_tools_that_a_step_lacks(project, request):
    project.image = project.image and request.getfixturevalue("debian_image")  # they need a whole C library
    project.write("a.txt", "first line\n")
    project.matrix(files=["a.txt"], build="! command -v cuobjdump")
    command = '$PAGER a.txt; $EDITOR --version; cuobjdump --version; ccache --show-config; echo "files:" *'
    code, stdout, _ = piped(project, "-c", command)
    assert code == 0
    for text in ("first line", "GNU nano", "Cuda compilation tools", "/objects", "files: a.txt\n"):
        assert text in stdout
    if project.image or not shutil.which("cuobjdump"):
        assert project.run().verdicts == [("pass", None)]


@pytest.mark.torch
def test_the_editor_works_on_any_terminal(in_docker):
    in_docker.env["TERM"] = "alacritty"
    in_docker.matrix(build="true")
    screen = Screen(in_docker)
    with screen.process:
        try:
            screen.answers("", "(cell) ")
            screen.answers("nano a.txt\n", "GNU nano")
            screen.answers("typed\x13\x18", "(cell) ")
            screen.answers('echo "<$(<a.txt)>"\n', "<typed>")
        finally:
            screen.process.terminate()


@pytest.mark.torch
def test_a_shell_opens_where_its_tools_cannot_be_had(in_docker, tmp_path):
    in_docker.env |= {"CUDAMATRIX_CACHE": str(tmp_path / "cache"), "CONDA_CHANNEL_ALIAS": (tmp_path / "none").as_uri()}
    in_docker.matrix(build="true")
    code, stdout, stderr = piped(in_docker, "-c", "echo opened")
    assert (code, stdout) == (0, "opened\n")
    assert "the shell lacks less, nano, cuobjdump" in stderr


@pytest.mark.torch
def test_a_shell_gets_the_objects_of_a_run(local, own_environment):
    local.write("a.cu", f"__global__ void kernel() {{}} // {local.folder}\n")
    assert local.run(files=["a.cu"], matrix={"cuda": "12.4"}, build="nvcc -c a.cu").code == 0
    stdout = piped(local, "-c", 'nvcc -c a.cu; cuobjdump -sass a.o; cat "$CUDAMATRIX_WRAPPER/calls"')[1]
    assert "_Z6kernelv" in stdout and "cache_hit" in stdout


def test_a_suitable_gpu_is_attached(local):
    local.write("bin/nvidia-smi", "#!/bin/sh\necho '0, GPU-shell, 999.0, NVIDIA H100 PCIe, 9.0'\n").chmod(0o755)
    local.env |= {"PATH": f"{local.folder}/bin:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": "0"}
    local.matrix(matrix={"gpu": ["H100", "A10"]}, build="true", smoke="true")
    seen = [piped(local, f"--only=gpu={gpu}", "-c", "echo $CUDA_VISIBLE_DEVICES")[1] for gpu in ("H100", "A10")]
    assert seen == ["GPU-shell\n", "\n"]


def test_refusals(local):
    local.matrix(matrix={"image": ["a", "b"]}, build="true")
    code, _, stderr = piped(local)
    assert code == 2 and "A shell holds one cell" in stderr and "--only image=b" in stderr
    code, _, stderr = piped(local, "--only=image=a")
    assert code == 3 and "needs an image" in stderr
