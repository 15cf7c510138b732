"""Where cells go, among hosts that are only described."""

import json
from pathlib import Path

import pytest
import yaml

from orchestrator.execution.request import RunOptions, open_context
from orchestrator.matrix.load import load_matrix
from orchestrator.runtimes.base import Host
from orchestrator.runtimes.gpus import GpuSurvey, read_survey
from orchestrator.runtimes.jetson import read_jetson
from orchestrator.scheduling.placement import HostProfile, needs_emulator, place
from orchestrator.store.results import Results

DESCRIBED = yaml.safe_load(Path(__file__).with_name("hosts.yaml").read_text())
ALL = " ".join(DESCRIBED)


def profile(name):
    said = DESCRIBED[name]
    jetson = read_jetson(said.get("release", "").encode(), said.get("chip", "").encode())
    survey = GpuSurvey((jetson.gpu(""),)) if jetson else read_survey(said["smi"], "")
    return HostProfile("docker", Host(name, said.get("architecture", "x86_64"), 8, 32 << 30, "", jetson), survey)


def placed(folder, axes, names, emulating=None, **options):
    (folder / "m.yaml").write_text(json.dumps({"matrix": axes, "build": "true", "smoke": "true"}))
    context = open_context(load_matrix(folder / "m.yaml"), Results(folder), RunOptions(**options))
    jobs, profiles = context.planner.jobs(), list(map(profile, names.split()))
    if emulating is not None and needs_emulator(context, jobs, profiles):
        for each in profiles:
            each.emulates_arm64 = each.name in emulating
    found = place(context, jobs[0], profiles)
    return found.reason or " ".join(each.name for each in found.hosts)


@pytest.mark.parametrize(
    ("axes", "listed", "chosen"),
    [
        ({"cuda": "12.4"}, ALL, "h200 workstation mixed"),
        ({"cuda": "13.0"}, ALL, "h200"),
        ({"image": "nvidia/cuda:11.4.3-devel-ubuntu20.04"}, "old-driver no-gpu", "old-driver"),
        ({"cuda": "12.4", "gpu": "A100"}, ALL, "mixed"),
        ({"cuda": "12.4", "gpu": "GH200"}, ALL, "grace"),
        ({"cuda": "12.4", "sm": "7.5"}, ALL, "mixed"),
        ({"cuda": "12.4", "sm": "9.0"}, ALL, "h200"),
        ({"cuda": "12.4", "sm": "7.0"}, ALL, "workstation mixed"),
        ({"cuda": "12.4", "sm": "8.9"}, ALL, "workstation"),
        ({"cuda": "12.4", "gpu": "RTX 5880"}, ALL, "workstation"),
        ({"cuda": "12.4", "sm": "9.0"}, "grace h200", "grace"),
        ({"cuda": "12.4", "sm": "8.7"}, "orin h200", "h200"),
        ({"cuda": "12.4", "gpu": "A10"}, "mixed no-gpu", "mixed no-gpu"),
        ({"cuda": "12.4"}, "no-gpu broken", "broken"),
        ({"cuda": "12.4"}, "broken h200", "h200"),
        ({"jetpack": "6.1"}, ALL, "orin"),
        ({"jetpack": "5.1.2"}, ALL, "xavier"),
        ({"jetpack": "4.6.1"}, ALL, "nano"),
        ({"jetpack": "4.5.1"}, ALL, "xavier-nx"),
        ({"jetpack": "3.2", "image": "mine/l4t"}, ALL, "tx1"),
        ({"image": "nvcr.io/nvidia/l4t-jetpack:r35.4.1"}, ALL, "xavier"),
    ],
)
def test_a_cell_goes_to_the_hosts_that_fit_it(tmp_path, axes, listed, chosen):
    assert placed(tmp_path, axes, listed) == chosen


@pytest.mark.parametrize(
    ("axes", "listed", "said"),
    [
        (
            {"jetpack": "6.1"},
            "grace nano",
            "On nano: it needs a Jetson (arm64) with L4T 36.4.0, and this host has L4T 32.7.1",
        ),
        ({"cuda": "12.4"}, "orin", "a Jetson takes only `jetpack` cells"),
        ({"cuda": "12.1", "gcc": "13"}, ALL, "accepts GCC up to 12"),
    ],
)
def test_a_cell_that_none_fits_is_told_why(tmp_path, axes, listed, said):
    assert said in placed(tmp_path, axes, listed)


@pytest.mark.parametrize(
    ("name", "model", "sm"), [("orin", "Jetson Orin", "8.7"), ("tx1", "Jetson TX1 or Nano", "5.3")]
)
def test_a_jetsons_gpu_is_known_by_its_chip(name, model, sm):
    (gpu,) = profile(name).survey.gpus
    assert (gpu.model, str(gpu.sm)) == (model, sm)


@pytest.mark.parametrize(
    ("jetpack", "listed", "chosen"),
    [("6.1", "h200 no-gpu orin", "orin"), ("6.1", "h200 no-gpu xavier", "no-gpu"), ("7.0", "no-gpu", "no-gpu")],
)
def test_an_emulator_takes_a_cell_only_if_no_jetson_fits(tmp_path, jetpack, listed, chosen):
    assert placed(tmp_path, {"jetpack": jetpack}, listed, emulating=["no-gpu"]) == chosen


def test_emulation_is_offered_only_where_it_would_help(tmp_path):
    assert "turn on arm64 emulation" in placed(tmp_path, {"jetpack": "5.1.2"}, "h200", emulating=[])
    for said in (
        placed(tmp_path, {"jetpack": "4.6.1"}, "h200", emulating=["h200"]),
        placed(tmp_path, {"jetpack": "5.1.2"}, "h200", emulating=["h200"], require_gpu=True),
    ):
        assert "needs a Jetson" in said
        assert "emulation" not in said


@pytest.mark.parametrize(
    ("axes", "listed", "is_needed"),
    [({"cuda": "12.4"}, "orin", False), ({"jetpack": "6.1"}, "h200 orin", False), ({"jetpack": "6.1"}, "h200", True)],
)
def test_hosts_are_asked_for_an_emulator_only_if_a_cell_needs_one(tmp_path, axes, listed, is_needed):
    (tmp_path / "m.yaml").write_text(json.dumps({"matrix": axes, "build": "true"}))
    context = open_context(load_matrix(tmp_path / "m.yaml"), Results(tmp_path), RunOptions())
    assert needs_emulator(context, context.planner.jobs(), list(map(profile, listed.split()))) == is_needed
