"""Package registries for pip, uv, npm, Cargo and Go on one loopback port, each with a package or two.

The server is also an HTTP proxy that answers for every name itself. So with `variables`, tools reach it under several
host names, as they would a mirror behind an office's proxy, and nothing leaves the machine.
"""

import hashlib
import io
import json
import re
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

HOSTS = {
    "pip": {"index.test", "files.test", "cdn.test"},  # the second redirects to the third
    "npm": {"npm.test", "tarballs.test"},
    "cargo": {"crates.test", "dl.test"},
    "go": {"modules.test"},
}
SETTINGS = {
    ".config/pip/pip.conf": "[global]\nindex-url = http://index.test/simple\ntrusted-host = index.test\n",
    ".config/uv/uv.toml": '[[index]]\nurl = "http://index.test/simple"\ndefault = true\n',
    ".npmrc": "registry=http://npm.test/\n",
    ".cargo/config.toml": '[source.crates-io]\nreplace-with = "mine"\n'
    '[source.mine]\nregistry = "sparse+http://crates.test/index/"\n',
    ".config/go/env": "GOPROXY=http://modules.test/go\nGOSUMDB=off\n",
}


class MockRegistries(ThreadingHTTPServer):
    """`requests` has the method and the host of each. With `wheels`, it is only an index of that folder's files."""

    def __init__(self, wheels=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", []
        self.variables = {"http_proxy": self.url, "https_proxy": self.url, "no_proxy": "127.0.0.1"}
        if wheels:
            self.pages = _python({path.name: path.read_bytes() for path in wheels.glob("*.whl")}, "/cdn")
        else:
            made = {f"{name}-1.0-py3-none-any.whl": _wheel(name) for name in ("packaging", "leftpad")}
            self.pages = _python(made, "http://files.test/moved") | _npm("ms") | _npm("left-pad")
            self.pages |= _crate("itoa") | _crate("leftpad") | _module("first") | _module("second")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def set_up(self, machine):
        """Point each tool of that machine's person at these registries."""
        machine.env |= self.variables
        for name, text in SETTINGS.items():
            (machine.home / name).parent.mkdir(parents=True, exist_ok=True)
            (machine.home / name).write_text(text)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        target = urlsplit(self.path)
        self.server.requests.append((self.command, target.hostname or self.path))
        body = self.server.pages.get(target.path, b"reached" if target.path == "/" else None)
        is_moved = target.path.startswith("/moved/")
        self.send_response(302 if is_moved else 404 if body is None else 200)
        if is_moved:
            self.send_header("Location", f"http://cdn.test/cdn/{target.path.removeprefix('/moved/')}")
        self.send_header("Content-Type", "text/html" if "/simple/" in target.path else "application/json")
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write((body or b"") if self.command != "HEAD" else b"")

    do_HEAD = do_POST = do_PUT = do_CONNECT = do_GET


def _python(wheels, files):
    pages = {f"/cdn/{name}": data for name, data in wheels.items()}
    for name in wheels:
        page = f"/simple/{re.sub(r'[_.]+', '-', name.partition('-')[0].lower())}/"
        pages[page] = pages.get(page, b"") + f'<a href="{files}/{name}">{name}</a>\n'.encode()
    return pages


def _wheel(name):
    about = f"{name}-1.0.dist-info"
    return _zip(
        {
            f"{name}.py": "",
            f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{about}/RECORD": "",
        }
    )


def _npm(name):
    about, path = {"name": name, "version": "1.0.0"}, f"/{name}/-/{name}-1.0.0.tgz"
    version = about | {"dist": {"tarball": f"http://tarballs.test{path}"}}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    return {f"/{name}": json.dumps(listing).encode(), path: _tar({"package/package.json": json.dumps(about)})}


def _crate(name):
    manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'
    data = _tar({f"{name}-1.0.0/Cargo.toml": manifest, f"{name}-1.0.0/src/lib.rs": ""})
    entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(data).hexdigest()}
    return {
        "/index/config.json": b'{"dl": "http://dl.test/crates"}',
        f"/index/{name[:2]}/{name[2:4]}/{name}": json.dumps(entry).encode(),
        f"/crates/{name}/1.0.0/download": data,
    }


def _module(name):
    path, manifest = f"example.test/{name}", f"module example.test/{name}\n"
    data = _zip({f"{path}@v1.0.0/go.mod": manifest, f"{path}@v1.0.0/lib.go": f"package {name}\n"})
    files = {"list": b"v1.0.0\n", "v1.0.0.info": b'{"Version": "v1.0.0"}', "v1.0.0.mod": manifest.encode()}
    return {f"/go/{path}/@v/{file}": content for file, content in (files | {"v1.0.0.zip": data}).items()}


def _zip(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def _tar(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()
