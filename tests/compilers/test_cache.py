"""No cache may hide a change. Real nvcc and GCC."""

import platform
import shutil
import uuid

import pytest

from benchmarks.images import tiny_root
from orchestrator.runtimes.conda.solver import CondaForge
from orchestrator.runtimes.host_settings import read_settings
from orchestrator.support.activity import Activity
from tests.helpers.needs import require_programs
from tests.helpers.project import ROOT, Project

KERNEL = """
#include "value.h"
#ifndef __CUDA_ARCH__
const char *host = "host-{host}";
#endif
__global__ void k(const char **text) {{
#if __CUDA_ARCH__ == 900
  *text = "device_{device}";
#endif
}}
#define TEXT(x) #x
#define STRING(x) TEXT(x)
const char *header = "header-" VALUE, *flag = "flag-" STRING(FLAG), *appended = "appended-" STRING(APPENDED);
"""
NVCC = "$CUDA_HOME/bin/nvcc -gencode arch=compute_75,code=sm_75 -gencode arch=compute_90,code=sm_90 -Ifirst -Isecond"
SHOW = "grep -aoE '(host-|device_|header-|flag-|appended-)[0-9]' k.o | sort -u | xargs"


@pytest.fixture
def in_base(tmp_path, engine):
    return Project(tmp_path, "--runtime", "docker")


def test_no_change_is_hidden_from_nvcc(in_base):
    state = dict.fromkeys(("appended", "device", "flag", "header", "host"), 0)

    def build(note):
        in_base.write("src/k.cu", KERNEL.format(**state))
        in_base.write("src/NOTES.md", note)
        result = in_base.run(
            source={"path": "src"},
            matrix={"cuda": "12.1", "gcc": "12"},
            environment={"env": {"NVCC_APPEND_FLAGS": f"-DAPPENDED={state['appended']}"}},
            build=[f"{NVCC} -DFLAG={state['flag']} -c k.cu -o k.o", SHOW],
        )
        assert result.log().splitlines()[
            -1
        ] == "appended-{appended} device_{device} flag-{flag} header-{header} host-{host}".format(**state)
        return result.cell["compiles"]["cached"]

    in_base.write("src/second/value.h", f'#define VALUE "0" // {in_base.folder.name}{id(state)}\n')
    assert [build("cold"), build("warm")] == [0, 1]
    for name in state:
        state[name] = 1
        if name == "header":
            in_base.write("src/first/value.h", f'#define VALUE "1" // {in_base.folder.name}{id(state)}\n')
        assert build(name) == 0
    assert build("warm again") == 1
    assert in_base.run("--fresh").cell["compiles"]["cached"] == 0


def test_what_a_step_does_before_it_compiles_is_not_hidden_either(local):
    local.write("src/a.c", '#include <value.h>\n__asm__(".incbin \\"data\\"");\nconst char *a = "is-" VALUE;\n')
    local.write(
        "src/b.c",
        '#if __has_include("optional.h")\nconst char *b = "with-it";\n#endif\n'
        '#include <value.h>\nconst char *c = "is-" VALUE;\n',
    )
    prepare = {
        "plain": "",
        "again": "",
        "system": "echo '#define VALUE \"edited\"' > $HOME/include/value.h",
        "shadow": "echo '#define VALUE \"shadow\"' > $HOME/early/value.h",
        "optional": "touch optional.h",
        "data": "echo data-new > data",
    }
    result = local.run(
        "--jobs=1",
        source={"path": "src"},
        matrix={"include": [{"case": case, "prepare": command} for case, command in prepare.items()]},
        build=[
            "echo $MATRIX_CASE",
            "mkdir $HOME/include $HOME/early; echo '#define VALUE \"first\"' > $HOME/include/value.h",
            "echo data-old > data",
            'eval "$MATRIX_PREPARE"',
            "for name in a b; do cc -MMD -I$HOME/early -isystem $HOME/include -c $name.c; done",
            "grep -haoE 'is-[a-z]+|with-it|data-[a-z]+' a.o b.o | sort -u | xargs",
        ],
    )
    assert [result.log(index).splitlines()[-1] for index in range(6)] == [
        *("data-old is-first", "data-old is-first", "data-old is-edited", "data-old is-shadow"),
        *("data-old is-first with-it", "data-new is-first"),
    ]
    assert result.cells[1]["compiles"]["cached"] >= 1


@pytest.mark.parametrize(
    ("source", "write"),
    [
        ('#include "p.h"\nconst char *a = V;', 'echo "#define V \\"$word\\"" > p.h; gcc -x c-header p.h -o p.h.gch'),
        ('#include "asm.h"', """echo '__asm__(".include \\"k.s\\"");' > asm.h; echo ".ascii \\"$word\\"" > k.s"""),
        (
            'const char *a =\n#include "t.txt"\n;',
            'echo \\"is-old\\" > late/t.txt; [ $word = is-old ] || echo \\"$word\\" > early/t.txt',
        ),
        (
            '#if __has_include("More.cpp")\nconst char *a = "is-new";\n#else\nconst char *a = "is-old";\n#endif',
            "[ $word = is-old ] || touch More.cpp",
        ),
    ],
    ids=["precompiled header", "assembler's include", "shadowed table", "asked after"],
)
def test_inputs_that_no_list_of_headers_shows(local, source, write):
    local.write("a.c", f"{source}\n")
    build = ["word=$MATRIX_WORD; mkdir early late", write, "sleep 0.2; gcc -Iearly -Ilate -c a.c", "grep -q $word a.o"]
    result = local.run("--jobs=1", files=["a.c"], matrix={"word": ["is-old", "is-new"]}, build=build)
    assert result.verdicts == [("pass", None)] * 2


def test_a_header_that_gcc_skipped_as_the_twin_of_another_is_not_hidden(local):
    files = {"a.c": '#include "cpu.h"\n#include "gpu.h"\n', "cpu.h": "#pragma once\n", "gpu.h": "#pragma once\n"}
    commits = [local.commit(each) for each in (files, {"N.md": "1"}, {"gpu.h": "#pragma once\nthis is not C\n"})]
    result = local.run("--jobs=1", source={"git": "repo"}, matrix={"commit": commits}, build="gcc -c a.c")
    assert [(cell["status"], cell["compiles"]["cached"]) for cell in result.cells[1:]] == [("pass", 1), ("fail", 0)]


@pytest.mark.torch
def test_cmake_and_make_share_objects_between_commits(local):
    files = {"k.cu": "__global__ void k() {}\n", "m.cpp": "int main() {}\n"}
    files["CMakeLists.txt"] = (
        "cmake_minimum_required(VERSION 3.20)\nproject(k CXX CUDA)\nadd_executable(k k.cu m.cpp)\n"
    )
    files["Makefile"] = "all: m.o\n\tnvcc -c k.cu\n"
    commits = [local.commit(files | {"NOTES.md": text}) for text in "12"]
    result = local.run(
        "--jobs=1",
        source={"git": "repo"},
        matrix={"cuda": "12.4", "commit": commits},
        environment={"conda": ["cmake"]},
        build=["make", "cmake -B out", "cmake --build out"],
    )
    assert result.verdicts == [("pass", None)] * 2
    assert result.cells[1]["compiles"]["cached"] >= 4


def test_an_image_that_cannot_run_ccache_builds_without_it_and_says_so(in_docker, make_image):
    in_docker.image = make_image(tiny_root())
    in_docker.write("a.c", "")
    result = in_docker.run(files=["a.c"], build="true")
    assert result.verdicts == [("pass", None)]
    assert "Built without the compiler cache: ccache does not run in this image." in result.stderr


@pytest.mark.torch
def test_a_torch_extension_gets_hits(in_base):
    result = in_base.run(
        "--jobs=1",
        source={"path": str(ROOT / "matrices/torch-header")},
        matrix={"torch": "2.5.1", "cuda": "12.4", "n": ["1", "2"]},
        build=[
            "echo '#include <ATen/ATen.h>' > chosen_header.h",
            "python setup.py build_ext --inplace",
            "echo $MATRIX_N",
        ],
        check="python -c \"import torch; torch.ops.load_library('./saxpy.so')\"",
    )
    print([(cell["timings"], cell["compiles"]) for cell in result.cells])
    assert (result.code, result.cells[1]["compiles"]["cached"]) == (0, 1)


def test_the_cache_gives_what_the_compiler_would_where_no_header_changes(local):
    require_programs("gcc")
    local.write("src/twins.c", '#include "p.h"\n#include "q.h"\n')
    local.write("src/loop.c", "void f(void) { for (int i = 0; i < 1; i++); }\n")
    local.write("src/asks.c", '#define NAME "site.cfg"\n#if __has_include(NAME)\n#include NAME\n#endif\n')
    cases = {
        "twins": "echo '#pragma once' | tee p.h > q.h; $break && echo '#error' >> q.h; "
        "touch -r p.h q.h; gcc -c twins.c",
        "macro": "$break && echo '#error' > site.cfg; gcc -c asks.c",
        "script": "mkdir t; std=c11; $break && std=c89; "
        "printf '#!/bin/sh\\nexec /usr/bin/gcc -std=%s \"$@\"' $std > t/gcc; "
        "chmod +x t/gcc; touch -r loop.c t/gcc; PATH=${PATH%%:*}:$PWD/t:${PATH#*:} gcc -c loop.c",
        "list": "with=-MMD; $break && with=; gcc $with -MP -c loop.c",
    }
    result = local.run(
        "--jobs=1",
        source={"path": "src"},
        matrix={"case": list(cases.values()), "break": ["false", "true"]},
        build='break=$MATRIX_BREAK; eval "$MATRIX_CASE"',
    )
    assert [cell["status"] for cell in result.cells] == ["pass", "fail"] * len(cases)


@pytest.mark.torch
def test_the_host_compilers_list_of_headers_is_not_taken_for_nvccs(local):
    local.write("src/k.cu", '#include "v.h"\n#ifndef __CUDA_ARCH__\nint value = V;\n#endif\n')
    build = ["echo \\#define V $MATRIX_V > v.h", "nvcc --compiler-options -MD -c k.cu"]
    result = local.run("--jobs=1", source={"path": "src"}, matrix={"cuda": "12.4", "v": ["1", "nothing"]}, build=build)
    assert [cell["status"] for cell in result.cells] == ["pass", "fail"]


def test_a_header_that_a_step_installs_where_nvcc_looks_is_not_hidden(local):
    local.write("src/k.cu", f"#if __has_include(<extra.h>)\n#include <extra.h>\n#endif\n// {local.folder}\n")
    result = local.run(
        "--jobs=1",
        source={"path": "src"},
        matrix={"cuda": "12.4", "into": ["$TMPDIR", "$TMPDIR/", "$CUDA_HOME/include", "$HOME/listed"]},
        build=[
            "mkdir $HOME/listed; echo -I$HOME/listed > flags",
            'eval "echo \\#error > $MATRIX_INTO/extra.h"',
            "nvcc --options-file flags -c k.cu",
        ],
    )
    assert [cell["status"] for cell in result.cells] == ["pass", "pass", "fail", "fail"]
    assert result.cells[1]["compiles"]["cached"] == 1


def calls(project, *steps):
    """Runs the steps in one cell, and gives how each compiler call was served. `$FRESH` is new to the cache."""
    result = project.run(
        source={"path": "src"},
        environment={"env": {"FRESH": uuid.uuid4().hex}},
        build=[*steps, 'xargs <"$CUDAMATRIX_WRAPPER/calls"'],
    )
    assert result.verdicts == [("pass", None)], result.log()
    return [word.split("_")[-1] for word in result.log().splitlines()[-1].split()]


def test_what_no_file_decides_is_compiled_each_time(local):
    local.write("src/a.c", "const char *a = WHAT;\n")
    local.write("src/piped.c", '#include "/dev/stdin"\n')
    local.write("src/tools/as", '#!/bin/sh\nexec /usr/bin/as "$@"\n').chmod(0o755)
    commands = [
        *(f"gcc -DWHAT={macro} -c a.c" for macro in ("__DATE__", "__TIME__", "__TIMESTAMP__")),
        "gcc -DWHAT=0 -march=native -c a.c",
        "gcc -DWHAT=0 -fstack-usage -c a.c; rm a.su",
        "gcc -DWHAT=0 -Btools -c a.c",
        "gcc -DWHAT=0 -c a.c -o /dev/null",
        "echo | gcc -c piped.c",
    ]
    served = calls(local, *(f"for n in 1 2; do {command}; done" for command in commands))
    assert (len(served), "hit" in served) == (2 * len(commands), False)


def test_a_hit_gives_the_messages_and_the_list_of_headers_under_any_name(local):
    local.write("src/a.c", '#include "a.h"\n#warning careful\n')
    local.write("src/a.h", "")
    served = calls(
        local,
        "for name in one other; do gcc -DF=$FRESH -MMD -MF $name.list -c a.c -o $name.o 2>$name.said; done",
        "cmp one.o other.o; cmp one.said other.said; grep careful other.said; grep -x 'other.o: a.c a.h' other.list",
        "for name in one other; do gcc -DF=$FRESH -MMD -MF $name.list -MT one.o -c a.c -o $name.o; done",
        "grep -x 'one.o: a.c a.h' other.list",
        "if gcc -DF=$FRESH -MMD -MF one.list -c a.c -o missing/one.o; then exit 1; fi",
    )
    assert served == ["miss", "hit", "miss", "miss", "plain"]


def test_a_header_that_changes_during_the_compile_is_not_taken_for_the_one_that_was_read(local):
    """The assembler makes its output first, and a long loop in it leaves time for the edit."""
    local.write("src/a.c", '#include "a.h"\nconst char *a = V;\n__asm__(".rept 600000\\n.byte 0\\n.endr");\n')
    edit = "until [ -e a.o ]; do :; done; echo '#define V \"is-new\"' >a.h"
    compile_it = "gcc -DF=$FRESH -c a.c"
    steps = ["echo '#define V \"is-old\"' >a.h", f"({edit}) & {compile_it}; wait", "grep -q is-old a.o", compile_it]
    assert calls(local, *steps, "grep -q is-new a.o") == ["miss", "miss"]


def test_a_header_of_the_host_counts_for_reuse_though_only_the_cache_read_it(local):
    header = local.write("host/value.h", "int value;\n")
    local.write("src/a.c", f'#include "{header}"\n#if __has_include("{header}.more")\n#error more\n#endif\n')
    keys = {"source": {"path": "src"}}
    local.run(**keys, build="gcc -c a.c; true")
    assert local.run(**keys, build="gcc -c a.c").cell["compiles"]["cached"] == 1
    assert local.run().cell["cached"]
    more = local.write("host/value.h.more", "")
    assert local.run().cell["status"] == "fail"
    more.unlink()
    assert local.run(**keys, build="gcc  -c a.c").cell["compiles"]["cached"] == 1
    header.write_text("#error changed\n")
    assert local.run().cell["status"] == "fail"


def test_the_least_recently_used_objects_make_room(local):
    own = local.folder / "cache"
    ccache = CondaForge(platform.machine(), read_settings(), refresh=False).ccache_folder(Activity())
    shutil.copytree(ccache, own / "ccache" / ccache.name, symlinks=True)
    local.env |= {"CUDAMATRIX_CACHE": str(own), "CUDAMATRIX_OBJECT_LIMIT": "500K"}
    local.write("src/a.c", '__asm__(".incbin \\"noise\\"");\n')
    each = "for n in 1 2 3 1 4 5 1 2; do gcc -DN=$n -c a.c; sleep 0.01; done"
    served = calls(local, "head -c 100000 /dev/urandom >noise", each)
    assert served == ["miss", "miss", "miss", "hit", "miss", "miss", "hit", "miss"]
    assert sum(path.stat().st_size for path in own.glob("objects/*/compiles/*/*")) < 500_000
