"""Whatever has become of a kept file, the verdicts are the right ones or none."""

import hashlib
import io
import os
import platform
import shutil
import tarfile
import time
from itertools import count
from pathlib import Path

import pytest

from orchestrator import api
from orchestrator.runtimes.conda.solver import CondaForge
from orchestrator.runtimes.host_settings import read_settings
from orchestrator.sources.git.source import GitSource
from orchestrator.support.activity import Activity
from orchestrator.support.files import as_json, write_json
from orchestrator.support.hashing import file_digest

DAMAGE = {
    "emptied": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "garbage": lambda content: bytes(byte ^ 0xA5 for byte in content),
    "a list": lambda content: b'[{"name": 1, "version": 1, "fn": 1, "subdir": 1, "size": ""}]',
    "a mapping": lambda content: b'{"name": "", "knows_path": [], "fields": 1, "seal": 1}',
    "a text": lambda content: b'"text"',
    "too deep": lambda content: b"[" * 100_000,
}
RIGHT = [("pass", True), ("fail", True)]


def damage(paths, kind):
    files = [path for path in paths if path.is_file() and not path.is_symlink()]
    assert files
    for path in files:
        mode, content = path.stat().st_mode, DAMAGE[kind](path.read_bytes())
        path.unlink()  # it may be a link to a file outside
        path.write_bytes(content)
        path.chmod(mode)


def run(project, **options):
    return api.run(project.folder / "m.yaml", results=project.folder / "results", runtime="local", **options).cells


def verdicts(cells):
    return [(cell.status, cell.as_expected) for cell in cells]


@pytest.fixture
def project(local):
    local.commit({"answer": "1"})
    local.matrix(
        source={"git": (local.folder / "repo").as_uri()},
        matrix={"n": ["1", "2"]},
        build=['grep -q "^home" "$VIRTUAL_ENV/pyvenv.cfg"', 'grep "$MATRIX_N" answer || { echo wrong answer; false; }'],
        known_failures=[{"when": {"n": "2"}, "log_contains": "wrong answer"}],
    )
    assert verdicts(run(local)) == RIGHT
    return local


def test_every_record_and_source_is_made_again(project, cache):
    for kind in DAMAGE:
        damage([*cache.rglob("*.json"), *cache.glob("sources/**/*"), *project.folder.glob("results/reuse/*")], kind)
        assert verdicts(run(project)) == RIGHT, kind


def test_a_result_that_was_altered_or_has_lost_its_evidence_is_not_reused(project):
    def made_again():
        cells = run(project)
        return verdicts(cells) == RIGHT and not any(cell.cached for cell in cells)

    one, other = offers = list(project.folder.glob("results/reuse/" + "?" * 64 + ".json"))
    one.rename(project.folder / "aside"), other.rename(one), (project.folder / "aside").rename(other)
    assert made_again()
    for offer in offers:
        offer.write_text(offer.read_text().replace('"pass"', '"skip"').replace('"fail"', '"error"'))
    assert made_again()
    damage(project.folder.glob("results/runs/*/logs/*"), "truncated")
    assert made_again()


def test_a_damaged_toolchain_is_no_verdict_and_is_installed_again(project, cache):
    def overwrite(path):
        damage([path], "garbage")
        os.utime(path, (0, time.time() + 2))  # not in the second of its installation

    for spoil in (overwrite, lambda path: (path.parent / "bin/pip").unlink()):
        for path in cache.glob("local/originals/*/pyvenv.cfg"):
            spoil(path)
        for cell in run(project, fresh=True):
            assert (cell.status, cell.stage) == ("error", "environment")
            assert "damaged" in cell.diagnosis.line and "again" in cell.diagnosis.hint
        assert verdicts(run(project)) == RIGHT


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: damage([path], "truncated")])
def test_a_mirror_that_has_lost_a_tag_is_fetched_again(local, cache, spoil):
    commit, url = local.commit({"a": "1"}), (local.folder / "repo").as_uri()
    local.git("tag", "v1")
    whole = GitSource(url).snapshot(commit, Activity()).digest
    spoil(*cache.glob("sources/mirrors/*/refs/tags/v1"))
    assert GitSource(url).snapshot(commit, Activity()).digest == whole


@pytest.fixture
def stocked(local, cache, monkeypatch):
    """A copy of the shared cache's ccache, and of what that was installed from."""
    shared = Path(os.environ["CUDAMATRIX_TEST_CACHE"])
    with monkeypatch.context() as patch:
        patch.setenv("CUDAMATRIX_CACHE", str(shared))
        folder = CondaForge(platform.machine(), read_settings(), refresh=False).ccache_folder(Activity())
    shutil.copytree(folder, cache / folder.relative_to(shared), symlinks=True)
    return local


def test_damaged_objects_or_a_damaged_ccache_cost_only_time(stocked, cache):
    stocked.write("a.c", "int main() { return 0; }\n")
    numbers = count()

    def build():
        stocked.matrix(files=["a.c"], build=["cc -c a.c -o a.o", f"cc a.o -o a # {next(numbers)}"], check="./a")
        (cell,) = run(stocked)
        assert cell.status == "pass"
        return cell.compiles

    assert (build().cached, build().cached) == (0, 1)
    for kind in ("truncated", "garbage"):
        damage(cache.glob("objects/**/*"), kind)
        assert not build().cached
    damage(cache.glob("ccache/*/bin/ccache"), "emptied")
    assert "ccache does not run" in build().note


@pytest.mark.slow
def test_a_damaged_choice_or_download_of_conda_packages_is_made_again(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", channel(tmp_path / "mirror", b"#define ANSWER 42\n"))

    def installed():
        forge = CondaForge("x86_64", read_settings(), refresh=False)
        forge.install(forge.tool("answer", "2.17", Activity()), tmp_path / "prefix", Activity())
        return (tmp_path / "prefix/include/answer.h").read_bytes()

    whole = installed()
    for kind in ("a list", "garbage"):
        damage([*cache.glob("conda/locks/*"), *cache.glob("conda/packages/*/include/*")], kind)
        assert installed() == whole
    damage(cache.glob("conda/**/*"), "truncated")
    assert installed() == whole


def channel(folder, header):
    """The URL of a mirror with one package."""
    index = {"name": "answer", "version": "1", "build": "0", "build_number": 0, "depends": [], "subdir": "linux-64"}
    listed = {"_path": "include/answer.h", "path_type": "hardlink", "size_in_bytes": len(header)}
    paths = {"paths_version": 1, "paths": [listed | {"sha256": hashlib.sha256(header).hexdigest()}]}
    members = {"include/answer.h": header, "info/index.json": as_json(index), "info/paths.json": as_json(paths)}
    archive = folder / "conda-forge/linux-64/answer-1-0.tar.bz2"
    archive.parent.mkdir(parents=True)
    with tarfile.open(archive, "w:bz2") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    record = index | {"size": archive.stat().st_size, "sha256": file_digest(archive)}
    write_json(archive.with_name("repodata.json"), {"packages": {archive.name: record}})
    write_json(folder / "conda-forge/noarch/repodata.json", {"packages": {}})
    return folder.as_uri()
