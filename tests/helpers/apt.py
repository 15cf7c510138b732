"""Signed apt repositories of tiny packages, and a loopback server for them."""

import base64
import hashlib
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from email.utils import formatdate
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Key:
    def __init__(self, home):
        self._home = home

    def gpg(self, *arguments, text=None):
        command = ["gpg", "--homedir", self._home, "--batch", "--passphrase", "", *arguments]
        return subprocess.run(command, input=text, check=True, capture_output=True, text=True).stdout

    @property
    def file_name(self):
        """NVIDIA names a key by the end of its id."""
        listing = self.gpg("--list-keys", "--with-colons").splitlines()
        return next(line.split(":")[4][-8:].lower() for line in listing if line.startswith("pub:")) + ".pub"


@contextmanager
def signing_key():
    with tempfile.TemporaryDirectory() as home:  # the path of gpg's socket must be short
        try:
            key = Key(home)
            key.gpg("--quick-generate-key", "Test <test@example.org>", "rsa2048", "sign", "never")
            yield key
        finally:
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=False)


def publish(folder, key, packages, suite=None):
    """A flat repository, as NVIDIA's for CUDA are, or one with a suite.

    A package is a name, a version, dependencies and files. A bare name depends on that same version.
    """
    folder.mkdir(parents=True)
    index = "".join(_build(folder, *package) for package in packages).encode()
    top, name = folder, "Packages"
    if suite:
        cpu = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
        top, name = folder / "dists" / suite, f"main/binary-{cpu}/Packages"
    (top / name).parent.mkdir(parents=True, exist_ok=True)
    (top / name).write_bytes(index)
    release = f"Date: {formatdate(usegmt=True)}\nSHA256:\n {hashlib.sha256(index).hexdigest()} {len(index)} {name}\n"
    (top / "InRelease").write_text(key.gpg("--clearsign", text=release))
    (folder / key.file_name).write_text(key.gpg("--armor", "--export"))


def _build(folder, name, version, needs, files):
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: Test\nDescription: test\n"
    if needs:
        control += "Depends: " + ", ".join(each if "(" in each else f"{each} (= {version})" for each in needs) + "\n"
    deb = folder / f"{name}_{version}_all.deb"
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        for path, text in {"DEBIAN/control": control, **files}.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        subprocess.run(["dpkg-deb", "-Zgzip", "--build", root, deb], check=True, capture_output=True)
    content = deb.read_bytes()
    return f"{control}Filename: ./{deb.name}\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n\n"


@contextmanager
def serving_folder(folder, login=None):
    """Yields the folder's URL, with the login in it."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
                self.send_error(401)
            else:
                super().do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{f'{login}@' if login else ''}127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
