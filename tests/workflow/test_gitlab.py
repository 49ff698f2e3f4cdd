"""The manual's GitLab job, as it is printed, under gitlab-ci-local."""

import os
import re
import subprocess
from xml.etree import ElementTree

import pytest

from install.offline import offline
from support import CHECKOUT, Project
from workflow.programs import program
from workflow.shop import regress

PYPROJECT = """
    [project]
    name = "shop"
    version = "1"
    requires-python = ">=3.11"
    dependencies = ["shop-words"]
"""


def manuals_job():
    blocks = re.findall(
        r"```yaml\n(.*?)```", (CHECKOUT / "docs/other-ci.md").read_text(), re.DOTALL
    )
    (job,) = [block for block in blocks if "CI_MERGE_REQUEST" in block]
    return job


def run_pipeline(shop, home, env, variables):
    """Run the job in a clone that has only the branch's last commit."""
    clone = Project(home / "clone")
    clone.git("clone", "-q", "--depth=1", shop.root.as_uri(), ".")
    variables = {"CI_PIPELINE_SOURCE": "merge_request_event", **variables}
    options = [f"--variable={name}={value}" for name, value in variables.items()]
    command = offline(program("gitlab-ci-local", "gitlab"), "--force-shell-executor", *options)
    done = subprocess.run(
        command,
        cwd=clone.root,
        env=env | {"HOME": str(home)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    log = done.stdout + done.stderr
    assert (clone.root / "junit.xml").exists(), log
    failures = ElementTree.parse(clone.root / "junit.xml").iterfind(".//testcase[failure]")
    return done.returncode, [test.get("name") for test in failures]


@pytest.fixture
def env(runner, shop):
    """Commit the manual's job to the shop, and return the environment of GitLab's runner."""
    folders = [runner.programs, program("node", "gitlab").parent, os.defpath]
    env = {
        "PATH": os.pathsep.join(map(str, folders)),
        "UV_CACHE_DIR": str(runner.folder / "uv-cache"),
        "UV_FIND_LINKS": ",".join(map(str, runner.wheels)),
        "UV_NO_INDEX": "1",
        "UV_OFFLINE": "1",
    }
    shop.git("rm", "-q", "requirements.txt")
    shop.edit("gatewright.yaml", "dependencies: [requirements.txt]", "github: false")
    shop.write("pyproject.toml", PYPROJECT)
    shop.write(".gitlab-ci.yml", manuals_job())
    shop.execute("uv", "lock", code=0, env=env)
    shop("compile")
    shop("baseline", "update")
    shop.commit()
    return env


@pytest.mark.exhaustive
def test_a_harmless_merge_request_is_green(shop, env, gatewright_wheel, tmp_path):
    base = shop.git("rev-parse", "HEAD")
    shop.edit("agent.py", "topic", "subject")
    shop.commit()
    variables = {"GATEWRIGHT_SOURCE": gatewright_wheel, "CI_MERGE_REQUEST_DIFF_BASE_SHA": base}
    assert run_pipeline(shop, tmp_path / "job", env, variables) == (0, [])


def test_a_merge_request_that_regresses_is_red(shop, env, gatewright_wheel, tmp_path):
    base = shop.git("rev-parse", "HEAD")
    # The change's own baseline would pass it, so only the base commit's can make it red.
    regress(shop)
    shop("baseline", "update")
    variables = {
        "GATEWRIGHT_SOURCE": gatewright_wheel,
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": shop.commit(),
        "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": base,
    }
    outcome = run_pipeline(shop, tmp_path / "job", env, variables)
    assert outcome == (1, ["(verdict)", "refund-window"])
