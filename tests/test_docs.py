"""The manual's files load, and its commands, flags and links exist."""

import re
import shlex

import pytest
import typer
import yaml

from orchestrator.cli.app import app
from orchestrator.execution.plan import plan
from orchestrator.matrix.load import load_matrix
from orchestrator.scheduling.hosts_file import read_hosts
from tests.helpers.project import ROOT

PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
TOP = typer.main.get_command(app)
# Of other programs.
FOREIGN = {
    "--block", "--cpp_ext", "--cuda_ext", "--disable-usage-stats", "--filter", "--no-build-isolation", "--no-deps",
    "--index-url",
}  # fmt: skip

pages = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def flags(command):
    return {"--help", *(flag for option in command.params for flag in (*option.opts, *option.secondary_opts))}


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)
    return [text for named, text in fenced if named == language]


def prose(page):
    return re.sub(r"^```.*?^```", "", PAGES[page], flags=re.DOTALL | re.MULTILINE)


@pages
def test_its_commands_and_flags_exist(page):
    lines = [line for language in ("sh", "yaml", "") for block in blocks(page, language) for line in block.splitlines()]
    spans = re.findall(r"`([^`]+)`", prose(page))
    for typed in re.findall(r"(?:^|[ /])cudamatrix ((?:[a-z]+|--).*)", "\n".join(lines + spans), re.MULTILINE):
        name, *words = shlex.split(re.split(r" (?:#|&&|\||>)", typed)[0])
        assert name in TOP.commands or name in flags(TOP), typed
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= flags(TOP.commands.get(name, TOP))
    known = FOREIGN.union(*map(flags, (TOP, *TOP.commands.values())))
    assert {re.match(r"--[\w-]+", span)[0] for span in spans if re.match(r"--\w", span)} <= known


def test_every_command_and_flag_is_in_the_manual():
    manual = "\n".join(PAGES.values())
    assert [name for name in TOP.commands if f"cudamatrix {name}" not in manual] == []
    named = {flag for command in TOP.commands.values() for flag in flags(command) if flag.startswith("--")}
    assert named - set(re.findall(r"--[\w-]+", manual)) == set()


@pages
def test_its_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target


def examples():
    found = [(page.name, block, yaml.safe_load(block)) for page in PAGES for block in blocks(page, "yaml")]
    return [
        pytest.param(block, keys, id=name) for name, block, keys in found if {"build", "matrix", "hosts"} & set(keys)
    ]


@pytest.mark.parametrize(("text", "keys"), examples())
def test_its_matrices_and_hosts_files_load(text, keys, local, monkeypatch):
    monkeypatch.setenv("HOME", str(local.folder))
    for host in keys.get("hosts", ()):
        for name in ("ca", "cert", "key") if "tls" in host else ():
            local.write(f"{host['tls'].removeprefix('~/')}/{name}.pem", "")
    if "hosts" in keys:
        assert len(read_hosts(local.write("hosts.yaml", text))) == len(keys["hosts"])
        return
    for name in keys.get("files", ()):
        local.write(f"here/{name}", "")
    for name in keys.get("patches", ()):
        local.write(f"here/{name}", "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n")
    if template := keys.get("environment", {}).get("template"):
        local.write(f"here/{template}", '{% extends "base.Dockerfile.j2" %}')
    source = keys.get("source", {})
    if ":" not in (folder := source.get("git") or source.get("path") or "."):
        for name in source.get("paths", ["file"]):
            local.write(f"here/{folder}/{name}", "")
    file = local.write("here/m.yaml", text + ("" if "build" in keys else "build: make\n"))
    assert not all(job.skip for job in plan(load_matrix(file)))
