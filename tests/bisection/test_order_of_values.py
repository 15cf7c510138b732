"""Where a series, an exact update and a variant stand among the values of a bisect."""

import json

import pytest

from orchestrator.bisection.values import span_of
from orchestrator.execution.request import RunOptions, open_context
from orchestrator.matrix.load import load_matrix
from orchestrator.store.results import Results
from orchestrator.support.activity import Activity


@pytest.mark.parametrize(
    ("axis", "listed", "good", "bad", "order"),
    [
        ("cuda", ["12.6"], "12.6.0", "12.6.2", ["12.6.0", "12.6.2"]),
        ("cuda", ["12.6", "12.6.1", "12.8"], "12.6.1", "12.8", ["12.6.1", "12.6", "12.8"]),
        ("torch", ["2.5", "2.6"], "2.5.0", "2.6", ["2.5.0", "2.5", "2.6"]),
        ("cuda", ["12.1", "cpu", "12.8", "12.4"], "12.1", "12.8", ["12.1", "12.4", "12.8"]),
        ("python", ["3.12", "3.13t", "3.14"], "3.12", "3.14", ["3.12", "3.14"]),
        ("python", ["3.13t", "3.14t", "3.15t"], "3.13t", "3.15t", ["3.13t", "3.14t", "3.15t"]),
    ],
)
def test_the_values_between_two_ends(tmp_path, axis, listed, good, bad, order):
    (tmp_path / "m.yaml").write_text(json.dumps({"matrix": {axis: listed}, "build": "make"}))
    context = open_context(load_matrix(tmp_path / "m.yaml"), Results(tmp_path), RunOptions())
    span = span_of(context, axis, good, bad, Activity(), every_version=False)
    found = [span.bad]
    while span.parents.get(found[0]):
        found.insert(0, span.parents[found[0]][0])
    assert list(dict.fromkeys([span.good, *found])) == order
