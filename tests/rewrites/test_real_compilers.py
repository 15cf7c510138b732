"""Each rule's example on real stacks: it builds on the old one, fails on the new, and builds on both once rewritten."""

import re

import pytest

from orchestrator.rewrites.rewrite import rewrite
from orchestrator.rewrites.rules import all_rules
from tests.helpers.project import Project
from tests.helpers.rewriting import failure, sides

pytestmark = [pytest.mark.torch, pytest.mark.timeout(3600)]

BUILDS = {"a.cu": "nvcc $FLAGS -c a.cu", "a.cpp": "g++ $FLAGS -fsyntax-only $TORCH -I$CUDA_HOME/include a.cpp"}
LIBRARIES = ["libcufft-dev", "cuda-nvtx-dev", "libcublas-dev", "libcusparse-dev", "libcusolver-dev"]
NEW = {
    "matrix": {"torch": "2.11.0", "cuda": "13.0", "python": "3.12", "gcc": "14"},
    "environment": {"conda": LIBRARIES[:2], "pip": ["cmake>=4"]},
    "setup": 'TORCH=$(python -c \'import torch; print("-isystem", torch.__path__[0] + "/include")\')',
}
# torch 1.4 is the last with `AT_CHECK`. No toolkit for it can be installed, and its headers are enough.
OLD = {
    "matrix": {"cuda": "12.4", "gcc": "12"},
    "environment": {"conda": LIBRARIES, "pip": ["cmake<4"]},
    "setup": """
        pip download -q --no-deps --python-version 3.7 --platform manylinux1_x86_64 torch==1.4.0
        python -m zipfile -e torch-1.4.0*.whl old
        TORCH="-std=c++14 -isystem $PWD/old/torch/include"
    """,
}


def outputs(folder, stack, *, is_old):
    """By rule and side, the exit status of the example's build and its output."""
    project, script = Project(folder), [stack["setup"]]
    for rule in all_rules():
        example = rule.example
        file, flags = example.get("file", "a.cu"), example.get("old_flags" if is_old else "flags", "")
        for side, text in zip(("before", "after"), sides(example["diff"]), strict=True):
            project.write(f"src/{rule.name}/{side}/{file}", text)
            build = f"(cd {rule.name}/{side}; FLAGS='{flags}'; {example.get('build') or BUILDS[file]})"
            script.append(f'{build} > out 2>&1 && s=0 || s=$?; echo "@@ {rule.name} {side} $s"; cat out')
    project.write("src/all.sh", "\n".join([*script, "echo '@@ the end 0'"]))
    keys = {key: stack[key] for key in ("matrix", "environment")}
    result = project.run(source={"path": "src"}, build="bash -e all.sh", compiles_cuda=False, **keys)
    found = re.findall(r"^@@ (\S+) (\w+) (\d+)\n(.*?)(?=^@@ )", result.log(), re.M | re.S)
    return {(name, side): (int(status), output) for name, side, status, output in found}


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return outputs(tmp_path_factory.mktemp("new"), NEW, is_old=False)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return outputs(tmp_path_factory.mktemp("old"), OLD, is_old=True)


@pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.name)
def test_the_real_error_leads_to_code_that_builds(rule, new):
    before, after = sides(rule.example["diff"])
    file, (status, output) = rule.example.get("file", "a.cu"), new[rule.name, "before"]
    assert status != 0
    failed = failure(output)
    assert rule.knows(failed.cause), output
    assert [(each.rule, each.files) for each in rewrite(failed, {file: before.encode()})] == [
        (rule, {file: after.encode()})
    ], output
    assert new[rule.name, "after"][0] == 0, new[rule.name, "after"][1]


@pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.name)
@pytest.mark.parametrize("side", ["before", "after"])
def test_the_old_stack_builds_both(rule, side, old):
    status, output = old[rule.name, side]
    assert (status == 0) == (side == "after" or not rule.example.get("is_older")), output
