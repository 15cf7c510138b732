"""A package index on loopback, which can ask for a password and speak TLS."""

import base64
import io
import ssl
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.helpers.needs import require_programs


def wheel(name, version, files=None):
    buffer, info = io.BytesIO(), f"{name}-{version}.dist-info"
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in (files or {f"{name}.py": f"VERSION = {version!r}\n"}).items():
            archive.writestr(path, text)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return {f"{name}-{version}-py3-none-any.whl": buffer.getvalue()}


def certificate(folder):
    pem, key = folder / "cert.pem", folder / "key.pem"
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    require_programs("openssl")
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", *subject]
    subprocess.run([*command, "-out", pem, "-keyout", key], check=True, capture_output=True)
    return pem, key


@contextmanager
def serving(files, login=None, tls=None):
    """Yields the index's URL, with the login in it. `files` may change while it serves."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            allowed = not login or self.headers["Authorization"] == f"Basic {base64.b64encode(login.encode()).decode()}"
            links = "".join(f'<a href="/files/{name}">{name}</a>' for name in files).encode()
            body = files.get(unquote(self.path.rpartition("/")[2]), links) if allowed else b""
            self.send_response(200 if allowed else 401)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://{f'{login}@' if login else ''}127.0.0.1:{server.server_port}/simple"
        finally:
            server.shutdown()
