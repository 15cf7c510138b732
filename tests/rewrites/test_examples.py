"""Each rule's own example, against the error that it quotes."""

import codecs
import re
from pathlib import Path

import pytest

from orchestrator.rewrites.rewrite import rewrite
from orchestrator.rewrites.rules import all_rules, rules_for
from tests.helpers.rewriting import failure, rewritten, sides

each_rule = pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.name)


@each_rule
def test_the_example_is_mended_by_its_rule_alone(rule):
    before, after = sides(rule.example["diff"])
    file, failed = rule.example.get("file", "a.cu"), failure(rule.example["error"])
    assert rules_for(failed.cause) == [rule]
    (only,) = rewrite(failed, {file: before.encode()})
    assert only.rule == rule
    assert {path: content.decode() for path, content in only.files.items()} == {file: after}


@each_rule
def test_mended_code_is_left_alone(rule):
    """An error without a line stands for one in another file."""
    _, after = sides(rule.example["diff"])
    failed = failure(rule.example["error"].replace("a.c", "other.c"))
    assert rewrite(failed, {rule.example.get("file", "a.cu"): after.encode()}) == []


@each_rule
@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8])
def test_a_file_stays_as_it_was_saved(rule, start):
    file = rule.example.get("file", "a.cu")
    comment = ("// Jürgen\n" if file.startswith("a.") else "# Jürgen\n").encode("utf-8" if start else "latin-1")
    before, after = (start + (side.encode() + comment).replace(b"\n", b"\r\n") for side in sides(rule.example["diff"]))
    assert rewritten(rule.example["error"], {file: before}) == {file: after}


def test_the_manual_lists_the_rules():
    manual = (Path(__file__).parents[2] / "docs/rewrites.md").read_text()
    assert re.findall(r"^\| `([a-z\d]+(?:-[a-z]+)*)` \|.*\|.*\|.*\|$", manual, re.M) == [
        rule.name for rule in all_rules()
    ]
