"""The observers work on an old C library, where dlsym is in a library of its own. The default base has glibc 2.28."""

from dataclasses import replace
from pathlib import Path

import pytest

from orchestrator.execution.plan import plan
from orchestrator.matrix.load import load_matrix
from orchestrator.observers import libraries
from orchestrator.observers.launches import read_launches
from orchestrator.runtimes.docker.runtime import DockerRuntime
from orchestrator.runtimes.host_settings import read_settings
from orchestrator.support.activity import Activity
from tests.helpers import gpu
from tests.helpers.needs import require_programs

BUILD = """
gcc -shared -fPIC -Wl,-Bsymbolic,-soname,libcuda.so.1 ../stand-in/driver.c -o libcuda.so.1
gcc ../stand-in/launch.c libcuda.so.1 -ldl -Wl,-rpath,$PWD -o launch
"""


@pytest.mark.parametrize("built", ["here", "in the cell"])
def test_launches_are_seen(engine, tmp_path, built):
    if built == "here":
        require_programs("cc")
    (tmp_path / "m.yaml").write_text("matrix: {cuda: 12.1, gcc: 12}\nbuild: make\n")
    (job,) = plan(load_matrix(tmp_path / "m.yaml"))
    runtime, said = DockerRuntime(read_settings()), bytearray()
    activity = replace(Activity(), write=said.extend)
    sources = {path.name: path.read_bytes() for path in Path(gpu.__file__).parent.glob("*.c")}
    with runtime.open(runtime.prepare(job.recipe, activity), [], 600, activity) as workspace:
        workspace.write("/cudamatrix/stand-in", sources)
        architecture = runtime.host.architecture if built == "here" else "another"
        observers = libraries.install(workspace, ["children", "network", "launches"], architecture, {}, activity)
        launch = "./launch one; env -i ./launch two linked; ./launch three by-address; ./launch four captured"
        assert workspace.run(BUILD + launch, observers.variables(*observers.names), 300, activity).ok, said
        assert read_launches(workspace.read(observers.log("launches"))).accepted == {"one", "two", "three"}
    runtime.close()
