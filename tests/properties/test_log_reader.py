"""Seeded random logs, through the reader and through a log that is too small for them."""

import io
import random
import re
from dataclasses import replace

import pytest

from orchestrator.diagnosis.reader import diagnose
from orchestrator.diagnosis.rules import rulebook
from orchestrator.reports.excerpt import excerpt
from orchestrator.store.log_search import log_contains, log_matches
from orchestrator.store.logs import CellLog
from orchestrator.store.records import Outcome

EXAMPLES = [example.encode() for rule in rulebook().rules for example in rule.examples]
ODD = [b"\r", b"\r\n", b"\n", b"\0", b"\x1b[31m", b"\x1b]", b"\xff\xfe", b"\xe2\x80", b"==> ", b"`", b"^", b"a/" * 600]
SECRET = "hunter2-token"


def damaged(chance, text):
    for _ in range(chance.randrange(3)):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice([*ODD, chance.randbytes(3)]) + text[at + chance.choice([0, 1, 20]) :]
    return text


def chatter(chance, most):
    return [b"compiling part %d" % chance.randrange(10**6) for _ in range(chance.randrange(most))]


@pytest.mark.slow
def test_any_bytes_get_a_diagnosis_that_can_be_stored_and_points_into_the_log():
    chance = random.Random(1)
    for _ in range(400):
        log = b"\n".join(damaged(chance, line) for line in chance.choices(EXAMPLES, k=chance.randrange(6)))
        cause = diagnose(io.BytesIO(log))
        assert len(cause.line) <= 1000 and b"\n" not in cause.line.encode(), log
        assert 1 <= cause.line_number <= log.count(b"\n") + 1 if cause.line else cause.line_number is None, log


def test_line_ends_and_earlier_chatter_move_only_the_line_number():
    chance = random.Random(2)
    for _ in range(100):
        lines, before = [b"start", *chance.choices(EXAMPLES, k=3), b""], chatter(chance, 50)
        cause = diagnose(io.BytesIO(b"\n".join(lines)))
        moved = diagnose(io.BytesIO(b"\r\n".join(before + lines)))
        assert moved == replace(cause, line_number=cause.line_number + len(before)), lines


def test_a_cut_changes_no_answer(tmp_path):
    chance, cuts = random.Random(3), 0
    for _ in range(60):
        lines = chatter(chance, 3000)
        odd = [b"x" * chance.randrange(30_000), b"1%\r" * chance.randrange(9000), b"token " + SECRET.encode()]
        for line in (
            *chance.choices(EXAMPLES, k=2),
            *odd,
            *[b"the \x1b[1mneedle\x1b[0m 7\nand more"] * chance.randrange(2),
        ):
            lines.insert(chance.randrange(len(lines) + 1), line)
        output, answers = b"\n".join(lines), []
        text, pattern = "needle 7\nand", re.compile(r"^the needle \d$")
        for limit in (0, chance.randrange(1, 40_000)):
            log = CellLog(tmp_path / "log", [SECRET], limit, [text, pattern])
            start, stream = log.section("build"), io.BytesIO(output)
            while chunk := stream.read(chance.choice([7, 500, 20_000])):
                log.write(chunk)
            cause = log.read(start).cause
            log.close()
            kept = log.path.read_bytes()
            assert SECRET.encode() not in kept and kept.endswith(output[-5:] + b"\n")
            assert not limit or len(kept) < limit + 20_000
            assert cause.line[:20] in kept.split(b"\n")[cause.line_number - 1].decode()
            shown = excerpt(Outcome("c", {}, "fail", log="log", diagnosis=cause), tmp_path)
            start_of_line = (
                cause.line.rpartition("/")[2] if cause.line.startswith("/") else cause.line
            )  # folders are masked
            assert start_of_line[:5] in shown.lines[cause.line_number - shown.first]
            found = log_contains(log.path, text), log_matches(log.path, pattern, "build")
            assert found == (b"needle" in output,) * 2
            answers.append(replace(cause, line_number=None))
        assert answers[0] == answers[1]
        cuts += log.is_cut
    assert cuts > 40
