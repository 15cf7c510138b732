"""Seeded random values, through the parsers of tags and versions and on into a Dockerfile."""

import json
import random

from orchestrator.axes.registry import AXES
from orchestrator.catalog.tags import parse_image
from orchestrator.catalog.versions import agree, is_within, parts, series
from orchestrator.environments.dockerfile import instructions
from orchestrator.errors import InputError
from orchestrator.execution.plan import plan
from orchestrator.matrix.load import load_matrix

GOOD = {
    "image": ["nvidia/cuda:12.1.1-cudnn8-devel-ubuntu22.04", "nvcr.io/nvidia/l4t-pytorch:r35.2.1-pth2.0-py3", "a:1"],
    "jetpack": ["5.1.2", "R35.4.1", "JP4.6"],
    "cuda": ["12.1", "cu124", "9.0"],
    "gcc": ["12", "gcc-9.4"],
    "python": ["3.11", "py38"],
    "torch": ["v2.5.1", "2.4.1+cu124", "2.4", "https://example.org/torch-2.1.0+cu121-cp311-cp311-linux_x86_64.whl"],
    "tensorrt": ["10.3", "8.6.1.6"],
    "sm": ["sm_90a", "7.5"],
    "apex": ["master"],
}
PIECES = [
    *"0123456789..+-_:/@ vRx",
    "",
    "99999999999",
    "9" * 5000,
    "\u0663",
    "\u00b2",
    "%0A",
    "\nRUN x",
    "$(x)",
    "'",
    "\\",
]


def changed(chance, text):
    for _ in range(chance.randrange(3)):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(PIECES) + text[at + chance.choice([0, 1, 3]) :]
    return text


def test_any_values_make_a_plan_or_a_refusal_with_a_line(tmp_path):
    chance, file, planned = random.Random(1), tmp_path / "m.yaml", 0
    for _ in range(500):
        axes = {axis: chance.choice(GOOD[axis]) for axis in chance.sample(list(GOOD), chance.randint(1, 3))}
        axis = chance.choice(list(axes))
        axes[axis] = changed(chance, axes[axis])
        file.write_text(json.dumps({"matrix": axes, "build": "make"}))
        try:
            (job,) = plan(load_matrix(file))
        except InputError as error:
            assert str(error).startswith(f"{file}:1: ") and "\n" not in str(error), axes
            continue
        planned += 1
        if not job.skip and planned % 4 == 0:
            assert "x" not in [each.value for each in instructions(job.recipe.dockerfile)], axes
    assert planned > 150


def test_the_usual_spelling_is_its_own():
    chance = random.Random(2)
    for axis in chance.choices(list(GOOD), k=3000):
        once = AXES[axis].normalize(changed(chance, chance.choice(GOOD[axis])))
        assert AXES[axis].normalize(once) == once


def test_a_tag_says_the_same_under_any_registry_and_digest():
    chance = random.Random(3)
    for _ in range(1000):
        cuda, flavour = f"{chance.randint(8, 14)}.{chance.randrange(10)}", chance.choice(["base", "runtime", "devel"])
        system = chance.choice(["ubuntu22.04", "centos7", "ubi8", "rockylinux9"])
        name = "".join(
            (
                chance.choice(["", "nvcr.io/", "mirror.example:5000/a/"]),
                f"nvidia/cuda:{cuda}{chance.choice(['', '.1'])}{chance.choice(['', '-cudnn', '-cudnn8'])}",
                f"-{flavour}-{system}{chance.choice(['', '@sha256:' + '0' * 64])}",
            )
        )
        tag = parse_image(name)
        assert (tag.cuda, tag.system, tag.has_nvcc) == (cuda, system, flavour == "devel"), name
        other = parse_image(changed(chance, name))
        assert other.cuda is None or len(parts(other.cuda)) == 2


def test_versions_compare_by_their_numbers():
    chance = random.Random(4)
    for _ in range(1000):
        numbers = tuple(chance.choices([0, 1, 2, 10, 11], k=chance.randint(2, 4)))
        text = ".".join(map(str, numbers)) + chance.choice(["", "+cu121", "rc1", "-1"])
        assert parts(text) == numbers and is_within(text, series(text)) and agree(series(text), text)
        assert not is_within(text, f"{numbers[0]}.{numbers[1] + 10}")
