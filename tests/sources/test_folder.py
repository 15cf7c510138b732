import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.errors import Category, InfrastructureError
from orchestrator.sources.folder.source import snapshot_files, snapshot_folder
from orchestrator.support.activity import Activity
from orchestrator.support.hashing import file_digest
from tests.sources.repositories import QUIET, Repo, contents, members, unpack, write

RUN = "runs/20250102-030405-678abc"


def snapshot(folder, paths=(), results=()):
    return snapshot_folder(folder, paths, results, QUIET)[0]


def test_a_work_tree_is_copied_as_it_is_now(repo):
    repo.commit({".gitignore": "*.o\nbuild/\n", "edited": "old", "deleted": "", "build/tracked.o": "t", "was": ""})
    (repo.path / "deleted").unlink()
    (repo.path / "was").unlink()
    write(repo.path, {"edited": "new", "new/a": "a", "new/a.o": "", "build/b": "", "only/c.o": "", "was/file": "w"})
    (repo.path / "empty").mkdir()
    (repo.path / "new/build").mkdir()
    taken = snapshot(repo.path)
    assert set(members(taken)) == {
        *(".gitignore", "edited", "build", "build/tracked.o", "new", "new/a", "empty", "was", "was/file")
    }
    assert (contents(taken)["edited"], taken.commit) == ("new", None)


def test_nested_repositories_follow_their_own_rules(repo, tmp_path):
    library = Repo(tmp_path / "library")
    library.commit({"lib.h": "h", ".gitignore": "*.tmp"})
    repo.git("submodule", "add", library, "sub")
    repo.link("vendored", library.git("rev-parse", "HEAD"))
    Repo(repo.path / "nested").commit({"n": "n"})
    write(repo.path, {"sub/a.tmp": "", "sub/new": "", "nested/b.tmp": "", "vendored/v": ""})
    assert set(contents(snapshot(repo.path))) == {
        *(".gitmodules", "sub/lib.h", "sub/.gitignore", "sub/new", "nested/n", "nested/b.tmp", "vendored/v")
    }


def test_gitignore_counts_outside_a_repository(tmp_path):
    folder = write(tmp_path / "plain", {".gitignore": "*.so", "a.py": "", "deep/b.so": ""})
    assert set(members(snapshot(folder))) == {".gitignore", "a.py"}
    assert not (folder / ".git").exists()


def test_the_enclosing_repository_has_a_say(repo):
    write(repo.path, {".gitignore": "*.o", "ext/a.c": "", "ext/a.o": ""})
    assert set(members(snapshot(repo.path / "ext"))) == {"a.c"}


@pytest.mark.parametrize(
    "rules", [{".gitignore": ".venv\n*.cu"}, {".venv/.gitignore": "*"}, {".gitignore": "**/demo/*"}]
)
def test_a_folder_that_is_itself_ignored_is_copied(repo, rules):
    write(repo.path, {**rules, ".venv/demo/a.cu": "", ".venv/demo/b/c": ""})
    assert set(contents(snapshot(repo.path / ".venv/demo"))) == {"a.cu", "b/c"}


def test_results_and_the_cache_do_not_change_the_digest(tmp_path, monkeypatch):
    folder = write(tmp_path / "project", {"a": "a"})
    monkeypatch.setenv("CUDAMATRIX_CACHE", str(folder / "var/cache"))
    before = snapshot(folder, results=[folder / "out"])
    write(folder, {f"out/{RUN}/log": "", "old/.cudamatrix-results": "", f"old/{RUN}/log": ""})
    assert snapshot(folder, results=[folder / "out"]) == before
    assert set(members(before)) == {"a"}


def test_without_git_nothing_is_ignored(tmp_path, monkeypatch):
    folder = write(tmp_path / "plain", {".gitignore": "*.o", "a.o": "", ".git/HEAD": ""})
    monkeypatch.setenv("PATH", str(tmp_path / "nowhere"))
    log = []
    assert set(members(snapshot_folder(folder, [], [], Activity(write=log.append))[0])) == {".gitignore", "a.o"}
    assert b"nothing was ignored" in log[0]


def test_paths_select(tmp_path):
    folder = write(tmp_path / "p", {"setup.py": "", "src/a": "", "src2/b": "", "x/y/z": "", "x/other": ""})
    assert set(contents(snapshot(folder, ["./setup.py", "src/", "x/y"]))) == {"setup.py", "src/a", "x/y/z"}


@pytest.mark.parametrize("path", ["missing", "../elsewhere", "/absolute"])
def test_a_path_with_nothing_to_copy_is_an_error(tmp_path, path):
    folder = write(tmp_path / "p", {"a": "", "a.o": "", ".gitignore": "*.o"})
    with pytest.raises(InfrastructureError, match=path):
        snapshot(folder, ["a", path])


def test_archives_are_normalised(tmp_path):
    odd = ["-x y\n'", os.fsdecode(b"\xff\xfe"), "é" * 90 + "/" + "d" * 200]
    folder = write(tmp_path / "p", {"run": "r", "data": "d", **dict.fromkeys(odd, "odd")})
    (folder / "run").chmod(0o4700)
    (folder / "data").chmod(0o600)
    (folder / "link").symlink_to("../outside")
    os.link(folder / "data", folder / "twin")
    os.mkfifo(folder / "pipe")
    taken = snapshot(folder)
    found = members(taken)
    assert list(found) == sorted(found, key=os.fsencode)
    assert {(each.uid, each.gid, each.uname, each.mtime // 86400) for each in found.values()} == {(0, 0, "", 10957)}
    assert (found["run"].mode, found["data"].mode, found["link"].linkname) == (0o755, 0o644, "../outside")
    assert found["twin"].isfile() and "pipe" not in found
    unpacked = unpack(taken, tmp_path)
    assert [(unpacked / name).read_text() for name in odd] == ["odd"] * 3
    assert snapshot(unpacked).digest == taken.digest


def test_the_digest_follows_content_and_mode_but_not_time(tmp_path):
    folder = write(tmp_path / "p", {"a": "1", "b": ""})
    first = snapshot(folder)
    os.utime(folder / "a", (1, 1))
    assert snapshot(folder).digest == first.digest
    write(folder, {"a": "2"})
    os.utime(folder / "a", (1, 1))
    second = snapshot(folder)
    (folder / "a").chmod(0o755)
    assert len({first.digest, second.digest, snapshot(folder).digest}) == 3


def test_the_digest_matches_the_archive_during_edits(tmp_path):
    folder = write(tmp_path / "p", {"a": "", "z": "last"})
    done = threading.Event()

    def edit():
        while not done.is_set():
            (folder / "a").write_text("x" * int.from_bytes(os.urandom(2), "big"))

    with ThreadPoolExecutor(5) as pool:
        pool.submit(edit)
        try:
            snapshots = list(pool.map(lambda _: snapshot(folder), range(20)))
        finally:
            done.set()
    for taken in snapshots:
        assert (file_digest(taken.archive), contents(taken)["z"]) == (taken.archive.stem, "last")


def test_a_damaged_archive_is_made_again(tmp_path):
    folder = write(tmp_path / "p", {"a": "right"})
    archive = snapshot(folder).archive
    archive.write_bytes(archive.read_bytes().replace(b"right", b"wrong"))
    os.utime(archive, (1, 1))
    assert contents(snapshot(folder)) == {"a": "right"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [({"a": "x" * (2**20 - 5) + "MATRIX_COMMIT"}, True), ({"MATRIX_COMMIT": "MATRIX_", "b": "COMMIT"}, False)],
)
def test_reads_commit(tmp_path, files, expected):
    folder = write(tmp_path / "p", files)
    assert snapshot(folder).reads_commit is expected
    assert snapshot_files(folder, list(files), [], QUIET).reads_commit is expected


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(InfrastructureError, match="No room is left") as caught:
        snapshot(write(tmp_path / "p", {"a": ""}))
    assert caught.value.category is Category.DISK_FULL
    assert "CUDAMATRIX_CACHE" in caught.value.hint
    assert not list((tmp_path / "cache/sources/archives").iterdir())


def test_files_are_copied_even_if_ignored_and_named_links_are_followed(repo, tmp_path):
    outside = write(tmp_path / "outside", {"real.py": "real", "set/one": "1"})
    write(
        repo.path, {".gitignore": "*", "deep/smoke.py": "s", "deep/other": "", f"data/out/{RUN}/log": "", "data/d": "d"}
    )
    (repo.path / "named.py").symlink_to(outside / "real.py")
    (repo.path / "set").symlink_to(outside / "set")
    (repo.path / "data/inner").symlink_to("d")
    taken = snapshot_files(repo.path, ["deep/smoke.py", "named.py", "set", "data"], [repo.path / "data/out"], QUIET)
    assert contents(taken) == {"deep/smoke.py": "s", "named.py": "real", "set/one": "1", "data/d": "d"}
    assert members(taken)["data/inner"].linkname == "d"


def test_files_must_exist(tmp_path):
    (tmp_path / "dangling").symlink_to("nothing")
    with pytest.raises(InfrastructureError, match="absent, dangling"):
        snapshot_files(tmp_path, ["dangling", "absent"], [], QUIET)
    assert members(snapshot_files(tmp_path, [], [], QUIET)) == {}
