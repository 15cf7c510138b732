import json

import pytest

from orchestrator.catalog.jetpack import runs_on_l4t
from orchestrator.catalog.load import load_catalog
from orchestrator.execution.plan import Planner
from orchestrator.matrix.load import load_matrix


@pytest.fixture
def job(tmp_path):
    def plan(**axes):
        (tmp_path / "m.yaml").write_text(json.dumps({"matrix": axes, "build": "true"}))
        return Planner(load_matrix(tmp_path / "m.yaml")).jobs()[0]

    return plan


@pytest.mark.parametrize(
    ("jetpack", "torch", "tag"),
    [
        ("5.1.2", "2.0", "r35.2.1-pth2.0"),
        ("5.1.2", "2.0.0", "r35.2.1-pth2.0"),
        ("4.6.1", "1.10", "r32.7.1-pth1.10"),
        ("5.0.1", "1.12", "r34.1.1-pth1.12"),
    ],
)
def test_a_series_of_torch_takes_nvidias_image(job, jetpack, torch, tag):
    assert job(jetpack=jetpack, torch=torch).recipe.image == f"nvcr.io/nvidia/l4t-pytorch:{tag}-py3"


@pytest.mark.parametrize(
    ("jetpack", "torch", "advised"),
    [("5.1.2", "2.1", "2.0"), ("5.1.2", "2.0.1", "2.0"), ("4.6.1", "1.10.2", "1.10"), ("4.6", "1.9.1", "1.9")],
)
def test_a_torch_that_no_image_has_is_skipped_with_one_that_an_image_has(job, jetpack, torch, advised):
    assert f"Use torch {advised}," in job(jetpack=jetpack, torch=torch).skip
    assert job(jetpack=jetpack, torch=advised).recipe.stack.base.has_torch


def test_a_jetpack_names_only_an_image_that_is_known_or_warns(job):
    assert "NVIDIA has no image for JetPack 5.0.1" in job(jetpack="5.0.1").skip
    assert job(jetpack="4.2.1").recipe.image == "nvcr.io/nvidia/l4t-base:r32.2"
    assert "not confirmed" in job(jetpack="4.2.3").warnings[0]
    assert job(jetpack="6.0").warnings == ()


@pytest.mark.parametrize(
    ("host", "jetpacks"), [("32.5.2", ["4.5", "4.5.1"]), ("32.6.1", ["4.6"]), ("34.1.0", ["5.0.1"])]
)
def test_a_board_runs_the_jetpacks_of_its_release(host, jetpacks):
    assert [name for name, row in load_catalog().jetpack.items() if runs_on_l4t(row.l4t, host)] == jetpacks
