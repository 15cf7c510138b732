"""What git ignores in a folder: a build's own settings reach the cell, but no credential, and none is exported."""

import os
import shutil
import subprocess
import sys

import pytest

from orchestrator.exporting.source import untracked
from orchestrator.sources.folder.source import snapshot_folder
from tests.helpers.needs import require
from tests.sources.repositories import QUIET, members, unpack, write

SETTINGS = ("config.mk", "Makefile.config", "cmake/local.cmake", "siteconf.py", "CMakeUserPresets.json")
OTHERS = (".env", "secrets.mk", "out.txt", "config.log", "Makefile", "deps/config.mk")


def test_settings_are_copied_and_other_files_are_not(tmp_path):
    folder = write(tmp_path / "p", {".gitignore": "*\n!*/\n!main.c\ndeps/", "main.c": ""})
    write(folder, dict.fromkeys((*SETTINGS, *OTHERS), "text"))
    copied = set(members(snapshot_folder(folder, [], [], QUIET)[0])) - {"cmake"}
    assert copied == {"main.c", *SETTINGS}
    assert untracked(folder, [], copied, QUIET) == set(SETTINGS)


def test_make_reads_the_settings_and_does_not_replace_them(repo, tmp_path):
    require(shutil.which("make"), "it needs make")
    makefile = "all: ; @echo $(ARCH)\n-include config.mk\nconfig.mk: example ; cp example $@\n"
    repo.commit({".gitignore": "config.mk", "Makefile": makefile, "example": "ARCH = 70"})
    write(repo.path, {"config.mk": "ARCH = 90"})
    work = unpack(snapshot_folder(repo.path, [], [], QUIET)[0], tmp_path)
    assert subprocess.check_output(["make", "-s"], cwd=work, text=True) == "90\n"


@pytest.mark.skipif(os.getuid() == 0 and not shutil.which("setpriv"), reason="root reads every folder")
def test_an_ignored_folder_need_not_be_readable(local):
    local.write("p/.gitignore", "data/\n")
    local.write("p/data/file", "").parent.chmod(0)
    if os.getuid() == 0:
        local.prefix = ("setpriv", "--bounding-set=-dac_override,-dac_read_search")
    result = local.run(source={"path": "p"}, build="test ! -e data")
    (local.folder / "p/data").chmod(0o755)
    assert result.verdicts == [("pass", None)]


def test_a_loose_host_module_that_only_a_step_imports_gives_no_verdict(local):
    host = local.folder / "host"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", host], check=True)
    local.env["PATH"] = f"{host}/bin:{os.environ['PATH']}"
    write(next(host.glob("lib/*/site-packages")), {"labtools.py": "", "blur.py": ""})
    local.write("p/blur.cu", "")
    modules = {"module": ["labtools", "blur"]}
    result = local.run(source={"path": "p"}, matrix=modules, build="true", check='python -c "import $MATRIX_MODULE"')
    assert result.verdicts == [("error", "check"), ("fail", "check")]
    assert "labtools was hidden" in result.cells[0]["diagnosis"]["hint"]
