import pytest

from orchestrator.errors import InputError
from orchestrator.scheduling.hosts_file import read_hosts

CLEAN = """\
---
x-usual: &usual {jobs: 4, timeout: 1m}
hosts:
  - {<<: *usual, name: café, url: ssh://me@Big:2222}
  - url: tcp://gpu.example:2376
    tls: mes clés
  - {url: "unix://sockets/my docker.sock", jobs: 1}
...
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.delenv("DOCKER_CERT_PATH", raising=False)
    (tmp_path / "mes clés").mkdir()
    for name in ("ca", "cert", "key"):
        (tmp_path / f"mes clés/{name}.pem").touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "hosts.yaml").write_bytes(text.encode(encoding))
        return read_hosts(tmp_path / "hosts.yaml")

    return read


def test_names_and_paths_have_defaults_beside_the_file(read, tmp_path):
    ssh, tls, unix = read(CLEAN)
    assert (ssh.address.name, ssh.address.url, ssh.jobs, ssh.address.timeout) == ("café", "ssh://me@Big:2222", 4, 60)
    assert (tls.address.name, tls.address.tls.ca, tls.jobs) == ("gpu.example", f"{tmp_path}/mes clés/ca.pem", None)
    assert unix.address.url == f"unix://{tmp_path}/sockets/my docker.sock"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-8"])
def test_a_file_as_windows_saves_it_reads_the_same(read, encoding):
    assert read(CLEAN.replace("\n", "\r\n"), encoding) == read(CLEAN)


@pytest.mark.parametrize("entry", ["{url: tcp://127.0.0.1:2375}", "{url: tcp://far:2375, insecure: true}"])
def test_plain_tcp_is_for_this_machine_or_on_request(read, entry):
    assert read(f"hosts: [{entry}]")[0].address.tls is None


@pytest.mark.parametrize(
    ("lines", "line", "said"),
    [
        ("- url: tcp://far:2375", 2, "root on far"),
        ("- url: ssh://a\n  Jobs: 2", 3, "Did you mean 'jobs'?"),
        ("- url: ssh://a\n  jobs: 0", 3, "whole number"),
        ("- url: ssh://a\n  jobs:", 3, "needs one value"),
        ("- url: ssh://a\n  url: ssh://b", 3, "duplicate key"),
        ("- url: ssh://a\n\tjobs: 2", 3, "tab"),
        ("- url: ssh://a\n- url: ssh://me@a", 3, "two hosts are called 'a'"),
        ("- url: ssh://a\n  tls: x", 3, "only for a tcp:// URL"),
        ("- url: tcp://a\n  tls: x", 3, "x/ca.pem"),
        ("- url: ssh://me:hunter2@a", 2, "holds a password"),
        ("- url: ssh://-oProxyCommand=x", 2, "not a user and a host name"),
        ("- url: ssh://a:port", 2, "not an engine's URL"),
        ("- url: me@a", 2, "not an engine's URL"),
        ("- url: tcp://a\n  tls: true", 3, "Name the folder"),
        ("- url: unix://var/run/docker.sock", 2, "Write unix:///var/run/docker.sock"),
        ("- url: ssh://a\ndefaults: &usual {jobs: 2}", 3, "start with 'x-'"),
        ("  url: ssh://a\n  jobs: 0", 3, "whole number"),
        ("- url: ssh://a\n  timeout: 25h", 3, "'timeout' is '25h'. Give a length of time of up to a day"),
        ("- url: ssh://a\n  timeout: soon", 3, "'timeout' is 'soon'"),
        ("- url: ssh://a\n  jobs: [1]", 3, "needs one value"),
        ("- url: tcp://a\n  insecure: maybe", 3, "true or false"),
        ("- url: ssh://a\n  insecure: no", 3, "only for a tcp:// URL"),
        ('- url: ssh://a\n  name: "a\\nb"', 3, "on one line"),
        ("- ulr: ssh://a", 2, "Did you mean 'url'?"),
        pytest.param("- a\n" * 1001, 1, "over 1,000 hosts", id="too many"),
        ("- name: a", 2, "no 'url'"),
        ("- ssh://a", 2, "must be a mapping"),
        ("", 1, "at least one host"),
        ("- url: ssh://a\njobs: 2", 3, "Indent it"),
    ],
)
def test_a_fault_names_its_line_and_its_remedy(read, lines, line, said):
    with pytest.raises(InputError) as caught:
        read(f"hosts:\n{lines}\n")
    assert f"hosts.yaml:{line}: " in str(caught.value)
    assert said in str(caught.value)
    assert "hunter2" not in str(caught.value)
