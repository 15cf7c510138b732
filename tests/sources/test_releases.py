import hashlib
import io
import os
import socket
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from orchestrator.errors import Category, InfrastructureError, Interrupted
from orchestrator.runtimes.host_settings import HostSettings, read_settings
from orchestrator.sources.pypi import unpack
from orchestrator.sources.pypi.index import is_secure
from orchestrator.sources.pypi.source import ReleaseSource
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_root
from tests.helpers.index import certificate, serving, wheel

# Read before the fixtures hide the caller's home and proxy.
REAL_SETTINGS = read_settings()


def sdist(version, files=None, suffix="tar.gz", extra=()):
    buffer, top = io.BytesIO(), f"my_ext-{version}"
    files = files or {"setup.py": "raise SystemExit(1)", "csrc/a.cu": version}
    if suffix == "zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, text in files.items():
                archive.writestr(f"{top}/{name}", text)
    else:
        with tarfile.open(fileobj=buffer, mode=f"w:{suffix[4:]}") as archive:
            for name, text in files.items():
                info = tarfile.TarInfo(f"{top}/{name}")
                info.size, info.mode = len(text), 0o755 if name.endswith(".sh") else 0o600
                archive.addfile(info, io.BytesIO(text.encode()))
            for name, kind, target in extra:
                info = tarfile.TarInfo(name.replace("TOP", top))
                info.type, info.linkname = kind, target.replace("TOP", top)
                archive.addfile(info)
    return {f"{top}.{suffix}": buffer.getvalue()}


def source(url, paths=(), bundle=b"", refresh=False, **variables):
    return ReleaseSource("My.Ext", paths, HostSettings({"PIP_INDEX_URL": url, **variables}, bundle), refresh=refresh)


def contents(releases, release="1.0"):
    with tarfile.open(releases.snapshot(release, Activity()).archive) as archive:
        return {each.name: archive.extractfile(each).read().decode() for each in archive if not each.isdir()}


def failure(releases, release="1.0"):
    with pytest.raises(InfrastructureError) as caught:
        releases.snapshot(release, Activity())
    return caught.value


@contextmanager
def scripted(answer):
    """A server whose `answer(request)` gives a status, a body and headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, headers = answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": str(len(body)), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def on_disk(tmp_path):
    def make(files, paths=()):
        (tmp_path / "links").mkdir(exist_ok=True)
        for name, data in files.items():
            (tmp_path / "links" / name).write_bytes(data)
        return source("", paths, PIP_NO_INDEX="1", PIP_FIND_LINKS=str(tmp_path / "links"))

    return make


@pytest.mark.parametrize("suffix", ["tar.gz", "tar.bz2", "tar.xz", "zip"])
def test_each_format_loses_its_top_folder(on_disk, suffix):
    assert contents(on_disk(sdist("1.0", suffix=suffix))) == {"setup.py": "raise SystemExit(1)", "csrc/a.cu": "1.0"}


def test_versions_are_compared_as_versions():
    files = sdist("2.10") | sdist("2.1.0") | sdist("3.0rc1") | sdist("2.11") | wheel("my_ext", "2.10+cu121")
    files["page"] = "".join(f'<a href="{name}" {"data-yanked" * ("2.11" in name)}>link</a>' for name in files).encode()
    with scripted(lambda request: (200, files[request.path.rpartition("/")[2] or "page"], {})) as url:
        releases = source(url)
        assert releases.releases(Activity()) == ["2.1.0", "2.10", "2.11", "3.0rc1"]
        for asked, taken in {"v2.1": "2.1.0", "2.10.0": "2.10", None: "2.10", "2.11": "2.11"}.items():
            assert releases.snapshot(asked, Activity()).release == taken
            assert contents(releases, asked)["csrc/a.cu"] == taken


@pytest.mark.parametrize(
    ("release", "words"),
    [("1.5", "nearest: 1.0, 2.0"), ("3.0", "wheels but no source"), (None, "3.0 has wheels"), ("new", "not a version")],
)
def test_a_release_that_cannot_be_had(on_disk, release, words):
    error = failure(on_disk(sdist("1.0") | sdist("2.0") | wheel("my_ext", "3.0")), release)
    assert (error.category, words in str(error)) == (Category.DEPENDENCY, True)


def test_an_unknown_project():
    with scripted(lambda _: (404, b"", {})) as url:
        error = failure(source(url))
    assert (error.category, "Unknown project 'My.Ext'" in str(error)) == (Category.DEPENDENCY, True)


def test_paths(on_disk):
    assert contents(on_disk(sdist("1.0"), ["csrc", "absent"])) == {"csrc/a.cu": "1.0"}
    assert "Correct `paths`" in str(failure(on_disk({}, ["absent"])))


def test_a_rerun_needs_no_network_even_for_other_paths():
    with serving(sdist("1.0")) as url:
        first = source(url).snapshot("1.0", Activity())
    assert source(url).snapshot("v1", Activity()) == first
    assert contents(source(url, ["csrc"])) == {"csrc/a.cu": "1.0"}
    assert failure(source(url, refresh=True)).category == Category.NETWORK


@pytest.mark.parametrize("pattern", ["archives/*.tar", "releases/*", "*/*[!n]", "*/*"])
def test_a_damaged_cache_is_mended(pattern):
    with serving(sdist("1.0")) as url:
        first = contents(source(url))
        for path in (cache_root() / "sources").glob(pattern):
            path.write_text("{}")
        assert contents(source(url)) == first


def test_another_index_or_a_changed_file_is_another_release(on_disk):
    with serving(sdist("1.0", {"a": "1"})) as one, serving(sdist("1.0", {"a": "2"})) as two:
        assert [contents(source(one)), contents(source(two))] == [{"a": "1"}, {"a": "2"}]
    assert [contents(on_disk(sdist("1.0", {"a": text})))["a"] for text in "34"] == ["3", "4"]


def test_an_extra_index_is_asked_and_its_outage_is_an_error():
    with serving(sdist("1.0")) as one, serving(sdist("2.0")) as two, scripted(lambda _: (403, b"", {})) as bucket:
        assert source(one, PIP_EXTRA_INDEX_URL=f"{bucket} {two}").releases(Activity()) == ["1.0", "2.0"]
        with scripted(lambda _: (503, b"", {})) as down:
            assert failure(source(one, PIP_EXTRA_INDEX_URL=down)).category == Category.NETWORK


@pytest.mark.parametrize("fault", ["status", "cut", "hash"])
@pytest.mark.parametrize("times", [2, 3])
def test_a_bad_download_is_tried_three_times(fault, times):
    ((name, data),) = sdist("1.0").items()
    page = f'<a href="{name}#sha256={hashlib.sha256(data).hexdigest()}">{name}</a>'.encode()
    bad = {"status": (503, b"", {}), "cut": (200, b"x", {"Content-Length": "9"}), "hash": (200, b"x", {})}[fault]
    answers = iter([(200, page, {}), *[bad] * times, (200, data, {"Content-Encoding": "gzip"})])
    with scripted(lambda _: next(answers)) as url:
        assert contents(source(url)) if times == 2 else failure(source(url)).category == Category.NETWORK


def test_a_login_is_used_and_never_shown_or_stored():
    said = []
    with serving(sdist("1.0"), login="me:s3cret") as url:
        for wrong in ("s3cret-2", "s3cret/2", "s3cret#2"):
            said.append(failure(source(url.replace("s3cret", wrong))))
        source(url).snapshot("1.0", Activity(said.append, said.append))
        said.append(failure(source(url), "9"))
    said.append(failure(source(url), "9"))
    assert "401" in str(said[0])
    assert "downloading" in str(said)
    assert "s3cret" not in str(said) + str([path.read_bytes() for path in cache_root().rglob("*") if path.is_file()])


def test_a_login_does_not_follow_a_redirect():
    ((name, data),) = sdist("1.0").items()
    seen = []
    with scripted(lambda request: seen.append(request.headers["Authorization"]) or (200, data, {})) as store:
        answers = iter([(200, f'<a href="{name}">{name}</a>'.encode(), {}), (302, b"", {"Location": store})])
        with scripted(lambda _: next(answers)) as url:
            assert contents(source(url.replace("//", "//me:s3cret@")))
    assert seen == [None]


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_a_private_certificate(tmp_path):
    tls = certificate(tmp_path)
    with serving(sdist("1.0"), tls=tls) as url:
        assert "PIP_CERT" in str(failure(source(url)))
        assert source(url, bundle=tls[0].read_bytes()).releases(Activity()) == ["1.0"]
        assert source(url, PIP_TRUSTED_HOST="127.0.0.1").releases(Activity()) == ["1.0"]


def test_plain_http_needs_a_trusted_host():
    assert not is_secure("http://index.invalid:81/", ["index.invalid:82"])
    assert is_secure("http://index.invalid:81/", ["index.invalid"])


def test_a_proxy():
    with serving(sdist("1.0")) as url, serving(sdist("2.0")) as proxy:
        assert source(url, PIP_PROXY=proxy).releases(Activity()) == ["2.0"]
        assert source(url, http_proxy=proxy).releases(Activity()) == ["2.0"]
        assert source(url, http_proxy=proxy, no_proxy="127.0.0.1").releases(Activity()) == ["1.0"]


@pytest.mark.timeout(20)
def test_a_silent_index_can_be_cancelled():
    activity = Activity()
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Interrupted):
        threading.Timer(0.5, activity.cancellation.cancel).start()
        source(f"http://127.0.0.1:{silent.getsockname()[1]}").snapshot("1.0", activity)


def test_links_and_modes_are_kept(on_disk):
    links = [("TOP/b/soft", tarfile.SYMTYPE, "../a.sh"), ("TOP/hard", tarfile.LNKTYPE, "TOP/a.sh")]
    releases = on_disk(sdist("1.0", {"a.sh": "1"}, extra=links))
    assert contents(releases) == {"a.sh": "1", "b/soft": "1", "hard": "1"}
    with tarfile.open(releases.snapshot("1.0", Activity()).archive) as archive:
        assert (archive.getmember("a.sh").mode, archive.getmember("b/soft").linkname) == (0o755, "../a.sh")


@pytest.mark.parametrize(
    "members",
    [
        [("TMP/out", tarfile.REGTYPE, "")],
        [("TOP/../../../out", tarfile.REGTYPE, "")],
        [("TOP/a", tarfile.SYMTYPE, "TMP")],
        [("TOP/a", tarfile.SYMTYPE, "../TOP/setup.py")],
        [("TOP/a", tarfile.SYMTYPE, "."), ("TOP/b", tarfile.SYMTYPE, "a/..")],
        [("TOP/a", tarfile.SYMTYPE, "TMP"), ("TOP/a/out", tarfile.REGTYPE, "")],
        [("TOP/a", tarfile.SYMTYPE, "TMP"), ("TOP/a/out", tarfile.SYMTYPE, ".")],
        [("TOP/a", tarfile.LNKTYPE, "../out")],
        [("TOP/a", tarfile.CHRTYPE, "")],
    ],
)
def test_an_unsafe_archive_is_refused(on_disk, tmp_path, members):
    folder = str(tmp_path)
    extra = [(name.replace("TMP", folder), kind, target.replace("TMP", folder)) for name, kind, target in members]
    assert "Cannot unpack" in str(failure(on_disk(sdist("1.0", extra=extra))))
    assert not any("out" in names for _, _, names in os.walk(tmp_path))


def test_a_cut_an_unsafe_zip_and_a_huge_archive_are_refused(on_disk, monkeypatch):
    assert "Cannot unpack" in str(failure(on_disk({name: data[:-6] for name, data in sdist("1.0").items()})))
    assert "outside" in str(failure(on_disk(sdist("2.0", {"../../out": ""}, "zip")), "2.0"))
    monkeypatch.setattr(unpack, "MAX_BYTES", 1000)
    assert "more than" in str(failure(on_disk(sdist("3.0", {"a": "0" * 1001})), "3.0"))


def test_each_cell_of_a_run_gets_its_release(local):
    with serving(sdist("1.0") | sdist("2.0")) as url:
        local.env.update(PIP_INDEX_URL=url, PIP_EXTRA_INDEX_URL="", PIP_CONFIG_FILE=os.devnull)
        keys = {"source": {"pypi": "my-ext"}, "matrix": {"release": ["1.0", "2.0", "3.0"]}}
        result = local.run(**keys, build="grep -x 1.0 csrc/a.cu")
    assert result.verdicts == [("pass", None), ("fail", "build"), ("error", "source")]
    assert local.run("--only", "release=1.0").cell["cached"]


@pytest.mark.slow
def test_torch_scatter_from_the_real_index():
    releases = ReleaseSource("torch-scatter", ["csrc", "setup.py"], REAL_SETTINGS)
    assert {"setup.py", "csrc/cuda/scatter_cuda.cu"} <= set(contents(releases, "2.1.2"))
