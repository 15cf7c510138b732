"""Ranges of versions: in an axis's list, and where cells are chosen."""

from pathlib import Path

import pytest

from orchestrator.catalog.load import load_catalog
from orchestrator.execution.plan import plan


@pytest.fixture
def values(labels):
    return lambda section, *only: [label.partition("=")[2] for label in labels(section, *only)]


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ("cuda: '>=12.6,<13'", "12.6 12.8 12.9"),
        ("cuda: [11.8, '> cu126, <= 13.0']", "11.8 12.8 12.9 13.0"),
        ("torch: '>=2.4,<2.8'", "2.4.1 2.5.1 2.6.0 2.7.1"),
        ("torch: 'torch>2.8,<=2.10'", "2.9.1 2.10.0"),
        ("torch: '>=2.4,!=2.5,<=2.6'", "2.4.1 2.6.0"),
        ("torch: '~=1.12'", "1.12.1 1.13.1"),
        ("gcc: '>=9,<12'", "9 10 11"),
        ("clang: '>16,<=18'", "17 18"),
        ("python: '>=3.9,<3.12'", "3.9 3.10 3.11"),
        ("python: '>=3.9.2,!=3.10.1,<3.11'", "3.9 3.10"),
        ("cudnn: '>=9.9,<9.11'", "9.9 9.10"),
        ("tensorrt: '==10.3.*'", "10.3.0.26"),
        ("jetpack: '>=6.1,<6.2.2'", "6.1 6.2 6.2.1"),
    ],
)
def test_a_range_is_each_release_of_the_catalog_in_it(values, section, expected):
    assert values(section) == expected.split()


def test_a_release_that_is_listed_too_is_one_cell_in_the_files_spelling(values):
    assert values("cuda: ['>=12.6,<13', cu128, '==12.9']") == ["12.6", "cu128", "12.9"]
    assert values("torch: ['>=2.4,<2.7', 2.5, 2.4.0]") == ["2.4.1", "2.5", "2.6.0", "2.4.0"]


def test_a_cell_of_a_range_has_the_id_of_that_value_typed_out(load):
    ids = [[cell.id for cell in load(f"build: make\nmatrix: {{gcc: {gcc}}}").cells] for gcc in ("'>8,<11'", "[9, 10]")]
    assert ids[0] == ids[1]


def test_a_range_in_an_include_expands(labels):
    assert labels("include: {cuda: '>=12.8,<13', gcc: 12}") == ["cuda=12.8 gcc=12", "cuda=12.9 gcc=12"]


@pytest.mark.parametrize(
    ("section", "left"),
    [
        ("torch: [2.4.0, 2.4, 2.5.0+cu124, 2.6], exclude: {torch: '>=2.4.1,<2.6'}", "2.4.0 2.6"),
        ("torch: [2.5.1, latest, nightly], exclude: {torch: '>=2.9'}", "2.5.1"),
        ("torch: '>=2.4,<2.7', exclude: {torch: 2.5}", "2.4.1 2.6.0"),
        ("cuda: [12.9.0, 12.9.1, 12.9, cpu], exclude: {cuda: '>=12.9.1'}", "12.9.0 cpu"),
        ("gcc: [9.5, 12.4, 13], exclude: {gcc: '<=12'}", "13"),
        ("python: [3.12, 3.13t], exclude: {python: '>=3.13'}", "3.12"),
        ("jetpack: [R32.7.1, R35.4.1], exclude: {jetpack: '<5'}", "R35.4.1"),
    ],
)
def test_an_exclude_takes_the_listed_values_that_are_in_its_range(values, section, left):
    assert values(section) == left.split()


@pytest.mark.parametrize("option", ["cuda=>=12.8", "cuda>=12.8", "cuda>12.4,<14", "cuda!=12.4"])
def test_only_takes_a_range(values, option):
    assert values("cuda: [12.4, cu128, 13.0]", option) == ["cu128", "13.0"]


def test_a_known_failure_takes_a_range_that_may_match_nothing(load):
    known = "[{when: {gcc: '<5'}}, {when: {gcc: '>=12'}, stage: build}]"
    matrix = load(f"build: make\nmatrix: {{gcc: [11, 12.4, latest]}}\nknown_failures: {known}")
    assert [(found := matrix.known_failure_for(cell)) and found.stage for cell in matrix.cells] == [
        None,
        *["build"] * 2,
    ]


def test_a_range_chooses_among_the_listed_releases_of_the_source(load, refusal):
    text = "build: make\nsource: {pypi: blur}\nmatrix: {release: %s}"
    chosen = load(text % "[1.9, 2.0.1, latest]", "release>=2")
    assert [cell.label for cell in chosen.cells] == ["release=2.0.1", "release=latest"]
    assert "only the project's index knows its releases" in refusal(text % "'>=2'")


def test_a_users_catalog_counts(load):
    Path("more.yaml").write_text("cuda: {20.0: {gcc_max: 20}}")
    matrix = load("build: make\ncatalog: more.yaml\nmatrix: {cuda: ['>=20', latest]}")
    assert [(job.cell.label, job.requested["cuda"]) for job in plan(matrix)] == [
        ("cuda=20.0", "20.0"),
        ("cuda=latest", "20.0"),
    ]


def test_to_other_axes_a_range_and_latest_are_text(load):
    (job,) = plan(load("build: make\nmatrix: {numpy: '>=2', image: latest, mode: latest}"))
    assert job.variables == {"MATRIX_NUMPY": ">=2", "MATRIX_IMAGE": "latest", "MATRIX_MODE": "latest"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cuda: '>=99'", f"no cuda in the range '>=99'. It has {len(load_catalog().cuda)} releases, from 8.0"),
        ("torch: '>=2.8,<2.4'", "the catalog has no torch in the range"),
        ("cuda: '>=12.6 <13'", "is not a range of cuda versions"),
        ("cuda: '=>12.6'", "is not a range"),
        ("gcc: '>='", "is not a range"),
        ("gcc: '>=9,'", "is not a range"),
        ("torch: ^2.4", "is not a range"),
        ("torch: '<latest'", "is not a range"),
        ("cuda: >=12.6", "Put a range in quotes"),
        ("cuda: [11.8, >=12.6]", "Put a range in quotes"),
        ("cuda: >12.6", "Put a range in quotes"),
        ("gcc: >9", "A range needs quotes"),
        ("{cuda: 12.4, exclude: {cuda: '<12'}}", "no value of 'cuda' is in the range '<12'"),
        ("{cuda: 12.4, exclude: {cuda: '<x'}}", "is not a range"),
    ],
)
def test_a_bad_range_is_refused_with_its_line(refusal, text, message):
    refused = refusal(f"build: make\nmatrix:\n  {text}\n")
    assert refused.startswith("m.yaml:3: ")
    assert message in refused


def test_a_bad_range_is_refused_wherever_it_chooses_cells(refusal):
    text = "build: make\nmatrix: {gcc: 12}\n"
    assert "m.yaml:3: '>x' is not a range" in refusal(text + "known_failures: {when: {gcc: '>x'}}")
    assert refusal(text, "gcc>13,<15").endswith("is in the range '>13,<15'. Use one of '12'.")
