"""Unusual archives: a valid one comes out whole, and none makes the reader hold much of it."""

import bz2
import gzip
import io
import lzma
import random
import struct
import subprocess
import tarfile
import tracemalloc
import zipfile

import pytest

from benchmarks.oversized import GIB, empty_zip, header, pax_sparse_header, sparse_header, sparse_map_block
from orchestrator.sources.pypi import unpack
from orchestrator.sources.pypi.unpack import CHUNK

MB = 1_000_000


def comment(size):
    return header("a", 0, tarfile.PAX_FORMAT, pax_headers={"comment": "c" * size})


def global_header(key, size):
    return tarfile.TarInfo.create_pax_global_header({key: "c" * size})


def with_peak(action):
    tracemalloc.start()
    try:
        return action(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


LONG_HEADERS = {
    "sparse map": lambda: sparse_header(goes_on=True) + sparse_map_block(goes_on=True) * 50_000,
    "sparse map, in pax form": lambda: pax_sparse_header(1, 0) + b"9999999\n" + b"1000\n" * 5 * MB,
    "chain": lambda: comment(MB)[:-512] * 50 + header("a"),
    "global": lambda: b"".join(global_header(f"key{number}", MB) + header("a") for number in range(50)),
}


@pytest.mark.parametrize("name", LONG_HEADERS)
@pytest.mark.parametrize("before", [b"", header("first")], ids=["first", "later"])
def test_all_headers_of_a_file_count_together(attempt, name, before):
    data = gzip.compress(before + LONG_HEADERS[name](), 1)
    (said, _), peak = with_peak(lambda: attempt(data))
    assert "over 2 MiB of headers" in said
    assert peak < 40 * MB


def test_each_file_has_its_own_room_for_headers(attempt):
    said, written = attempt(gzip.compress((global_header("key", 1000) + comment(MB)) * 5))
    assert (said, len(written)) == ("", 1)


DAMAGED = {
    "sparse map cut short": header("a") + sparse_header(goes_on=True),
    "map longer than the file": pax_sparse_header(1, 0) + b"0\n".ljust(512, b"\0"),
    "chain without end": comment(1)[:-512] * 1500 + header("a"),
    "after an extended header": header("a") + comment(1)[:-512] + b"x" * 512,
}


@pytest.mark.parametrize("name", DAMAGED)
def test_headers_that_make_no_sense_are_called_damaged(attempt, name):
    assert "a header in it is damaged" in attempt(gzip.compress(DAMAGED[name]))[0]


@pytest.mark.parametrize("size", [-1, -512, -1024])
def test_a_negative_size_is_not_taken_for_the_end(attempt, size):
    assert "a header in it is damaged" in attempt(gzip.compress(header("a") + header("b", size) + header("c")))[0]


COMPRESSORS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "bzip2 after an empty stream": lambda data: bz2.compress(b"") + bz2.compress(data),
    "xz": lzma.compress,
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE),
    "lzma -7": lambda data: lzma.compress(data, lzma.FORMAT_ALONE, preset=7),
}


@pytest.mark.parametrize("name", COMPRESSORS)
def test_each_kind_of_compression_is_known_by_its_start(attempt, name):
    said, written = attempt(COMPRESSORS[name](comment(MB) + header("b")))
    assert (said, sorted(path.name for path in written)) == ("", ["a", "b"])


@pytest.mark.parametrize("name", ["]", "BZh91AY&SY"])
def test_a_name_is_not_taken_for_compression(attempt, name):
    assert [path.name for path in attempt(header(name), "a.tar")[1]] == [name]


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress], ids=["bzip2", "xz"])
def test_a_later_stream_that_cannot_be_read_is_not_taken_for_the_end(attempt, compress):
    first, second = compress(header("a")), compress(header("b"))
    assert len(attempt(first + second)[1]) == 2
    assert len(attempt(first + compress(bytes(1024)) + b"a signature, after the end")[1]) == 1
    assert "damaged" in attempt(first + b"x" + second[1:])[0]


def test_content_is_not_taken_for_a_header_where_a_record_gives_the_size(attempt):
    content = header("inner", 9 * GIB)
    said, written = attempt(header("a", 0, tarfile.PAX_FORMAT, pax_headers={"size": "512"}) + content, "a.tar")
    assert (said, [path.read_bytes() for path in written]) == ("", [content])


def test_many_global_records_are_not_copied_for_each_header(attempt):
    records = tarfile.TarInfo.create_pax_global_header({f"{number:x}": "1" for number in range(90_000)})
    (said, _), peak = with_peak(lambda: attempt(records + comment(1)[:-512] * 150 + header("a"), "a.tar"))
    assert "over 1,000 global header records" in said
    assert peak < 60 * MB


def test_a_gzip_of_several_streams_with_a_long_first_header_is_read(attempt):
    said, written = attempt(gzip.compress(comment(MB)) + gzip.compress(header("b")))
    assert (said, len(written)) == ("", 2)


@pytest.mark.parametrize("form", ["gnu", "pax --sparse-version=0.0", "pax --sparse-version=0.1", "pax"])
@pytest.mark.parametrize("blocks_left", [1, 2, 3, 100])
def test_a_sparse_file_comes_out_whole_and_what_follows_is_skimmed(attempt, monkeypatch, tmp_path, form, blocks_left):
    chance = random.Random(1)
    (tmp_path / "first").write_bytes(chance.randbytes(CHUNK - 512 * (1 + blocks_left)))
    with (tmp_path / "holes").open("wb") as file:
        for number in range(60):
            file.seek(number << 16)
            file.write(chance.randbytes(100))
    (tmp_path / "last").write_text("1")
    names = ["first", "holes", "last"]
    data = subprocess.check_output(["tar", "--sparse", "--format", *form.split(), "-cz", *names], cwd=tmp_path)
    assert tarfile.open(fileobj=io.BytesIO(data)).getmember("holes").issparse()  # noqa: SIM115
    said, written = attempt(data)
    assert (said, {path.name: path.read_bytes() for path in written}) == (
        "",
        {name: (tmp_path / name).read_bytes() for name in names},
    )
    monkeypatch.setattr(unpack, "MOST_MEMBERS", 2)
    monkeypatch.delattr(unpack, "_counted")
    assert "or 2 files" in attempt(data)[0]


@pytest.mark.parametrize("start", [sparse_header(9 * GIB), pax_sparse_header(9 * GIB, 0)], ids=["gnu", "pax"])
def test_the_skim_counts_the_holes_of_a_huge_file(attempt, monkeypatch, start):
    monkeypatch.delattr(unpack, "_counted")
    assert "more than 8 GiB" in attempt(start, "a.tar")[0]


@pytest.mark.parametrize("long", ["name", "linkname"])
def test_links_that_no_system_takes_are_not_collected(attempt, long):
    links = ({"name": str(number), "linkname": "x"} for number in range(60))
    data = b"".join(header(type=tarfile.SYMTYPE, **{**link, long: link[long] + "x" * MB}) for link in links)
    (said, _), peak = with_peak(lambda: attempt(data, "a.tar"))
    assert "too long" in said
    assert peak < 40 * MB


def zipped(method, parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive, archive.open("a", "w") as file:
        for part in parts:
            file.write(part)
    return buffer.getvalue()


METHODS = {"deflate": zipfile.ZIP_DEFLATED, "bzip2": zipfile.ZIP_BZIP2, "lzma": zipfile.ZIP_LZMA}
if getattr(zipfile, "zstd", None):
    METHODS["zstd"] = zipfile.ZIP_ZSTANDARD


def test_a_zip_that_lists_fewer_files_than_it_claims_is_refused(attempt):
    data = bytearray(empty_zip(3))
    data[data.index(b"PK\1\2") + 33] ^= 1
    said, written = attempt(data, "a.zip")
    assert ("list of files is damaged" in said, written) == (True, [])


@pytest.mark.parametrize("method", METHODS)
def test_damaged_content_in_a_zip_is_a_message(attempt, method):
    data = bytearray(zipped(METHODS[method], [b"text" * 100]))
    data[31:43] = b"\xff" * 12
    assert attempt(data, "a.zip")[0].startswith("Cannot unpack a.zip: ")


@pytest.mark.parametrize("method", METHODS)
def test_a_zip_comes_out_whole(attempt, method):
    content = random.Random(1).randbytes(MB).hex().encode()
    said, written = attempt(zipped(METHODS[method], [content]), "a.zip")
    assert (said, [path.read_bytes() == content for path in written]) == ("", [True])


@pytest.mark.parametrize("method", METHODS)
def test_a_zip_that_understates_a_size_is_not_expanded_in_memory(attempt, method):
    data = bytearray(zipped(METHODS[method], [bytes(MB)] * 200))
    struct.pack_into("<L", data, data.rindex(b"PK\1\2") + 24, 10)
    (said, _), peak = with_peak(lambda: attempt(data, "a.zip"))
    assert "Bad CRC" in said
    assert peak < 130 * MB
