"""Run the install steps of a generated job with bash and the real tools, in a fresh clone.

A tiny wheel stands in for Gatewright, so this is much faster than act.
"""

import base64
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from ruamel.yaml import YAML

from support import GIT_ENV, SCRIPTS, LoopbackServer, Project, Result

WORKFLOW = ".github/workflows/gatewright.yml"
# The first steps that follow the installs, in each kind of job.
_AFTER_THE_INSTALLS = ("Find the base commit", "Run", "Fetch the plan")
_SECRET = re.compile(r"\$\{\{ secrets\.(\w+) \}\}")
_MISSING_SECRET = re.compile(r"\$\{\{ secrets\.(\w+) == '' .*? \}\}")


def wheel(folder, name, version, metadata="", scripts=(), more_files=None):
    """Write a wheel of one module, whose `main` prints its name and version."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    info = f"{name}-{version}.dist-info"
    commands = "".join(f"{script} = {name}:main\n" for script in scripts)
    files = {
        f"{name}.py": f"def main(): print('{name} {version}')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{commands}",
        **(more_files or {}),
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return path


def gatewright_wheel(folder, version="1", needs=()):
    """Write a stand-in for Gatewright, whose lock has release 1 of each package that it needs."""
    metadata = "Provides-Extra: mcp\nRequires-Dist: shop_mcp; extra == 'mcp'\n"
    metadata += "".join(f"Requires-Dist: {name}\n" for name in needs)
    lock = f"gatewright-{version}.data/data/share/gatewright/requirements.lock"
    pins = "".join(f"{name}==1\n" for name in needs)
    return wheel(folder, "gatewright", version, metadata, ["gatewright", "nox"], {lock: pins})


def buildable(folder, built_wheel):
    """Write a project whose build needs no package, and gives that wheel."""
    name, version = built_wheel.name.split("-")[:2]
    project = Project(folder)
    project.write(built_wheel.name, built_wheel.read_bytes())
    project.write(
        "backend.py",
        f"""
        import shutil
        def build_wheel(folder, *rest, **options):
            shutil.copy({built_wheel.name!r}, folder)
            return {built_wheel.name!r}
        build_editable = build_wheel
        """,
    )
    project.write(
        "pyproject.toml",
        f"""
        project = {{name = "{name}", version = "{version}", dynamic = ["dependencies"]}}
        build-system = {{requires = [], build-backend = "backend", backend-path = ["."]}}
        """,
    )


class Job:
    """One job on a machine that has uv, a bare Python, and a folder of wheels for an index."""

    def __init__(self, repository, index, job="gate", secrets=None, env=None):
        repository.commit()
        self.home = Path(tempfile.mkdtemp(dir=repository.root.parent))
        self.workspace = self.home / "workspace"
        self.secrets = secrets or {}
        repository.git(
            "clone", "-q", repository.git("rev-parse", "--show-toplevel"), self.workspace
        )
        workflow = YAML(typ="safe").load(self.workspace / WORKFLOW)
        self.env = self._machine(index) | workflow["env"] | (env or {})
        self.log = ""
        self.passed = True
        for step in workflow["jobs"][job]["steps"]:
            if step.get("name") in _AFTER_THE_INSTALLS:
                break
            if "run" in step and self.passed != step.get("if", "").startswith("failure()"):
                self._run_step(step)

    def shell(self, script, folder=".", env=None):
        """Run a script as a later step would."""
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=self.workspace / folder,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def packages(self, python="python"):
        """Return the version of each package that an interpreter has."""
        assert self.passed, self.log
        code = (
            "import importlib.metadata as m\nfor d in m.distributions(): print(d.name, d.version)"
        )
        result = self.shell(f'"{python}" -I -c "{code}"')
        assert result.code == 0, result.text
        return dict(line.replace("-", "_").split() for line in result.out.splitlines())

    def files_with(self, text):
        files = (file for file in self.home.rglob("*") if file.is_file() and not file.is_symlink())
        return [file for file in files if text.encode() in file.read_bytes()]

    def _machine(self, index):
        for folder in ("bin", "temp"):
            (self.home / folder).mkdir()
        (self.home / "bin" / "uv").symlink_to(SCRIPTS / "uv")
        (self.home / "bin" / "python3").symlink_to(Path(sys.executable).resolve())
        return {
            "PATH": f"{self.home / 'bin'}:{os.defpath}",
            "HOME": str(self.home),
            "RUNNER_TEMP": str(self.home / "temp"),
            "GITHUB_ENV": str(self.home / "env"),
            "GITHUB_PATH": str(self.home / "path"),
            "GITHUB_SERVER_URL": "https://github.invalid",
            "GITHUB_WORKSPACE": str(self.workspace),
            **uv_settings(index),
        }

    def _run_step(self, step):
        for name in ("env", "path"):
            (self.home / name).write_text("")
        env = {name: self._evaluate(value) for name, value in step.get("env", {}).items()}
        result = self.shell(step["run"], step.get("working-directory", "."), env)
        self.log += f"== {step.get('name')}\n{result.text}"
        self.passed = self.passed and result.code == 0
        self.env |= dict(
            line.split("=", 1) for line in (self.home / "env").read_text().splitlines()
        )
        for folder in (self.home / "path").read_text().splitlines():
            self.env["PATH"] = f"{folder}:{self.env['PATH']}"

    def _evaluate(self, text):
        text = text.replace("${{ runner.temp }}", self.env["RUNNER_TEMP"])
        text = _MISSING_SECRET.sub(lambda match: "" if match[1] in self.secrets else match[1], text)
        return _SECRET.sub(lambda match: self.secrets.get(match[1], ""), text)


def uv_settings(index):
    return {"UV_DEFAULT_INDEX": index.url, "UV_PYTHON_DOWNLOADS": "never"}


class FileServer(LoopbackServer):
    """A package index of the wheels in a folder, and a git host of the repositories in it."""

    def __init__(self, folder, password=None):
        super().__init__(_Files)
        self.folder = folder
        self.password = password
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/simple"
        folder.mkdir(parents=True, exist_ok=True)


class _Files(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        given = base64.b64decode(self.headers.get("authorization", "").removeprefix("Basic "))
        if self.server.password not in (None, given.decode().partition(":")[2]):
            self._reply(401, b"", {"www-authenticate": 'Basic realm="private"'})
        elif ".git/" in path:
            self._serve_git(path, query)
        elif path.startswith("/simple/"):
            name = path.split("/")[2].replace("-", "_")
            wheels = sorted(self.server.folder.glob(f"{name}-*.whl"))
            links = "".join(f'<a href="/{file.name}">{file.name}</a>' for file in wheels)
            self._reply(200 if wheels else 404, links.encode(), {"content-type": "text/html"})
        else:
            file = self.server.folder / path[1:]
            self._reply(200, file.read_bytes()) if file.is_file() else self._reply(404, b"")

    do_POST = do_HEAD = do_GET

    def _serve_git(self, path, query):
        request = {
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("content-type", ""),
        }
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        env = {"PATH": os.defpath, **GIT_ENV, **request}
        output = subprocess.check_output(["git", "http-backend"], input=body, env=env)
        head, _, content = output.partition(b"\r\n\r\n")
        self._reply(200, content, dict(line.split(": ") for line in head.decode().splitlines()))

    def _reply(self, status, content, headers=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "content-length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass
