"""Targets and standards, in the many ways that build files name them."""

import pytest

from orchestrator.catalog.load import load_catalog
from orchestrator.rewrites.rewrite import rewrite
from orchestrator.rewrites.rules import rules_for
from tests.helpers.rewriting import assert_diff, failure, rewritten


def refused(number):
    return f"nvcc fatal   : Unsupported gpu architecture 'compute_{number}'"


def gencode(number, code="sm"):
    return f"arch=compute_{number},code={code}_{number}"


OLD, NEW, FLOOR, PTX = gencode(60), gencode(80), gencode(75), gencode(90, "compute")
NEEDS_17 = "/e/site-packages/torch/include/ATen/ATen.h:4:2: error: #error C++17 or later compatible compiler is required to use ATen."  # noqa: E501
NEEDS_20 = NEEDS_17.replace("C++17", "C++20")


@pytest.mark.parametrize(
    ("file", "before", "after"),
    [
        ("Makefile", "F = -O2 -arch=sm_60 -g", "F = -O2 -arch=sm_75 -g"),
        ("Makefile", "F = -arch compute_60 -code sm_60,sm_61", "F = -arch compute_75 -code sm_75"),
        ("Makefile", f"F = -gencode {OLD} -gencode {NEW} -O2", f"F = -gencode {NEW} -O2"),
        ("Makefile", f"F = -gencode={NEW} \\\n  -gencode={OLD}\nG = 1", f"F = -gencode={NEW}\nG = 1"),
        ("Makefile", f"F = -gencode={OLD} \\\n  -gencode={NEW}\nG = 1", f"F = -gencode={NEW}\nG = 1"),
        ("Makefile", f"A = -gencode={OLD}\nB = -gencode={NEW}", f"A = -gencode={FLOOR}\nB = -gencode={NEW}"),
        ("Makefile", f"# -gencode={OLD}\nF = -gencode={OLD}", f"# -gencode={OLD}\nF = -gencode={FLOOR}"),
        (
            "Makefile",
            r"F = -gencode=arch=compute_60,code=\"sm_60,compute_60\"",
            r"F = -gencode=arch=compute_75,code=\"sm_75,compute_75\"",
        ),
        (
            "Makefile",
            f"F = -gencode {gencode(50)} -gencode {OLD} -gencode {gencode(60, 'compute')}",
            f"F = -gencode {FLOOR} -gencode {gencode(75, 'compute')}",
        ),
        ("Makefile", "F = -arch=compute_60 -code=sm_60,sm_80", "F = -arch=compute_75 -code=sm_75,sm_80"),
        ("Makefile", "COMPUTE ?= 60\nWIDTH = 60", "COMPUTE ?= 75\nWIDTH = 60"),
        ("Makefile", "SMS ?= 50 60 70 75 80", "SMS ?= 75 80"),
        ("Makefile", "CUDA_ARCH := sm_60", "CUDA_ARCH := sm_75"),
        ("CMakeLists.txt", "set(CMAKE_CUDA_ARCHITECTURES 60 61)", "set(CMAKE_CUDA_ARCHITECTURES 75)"),
        ("CMakeLists.txt", 'PROPERTIES CUDA_ARCHITECTURES "60-real;86")', 'PROPERTIES CUDA_ARCHITECTURES "86")'),
        ("CMakeLists.txt", 'PROPERTIES CUDA_ARCHITECTURES "60;86")', 'PROPERTIES CUDA_ARCHITECTURES "75;86")'),
        ("CMakeLists.txt", f"set(F -gencode;{OLD};-gencode;{NEW})", f"set(F -gencode;{NEW})"),
        ("setup.py", f"f = ['-gencode', '{OLD}', '-gencode', '{NEW}']", f"f = ['-gencode', '{NEW}']"),
        ("setup.py", f'f = [\n  "-gencode={OLD}",\n  "-gencode={NEW}",\n]', f'f = [\n  "-gencode={NEW}",\n]'),
        (
            "setup.py",
            f'f.append("-gencode")\nf.append("{OLD}")\nf.append("-gencode")\nf.append("{NEW}")',
            f'f.append("-gencode")\nf.append("{NEW}")',
        ),
        ("setup.py", f'if old:\n  f += ["-gencode={OLD}"]', f'if old:\n  f += ["-gencode={FLOOR}"]'),
        ("setup.py", 'e["TORCH_CUDA_ARCH_LIST"] = "3.7+PTX;6.0;7.5"', 'e["TORCH_CUDA_ARCH_LIST"] = "7.5+PTX"'),
        ("setup.py", 'd("TORCH_CUDA_ARCH_LIST", "6.0 8.0+PTX")', 'd("TORCH_CUDA_ARCH_LIST", "8.0+PTX")'),
        ("setup.py", 'CUDA_ARCHS = ["60", "80"]', 'CUDA_ARCHS = ["80"]'),
        ("setup.py", "if arch == 60: SEARCH_DEPTH = 60", "if arch == 60: SEARCH_DEPTH = 60"),
        ("setup.py", "print('try -arch=sm_60')", "print('try -arch=sm_60')"),
        (
            "setup.py",
            "if major < 13:\n  a = '-arch=sm_60'\nb = '-arch=sm_60'",
            "if major < 13:\n  a = '-arch=sm_60'\nb = '-arch=sm_75'",
        ),
        ("setup.py", "if major > 10:\n  a = '-arch=sm_60'", "if major > 10:\n  a = '-arch=sm_75'"),
        (
            "Makefile",
            f"F = -gencode {gencode(30)} \\\n  -gencode {gencode(35)} \\\n  -gencode {OLD} \\\n  -gencode {NEW}",
            f"F = -gencode {NEW}",
        ),
        ("Makefile", "NUM_SMS = 60\nF = -arch=sm_60", "NUM_SMS = 60\nF = -arch=sm_75"),
        ("Makefile", "SMS = 60\nARCH = 60\nF = -arch=sm_$(ARCH)", "SMS = 60\nARCH = 75\nF = -arch=sm_$(ARCH)"),
        (
            "setup.py",
            "arch_depth = 60\nARCHS = [60, 80]\nfor a in ARCHS:\n  f += [f'code=sm_{a}']",
            "arch_depth = 60\nARCHS = [80]\nfor a in ARCHS:\n  f += [f'code=sm_{a}']",
        ),
        ("Makefile", "NUM_SMS = 60\nARCH = 60", "NUM_SMS = 60\nARCH = 60"),
        (
            "Makefile",
            f"F = $(if $(A),-gencode {OLD},-gencode {NEW})",
            f"F = $(if $(A),-gencode {FLOOR},-gencode {NEW})",
        ),
        (
            "setup.py",
            f"f = ['-gencode={OLD}', '-gencode={NEW}' if a else '']",
            f"f = ['-gencode={FLOOR}', '-gencode={NEW}' if a else '']",
        ),
        ("README.md", "nvcc -arch=sm_60", "nvcc -arch=sm_60"),
    ],
)
def test_a_dropped_target(file, before, after):
    assert rewritten(refused(60), {file: f"{before}\n"})[file].decode() == f"{after}\n"


@pytest.mark.parametrize(
    ("file", "before", "after"),
    [
        ("Makefile", "F = -arch=sm_60", f"F = -arch=sm_75 -gencode={gencode(90)} -gencode={PTX}"),
        ("setup.py", "f = ['-arch', 'sm_60']", f"f = ['-arch', 'sm_75', '-gencode={gencode(90)}', '-gencode={PTX}']"),
        ("Makefile", f"F = -gencode {OLD} -gencode {NEW}", f"F = -gencode {gencode(90)} -gencode {NEW}"),
        ("CMakeLists.txt", "set(CMAKE_CUDA_ARCHITECTURES 60)", "set(CMAKE_CUDA_ARCHITECTURES 75;90)"),
        ("setup.py", f"f = ['-gencode={OLD}']", f"f = ['-gencode={FLOOR}', '-gencode={gencode(90)}']"),
    ],
)
def test_the_target_that_the_cell_asks_for_takes_its_place(file, before, after):
    assert rewritten(refused(60), {file: before}, sm=("9.0",))[file].decode() == after


BY_VERSION = """\
if version >= 11.8:
    ARCH_LIST = "6.0;7.5;9.0"
elif version >= 11.0:
    ARCH_LIST = "6.0;7.5;8.0"
else:
    ARCH_LIST = "6.0;7.5"
"""


def test_the_lists_for_older_toolkits_stay():
    after = rewritten(refused(60), {"setup.py": BY_VERSION}, sm=("9.0",))["setup.py"].decode()
    assert after == BY_VERSION.replace("6.0;7.5;9.0", "7.5;9.0")


def test_the_refused_command_tells_which_list_it_came_from():
    lists = f"a = ['-gencode={OLD}']\nif version > 11:\n    b = ['-gencode={OLD}', '-gencode={NEW}']\n"
    log = f"nvcc -gencode={OLD} -gencode={NEW} -gencode={gencode(90)} -c a.cu\n{refused(60)}"
    after = rewritten(log, {"setup.py": BY_VERSION + lists}, sm=("9.0",))["setup.py"].decode()
    assert after == BY_VERSION + lists.replace(f"'-gencode={OLD}', ", "")


def test_a_variable_for_one_target_says_which_gpus_it_loses():
    (only,) = rewrite(failure(refused(60), sm=("9.0",)), {"Makefile": b"ARCH = 60\n"})
    assert only.files == {"Makefile": b"ARCH = 90\n"}
    assert "sm 7.5 to 8.9 need another value" in only.note


def test_only_what_this_toolkit_dropped_goes():
    (only,) = rewrite(failure(refused(35), nvcc="12.4.131"), {"Makefile": b"SMS = 30 35 50 70\n"})
    assert only.files == {"Makefile": b"SMS = 50 70\n"}
    assert "sm 3.0, 3.5," in only.note


def test_a_target_that_is_too_new_is_not_given_up():
    failed = failure(refused(120), nvcc="12.4.131")
    assert rules_for(failed.cause) == []
    assert rewrite(failed, {"Makefile": b"F = -arch=sm_120\n"}) == []


def test_the_rule_knows_each_target_that_the_catalog_calls_dropped():
    for name, row in load_catalog().sm.items():
        for line in (refused(name.replace(".", "").rstrip("af")), f"ValueError: Unknown CUDA arch ({name}) or GPU"):
            assert bool(rules_for(failure(line).cause)) == bool(row.last), line


def test_the_hint_points_to_the_build_files():
    hint = failure(refused(60)).cause.hint
    assert "-gencode" in hint
    assert "`sm`" not in hint


def test_the_build_file_of_the_failing_source_is_the_one_to_change():
    others = {"other/Makefile": "F = -arch=sm_60\n", "blur/k.cu": ""}
    diff = "-F = -arch=sm_60\n+F = -arch=sm_75\n"
    assert_diff(f"nvcc -arch=sm_60 -c k.cu\n{refused(60)}", diff, file="blur/Makefile", others=others)


@pytest.mark.parametrize(
    ("file", "before", "after"),
    [
        ("setup.py", "f = ['-O3', '-std=c++14']  # -std=c++14", "f = ['-O3', '-std=c++17']  # -std=c++14"),
        ("setup.py", "f = ['--std=c++11', '-std=c++20']", "f = ['--std=c++17', '-std=c++20']"),
        ("setup.py", "if '-std=c++14' in f: f.remove('-std=c++14')", "if '-std=c++14' in f: f.remove('-std=c++14')"),
        ("Makefile", "F = -std=gnu++1y\nC = -std=c11", "F = -std=gnu++17\nC = -std=c11"),
        ("CMakeLists.txt", "set(CMAKE_CUDA_STANDARD 14)", "set(CMAKE_CUDA_STANDARD 17)"),
        ("CMakeLists.txt", "set(CMAKE_C_STANDARD 11)", "set(CMAKE_C_STANDARD 11)"),
        ("CMakeLists.txt", "p(k PROPERTY CXX_STANDARD 11)", "p(k PROPERTY CXX_STANDARD 17)"),
        ("CMakeLists.txt", "f(k PUBLIC cxx_std_14)", "f(k PUBLIC cxx_std_17)"),
    ],
)
def test_an_older_standard(file, before, after):
    assert rewritten(NEEDS_17, {file: before})[file].decode() == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("['-std=c++17', '-O3']", "['-O3']"),
        ("['-g', '-std=c++17', '-O3']", "['-g', '-O3']"),
        ("['-O3', '-std=c++17']", "['-O3']"),
        ("['-std=c++17']", "[]"),
        ("['-Xcompiler', '-std=c++17', '-DA']", "['-Xcompiler', '-std=c++20', '-DA']"),
        ("[\n  '-g',  # why\n  '-std=c++17',\n  '-O3',\n]", "[\n  '-g',  # why\n  '-O3',\n]"),
        ("'-O3 -std=c++17'.split()", "'-O3 -std=c++20'.split()"),
    ],
)
def test_torch_chooses_the_standard_where_it_needs_20(before, after):
    """CUDA 11 has no C++20, so naming it would break the older stack."""
    head = "from torch.utils import cpp_extension\nflags = "
    assert rewritten(NEEDS_20, {"setup.py": head + before})["setup.py"].decode() == head + after
