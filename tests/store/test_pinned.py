"""Ids, keys and field names that are on users' disks. A change to one needs a migration, or loses stored results."""

from dataclasses import fields
from pathlib import Path

import pytest

from orchestrator.diagnosis.findings import Finding, Neighbour
from orchestrator.diagnosis.model import Diagnosis
from orchestrator.execution.result_cache import result_keys
from orchestrator.matrix.load import load_matrix
from orchestrator.matrix.model import make_cell
from orchestrator.runtimes.gpus import Gpu
from orchestrator.sources.git.history import CommitNote
from orchestrator.sources.snapshot import Snapshot
from orchestrator.store.bisects import Bisect, Probe
from orchestrator.store.explorations import Exploration, Inferred, KnownEntry, Range, Scale
from orchestrator.store.records import Compiles, DeviceCode, HostTrouble, Kernels, Outcome, Patched, Repeats, Reuse, Run

CELL_IDS = {
    "cell-055539df4a0b": {},
    "12.1_12-531a93afa9ea": {"cuda": "12.1", "gcc": "12"},
    "cu121-420bb94f2d42": {"cuda": "cu121"},
    "v1.0_o3-g-ff0f5f391253": {"commit": "v1.0", "flags": "-O3 -g", "word": "日本"},
    "nvidia-cuda-12.4.1-devel-ubuntu22.04_9.0a_2.4.1-cu124-f53e22c2eee2": {
        "image": "nvidia/cuda:12.4.1-devel-ubuntu22.04",
        "torch": "2.4.1+cu124",
        "sm": "9.0a",
    },
}

STORED_FIELDS = {
    Run: """format id matrix started finished cudamatrix file source only steps planned cells findings host_troubles
        resumes exploration inferred""",
    Outcome: """id axes status stage as_expected known_failure cached seconds runtime host machine gpu versions log
        diagnosis reason warnings repeats compiles device_code kernels commit release files image environment timings
        packages reuse build_gpu patches""",
    Patched: "name sha256",
    Exploration: """possible impossible unknown unlisted builds budget thorough pairs_left_out scales ranges
        known_failures""",
    Inferred: "axes status stage",
    Scale: "axis versions others",
    Range: "status when ran inferred hidden stage cause requirements",
    KnownEntry: "when stage log_contains",
    Diagnosis: "category line line_number file signature hint transient infrastructure errors origin breakage",
    Repeats: "runs failures",
    Compiles: "total cached note failed uncached ignored off_target",
    DeviceCode: "targets ptx kernels",
    Kernels: "launched own refused",
    Reuse: "doubt command host_files left_out",
    Finding: "when category cells nearest unconfirmed alternatives compilers",
    Neighbour: "axis fails works",
    HostTrouble: "host trouble dropped",
    Bisect: """format id matrix axis good bad started finished verdict kind first_new last_old candidates bounds
        confidence change undone notes error axes match skipped command subjects probes request cudamatrix""",
    CommitNote: "subject author date files",
    Probe: "value verdict seconds cached outcome replayed repeats",
}


@pytest.mark.parametrize("cell_id", CELL_IDS)
def test_a_cells_id_stays(cell_id):
    assert make_cell(CELL_IDS[cell_id]).id == cell_id


@pytest.mark.parametrize("record", STORED_FIELDS)
def test_no_stored_field_is_renamed_or_removed(record):
    assert set(STORED_FIELDS[record].split()) <= {field.name for field in fields(record)}


def test_a_results_key_changes_only_with_the_version_of_the_rules(tmp_path):
    (tmp_path / "m.yaml").write_text("build: make\ncheck: make check\nsmoke: ./run\n")
    keys = result_keys(
        load_matrix(tmp_path / "m.yaml"),
        ["docker", "environment", "index", "secrets"],
        [Snapshot(Path("a.tar"), "files")],
        {"A": "1"},
        Gpu(0, "GPU-0", "H100", "580.1", None),
    )
    assert keys.build == "f73631f913161487572324474ec9c9fb2a4dda23912b1a7e3a92dcd184e5d228"
    assert keys.smoke == "5b7b5f980e20c4381623ba24297f62d00f434dd46c8473f50d3e5f0321dafd2c"
