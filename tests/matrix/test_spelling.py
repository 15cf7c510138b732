import json

import pytest

from orchestrator.errors import InputError
from orchestrator.execution.plan import plan

SPELLINGS = {
    "cuda": ["12.1", "cu121", "CU121", "v12.1", "cuda12.1", "CUDA 12.1", "cuda-12.1"],
    "torch": ["2.5.1", "v2.5.1", "V2.5.1", "torch==2.5.1"],
    "jetpack": ["R35.4.1", "r35.4.1", "35.4.1", "L4T R35.4.1"],
    "gcc": ["12", "gcc-12", "gcc12", "g++-12"],
    "python": ["3.11", "py311", "cp311", "python3.11"],
    "tensorrt": ["10.3", "v10.3", "TRT10.3"],
    "sm": ["9.0", "90", "sm_90", "SM90", "compute_90"],
}
OTHER = {
    "cuda": "12.4",
    "torch": "2.4.1",
    "jetpack": "R36.3",
    "gcc": "11",
    "python": "3.10",
    "tensorrt": "10",
    "sm": "80",
}


@pytest.mark.parametrize("axis", SPELLINGS)
def test_every_spelling_asks_for_the_same(load, axis):
    jobs = [job for value in SPELLINGS[axis] for job in plan(load(f"build: make\nmatrix: {{{axis}: {value}}}"))]
    assert len({job.requested for job in jobs}) == 1


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        *SPELLINGS.items(),
        ("image", ["ubuntu", "ubuntu:latest", "docker.io/library/ubuntu"]),
        ("gpu", ["RTX 4090", "rtx-4090"]),
        ("release", ["1.0", "v1.0", "1.0.0"]),
    ],
)
def test_spellings_of_one_value_are_one_cell(load, axis, values):
    head = "build: make\nsmoke: a\nsource: {pypi: a}\nmatrix: "
    listed = load(head + json.dumps({axis: values, "include": {axis: values[-1]}}), f"{axis}={values[-1]}")
    assert listed.cells == load(head + json.dumps({axis: values[0]})).cells


def test_a_cell_that_differs_otherwise_takes_the_first_spelling_and_is_matched_by_any(load, labels):
    section = (
        "cuda: [12.1, cu121, 12.4], gcc: [11, 12], exclude: {cuda: cu121, gcc: 12}, include: {cuda: cu121, gcc: 10}"
    )
    assert labels(section, "cuda=12.1") == ["cuda=12.1 gcc=11", "cuda=12.1 gcc=10"]
    matrix = load(f"build: make\nmatrix: {{{section}}}\nknown_failures: {{when: {{cuda: 12.1}}}}")
    assert [bool(matrix.known_failure_for(cell)) for cell in matrix.cells] == [True, False, False, True]


@pytest.mark.parametrize("axis", SPELLINGS)
def test_only_exclude_and_when_take_another_spelling(load, labels, axis):
    for listed, typed in zip(SPELLINGS[axis], [*SPELLINGS[axis][1:], SPELLINGS[axis][0]], strict=True):
        section = f"{axis}: [{listed}, {OTHER[axis]}]"
        assert labels(section, f"{axis}={typed}") == [f"{axis}={listed}"]
        assert labels(f"{section}, exclude: {{{axis}: {typed}}}") == [f"{axis}={OTHER[axis]}"]
        matrix = load(f"build: make\nmatrix: {{{section}}}\nknown_failures: {{when: {{{axis}: {typed}}}}}")
        assert [bool(matrix.known_failure_for(cell)) for cell in matrix.cells] == [True, False]


def test_values_that_ask_for_different_things_stay_apart(labels, refusal):
    assert len(labels("a: [1.0, v1.0], python: [3.1, 3.10], sm: [90, 90a], image: [a/b, b]")) == 16
    assert "not a value" in refusal("build: make\nmatrix: {a: 1.0}", "a=v1.0")


def test_the_other_numbering_of_a_jetpack_gets_a_hint(refusal):
    text, hint = "build: make\nmatrix: {jetpack: 5.1.2}\n", "which lists JetPack versions. Use one of '5.1.2'."
    assert refusal(text, "jetpack=R35.4.1").endswith(hint)
    assert refusal(text + "known_failures: {when: {jetpack: R35.4.1}}").endswith(hint)


def test_the_version_test_reads_them(load):
    env = "{A: \"{{ cuda is version('>=12.1,<12.2') }} {{ python is version('3.11') }}\"}"
    (job,) = plan(load(f"build: make\nmatrix: {{cuda: cu121, python: py311}}\nenvironment: {{env: {env}}}"))
    assert (job.variables["A"], job.variables["MATRIX_CUDA"]) == ("True True", "cu121")


@pytest.mark.parametrize(
    ("axis", "value", "wanted", "holds"),
    [
        ("sm", "86", ">=9.0", False),
        ("sm", "sm_90a", ">=9.0", True),
        ("sm", "86", ">=80,<90", True),
        ("sm", "12.0", ">=100", True),
        ("sm", "120", "12", True),
        ("jetpack", "R35.4.1", ">=35.2", True),
        ("jetpack", "JP5.1.2", ">=6", False),
    ],
)
def test_the_version_test_follows_the_numbering_of_its_axis(load, axis, value, wanted, holds):
    env = f"{{A: \"{{{{ {axis} is version('{wanted}') }}}}\"}}"
    (job,) = plan(load(f"build: make\nmatrix: {{{axis}: {value}}}\nenvironment: {{env: {env}}}"))
    assert job.variables["A"] == str(holds)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("matrix: {cuda: cu12}", "Write it like 12.4"),
        ("matrix: {jetpack: 35.4.1}\nenvironment: {pip: \"{{ jetpack is version('>=6') }}\"}", "a release of L4T"),
    ],
)
def test_a_version_that_could_be_misread_is_refused(load, text, said):
    with pytest.raises(InputError, match=said):
        plan(load(f"build: make\n{text}"))
