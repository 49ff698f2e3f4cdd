"""Files in Git LFS and in submodules, in a shallow checkout that keeps no credentials."""

import json
import shutil
import subprocess

import pytest
from ruamel.yaml import YAML

from answering import CASES, answers, baselined, judged, rules
from git_server import GitServer
from github_api import TOKEN, GitHub
from support import Project

LFS_RULE = "filter=lfs diff=lfs merge=lfs -text"


@pytest.fixture
def host(tmp_path):
    with GitServer(tmp_path / "host") as server:
        yield server


def in_a_job(host):
    return {"GITHUB_SERVER_URL": host.url, "GITHUB_TOKEN": TOKEN}


def publish(repository, host, name, token=TOKEN):
    url = host.create(name, token)
    repository.git("remote", "add", "origin", url)
    push(repository, host)
    return url


def push(repository, host):
    commit = repository.commit()
    repository.env |= host.logged_in()
    repository.git("push", "-q", "origin", "HEAD:main")
    return commit


def check_out(host, folder):
    """Clone as actions/checkout does, which is logged in only for as long as it runs."""
    job = Project(folder)
    anonymous = job.env | {"GIT_TERMINAL_PROMPT": "0"}
    job.env |= host.logged_in()
    job.git("clone", "-q", "--depth=2", f"{host.url}/shop.git", ".")
    job.git("submodule", "-q", "update", "--init", "--recursive", "--depth=1")
    job.git("lfs", "install", "--local")
    job.git("lfs", "pull")
    job.env = anonymous
    return job


def with_lfs(project, host):
    project.git("lfs", "install", "--local")
    project.write(".gitattributes", f"baselines/*.json {LFS_RULE}\n*.jsonl {LFS_RULE}\n")
    baselined(project)
    publish(project, host, "shop")
    return project.git("rev-parse", "HEAD")


def test_the_base_commits_baseline_and_cases_may_be_in_lfs(project, host, tmp_path):
    base = with_lfs(project, host)
    baselined(project, CASES[:3], a="no")
    push(project, host)

    job = check_out(host, tmp_path / "job")
    assert "cannot be read" in job("gate", "--base", base, code=None).out
    assert "warning" not in job("ci", "fetch", "--lfs", base, env=in_a_job(host)).text
    gate = judged(job, 3, "--base", base)
    assert "case `d` removed" in gate["lowered"] and gate["baseline"]["passes"] == 4
    assert TOKEN not in job.read(".git/config")


def test_a_refresh_pushes_its_baseline_to_lfs(project, host, tmp_path):
    with_lfs(project, host)
    job = check_out(host, tmp_path / "job")
    answers(project, a="no")
    project("baseline", "update", "--results", tmp_path / "results/check.json")
    shutil.copytree(project.root / "baselines", tmp_path / "results/baselines")

    with GitHub() as github:
        env = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": "example/shop"}
        env |= {"GITHUB_RUN_ID": "1", "GITHUB_RUN_ATTEMPT": "1", "GITHUB_REF_NAME": "main"}
        job("ci", "propose", tmp_path / "results", env=env | in_a_job(host))
        assert job.git("show", "HEAD:baselines/check.json").startswith("version https://git-lfs")
        assert project.read("baselines/check.json").encode() in host.lfs_objects.values()

        # A job could not hand on a baseline that is in a submodule.
        shutil.rmtree(tmp_path / "results/baselines")
        refusal = job("ci", "propose", tmp_path / "results", env=env | in_a_job(host), code=1)
        assert "submodule" in refusal.err


def test_a_refresh_proposes_recordings_that_a_check_then_fetches(project, host, server, tmp_path):
    def define(*words):
        cases = [{"id": word, "input": word, "expected": word} for word in words]
        project.define(cases, agent=server.agent(), gate={"incremental": True})

    project.git("lfs", "install", "--local")
    project.write(".gitattributes", f"recordings/** {LFS_RULE}\n")
    define("tea", "milk")
    project("compile")
    project("baseline", "update")
    define("tea", "rum")
    publish(project, host, "shop")
    job = check_out(host, tmp_path / "job")

    results = tmp_path / "gatewright-results"
    project("baseline", "update", "--results", results / "check.json")
    workflow = YAML(typ="safe").load(project.read(".github/workflows/gatewright-refresh.yml"))
    steps = workflow["jobs"]["record"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("name") == "Gather the changed files")
    env = project.env | {"RUNNER_TEMP": str(tmp_path)}
    subprocess.run(["bash", "-ec", script], cwd=project.root, env=env, check=True)
    with GitHub() as github:
        env = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": "example/shop"}
        env |= {"GITHUB_RUN_ID": "1", "GITHUB_RUN_ATTEMPT": "1", "GITHUB_REF_NAME": "main"}
        job("ci", "propose", results, env=env | in_a_job(host))
    proposed = job.git("ls-tree", "-r", "--name-only", "HEAD", "recordings").split()
    assert proposed == [f"recordings/bot/suite/{word}.0.json" for word in ("rum", "tea")]

    # The recordings of a base commit that the clone has never checked out.
    base = job.git("rev-parse", "HEAD")
    job = check_out(host, tmp_path / "check")
    job.write("baselines/check.json", project.read("baselines/check.json"))
    job("ci", "fetch", "--lfs", base, env=in_a_job(host))
    server.requests.clear()
    assert job("gate", "--base", base, "--json").gate["incremental"]["replayed_calls"] == 2
    assert server.requests == []


def test_the_base_commits_cases_may_be_in_a_nested_submodule(project, host, tmp_path):
    def repository(name):
        made = Project(tmp_path / name)
        made.git("init", "-qb", "main")
        return made

    def write_cases(folder, cases):
        folder.write("cases.jsonl", "".join(json.dumps(case) + "\n" for case in cases))

    inner = repository("inner")
    write_cases(inner, CASES)
    inner_url = publish(inner, host, "inner", "another-token")
    outer = repository("outer")
    outer.env |= host.logged_in()
    outer.git("submodule", "-q", "add", inner_url, "inner")
    outer_url = publish(outer, host, "outer", "another-token")
    project.env |= host.logged_in()
    project.git("submodule", "-q", "add", outer_url, "data")
    project.git("submodule", "-q", "update", "--init", "--recursive")
    project.git("config", "-f", ".gitmodules", "submodule.data.ignore", "all")
    baselined(project, "data/inner/cases.jsonl", gate={"control": True}, d="no")
    publish(project, host, "shop")
    base = project.git("rev-parse", "HEAD")

    # The change only moves the submodule, to a commit that lacks the failing case.
    write_cases(inner, CASES[:3])
    push(inner, host)
    outer.git("submodule", "-q", "update", "--remote")
    push(outer, host)
    project.git("submodule", "-q", "update", "--remote", "--recursive")
    project.git("add", "--force", "data")
    push(project, host)

    job = check_out(host, tmp_path / "job")
    assert "cannot fetch" in job("ci", "fetch", base, env=in_a_job(host)).err
    assert "case `d` removed" in judged(job, 3, "--base", base)["lowered"]

    helper = "!f() { echo username=x-access-token; echo password=another-token; }; f"
    login = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "credential.helper",
        "GIT_CONFIG_VALUE_0": helper,
    }
    assert job("ci", "fetch", base, env=in_a_job(host) | login).text == ""
    answers(job, a="no", d="no")
    gate = judged(job, 3, "--base", base)
    assert "case `d` removed" in gate["lowered"] and "acceptance" in rules(gate)
    # The control ran the base commit, which it could not have loaded without its cases.
    assert (gate["control"]["fault"], gate["control"]["trials"]) == ("change", 4)
