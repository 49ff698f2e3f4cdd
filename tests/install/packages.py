"""Gatewright and its dependencies, in the forms that users install them from."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from filelock import FileLock

from support import CHECKOUT, Project


def call(*command, **options):
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_checkout(folder):
    """A repository of one commit, made from the work tree so that uncommitted edits count."""
    copy = Project(folder)
    listing = call("git", "ls-files", "-z", "--cached", "-o", "--exclude-standard", cwd=CHECKOUT)
    for name in listing.split("\0"):
        if (CHECKOUT / name).is_file():
            (copy.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy.root / name)
    copy.git("init", "-qb", "main")
    copy.commit()
    return copy


def build_wheel(source, folder):
    hook = "import sys, hatchling.build as b; print(b.build_wheel(sys.argv[1]))"
    return folder / call(sys.executable, "-c", hook, folder, cwd=source).strip()


def dependency_wheels(python=sys.executable, more=()):
    """A folder of the locked wheels that building and running Gatewright need, and of `more`."""
    settings = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    wanted = settings["project"]["dependencies"] + settings["build-system"]["requires"]
    wanted += more
    lock = CHECKOUT / "requirements.lock"
    key = repr([wanted, lock.read_text(), call(python, "-VV")])
    folder = CHECKOUT / ".tools" / "wheels" / hashlib.sha256(key.encode()).hexdigest()[:12]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if not folder.exists():
            # uv cannot download wheels, and the current environment may have no pip.
            call(python, "-m", "venv", f"{scratch}/venv")
            download = [f"{scratch}/venv/bin/pip", "download", "--only-binary", ":all:"]
            call(*download, "-c", lock, "-d", f"{scratch}/wheels", *wanted)
            Path(scratch, "wheels").rename(folder)
    return folder
