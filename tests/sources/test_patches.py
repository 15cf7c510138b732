"""The `patches` key: what a cell's work folder holds, and what is recorded."""

import subprocess

import pytest

from orchestrator.errors import InfrastructureError, InputError
from orchestrator.execution.request import RunOptions, open_context
from orchestrator.matrix.load import load_matrix
from orchestrator.sources.archive import MTIME, read_members
from orchestrator.sources.patches import make_patch
from orchestrator.store.results import Results
from orchestrator.support.activity import Activity
from tests.helpers.project import Project

OLD, NEW = b"one\n\ntwo\nthree\n", b"one\n\n2\nthree\n"
HUNK = b"@@ -1,4 +1,4 @@\n one\n \n-two\n+2\n three\n"
PATCH = b"diff --git a/src/x.cu b/src/x.cu\n--- a/src/x.cu\n+++ b/src/x.cu\n" + HUNK


def creating(name, mode="100644"):
    header = f"diff --git a/{name} b/{name}\nnew file mode {mode}\n--- /dev/null\n+++ b/{name}\n"
    return f"{header}@@ -0,0 +1 @@\n+new\n".encode()


@pytest.fixture
def patched(tmp_path):
    """Gives the snapshots of a folder with these files and patches."""

    def snapshots(*patches, files=None, paths=(), **keys):
        for name, content in (files or {"src/x.cu": OLD}).items():
            (path := tmp_path / "code" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        for number, patch in enumerate(patches):
            (tmp_path / f"{number}.patch").write_bytes(patch)
        names = [f"{number}.patch" for number in range(len(patches))]
        Project(tmp_path).matrix(source={"path": "code", "paths": list(paths)}, patches=names, build="make", **keys)
        matrix = load_matrix(tmp_path / "m.yaml")
        sources = open_context(matrix, Results(tmp_path / "results"), RunOptions()).sources
        return sources.snapshots(matrix.cells[0], Activity())

    return snapshots


def contents(snapshots):
    members = read_members(*(each.archive for each in snapshots))
    return {member.name: content.read() for member, content in members if content}


@pytest.mark.parametrize(
    "patch",
    [
        PATCH,
        PATCH.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + PATCH,
        PATCH.decode().replace("\n", "\r\n").encode("utf-16"),
        PATCH.removesuffix(b"\n"),
        PATCH.replace(b"\n \n", b"\n\n"),
        b"From 0 Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Caf\xe9\n\n---\n src/x.cu | 2\n\n" + PATCH + b"-- \n2.39\n",
        b"diff --git src/x.cu src/x.cu\n--- src/x.cu\n+++ src/x.cu\n" + HUNK,
        b"--- src/x.cu.orig\t2020-01-01 00:00:00\n+++ src/x.cu\t2020-01-02 00:00:00\n" + HUNK,
        b"--- code.orig/src/x.cu\n+++ code/src/x.cu\n" + HUNK,
        b"--- ./src/x.cu\n+++ ./src/x.cu\n" + HUNK,
    ],
    ids=["git", "crlf", "bom", "powershell", "no-end", "trimmed", "mail", "no-prefix", "diff-u", "diff-ru", "dot"],
)
def test_a_patch_applies_as_people_write_and_save_it(patched, tmp_path, patch):
    snapshots = patched(patch)
    assert contents(snapshots) == {"src/x.cu": NEW}
    assert [each.name for each in snapshots[0].patches] == ["0.patch"]
    assert (tmp_path / "code/src/x.cu").read_bytes() == OLD


def test_a_patch_adds_renames_and_deletes_after_an_earlier_one(patched):
    rename = b"diff --git a/src/x.cu b/y.cu\nsimilarity index 100%\nrename from src/x.cu\nrename to y.cu\n"
    delete = b"diff --git a/z b/z\ndeleted file mode 100644\n--- a/z\n+++ /dev/null\n@@ -1 +0,0 @@\n-z\n"
    files = {"src/x.cu": OLD, "z": b"z\n", "kept": b""}
    snapshots = patched(PATCH, rename + delete + creating("tools/run", "100755"), files=files)
    assert contents(snapshots) == {"y.cu": NEW, "tools/run": b"new\n", "kept": b""}
    members = {member.name: member for member, _ in read_members(snapshots[0].archive)}
    assert members["tools/run"].mode == 0o755
    assert members["y.cu"].mtime > members["kept"].mtime >= MTIME


def test_a_removed_comment_is_not_taken_for_a_header(patched):
    old, new = b"-- x\n", b"++ x\n"
    patch = make_patch({"src/a.lua": old}, {"src/a.lua": new}, Activity())
    assert contents(patched(patch, files={"src/a.lua": old})) == {"src/a.lua": new}


def test_a_patch_applies_whole_or_not_at_all(patched):
    snapshots = patched(creating("added") + PATCH, files={"src/x.cu": b"other\n"})
    assert contents(snapshots) == {"src/x.cu": b"other\n"}
    assert not snapshots[0].patches
    (warning,) = snapshots[0].refused_patches
    assert "0.patch does not apply" in warning and "src/x.cu" in warning


def test_a_source_that_has_the_change_draws_no_warning(patched):
    (snapshot,) = patched(PATCH, files={"src/x.cu": NEW})
    assert (snapshot.patches, snapshot.refused_patches) == ((), ())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"moved\n" + OLD, b"moved\n" + NEW),
        (OLD.replace(b"\n", b"\r\n"), NEW.replace(b"\n", b"\r\n")),
        (NEW + OLD, None),
        (OLD.replace(b"t", b"  t"), None),
    ],
    ids=["moved", "crlf", "has-it-and-a-twin", "indented"],
)
def test_a_hunk_goes_only_where_it_belongs(patched, before, after):
    snapshots = patched(PATCH.replace(b"+1,4 @@", b"+1,4 @@ f()"), files={"src/x.cu": before})
    assert contents(snapshots) == {"src/x.cu": after or before}
    assert bool(snapshots[0].patches) == bool(after)


def test_a_patch_that_changes_nothing_is_not_recorded(patched):
    assert not patched(b"diff --git a/src/x.cu b/src/x.cu\nold mode 100755\nnew mode 100644\n")[0].patches


@pytest.mark.parametrize("prefix", [b"", b"b/"])
def test_a_patch_that_only_adds_and_deletes_keeps_its_folders(patched, prefix):
    patch = b"--- /dev/null\n+++ @src/new\n@@ -0,0 +1 @@\n+new\n--- @src/z\n+++ /dev/null\n@@ -1 +0,0 @@\n-z\n"
    patch = patch.replace(b" @src", b" " + prefix + b"src")
    assert contents(patched(patch, files={"src/z": b"z\n"})) == {"src/new": b"new\n"}


@pytest.mark.parametrize("options", [(), ("--no-prefix",)])
def test_a_series_in_one_mailbox_gives_its_last_commit(patched, tmp_path, options):
    long = "".join(f"line {number}\n" for number in range(20))
    first = {"a/moved": long, "gone": "1\n", "logo": "\0one", "is/file": "x\n", "copied": long.upper()}
    second = first | {"a/moved": long + "2\n", "gone": "2\n", "logo": "\0two"}
    last = {
        "b/moved": long + "3\n",
        "logo": "\0two",
        "is": "y\n",
        "copied": "new\n" + long.upper(),
        "twin": long.upper(),
    }
    project = Project(tmp_path)
    for files in (first, second, last):
        if files is last:
            project.git("rm", "-rq", ".")
        project.commit(files)
    series = project.git("format-patch", "--stdout", "-2", "-M", "-C", *options).encode()
    found = contents(patched(series, files={name: text.encode() for name, text in first.items()}))
    assert found == {name: text.encode() for name, text in last.items()}


def test_patches_ask_for_git(patched, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InfrastructureError, match="Patches need the git program"):
        patched(PATCH)


def test_changes_outside_the_paths_are_left_out(patched):
    other = PATCH.replace(b"src/x.cu", b"docs/[x].cu")
    snapshots = patched(other + PATCH, files={"src/x.cu": OLD, "docs/[x].cu": OLD}, paths=["src"])
    assert contents(snapshots) == {"src/x.cu": NEW}


def test_a_patch_is_not_written_through_a_link(patched, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/link").symlink_to("src")
    snapshots = patched(creating("link/added"))
    assert contents(snapshots) == {"src/x.cu": OLD}
    assert snapshots[0].refused_patches


def test_a_cache_inside_a_repository_changes_nothing(patched, tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tmp_path / "home"], check=True)
    monkeypatch.setenv("CUDAMATRIX_CACHE", str(tmp_path / "home/cache"))
    assert contents(patched(PATCH)) == {"src/x.cu": NEW}


def test_the_digest_follows_what_the_patch_does(patched):
    digests = [
        patched(*patches)[0].digest for patches in ([], [PATCH], [PATCH.replace(b"+2", b"+3")], [b"Why.\n" + PATCH])
    ]
    assert len(set(digests)) == 3 and digests[1] == digests[3]


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        (b"<html>Not found</html>", "is not a patch"),
        (PATCH.replace(b"+1,4", b"+1,9"), "corrupt patch at line"),
        (PATCH + b"+four\n", "past the end of a hunk, at its line 10"),
        (PATCH.replace(HUNK, b"@@ -2,0 +3 @@\n+new\n"), "no context"),
        (PATCH + b"Binary files a/logo and b/logo differ\n", "git diff --binary"),
        (PATCH.replace(b"two", b"Subproject commit " + b"1" * 40), "--submodule=diff"),
        (creating("../outside"), "no path within the source"),
        (creating(".git/hooks/pre-commit"), "no path within the source"),
    ],
)
def test_a_bad_patch_is_refused_with_its_line(patched, patch, words):
    with pytest.raises(InputError, match=rf"m\.yaml:\d+: .*0\.patch.*{words}"):
        patched(patch)


@pytest.mark.parametrize("name", ["src/x.cu", 'with space/é".cu'])
@pytest.mark.parametrize("old", [OLD, OLD.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf// \xe9\ntwo"])
def test_a_patch_that_we_make_gives_the_same_bytes(patched, name, old):
    new = old.replace(b"two", b"2")
    patch = make_patch({name: old}, {name: new}, Activity())
    assert contents(patched(patch, files={name: old})) == {name: new}


def test_a_run_builds_and_records_each_commit_as_its_patch_allows(project):
    fits, differs = (project.commit({"src/x.cu": text}) for text in (OLD.decode(), "other\n"))
    (project.folder / "fix.patch").write_bytes(PATCH)
    keys = {"source": {"git": "repo"}, "matrix": {"commit": [fits, differs]}, "compiles_cuda": False}
    keys["build"] = "grep -x 2 src/x.cu"
    assert project.run(**keys).verdicts == [("fail", "build")] * 2
    for is_reused in (False, True):
        first, second = project.run(**keys, patches="fix.patch").cells
        assert (first["status"], first["cached"], first["warnings"]) == ("pass", is_reused, [])
        assert [each["name"] for each in first["patches"]] == ["fix.patch"]
        assert (second["status"], second["patches"]) == ("fail", [])
        assert "fix.patch does not apply" in second["warnings"][0]


def test_a_bisect_crosses_commits_that_need_a_patch(local):
    states = [(OLD, "good"), (OLD, "good"), (OLD, "bad"), (NEW, "bad")]
    commits = [local.commit({"src/x.cu": code.decode(), "state": state}) for code, state in states]
    (local.folder / "old.patch").write_bytes(PATCH)
    steps = {"build": "grep -x 2 src/x.cu", "check": "grep good state", "compiles_cuda": False}
    local.matrix(source={"git": "repo"}, patches=["old.patch"], **steps)
    found = local.command("bisect", "m.yaml", "--good", commits[0], "--bad", commits[3], "--json", *local.flags)
    assert (found.document["verdict"], found.document["first_new"]) == ("found", commits[2])


def test_a_bisect_says_when_the_patch_stops_applying(local):
    good, bad = (local.commit({"src/x.cu": code}) for code in (OLD.decode(), "moved\n"))
    (local.folder / "old.patch").write_bytes(PATCH)
    local.matrix(source={"git": "repo"}, patches=["old.patch"], build="grep -x 2 src/x.cu", compiles_cuda=False)
    found = local.command("bisect", "m.yaml", "--good", good, "--bad", bad, "--json", *local.flags)
    assert any(f"old.patch applies to {good[:7]}" in note for note in found.document["notes"])


def test_an_export_has_the_patched_files(in_docker):
    in_docker.commit({"src/x.cu": OLD.decode()})
    in_docker.write("repo/private.txt", "untracked")
    (in_docker.folder / "fix.patch").write_bytes(PATCH + creating("added"))
    in_docker.matrix(source={"path": "repo"}, patches=["fix.patch"], build="true")
    assert in_docker.command("export", "m.yaml", "-o", "out").code == 0
    members = read_members(*in_docker.folder.glob("out/*/1.tar"))
    assert {member.name: content.read() for member, content in members if content} == {
        "src/x.cu": NEW,
        "added": b"new\n",
    }
