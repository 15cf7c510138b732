import bz2
import gzip
import io
import os
import random
import subprocess
import tarfile
import threading
import time
import tracemalloc
import zipfile

import pytest

from benchmarks.oversized import ARCHIVES, GIB, empty_zip, header
from orchestrator.errors import Interrupted
from orchestrator.sources.pypi import unpack
from orchestrator.support.activity import Activity

BOMBS = ARCHIVES["tar.gz"]
FIRST = gzip.compress(header("first", 1) + b"1".ljust(512, b"\0"))


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_quickly_and_nothing_is_written(attempt, name):
    data = FIRST + BOMBS[name]()
    start = time.process_time()
    said, written = attempt(data)
    # Unpacking takes minutes. docs/limits.md has the times on a quiet host.
    assert time.process_time() - start < 5
    assert ("more than 8 GiB or 500,000 files" in said, written) == (True, [])


def test_measuring_a_tar_holds_little_of_it(attempt):
    data = FIRST + BOMBS["large files"]()
    tracemalloc.start()
    try:
        assert "more than" in attempt(data)[0]
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", [tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE])
@pytest.mark.parametrize("before", [b"", FIRST], ids=["first", "later"])
@pytest.mark.parametrize("size", [(2 << 20) + 1, 9 * GIB])
def test_a_huge_extended_header_is_refused(attempt, kind, before, size):
    said, written = attempt(before + gzip.compress(header("a", size, type=kind) + bytes(10_000)))
    assert ("over 2 MiB of headers" in said, written) == (True, [])


@pytest.mark.parametrize("form", ["gnu", "pax"])
def test_a_sparse_file_counts_in_full(attempt, tmp_path, form):
    (tmp_path / "first").write_text("1")
    (tmp_path / "holes").touch()
    os.truncate(tmp_path / "holes", 9 * GIB)
    command = ["tar", "--sparse", f"--format={form}", "-cz", "first", "holes"]
    said, written = attempt(subprocess.check_output(command, cwd=tmp_path))
    assert ("more than 8 GiB" in said, written) == (True, [])


@pytest.mark.parametrize("seed", range(24))
def test_the_limits_are_exact_for_any_tar(attempt, monkeypatch, seed):
    chance, buffer, total = random.Random(seed), io.BytesIO(), 0
    suffix = chance.choice(["", "gz", "gz", "bz2", "xz"])
    form = chance.choice([tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
    count = chance.randint(1, 600)
    with tarfile.open(fileobj=buffer, mode=f"w:{suffix}", format=form) as tar:
        for number in range(count):
            member = tarfile.TarInfo(f"top/{'é' * chance.choice([1, 70])}/{number}")
            member.mtime = chance.choice([1, 1.5])
            content = header("a tar in the tar") * chance.choice([0, 1, 5]) + bytes(chance.choice([0, 1, 511, 3000]))
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
            total += len(content)
    name = f"a.tar.{suffix}".rstrip(".")

    def within(files, size):
        monkeypatch.setattr(unpack, "MOST_MEMBERS", files)
        monkeypatch.setattr(unpack, "LARGEST", size)
        said, written = attempt(buffer.getvalue(), name)
        assert len(written) == (0 if said else count)
        return not said

    # What follows the last member counts too.
    padding = tarfile.RECORDSIZE + 2 * tarfile.BLOCKSIZE
    assert [within(count, total + padding), within(count - 1, GIB), within(count, total - 1)] == [True, False, False]


def test_extended_headers_without_end_are_refused(attempt, monkeypatch):
    monkeypatch.setattr(unpack, "LARGEST", 100_000)
    assert "more than" in attempt(gzip.compress(header("a") + header("b", type=tarfile.XGLTYPE) * 200))[0]


def test_extended_headers_count_behind_a_sparse_file_too(attempt, monkeypatch):
    monkeypatch.setattr(unpack, "LARGEST", 100_000)
    long = header("b", 0, tarfile.PAX_FORMAT, pax_headers={"comment": "c" * 50_000})
    assert "more than" in attempt(header("a", type=tarfile.GNUTYPE_SPARSE) + long * 3, "a.tar")[0]


def test_a_wrong_checksum_is_found_before_anything_is_written(attempt):
    data = FIRST + gzip.compress(bytes(1 << 20))
    said, written = attempt(data[:-8] + bytes(4) + data[-4:])
    assert ("CRC" in said, written) == (True, [])


@pytest.mark.parametrize("first", [header("a"), header("a", type=tarfile.GNUTYPE_SPARSE)], ids=["skimmed", "read"])
def test_measuring_can_be_cancelled_inside_a_file(attempt, first):
    data = bz2.compress(first + header("b", 7 * GIB)) + bz2.compress(bytes(GIB >> 7)) * 7 * 128
    activity, start = Activity(), time.process_time()
    threading.Timer(0.3, activity.cancellation.cancel).start()
    with pytest.raises(Interrupted):
        attempt(data, "a.tar.bz2", activity)
    assert time.process_time() - start < 2


def test_a_symbolic_link_does_not_hide_the_size_of_a_hard_one(attempt, monkeypatch):
    monkeypatch.setattr(unpack, "LARGEST", 10_000)
    links = header("a", type=tarfile.SYMTYPE, linkname="x") + header("b", type=tarfile.LNKTYPE, linkname="a") * 3
    said, written = attempt(header("a", 4096) + bytes(4096) + links, "a.tar")
    assert ("more than" in said, written) == (True, [])


def test_a_size_in_a_pax_header_does_not_slow_the_count(attempt, monkeypatch):
    monkeypatch.setattr(unpack, "MOST_MEMBERS", 5)
    monkeypatch.delattr(unpack, "_counted")
    assert "5 files" in attempt(header("a", 0, tarfile.PAX_FORMAT, pax_headers={"size": "0"}) * 6, "a.tar")[0]


@pytest.mark.parametrize("rest", [b"x" + header("b")[1:] + header("c"), header("b")[:300], b"9" * 600])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_damaged_header_is_not_taken_for_the_end(attempt, rest, compress):
    assert "a header in it is damaged" in attempt(compress(header("a") + rest))[0]


@pytest.mark.parametrize("zeros", [0, 100, 512])
def test_a_tar_may_lack_its_end_blocks(attempt, zeros):
    said, written = attempt(gzip.compress(header("a") + header("b") + bytes(zeros)))
    assert (said, len(written)) == ("", 2)


def test_a_gzip_header_without_end_is_a_message(attempt):
    assert attempt(b"\x1f\x8b\x08\x08" + bytes(6) + b"n" * 2_000_000)[0].startswith("Cannot unpack")


@pytest.mark.parametrize("claimed", [1, 3])
def test_a_zip_of_too_many_files_is_refused_before_they_are_listed(attempt, monkeypatch, claimed):
    data = empty_zip(3)
    data = data[:-14] + claimed.to_bytes(2, "little") * 2 + data[-10:]
    assert len(attempt(data, "a.zip")[1]) == 3
    monkeypatch.setattr(unpack, "MOST_MEMBERS", 2)
    monkeypatch.setattr(zipfile, "ZipFile", None)
    assert "or 2 files" in attempt(data, "a.zip")[0]


@pytest.mark.parametrize("before", [b"", b"#!/bin/sh\n"])
@pytest.mark.parametrize("files", [3, 70_000])
def test_a_zip_of_a_huge_file_is_refused_before_it_is_listed(attempt, monkeypatch, before, files):
    data = before + empty_zip(files, 9 * GIB)
    monkeypatch.setattr(zipfile, "ZipFile", None)
    assert "more than 8 GiB" in attempt(data, "a.zip")[0]


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.zip"])
def test_damage_anywhere_is_a_message_or_harmless(attempt, name):
    tar = header("é" * 90, 3, tarfile.PAX_FORMAT) + b"abc".ljust(512, b"\0") + header("b") + bytes(1024)
    data, chance, refused = (
        {"a.tar": tar, "a.tar.gz": gzip.compress(tar), "a.zip": empty_zip(3)}[name],
        random.Random(name),
        0,
    )
    for _ in range(200):
        damaged = bytearray(data)
        damaged[chance.randrange(len(data))] = chance.choice(b"\0\xff89 x1S")
        said, _ = attempt(damaged[: chance.choice([None, chance.randrange(len(data))])], name)
        assert not said or said.startswith(f"Cannot unpack {name}: ")
        refused += bool(said)
    assert refused > 50
