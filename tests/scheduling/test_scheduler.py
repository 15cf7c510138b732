"""The scheduler on real cells."""

from contextlib import closing

import pytest

from orchestrator import api
from orchestrator.errors import Interrupted
from orchestrator.execution.request import CellRequest, RunOptions, open_context
from orchestrator.scheduling.connect import Target, open_executor
from orchestrator.store.results import Results
from tests.helpers.project import wait_until


def test_a_cell_that_had_ended_is_reported_once_after_a_cancellation(local, tmp_path):
    (tmp_path / "first").touch()
    local.matrix(
        matrix={"n": ["first", "second", "never"]}, build=f"until [ -e {tmp_path}/$MATRIX_N ]; do sleep 0.1; done"
    )
    results = Results(tmp_path / "results")
    results.create_folder(results.folder)
    context = open_context(api.load(tmp_path / "m.yaml"), results, RunOptions(jobs=3))
    requests = list(map(CellRequest, context.planner.jobs()))
    with open_executor(context, Target("local")) as executor, closing(executor.run_all(context, requests)) as arriving:
        seen = [next(arriving)]
        wait_until(lambda: len(list(results.folder.glob("*.log"))) == 3)
        (tmp_path / "second").touch()  # it ends while the scheduler is not looking
        wait_until(lambda: len(list(results.folder.glob("reuse/for-*.json"))) == 2)
        context.cancellation.cancel()
        with pytest.raises(Interrupted):
            for outcome in arriving:
                seen.append(outcome)
    assert [(each.axes["n"], each.status) for each in seen] == [("first", "pass"), ("second", "pass")]
