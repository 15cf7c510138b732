import os
import shlex
import subprocess
import tarfile
from functools import partial

import pytest

from orchestrator.matrix.load import load_matrix
from tests.helpers.project import ROOT

HEAVY = ("torch-header", "torch-scatter")
SHIPPED = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.torch] * (path.stem in HEAVY))
    for path in sorted(ROOT.glob("matrices/*.yaml"))
    if path.stem != "quickstart"  # which test_script.py exports and runs
]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("file", SHIPPED)
def test_every_shipped_matrix_exports(exporter, file):
    # Git fails at once, as it would with no network, so that no test clones a large project.
    exporter.write(
        "bin/git",
        '#!/bin/sh\ncase " $* " in *" fetch "*|*" ls-remote "*)\n'
        ' echo "fatal: bad certificate" >&2; exit 128;; esac\nPATH=${PATH#*:} exec git "$@"\n',
    ).chmod(0o755)
    exporter.env["PATH"] = f"{exporter.folder / 'bin'}:{os.environ['PATH']}"
    flags = [f"--only={axis}={value}" for axis, value in load_matrix(file, ()).cells[0].axes.items()]
    result = exporter.export("--json", *flags, file=file)
    assert result.code == 0
    assert {"Dockerfile", "run.sh"} <= set(result.document["files"])
    subprocess.run(["sh", "-n", exporter.out / "run.sh"], check=True)


def test_several_cells_are_refused_with_flags_that_choose_one(exporter):
    result = exporter.export(matrix={"flavour": ["a b", "c"]}, build="echo $MATRIX_FLAVOUR")
    assert (result.code, exporter.out.exists()) == (2, False)
    chosen = exporter.export("--json", *shlex.split(result.stderr.splitlines()[1]))
    assert chosen.document["axes"]["flavour"] == "a b"


def test_an_impossible_cell_needs_force(exporter):
    exporter.image = "nvidia/cuda:11.0.3-devel-ubuntu20.04"
    result = exporter.export(matrix={"sm": "9.0"}, build="true")
    assert result.code == 2 and "cannot compile for sm 9.0" in result.stderr
    assert exporter.export("--force").code == 0


def test_only_an_earlier_exports_files_are_replaced(exporter):
    exporter.write("a.txt", "a")
    mine = exporter.write("out/Dockerfile", "mine")
    assert exporter.export(files=["a.txt"], build="true").code == 2
    assert contents(exporter.out) == {"Dockerfile": b"mine"}

    mine.rename(exporter.out / "notes")
    assert exporter.export().code == 0
    before = contents(exporter.out)
    assert exporter.export(source={"path": "."}, build="false").code == 2
    assert contents(exporter.out) == before

    assert exporter.export(build="true").code == 0
    assert set(before) - set(contents(exporter.out)) == {"cudamatrix-source/1.tar"}


def test_a_failure_while_writing_leaves_nothing(exporter):
    exporter.env["CONDA_CHANNEL_ALIAS"] = (exporter.folder / "no-channel").as_uri()
    assert exporter.export(environment={"conda": ["in-no-channel"]}, build="true").code == 3
    assert not exporter.out.exists()


def test_no_secret_or_path_is_in_any_file(exporter):
    exporter.commit({"a.txt": "a"})
    exporter.commit({"setup.py": ""}, repository="apex")
    exporter.write("t.j2", "FROM {{ image }}\n")
    exporter.env |= {
        "TOKEN": "hunter2-token",
        "PIP_INDEX_URL": "https://me:hunter2-pip@index.invalid/simple",
        "CUDAMATRIX_APEX_GIT": str(exporter.folder / "apex"),
    }
    axes = {"apex": "main", "torch": "2.4.1+cu124"}
    keys = {"source": {"git": "repo"}, "secrets": ["TOKEN"], "environment": {"template": "t.j2"}}
    assert exporter.export(matrix=axes, build="true", **keys).code == 0
    files = contents(exporter.out)
    assert b"ARG CUDAMATRIX_TARGET=7.5\n" in files["Dockerfile"] and "cudamatrix-apex.tar" in files
    for name, data in files.items():
        assert b"hunter2" not in data and bytes(exporter.folder) not in data, name

    refused = exporter.export(environment={"env": {"URL": "https://me:hunter2@index.invalid"}}, build="true")
    assert refused.code == 2 and "hunter2" not in refused.stderr


@pytest.mark.parametrize("kind", ["git", "path"])
def test_a_checkout_and_its_submodule_hold_one_commit_each(exporter, kind):
    for repository in ("inner", "repo"):
        exporter.commit({"a.txt": "hunter2"}, "hunter2", repository)
        exporter.git("tag", "-a", "v1.0", "-m", "hunter2", repository=repository)
        exporter.commit({"a.txt": "public"}, repository=repository)
    exporter.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", "../inner", "lib")
    commit = exporter.commit({})
    exporter.commit({"a.txt": "hunter2"}, repository="repo/private")
    assert "nearest tag, v1.0" in exporter.export(source={kind: "repo"}, build="git describe").stdout

    (exporter.folder / "unpacked").mkdir()
    for archive in exporter.out.glob("cudamatrix-source/*.tar"):
        subprocess.run(["tar", "-xf", archive], cwd=exporter.folder / "unpacked", check=True)
    assert not (exporter.folder / "unpacked/private").exists()
    for repository in ("unpacked/lib", "unpacked"):
        git = partial(exporter.git, repository=repository)
        assert git("rev-list", "--all", "HEAD") == git("rev-parse", "HEAD")
        assert (git("describe"), git("status", "--porcelain"), git("fsck", "--no-progress")) == ("v1.0", "", "")
        assert b"hunter2" not in subprocess.check_output(
            ["git", "cat-file", "--batch-all-objects", "--batch"], cwd=exporter.folder / repository
        )
    assert git("rev-parse", "HEAD") == commit


def test_untracked_files_are_left_out_unless_they_are_asked_for(exporter):
    def exported():
        names = {str(path.relative_to(exporter.out)) for path in exporter.out.glob("context/*")}
        for archive in exporter.out.glob("cudamatrix-source/*.tar"):
            with tarfile.open(archive) as tar:
                names |= {each.name for each in tar if each.isfile() and ".git/" not in each.name}
        return names

    exporter.commit({"a.cu": "", "test.key": ""})
    private = ["repo/notes/todo", "repo/.env", "plain/.env.local", "plain/.ssh/config", "env/.netrc"]
    for name in [*private, "plain/run.py", "plain/.env.example", "named.key"]:
        exporter.write(name, "")
    exporter.write("env/t.j2", "FROM {{ image }}\nCOPY . /own/\n")
    keys = {"source": {"path": "repo"}, "files": ["plain", "named.key"], "environment": {"template": "env/t.j2"}}
    result = exporter.export("--json", build="true", **keys)
    kept = {"a.cu", "test.key", "plain/run.py", "plain/.env.example", "named.key", "context/t.j2"}
    assert exported() == kept
    assert result.document["left_out"] == [".env", ".netrc", "notes/todo", "plain/.env.local", "plain/.ssh/config"]
    assert "left out 5 untracked files" in result.stderr

    assert exporter.export("--json", "--untracked").document["left_out"] == []
    assert len(exported() - kept) == len(private)
