"""A template reaches nothing outside its folder, and nothing of Python's."""

import pytest

from orchestrator.errors import InputError
from orchestrator.execution.plan import plan
from orchestrator.matrix.load import load_matrix
from orchestrator.runtimes.docker.build_context import BuildContext
from tests.sources.repositories import write


@pytest.fixture
def folder(tmp_path):
    matrix = "{build: make, matrix: {v: ../private}, environment: {template: t.j2}}"
    write(tmp_path, {"private": "FROM a", "own/m.yaml": matrix, "own/python.j2": "{{ cycler.__init__.__globals__ }}"})
    for name, target in {"up": "..", "link": "../private", "near": "m.yaml"}.items():
        (tmp_path / "own" / name).symlink_to(target)
    return tmp_path / "own"


@pytest.mark.parametrize("tag", ["include", "extends"])
@pytest.mark.parametrize("name", ["v", "'ROOT/private'", "'link'", "'up/private'", "'python.j2'"])
def test_what_a_template_names_is_sandboxed_too(folder, tag, name):
    write(folder, {"t.j2": f"{{% {tag} {name} %}}".replace("ROOT", str(folder.parent))})
    with pytest.raises(InputError, match="is unsafe" if "python" in name else "there is no template"):
        plan(load_matrix(folder / "m.yaml"))


def test_copy_follows_no_link_out_of_the_folder(folder):
    context = BuildContext(folder)
    assert [context.members(name) for name in ("../private", "link", "up/private", "up/*ate")] == [None] * 4
    assert context.members("near") == {"near": folder / "m.yaml"}
