import base64
import html
import json
import re
import shlex
import shutil
import subprocess
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import quoteattr

import pytest

from orchestrator.runtimes.host_settings import read_settings
from orchestrator.support.redaction import Redactor
from tests.helpers.needs import require

AWKWARD = "Qz1/+ <&>'\"\\$?\té🔑%~~~w0rd"


@pytest.mark.parametrize("size", [1, 3, 7, 10_000])
def test_a_secret_is_masked_wherever_the_stream_is_cut(size):
    text = b"a t0p/secret b t0p%2Fsecret\nline-two\nhttps://me:pw@example.org/x me@example.org"
    redactor = Redactor(["t0p/secret", "line-one\nline-two"])
    masked = b"".join(redactor.feed(text[at : at + size]) for at in range(0, len(text), size)) + redactor.flush()
    assert masked == b"a *** b ***\n***\nhttps://***@example.org/x me@example.org"


def in_chunks(redactor, data, size):
    return b"".join(redactor.feed(data[at : at + size]) for at in range(0, len(data), size)) + redactor.flush()


ESCAPES = {
    "path": quote,
    "form": quote_plus,
    "lower-case percent": lambda text: re.sub("%..", lambda match: match[0].lower(), quote(text, safe="")),
    "percent twice": lambda text: quote(quote(text)),
    "json": json.dumps,
    "json with slashes": lambda text: json.dumps(text, ensure_ascii=False).replace("/", "\\/").replace("<", "\\u003c"),
    "json twice": lambda text: json.dumps(json.dumps(text)),
    "repr": repr,
    "ascii": ascii,
    "bytes": lambda text: repr(text.encode()),
    "shell": shlex.quote,
    "html": html.escape,
    "xml": lambda text: quoteattr(text).encode("ascii", "xmlcharrefreplace").decode(),
    "json in html": lambda text: html.escape(json.dumps(text)),
}


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
def test_an_escaped_secret_is_masked(escape):
    data = f"before {escape(AWKWARD)} after\n".encode()
    for size in (1, 10_000):
        assert re.fullmatch(rb"before [^*]{0,6}\*\*\*[^*]{0,6} after\n", in_chunks(Redactor([AWKWARD]), data, size))


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_a_secret_is_masked_as_bash_quotes_it(locale):
    require(shutil.which("bash"), "there is no bash")
    script = 'printf "%q\\n" "$S"; declare -p S; set -x; : "$S"; : "token=$S"'
    for secret in (AWKWARD, "Qz1's $w0rd", "Qz1\udce9w0rd"):
        env = {"S": secret, "LC_ALL": locale}
        said = subprocess.check_output([shutil.which("bash"), "-c", script], env=env, stderr=subprocess.STDOUT)
        masked = in_chunks(Redactor([secret]), said, 5)
        assert (masked.count(b"***"), b"Qz1" in masked, b"w0rd" in masked) == (4, False, False), said


ENCODINGS = {
    "base64": base64.b64encode,
    "url-safe": lambda raw: base64.urlsafe_b64encode(raw).rstrip(b"="),
    "wrapped": base64.encodebytes,
    "wrapped and indented": lambda raw: base64.encodebytes(raw).replace(b"\n", b"\r\n    "),
    "wrapped in a repr": lambda raw: repr(base64.encodebytes(raw)).encode(),
    "in a query": lambda raw: quote_plus(base64.b64encode(raw)).encode(),
    "hex": lambda raw: raw.hex().upper().encode(),
    "wrapped hex": lambda raw: raw.hex("\n", -30).encode(),
    "hex in columns": lambda raw: b"".join(b" %b\n" % raw[at : at + 16].hex(" ").encode() for at in range(0, 200, 16)),
}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_an_encoded_secret_is_masked_wherever_it_lies(encode):
    for before in range(60):
        data, other = (encode(b"u" * before + secret.encode() + b"\n") for secret in (AWKWARD, AWKWARD.swapcase()))
        for size in (1, 77, 10_000):
            masked = in_chunks(Redactor([AWKWARD]), data, size)
            assert masked.count(b"***") == 1 and len(masked) < len(data) - len(AWKWARD)
        assert in_chunks(Redactor([AWKWARD]), other, 7) == other


def test_a_short_secret_is_masked_in_a_login_and_spares_innocent_text():
    redactor = Redactor(["3456", "on"])
    for user in (b"a", b"ab", b"abc"):
        assert "***" in redactor.text(base64.b64encode(user + b":3456").decode())
    innocent = "33 34 35 36 on b24= 6f6e 3 4 5 6 MzQ1 M0NT"
    assert redactor.text(innocent) == innocent


def test_secrets_that_overlap_leave_nothing_of_each_other():
    data = b"abcdefgh " + b"." * 5000 + b" abcdefghijk https://me:pw@host " + b"." * 5000
    expected = data.replace(b"abcdefghijk", b"***").replace(b"abcdefgh", b"***").replace(b"me:pw", b"***")
    for size in (1, 999):
        assert in_chunks(Redactor(["abcd", "abcdefgh", "ghijk"]), data, size) == expected


def test_an_ordinary_line_is_released_at_once():
    assert Redactor([AWKWARD]).feed(b"compiling a.cu\nlink") == b"compiling a.cu\n"


def test_only_certificates_are_lent_and_a_bare_proxys_password_is_a_secret(tmp_path, monkeypatch):
    def block(kind, body):
        return f"-----BEGIN {kind}-----\r\n{body}\r\n-----END {kind}-----"

    wanted = [block("CERTIFICATE", "Zmlyc3Q="), block("TRUSTED CERTIFICATE", "c2Vjb25k")]
    key, unfinished = block("EC PRIVATE KEY", "hidden"), "\n-----BEGIN CERTIFICATE-----\nAAAA\n"
    (tmp_path / "ca.pem").write_text(f"# hidden\n{wanted[0]}{key}{unfinished}{key}\n{wanted[1]}")
    monkeypatch.setenv("GIT_SSL_CAINFO", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("ftp_proxy", "me:hunter2@proxy.invalid:3128")
    settings = read_settings()
    assert "\n".join(wanted).encode() in settings.ca_bundle
    assert b"hidden" not in settings.ca_bundle and b"PRIVATE" not in settings.ca_bundle
    assert "hunter2" in settings.secrets
