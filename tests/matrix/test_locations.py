from pathlib import Path

import pytest

from orchestrator.matrix.load import load_matrix
from orchestrator.matrix.model import Source


@pytest.mark.parametrize("url", ["https://example.org/a.git", "git@example.org:a/b.git", "box:repo", "file:///srv/a"])
def test_a_url_is_kept(load, url):
    assert load(f"build: make\nsource:\n  git: {url}").source == Source(git=url)


def test_paths_start_at_the_matrix_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ci").mkdir()
    (tmp_path / "my répo").mkdir()
    file = Path("ci/m.yaml")
    file.write_text("build: make\nsource: {git: ../my répo}", encoding="utf-8")
    assert load_matrix(file).source == Source(git=str(tmp_path / "my répo"))
    file.write_text("build: make\nsource: {path: .., paths: [., a]}")
    assert load_matrix(file).source == Source(path=tmp_path, paths=(".", "a"))


def test_home_is_expanded(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home" / "repo").mkdir(parents=True)
    assert load("build: make\nsource: {git: ~/repo}").source.git == str(tmp_path / "home" / "repo")


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("source: {}", "exactly one of"),
        ("source: {git: 'h:r', path: .}", "has 'git', 'path'"),
        ("source: ../repo", "must be a mapping"),
        ("source: {git: absent}", "does not exist"),
        ("source: {git: ~nobody-by-this-name/x}", "does not exist"),
        ("source: {git: 'ext::program'}", "does not exist"),
        ("source: {git: --help}", "starts with '-'"),
        ("source: {path: m.yaml}", "not a folder"),
        ("source: {pypi: blur==1.0}", "'release' axis"),
        ("source: {path: ., paths: [a/../../b]}", "leads out"),
        ("files: [/a]", "leads out"),
        ("files: [..]", "leads out"),
        ("files: [.]", "whole folder"),
        ("files: [absent.py]", "does not exist"),
        (f"files: [{'x' * 300}]", "does not exist"),
        ("environment: {template: absent.j2}", "does not exist"),
        ("environment: {template: .}", "not a file"),
    ],
)
def test_faults(refusal, rest, cause):
    message = refusal(f"build: make\n{rest}")
    assert message.startswith("m.yaml:2: ")
    assert cause in message


def test_a_file_may_not_link_out_of_the_folder(refusal, tmp_path, tmp_path_factory):
    (tmp_path / "link").symlink_to(tmp_path_factory.mktemp("elsewhere"))
    assert "is a link out of" in refusal("build: make\nfiles: [link]")


@pytest.mark.parametrize(
    "source", ["%s", "{git: -%s}", "{git: ' %s'}", "{path: %s}", "{pypi: %s}", "{%s}", "{git: %s", "{git: ./%s}"]
)
def test_credentials_are_never_repeated(refusal, source):
    assert "hunter2" not in refusal("build: make\nsource: " + source % "https://me:hunter2@example.org/a")
