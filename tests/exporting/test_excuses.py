"""What run.sh does not blame on the code. Its own functions judge a given output, with no engine."""

import subprocess

import pytest

from orchestrator.catalog.load import load_catalog
from orchestrator.execution.plan import plan
from orchestrator.exporting.folder import SOURCES
from orchestrator.exporting.rendering import ExportContents, render_script
from orchestrator.matrix.load import load_matrix


def ending(folder, axes, said, check):
    (folder / "m.yaml").write_text(f"matrix: {axes}\nbuild: make\n")
    (folder / "said").write_text(f"{said}\n")
    matrix = load_matrix(folder / "m.yaml")
    script = render_script(matrix, plan(matrix)[0], load_catalog(), [], ExportContents((), None, None, "", set(), {}))
    script = script.removesuffix("main\n") + f"scratch=. stage=build status=1 script=make\n{check}"
    return subprocess.run(["sh"], input=script, text=True, cwd=folder).returncode


@pytest.mark.parametrize(
    ("said", "code"),
    [
        ("a.cu:1:10: fatal error: cublas_v2.h: No such file or directory", 3),
        ("a.cpp:1:10: fatal error: 'nvFatbin.h' file not found", 3),
        ("a.cpp:1:10: fatal error: nvtx3/nvToolsExtCuda.h: No such file or directory", 3),
        ("/usr/bin/ld: cannot find -lnvidia-ml: No such file or directory", 3),
        ("/usr/bin/ld: cannot find -lcufft_static", 3),
        ("OSError: libnvrtc.so.12: cannot open shared object file", 3),
        ('  Target "a" links to:\n\n    CUDA::cublas\n\n  but the target was not found.', 3),
        ("CUDA_curand_LIBRARY (ADVANCED)", 3),
        ("a.cu:1:10: fatal error: cublas_wrappers.h: No such file or directory", 0),
        ("g++ a.o -lcublas\na.o: undefined reference to `mine'", 0),
    ],
)
def test_a_library_that_a_run_would_add_is_no_verdict(tmp_path, said, code):
    assert ending(tmp_path, "{cuda: 12.4}", said, "rule_out_absent_files") == code


@pytest.mark.parametrize(
    ("source", "code"), [("[ -f /etc/nv_tegra_release ]", 3), ("grep avx2 /proc/cpuinfo", 3), ("cc -mavx2 a.c", 0)]
)
def test_an_emulated_build_that_asks_about_its_machine_has_no_verdict(tmp_path, source, code):
    (tmp_path / SOURCES).mkdir()
    (tmp_path / SOURCES / "1.tar").write_text(source)
    said = "gcc: error: unrecognized command-line option '-mavx2'"
    assert ending(tmp_path, "{jetpack: 6.1}", said, "rule_out_the_emulator") == code
