import re
from pathlib import Path

import pytest

from orchestrator import api
from orchestrator.errors import InputError
from tests.helpers.project import ROOT


def test_the_documented_example_runs(local, monkeypatch, capsys):
    commits = [local.commit({"n": str(at)}) for at in range(4)]
    local.git("tag", "v1.0", commits[0])
    local.write(
        "matrix.yaml",
        "source: {git: repo}\nmatrix: {size: [1, 2], commit: main}\nbuild: echo $MATRIX_SIZE; test $(cat n) -lt 2\n",
    )
    monkeypatch.chdir(local.folder)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{local.folder}/absent")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec(example.replace("cuda=12.1", "size=1"), names := {})
    assert [cell.status for cell in names["run"].cells] == ["fail", "fail"]
    assert capsys.readouterr().out.endswith(f"found {commits[2]}\n")
    assert api.report() == api.report(names["run"].id) == api.report(names["run"])
    assert commits[2] in api.report(names["found"], "html")


def test_outcomes_arrive_one_by_one_and_bad_input_raises(local):
    local.matrix(
        matrix={"n": ["1", "2"]},
        build="echo above $MATRIX_N; echo a.c:1:1: error: no; false",
        known_failures={"when": {}},
    )
    seen, file, results = [], local.folder / "m.yaml", local.folder / "results"
    run = api.run(file, runtime="local", results=results, on_cell=seen.append)
    assert (run.exit_code, sorted(cell.id for cell in seen)) == (0, sorted(run.planned))
    assert api.report(run, "html") == api.report(run, "html", results=results)
    for options in ({"runtime": "podman"}, {"jobs": 0}, {"hosts": Path("h.yaml"), "ray": "auto"}):
        with pytest.raises(InputError):
            api.run(file, results=results, **options)
    with pytest.raises(InputError, match="no pdf format"):
        api.report(run, "pdf", results=results)
