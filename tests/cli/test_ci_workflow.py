import platform
import re
import shlex
import subprocess

import pytest

from orchestrator.runtimes.conda.solver import CondaForge
from orchestrator.runtimes.host_settings import read_settings
from orchestrator.runtimes.local.host import host_glibc
from orchestrator.support.activity import Activity
from tests.helpers.project import ROOT

(WORKFLOW,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)


@pytest.mark.slow
def test_actionlint_accepts_the_workflow(tmp_path):
    forge, activity = CondaForge(platform.machine(), read_settings(), refresh=False), Activity()
    forge.install(forge.tool("actionlint", host_glibc(), activity), tmp_path / "tools", activity)

    def lint(text):
        return subprocess.run([tmp_path / "tools/bin/actionlint", "-"], input=text, text=True, capture_output=True)

    accepted = lint(WORKFLOW)
    assert accepted.returncode == 0, accepted.stdout + accepted.stderr
    assert lint(WORKFLOW.replace("steps.cache", "steps.cash")).returncode == 1


@pytest.mark.parametrize("line", re.findall(r"run: cudamatrix (.*)", WORKFLOW))
def test_its_commands_and_options_exist(local, line):
    assert local.command(*shlex.split(line), "--help").code == 0
