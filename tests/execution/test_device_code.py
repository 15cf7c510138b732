"""A verdict is about the CUDA that was really compiled, and for the target that the cell names. Real nvcc."""

import pytest

from orchestrator.compilers.ledger import CompilerCall
from orchestrator.execution.compiled import Compiled
from tests.helpers.project import Project

KERNELS = "__global__ void one() {}\ntemplate <int> __global__ void two() {}\ntemplate __global__ void two<2>();\n"


def run_builds(project, builds, **keys):
    axes = {"cuda": "12.4", **keys.pop("matrix", {}), "way": list(builds)}
    result = project.run(source={"path": "src"}, matrix=axes, build='eval "$MATRIX_WAY"', **keys)
    return {cell["axes"]["way"]: cell for cell in result.cells}


def test_the_targets_and_kernels_are_read_wherever_the_build_puts_them(local):
    local.write("src/k.cu", KERNELS)
    expected = {
        "nvcc -c k.cu": (["9.0"], ["9.0"]),
        "cp k.cu $TMPDIR && cd $TMPDIR && $CUDA_HOME/bin/nvcc -dc k.cu -o x.o && rm k.cu x.o": (["9.0"], ["9.0"]),
        "env -i PATH=$PATH nvcc -c k.cu -gencode arch=compute_90a,code=sm_90a -gencode arch=compute_75,code=sm_75": (
            ["7.5", "9.0a"],
            [],
        ),
        "echo -gencode=arch=compute_90,code=compute_90 > flags; nvcc --options-file flags -c k.cu": ([], ["9.0"]),
        "nvcc -ptx k.cu": ([], ["9.0"]),
        "nvcc -cubin k.cu -o k.bin -Xlinker -E": (["9.0"], []),
        "echo '#include \"k.cu\"' > $TMPDIR/all.cu; nvcc -I. -c $TMPDIR/all.cu; rm $TMPDIR/all.cu": (["9.0"], ["9.0"]),
        "CUDAMATRIX_COMPILING=unseen nvcc -arch=sm_90 -c k.cu": (["9.0"], ["9.0"]),
    }
    for way, cell in run_builds(local, expected, matrix={"sm": "9.0"}).items():
        targets, ptx = expected[way]
        assert (cell["status"], cell["device_code"]) == ("pass", {"targets": targets, "ptx": ptx, "kernels": 2}), way


def test_a_build_is_held_to_the_sm_that_the_cell_lists(tmp_path, engine):
    in_base = Project(tmp_path, "--runtime", "docker")
    in_base.write("src/needs.cu", "__global__ void add(double *sum) { atomicAdd(sum, 1.0); }\n")
    in_base.write("src/hates.cu", "#if __CUDA_ARCH__ == 900\n#error not for Hopper\n#endif\n")
    ways = ["nvcc -c needs.cu", "nvcc -c hates.cu", "nvcc -arch=sm_75 -c hates.cu"]
    ways += ["nvcc -arch=sm_70 -c k.cu; nvcc -c needs.cu", "nvcc -arch=sm_70 -c needs.cu; nvcc -c k.cu"]
    in_base.write("src/k.cu", KERNELS)
    cells = list(run_builds(in_base, ways, matrix={"cuda": "12.1", "gcc": "12", "sm": "9.0"}).values())
    assert [cell["status"] for cell in cells] == ["pass", "fail", "error", "error", "pass"]
    assert "2 of the build's 3 kernels have code only for 7.0" in cells[3]["diagnosis"]["line"]
    assert cells[4]["warnings"] == ["1 of the build's kernels have no code for the sm that the cell lists."]
    assert cells[2]["diagnosis"]["line"] == "The cell asks for sm 9.0, but the build made code only for 7.5."


@pytest.mark.torch
def test_a_cu_file_that_never_compiled_fails_the_build_unless_it_is_a_probe(local):
    local.write("src/k.cu", "#ifndef MENDED\n#error broken\n#endif\n")
    local.write("src/good.cu", KERNELS)
    local.write("src/cmake/has_fp4.cu", "#include <no_such_header.h>\n")
    local.write("src/extra.c", "this is not C\n")
    expected = {
        "nvcc -c k.cu & wait": "fail",
        "nvcc -c good.cu; cp k.cu $TMPDIR; nvcc -c $TMPDIR/k.cu 2>/dev/null || true": "fail",
        "nvcc -c good.cu; (nvcc -M k.cu && nvcc -c k.cu) & wait": "fail",
        "echo '#include \"k.cu\"' > made.cu; nvcc -c made.cu & wait": "fail",
        "nvcc good.cu -labsent || echo no benchmark": "pass",
        "echo 'int main() {}' > trial.cu; nvcc -c trial.cu": "error",
        "nvcc -c k.cu || nvcc -DMENDED -c k.cu": "pass",
        "nvcc -c cmake/has_fp4.cu || nvcc -c k.cu -o /dev/null || nvcc -c good.cu": "pass",
        "gcc -c extra.c || nvcc -c good.cu": "pass",
        "nvcc -c cmake/has_fp4.cu || true": "error",
        "g++ -x c++ -D__global__= -c good.cu; touch host.cpp; nvcc -c host.cpp": "error",
    }
    cells = run_builds(local, expected)
    assert {way: cell["status"] for way, cell in cells.items()} == expected
    assert cells["nvcc -c k.cu & wait"]["diagnosis"]["file"] == "k.cu"
    warnings = [warning for cell in cells.values() for warning in cell["warnings"]]
    assert warnings == ["extra.c did not compile, and the steps went on."]
    assert [warning for cell in local.run().cells for warning in cell["warnings"]] == warnings


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"matrix": {"sm": "8.0"}}, "error"),
        ({"matrix": {"sm": "8.0"}, "check": "test -e k.o"}, "error"),
        ({"smoke": "./test"}, "error"),
        ({"matrix": {"sm": "8.0"}, "compiles_cuda": "false"}, "pass"),
        ({"matrix": {"sm": "8.0"}, "build": "echo 'cpu.c:1:1: error: broken'; false"}, "fail"),
        ({}, "pass"),
    ],
)
def test_a_cell_that_asks_for_cuda_must_compile_some(local, keys, status):
    local.env["CUDA_VISIBLE_DEVICES"] = ""
    local.write("src/k.cu", "#error never seen\n")
    local.write("src/setup.py", "import os\nif os.getenv('BLUR_FORCE_CUDA'):\n    os.system('nvcc -c k.cu')\n")
    cell = local.run(**{"source": {"path": "src"}, "build": "python3 setup.py", **keys}).cell
    assert (cell["status"], cell["device_code"]) == (status, None)
    if status == "error":
        assert "The likely switch: BLUR_FORCE_CUDA." in cell["diagnosis"]["hint"]


@pytest.mark.parametrize(("others", "failed"), [({}, ["test_fp4.cu"]), ({"k.cu": 50}, [])])
def test_a_short_test_is_taken_for_a_probe_only_beside_other_cuda(others, failed):
    call = CompilerCall("/w/test_fp4.cu", "/w/t.o", status=1, is_cuda=True, source_size=50)
    assert list(Compiled([call], {"test_fp4.cu": 50, **others}, "/w").never_compiled) == failed
