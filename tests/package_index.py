"""A Python index and an npm registry on loopback, which serve the tiny packages in a folder.

`package_index.py FOLDER COMMAND...` serves on a fixed port while it runs the command.
"""

import base64
import hashlib
import io
import json
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT_IN_A_NAMESPACE = 8790
# A request must carry what this file of the folder holds, if there is such a file.
_PASSWORD_FILE = "password"


class PackageIndex:
    """The packages in a folder, and the address that they are served at."""

    def __init__(self, folder, port=PORT_IN_A_NAMESPACE):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.port = port
        self.requests = []

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def serving(self):
        """The start of a command that has the index on its fixed port."""
        return sys.executable, __file__, self.folder

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.index = self
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def require_password(self, password):
        (self.folder / _PASSWORD_FILE).write_text(password)

    def publish_wheel(self, name, version, code):
        info = f"{name}-{version}.dist-info"
        files = {
            f"{name}/__init__.py": code,
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{info}/RECORD"])
        with zipfile.ZipFile(self.folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            for file, text in files.items():
                wheel.writestr(zipfile.ZipInfo(file), text)

    def publish_module(self, name, version, code):
        package = {"name": name, "version": version, "type": "module", "main": "index.js"}
        with tarfile.open(self.folder / f"{name}-{version}.tgz", "w:gz") as archive:
            for file, text in {"package.json": json.dumps(package), "index.js": code}.items():
                entry = tarfile.TarInfo(f"package/{file}")
                entry.size = len(text.encode())
                archive.addfile(entry, io.BytesIO(text.encode()))

    def page(self, path):
        """Return the type and the content of what is served at a path, or None."""
        name = path.rstrip("/").rpartition("/")[2]
        if (self.folder / name).is_file():
            return "application/octet-stream", (self.folder / name).read_bytes()
        if path.startswith("/simple/"):
            links = "".join(map(_link, self.folder.glob(f"{name.replace('-', '_')}-*.whl")))
            return ("text/html", f"<!DOCTYPE html>{links}".encode()) if links else None
        releases = [self._release(name, file) for file in sorted(self.folder.glob(f"{name}-*.tgz"))]
        if not releases:
            return None
        versions = {release["version"]: release for release in releases}
        document = {"name": name, "versions": versions, "dist-tags": {"latest": max(versions)}}
        return "application/json", json.dumps(document).encode()

    def lets_in(self, authorization):
        file = self.folder / _PASSWORD_FILE
        scheme, _, given = authorization.partition(" ")
        if scheme == "Basic":
            given = base64.b64decode(given).decode().partition(":")[2]
        return not file.exists() or given == file.read_text()

    def _release(self, name, file):
        digest = base64.b64encode(hashlib.sha512(file.read_bytes()).digest()).decode()
        dist = {"tarball": f"{self.url}/{name}/-/{file.name}", "integrity": f"sha512-{digest}"}
        return {"name": name, "version": file.stem.rpartition("-")[2], "dist": dist}


def _link(wheel):
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    return f'<a href="/files/{wheel.name}#sha256={digest}">{wheel.name}</a>'


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server.index
        index.requests.append(self.path)
        page = index.page(self.path)
        status = 200 if page else 404
        if not index.lets_in(self.headers.get("Authorization", "")):
            status = 401
        kind, content = page if status == 200 else ("text/plain", b"")
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        # Tests share uv's cache, and must each get their own wheels. That of npm is their own.
        is_kept = status == 200 and self.path.endswith(".tgz")
        self.send_header("Cache-Control", "max-age=600" if is_kept else "no-store")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    with PackageIndex(sys.argv[1]):
        sys.exit(subprocess.call(sys.argv[2:]))
