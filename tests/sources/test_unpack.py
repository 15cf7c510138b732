"""Unusual archives: a valid one comes out whole, and one that is too large or damaged is refused."""

import bz2
import gzip
import io
import lzma
import os
import random
import struct
import subprocess
import tarfile
import threading
import tracemalloc
import zipfile

import pytest

from benchmarks.oversized import ARCHIVES, GIB, empty_zip, header
from orchestrator.errors import InfrastructureError, Interrupted
from orchestrator.sources.pypi import unpack
from orchestrator.support.activity import Activity
from tests.sources.repositories import QUIET

MB = 1_000_000
END = bytes(1024)
FIRST = gzip.compress(header("first", 1) + b"1".ljust(512, b"\0"))
COMPRESSORS = {"plain": bytes, "gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress}
ZIP_METHODS = {"deflate": zipfile.ZIP_DEFLATED, "bzip2": zipfile.ZIP_BZIP2, "lzma": zipfile.ZIP_LZMA}
if hasattr(zipfile, "ZIP_ZSTANDARD"):
    ZIP_METHODS["zstd"] = zipfile.ZIP_ZSTANDARD

each_compressor = pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
each_zip_method = pytest.mark.parametrize("method", ZIP_METHODS.values(), ids=ZIP_METHODS)


@pytest.fixture
def attempt(tmp_path_factory):
    """Unpacks bytes. Gives the error's message, if any, and the paths that were written."""

    def attempt(data, name="a.tar.gz", activity=QUIET):
        folder, archive = tmp_path_factory.mktemp("unpacked"), tmp_path_factory.mktemp("packed") / name
        archive.write_bytes(data)
        try:
            unpack.unpack(archive, name, folder, activity)
            message = ""
        except InfrastructureError as error:
            message = str(error)
        return message, [path for path in folder.rglob("*") if not path.is_dir()]

    return attempt


def with_comment(size):
    return header("a", 0, tarfile.PAX_FORMAT, pax_headers={"comment": "c" * size})


def zipped(method, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        archive.writestr("a", content)
    return buffer.getvalue()


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_huge_file_is_refused_and_nothing_is_written(attempt, form):
    message, written = attempt(FIRST + gzip.compress(header("a", 9 * GIB, form)))
    assert ("more than 8 GiB or 500,000 files" in message, written) == (True, [])


@pytest.mark.parametrize("name", ARCHIVES["tar.gz"])
def test_a_bomb_is_refused_in_little_memory_and_nothing_is_written(attempt, monkeypatch, name):
    monkeypatch.setattr(unpack, "MAX_BYTES", GIB >> 4)
    monkeypatch.setattr(unpack, "MAX_MEMBERS", 500)
    data = FIRST + gzip.compress(header("large", 64 * MB) + bytes(64 * MB), 1) + ARCHIVES["tar.gz"][name]()
    tracemalloc.start()
    try:
        message, written = attempt(data)
        assert tracemalloc.get_traced_memory()[1] < 10 * MB
    finally:
        tracemalloc.stop()
    assert ("more than" in message, written) == (True, [])


@pytest.mark.parametrize("form", ["gnu", "pax"])
def test_a_sparse_file_counts_in_full(attempt, tmp_path, form):
    (tmp_path / "first").write_text("1")
    (tmp_path / "holes").touch()
    os.truncate(tmp_path / "holes", 9 * GIB)
    command = ["tar", "--sparse", f"--format={form}", "-cz", "first", "holes"]
    message, written = attempt(subprocess.check_output(command, cwd=tmp_path))
    assert ("more than 8 GiB" in message, written) == (True, [])


@pytest.mark.parametrize("seed", range(8))
def test_the_limits_are_exact_for_any_tar(attempt, monkeypatch, seed):
    chance, buffer, total = random.Random(seed), io.BytesIO(), 0
    suffix = ["", "gz", "bz2", "xz"][seed % 4]
    form = chance.choice([tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
    count = chance.randint(1, 200)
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
        monkeypatch.setattr(unpack, "MAX_MEMBERS", files)
        monkeypatch.setattr(unpack, "MAX_BYTES", size)
        message, written = attempt(buffer.getvalue(), name)
        assert len(written) == (0 if message else count)
        return not message

    # What follows the end mark counts too.
    padding = tarfile.RECORDSIZE
    assert [within(count, total + padding), within(count - 1, GIB), within(count, total - 1)] == [True, False, False]


def test_a_hard_link_counts_as_a_copy_even_behind_a_symbolic_one(attempt, monkeypatch):
    monkeypatch.setattr(unpack, "MAX_BYTES", 10_000)
    links = header("a", type=tarfile.SYMTYPE, linkname="x") + header("b", type=tarfile.LNKTYPE, linkname="./a") * 3
    message, written = attempt(header("a", 4096) + bytes(4096) + links + END, "a.tar")
    assert ("more than" in message, written) == (True, [])


def test_measuring_can_be_cancelled_inside_a_file(attempt):
    """Were it read to its end, it would be refused as cut short."""
    data = bz2.compress(header("a") + header("b", 8 * GIB)) + bz2.compress(bytes(GIB >> 7)) * 7 * 128
    activity = Activity()
    threading.Timer(0.3, activity.cancellation.cancel).start()
    with pytest.raises(Interrupted):
        attempt(data, "a.tar.bz2", activity)


def test_a_wrong_checksum_is_found_before_anything_is_written(attempt):
    data = FIRST + gzip.compress(bytes(1 << 20))
    message, written = attempt(data[:-8] + bytes(4) + data[-4:])
    assert ("CRC" in message, written) == (True, [])


DAMAGED_HEADERS = {
    "wrong checksum": b"x" + header("b")[1:] + header("c"),
    "cut": header("b")[:300],
    "no header": b"9" * 600,
    "zeroed": bytes(512) + header("c"),
    **{f"size {size}": header("b", size) + header("c") for size in (-1, -512, -1024)},
}


@pytest.mark.parametrize("rest", DAMAGED_HEADERS.values(), ids=DAMAGED_HEADERS)
@each_compressor
def test_a_damaged_header_is_not_taken_for_the_end(attempt, rest, compress):
    assert "a header in it is damaged" in attempt(compress(header("a") + rest))[0]


@pytest.mark.parametrize("rest", [b"", b"x" * 512, with_comment(1)[:-512] * 1500], ids=["cut", "damaged", "endless"])
def test_an_extended_header_needs_its_file(attempt, rest):
    message, written = attempt(gzip.compress(header("a") + with_comment(1)[:-512] + rest))
    assert (message.startswith("Cannot unpack"), written) == (True, [])


@pytest.mark.parametrize("zeros", [0, 100, 512])
def test_a_gzipped_tar_may_lack_its_end_mark(attempt, zeros):
    message, written = attempt(gzip.compress(header("a") + header("b") + bytes(zeros)))
    assert (message, len(written)) == ("", 2)


@each_compressor
def test_a_tar_that_is_cut_anywhere_is_whole_or_refused(attempt, compress):
    data = compress(header("a", 3) + b"abc".ljust(512, b"\0") + header("b") + header("c") + END)
    for size in range(0, len(data), 128 if compress is bytes else 3):
        message, written = attempt(data[:size])
        assert len(written) == (0 if message else 3)


@pytest.mark.parametrize("name", ["gzip", "bzip2", "xz"])
def test_a_later_stream_that_cannot_be_read_is_not_taken_for_the_end(attempt, name):
    first, second = COMPRESSORS[name](header("a")), COMPRESSORS[name](header("b") + END)
    assert len(attempt(first + second)[1]) == 2
    for rest in (b"x" + second[1:], second[: len(second) // 2]):
        message, written = attempt(first + rest)
        assert (message.startswith("Cannot unpack"), written) == (True, [])


@pytest.mark.parametrize("compress", [bytes, bz2.compress, lzma.compress], ids=["plain", "bzip2", "xz"])
def test_what_follows_the_end_mark_is_ignored(attempt, compress):
    message, written = attempt(compress(header("a") + END) + b"a signature, after the end")
    assert (message, len(written)) == ("", 1)


@each_compressor
def test_each_kind_of_compression_is_known_by_its_start(attempt, compress):
    message, written = attempt(compress(b"") + compress(with_comment(MB)) + compress(header("b") + END))
    assert (message, sorted(path.name for path in written)) == ("", ["a", "b"])


@pytest.mark.parametrize("name", ["]", "BZh91AY&SY"])
def test_a_name_is_not_taken_for_compression(attempt, name):
    assert [path.name for path in attempt(header(name) + END, "a.tar")[1]] == [name]


def test_a_gzip_header_without_end_is_a_message(attempt):
    assert attempt(b"\x1f\x8b\x08\x08" + bytes(6) + b"n" * 20_000)[0].startswith("Cannot unpack")


@pytest.mark.parametrize("form", ["gnu", "pax --sparse-version=0.0", "pax --sparse-version=0.1", "pax"])
def test_a_sparse_file_comes_out_whole(attempt, tmp_path, form):
    chance = random.Random(1)
    (tmp_path / "first").write_bytes(chance.randbytes(MB))
    with (tmp_path / "holes").open("wb") as file:
        for number in range(60):
            file.seek(number << 16)
            file.write(chance.randbytes(100))
    (tmp_path / "last").write_text("1")
    names = ["first", "holes", "last"]
    data = subprocess.check_output(["tar", "--sparse", "--format", *form.split(), "-cz", *names], cwd=tmp_path)
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        assert tar.getmember("holes").issparse()
    message, written = attempt(data)
    assert message == ""
    assert {path.name: path.read_bytes() for path in written} == {
        name: (tmp_path / name).read_bytes() for name in names
    }


@pytest.mark.parametrize("long", ["name", "linkname"])
def test_a_link_that_no_system_takes_is_refused(attempt, long):
    link = {"name": "a", "linkname": "x", long: "x" * 5000}
    assert "too long" in attempt(header(type=tarfile.SYMTYPE, **link) + END, "a.tar")[0]


@pytest.mark.parametrize("claimed", [1, 3])
def test_a_zip_of_too_many_files_is_refused_whatever_it_claims(attempt, monkeypatch, claimed):
    data = empty_zip(3)
    data = data[:-14] + claimed.to_bytes(2, "little") * 2 + data[-10:]
    assert len(attempt(data, "a.zip")[1]) == 3
    monkeypatch.setattr(unpack, "MAX_MEMBERS", 2)
    message, written = attempt(data, "a.zip")
    assert ("or 2 files" in message, written) == (True, [])


@pytest.mark.parametrize("before", [b"", b"#!/bin/sh\n"])
def test_a_zip_of_a_huge_file_is_refused(attempt, before):
    message, written = attempt(before + empty_zip(3, 9 * GIB), "a.zip")
    assert ("more than 8 GiB" in message, written) == (True, [])


def test_a_zip_that_lists_fewer_files_than_it_holds_is_refused(attempt):
    data = bytearray(empty_zip(3))
    data[data.index(b"PK\1\2") + 33] ^= 1
    message, written = attempt(data, "a.zip")
    assert ("list of files is damaged" in message, written) == (True, [])


def test_a_file_that_damage_has_renamed_to_a_folder_is_refused(attempt):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("kernel.o", "content")
    before, _, after = buffer.getvalue().rpartition(b"kernel.o")
    assert attempt(before + b"kernel./" + after, "a.zip")[0].startswith("Cannot unpack a.zip: ")


@each_zip_method
def test_damaged_content_in_a_zip_is_a_message(attempt, method):
    data = bytearray(zipped(method, b"text" * 100))
    data[31:43] = b"\xff" * 12
    assert attempt(data, "a.zip")[0].startswith("Cannot unpack a.zip: ")


@each_zip_method
def test_a_zip_comes_out_whole(attempt, method):
    content = random.Random(1).randbytes(MB // 4).hex().encode()
    message, written = attempt(zipped(method, content), "a.zip")
    assert (message, [path.read_bytes() == content for path in written]) == ("", [True])


@each_zip_method
def test_a_zip_that_understates_a_size_is_refused(attempt, method):
    data = bytearray(zipped(method, bytes(MB)))
    struct.pack_into("<L", data, data.rindex(b"PK\1\2") + 24, 10)
    message, written = attempt(data, "a.zip")
    assert "Bad CRC" in message
    assert all(path.stat().st_size <= 10 for path in written)


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.zip"])
def test_damage_anywhere_is_a_message_or_loses_no_file(attempt, name):
    tar = header("é" * 90, 3, tarfile.PAX_FORMAT) + b"abc".ljust(512, b"\0") + header("b") + header("c") + END
    data = {"a.tar": tar, "a.tar.gz": gzip.compress(tar), "a.zip": empty_zip(3)}[name]
    chance, refused = random.Random(name), 0
    for _ in range(200):
        damaged = bytearray(data)
        damaged[chance.randrange(len(data))] = chance.choice(b"\0\xff89 x1S")
        message, written = attempt(damaged[: chance.choice([None, chance.randrange(len(data))])], name)
        assert message.startswith(f"Cannot unpack {name}: ") or len(written) == 3
        refused += bool(message)
    assert refused > 50
