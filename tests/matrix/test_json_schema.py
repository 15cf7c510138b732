import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from orchestrator.matrix.load import load_matrix
from tests.helpers.project import ROOT

TEXT = (ROOT / "docs/matrix.schema.json").read_text()
SCHEMA = json.loads(TEXT)
VALIDATOR = Draft202012Validator(SCHEMA)


def test_the_stored_schema_is_current(local):
    assert local.command("schema").stdout == TEXT, "run: cudamatrix schema > docs/matrix.schema.json"
    Draft202012Validator.check_schema(SCHEMA)


def test_every_key_is_described():
    for section in (SCHEMA, *SCHEMA["$defs"].values()):
        assert [key for key, value in section["properties"].items() if not value.get("description")] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("matrices/*.yaml")), ids=lambda path: path.name)
def test_shipped_matrices_fit(path):
    VALIDATOR.validate(yaml.safe_load(path.read_text()))


@pytest.mark.parametrize(
    "text",
    [
        "build: true\ntimeout: 90\nname: 1\nsecrets: TOKEN",
        "build: a\nsmoke: b\nsanitize: racecheck\ncompiles_cuda: false",
        "build: a\ncompiles_cuda: 'no'",
        "x-any: &a {b: [c]}\nbuild: [true, make]\ntimeout: 1h30m",
        "build: a\nmatrix: {cuda: 12.4, o: [no, ~, 1], exclude: {o: 1}, include: {o: [2]}}",
        "build: a\nenvironment: {pip: numpy, env: {A: 1, B: true}}\nknown_failures: {when: {}, log_contains: 404}",
    ],
)
def test_it_accepts_what_the_loader_does(local, text):
    load_matrix(local.write("m.yaml", text))
    VALIDATOR.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text",
    [
        *("smoek: a", "source: {gti: a}", "environment: {pips: a}", "matrix: {exlude: [{a: b}]}", "check: []"),
        *("smoke: a\nsanitize: leaks", "sanitize: memcheck", "compiles_cuda: maybe"),
    ],
)
def test_it_rejects_mistakes(text):
    assert not VALIDATOR.is_valid(yaml.safe_load(f"build: a\n{text}"))
