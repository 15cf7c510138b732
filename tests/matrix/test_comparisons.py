"""Values that a comparison of versions cannot place."""

import json

import pytest

from orchestrator.errors import InputError
from orchestrator.execution.plan import plan
from orchestrator.matrix.load import load_matrix


def jobs(folder, **keys):
    (folder / "m.yaml").write_text(json.dumps({"build": "make", **keys}))
    return plan(load_matrix(folder / "m.yaml"))


@pytest.mark.parametrize("text", ["<36", "<r36.4", ">=6,<36.4.0"])
def test_a_range_of_l4t_is_not_taken_for_one_of_jetpack(tmp_path, text):
    matrix = {"jetpack": ["r35.4.1", "r36.4.0"], "n": ["1", "2"], "exclude": [{"jetpack": text, "n": "1"}]}
    with pytest.raises(InputError, match="names a release of L4T"):
        jobs(tmp_path, matrix=matrix)


def test_cpu_is_no_version_of_cuda_in_a_template(tmp_path):
    environment = {"env": {"NEW": "{{ cuda is version('>=12') }}"}}
    found = jobs(tmp_path, matrix={"cuda": ["cpu", "12.4"]}, environment=environment)
    assert [job.variables["NEW"] for job in found] == ["False", "True"]
