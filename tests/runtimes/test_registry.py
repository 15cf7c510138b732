"""The registry of runtimes."""

import subprocess
import sys

import pytest

from orchestrator.runtimes.registry import RUNTIME_NAMES, runtime_class


@pytest.mark.parametrize("name", RUNTIME_NAMES)
def test_a_runtime_is_whole_and_goes_by_its_registered_name(name):
    found = runtime_class(name)
    assert (found.name, found.__abstractmethods__) == (name, frozenset())
    assert found.gpu_remedy


def test_the_command_line_starts_without_importing_a_runtime():
    script = "import sys, orchestrator.cli.app; print(*sorted(m for m in sys.modules if 'runtimes.' in m))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "orchestrator.runtimes.registry\n"
