"""Execute a repository's workflow as GitHub would for a branch, with act and no network.

Commit to `main`, commit the change to another branch, then call `Runner.run`.
"""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import github_api
from install.offline import offline
from package_managers import PNPM, POETRY
from support import SCRIPTS, Project
from workflow.programs import program

STAND_INS = Path(__file__).with_name("stand_ins")
WORKFLOW = ".github/workflows/gatewright.yml"


@dataclass
class Run:
    code: int
    records: list[dict]
    artifacts: Path
    # The repository that the workflow checked out, and what GitHub's API held afterwards.
    remote: Project
    github: dict
    # GitHub's id of the run, and which attempt at it this was.
    id: int
    attempt: int

    @property
    def jobs(self):
        """Whether each job that ran passed. A leg of a matrix is named like `gate(refunds)`."""
        # By its steps, since act gives all legs of a matrix one result.
        passed = {}
        for record in self.records:
            if result := record.get("stepResult"):
                job = _job(record)
                passed[job] = passed.get(job, True) and result != "failure"
        return passed

    def log(self, job=None):
        # Where it can, act gives steps a terminal, and they answer in colour.
        text = "\n".join(record["msg"].rstrip() for record in self._of(job))
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)

    def annotations(self, job):
        """The errors and warnings that the runner obeyed, as properties and `message`."""
        return [
            {**record["kvPairs"], "message": record["arg"]}
            for record in self._of(job)
            if record.get("command") in ("error", "warning")
        ]

    def summary(self, job):
        return "".join(r["content"] for r in self._of(job) if r.get("command") == "summary")

    def expect(self, jobs):
        """Insist that exactly these jobs ran, with these results."""
        assert (self.jobs, self.code == 0) == (jobs, all(jobs.values())), self.log()

    def _of(self, job):
        return [record for record in self.records if job in (None, _job(record))]


def _job(record):
    legs = "".join(f"({value['name']})" for value in (record.get("matrix") or {}).values())
    return record.get("jobID", "") + legs


class Runner:
    """A machine that has uv, a bare Python, and folders of wheels in place of an index."""

    def __init__(self, folder, wheels):
        self.folder, self.wheels = folder, wheels
        self.programs = folder / "bin"
        self.uv_cache = folder / "uv-cache"
        self.run_ids = itertools.count(1)
        self.programs.mkdir()
        (self.programs / "uv").symlink_to(SCRIPTS / "uv")
        (self.programs / "python3").symlink_to(Path(sys.executable).resolve())

    def run(self, repository, event="pull_request", *, workflow=WORKFLOW, secrets=None, **given):
        """Merge the current branch into `main` in a copy, and run the workflow on the result.

        `given` may hold more of the event's `payload`, the state of `github`, the `artifacts` of
        an earlier run, the repository's `variables`, the name of an artifact to `lose`, and the
        run that this is a `rerun_of`.
        """
        home = Path(tempfile.mkdtemp(dir=self.folder))
        remote = Project(home / "remote")
        payload = _merge(repository, remote, event) | given.get("payload", {})
        (home / "event.json").write_text(json.dumps(payload))
        (home / "github.json").write_text(json.dumps(given.get("github", {})))
        (home / "artifacts").mkdir()
        if earlier := given.get("artifacts"):
            shutil.copytree(earlier, home / "artifacts", dirs_exist_ok=True)

        first = given.get("rerun_of")
        run_id = first.id if first else next(self.run_ids)
        attempt = first.attempt + 1 if first else 1
        stand_ins = {
            "STAND_IN_LOSE": given.get("lose", ""),
            # What a pull request saves is for it alone.
            "STAND_IN_PULL_REQUEST_CACHE": str(repository.root / ".git" / f"{event}-cache"),
        }

        # With no token given, act would ask `gh` for the developer's.
        secrets = {"GITHUB_TOKEN": "no-such-token", **(secrets or {})}
        # Always offline: on start-up act opens a socket to a public address.
        command = offline(
            *self._servers(),
            *(sys.executable, github_api.__file__, home / "github.json"),
            *(program("act"), event, "--json", "--eventpath", home / "event.json"),
            *("--workflows", workflow, "--platform", "ubuntu-latest=-self-hosted"),
            *("--no-skip-checkout", "--action-offline-mode", "--container-daemon-socket=-"),
            *("--no-cache-server", "--cache-server-addr=127.0.0.1"),
            "--artifact-server-addr=127.0.0.1",
            f"--env=GITHUB_API_URL=http://127.0.0.1:{github_api.PORT_IN_A_NAMESPACE}",
            *(f"--env=GITHUB_RUN_ID={run_id}", f"--env=GITHUB_RUN_ATTEMPT={attempt}"),
            *(f"--secret={name}={value}" for name, value in secrets.items()),
            *(f"--var={name}={value}" for name, value in given.get("variables", {}).items()),
            *_stand_ins(remote.read(workflow)),
        )
        done = subprocess.run(
            command,
            cwd=remote.root,
            env=self._environment(home) | stand_ins,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=600,
        )
        (home / "act.jsonl").write_text(done.stdout, encoding="utf-8")
        lines = done.stdout.split("\n")
        records = [json.loads(line) if line.startswith("{") else {"msg": line} for line in lines]
        github = json.loads((home / "github.json").read_text())
        return Run(done.returncode, records, home / "artifacts", remote, github, run_id, attempt)

    def _servers(self):
        """Return the start of a command that serves what the jobs need, beside GitHub's API."""
        return ()

    def _environment(self, home):
        # Steps inherit all of this, so it must not lead to the checkout's own Gatewright.
        return {
            "PATH": os.defpath,
            "HOME": str(home),
            "ACT_DISABLE_VERSION_CHECK": "1",
            "STAND_IN_ARTIFACTS": str(home / "artifacts"),
            "STAND_IN_CACHE": str(self.folder / "cache"),
            "STAND_IN_PROGRAMS": str(self.programs),
            "STAND_IN_REMOTE": (home / "remote").as_uri(),
            "UV_CACHE_DIR": str(self.uv_cache),
            "UV_FIND_LINKS": ",".join(map(str, self.wheels)),
            "UV_OFFLINE": "1",
        }


class RunnerWithIndex(Runner):
    """A machine that also has Poetry, Node, npm and pnpm, and reaches the packages of `index`."""

    def __init__(self, folder, plain_runner, index):
        """It shares the wheels of another runner, and the cache in which they are unpacked."""
        super().__init__(folder, plain_runner.wheels)
        self.uv_cache = plain_runner.uv_cache
        self.index = index
        for tool in (POETRY, PNPM, *map(shutil.which, ["node", "npm"])):
            (self.programs / Path(tool).name).symlink_to(tool)
        # These settings are for Gatewright's own install. `uv sync` does not read them.
        links = json.dumps(list(map(str, self.wheels)))
        settings = f'[pip]\nfind-links = {links}\nindex-url = "{index.url}/simple"\n'
        Project(folder / "config").write("uv/uv.toml", settings)

    def _servers(self):
        return self.index.serving

    def _environment(self, home):
        environment = super()._environment(home)
        del environment["UV_FIND_LINKS"], environment["UV_OFFLINE"]
        return environment | {
            "PATH": f"{self.programs}{os.pathsep}{os.defpath}",
            "XDG_CONFIG_HOME": str(self.folder / "config"),
            "npm_config_audit": "false",
            "npm_config_update_notifier": "false",
        }


def _merge(repository, remote, event):
    """Leave `remote` at the merge commit, and give the event's payload."""
    assert not repository.git("status", "--porcelain"), "commit the change first"
    head, base = repository.git("rev-parse", "HEAD", "main").split()
    remote.git("clone", "-q", repository.root, ".")
    # act reads the repository's name from this, and never fetches it.
    remote.git("remote", "set-url", "origin", "https://github.com/example/shop")
    remote.git("checkout", "-qB", "merged", base)
    remote.git("merge", "-q", "--no-ff", "--no-edit", head)
    # As on GitHub, a pull request's payload may lag behind `main`.
    forked = remote.git("merge-base", base, head)
    details = {
        "pull_request": {"base": {"ref": "main", "sha": forked}, "head": {"sha": head}},
        "merge_group": {"base_sha": base, "head_sha": remote.git("rev-parse", "HEAD")},
    }
    payload = {"repository": {"default_branch": "main"}, "ref": "refs/heads/main"}
    return payload | {"number": 1, event: details[event]} if event in details else payload


def _stand_ins(workflow):
    for action, pin in sorted(set(re.findall(r"uses: ([^@\s]+)@(\w+)", workflow))):
        owner, name, *path = action.split("/")
        assert STAND_INS.joinpath(name, *path).is_dir(), f"{action} has no stand-in"
        yield f"--local-repository={owner}/{name}@{pin}={STAND_INS / name}"
