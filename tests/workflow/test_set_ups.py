"""Variables, secrets, forks, hidden files, submodules and Git LFS, in the running workflows."""

import json

import pytest

from github_api import finished_run, pull
from support import Project
from workflow.shop import GREEN, RED, kept_outputs, regress, to_main

WORKFLOW, SCHEDULED, REFRESH, COMMENT = (
    f".github/workflows/gatewright{kind}.yml" for kind in ("", "-scheduled", "-refresh", "-comment")
)
CHOOSE = {"choose": True}
ACCOUNT = '{\n  "key": "a-private-key-of-the-account",\n  "scopes": [\n    "all"\n  ]\n}'
FORK = {"head": {"repo": {"full_name": "someone/shop"}}}
OWN_BRANCH = {"head": {"repo": {"full_name": "example/shop"}}}


def with_ci(shop, settings):
    shop.edit("gatewright.yaml", "ci:\n", f"ci:\n  {settings}\n")


def with_agent(shop, keys):
    shop.edit("gatewright.yaml", "agent:answer", f"agent:answer\n{keys}")


def drop_outputs(shop, *names):
    """Make the workflow lose these outputs, as GitHub's runner does and act does not."""
    for name in names:
        shop.edit(WORKFLOW, f"{name}: ${{{{ steps.plan.outputs.{name} }}}}", f"{name}: ''")
    shop.commit()


@pytest.mark.exhaustive
def test_variables_and_a_secret_of_many_lines_reach_the_gate(runner, shop):
    script = 'echo "$ACCOUNT" > .account; echo Brief > prompt.md; echo TIER=gold >> "$GITHUB_ENV"'
    with_ci(shop, f"setup: [{json.dumps({'run': script, 'secrets': ['ACCOUNT']})}]")
    with_agent(shop, "required_env: [REGION, TIER, HOME]\nsecrets: [SHOP]")
    with_agent(shop, "prompts: {system: prompt.md}\nfiles: [.account, .claude/style.md]")
    told = "f\" {os.environ['REGION']} {os.environ['TIER']}\""
    shop.edit("agent.py", "[topic])", f"[topic]) + {told}\nimport os")
    shop.write(".claude/style.md", "Plain words.")
    made = [shop.write(".account", ACCOUNT + "\n"), shop.write("prompt.md", "Brief\n")]
    shop("compile")
    shop("baseline", "update", env={"REGION": "here", "TIER": "gold", "SHOP": "a-local-key"})
    for file in made:
        file.unlink()
    shop.commit()

    secrets = {"ACCOUNT": ACCOUNT, "SHOP": ACCOUNT.replace("account", "shop")}
    run = runner.run(shop, secrets=secrets, variables={"REGION": "a=$(b) 'c'"})
    run.expect(GREEN | CHOOSE)
    assert kept_outputs(run, "refunds") == {f"{days} days a=$(b) 'c' gold" for days in (30, 3)}
    assert "Eval gates: pass" in run.summary("verdict")
    assert [*run.artifacts.glob("gatewright-runs-refunds/*/snapshot/.claude/style.md")]
    assert b"a-private-key" not in Project(run.artifacts).everything_stored()


@pytest.mark.exhaustive
def test_a_missing_variable_is_named_and_a_lost_plan_is_red(runner, shop):
    with_ci(shop, "setup: [{run: 'true'}]")
    with_agent(shop, "required_env: [REGION]")
    shop("compile")
    shop.commit()
    run = runner.run(shop)
    run.expect(RED | CHOOSE)
    assert "Eval gates: unknown" in run.summary("verdict")
    assert "`REGION` must be set" in run.summary("verdict")

    run = runner.run(shop, variables={"REGION": "here"}, lose="gatewright-outputs")
    run.expect({"choose": True, "plan": False, "verdict": False})


@pytest.mark.exhaustive
def test_scheduled_runs_and_refreshes_get_the_variables_of_members(runner, shop):
    with_ci(shop, "setup: [{run: 'true'}]")
    with_agent(shop, "required_env: [REGION]")
    workload = "kind: Workload\nid: desk\nnodes: [support]\nedges: [{from: support, to: end}]"
    shop.edit("gatewright.yaml", "kind: Eval", f"{workload}\n---\nkind: Eval")
    shop.edit("gatewright.yaml", "target: support", "target: desk\ntrigger: schedule")
    shop("compile")
    shop("baseline", "update", env={"REGION": "here"})
    shop.commit()
    given = {"variables": {"REGION": "there"}}
    runner.run(shop, "schedule", workflow=SCHEDULED, **given).expect(GREEN | CHOOSE)
    run = runner.run(shop, "workflow_dispatch", workflow=REFRESH, **given)
    run.expect({"plan": True, "record(refunds)": True, "propose": True} | CHOOSE)


@pytest.mark.exhaustive
def test_a_dropped_matrix_has_a_spare_and_any_other_dropped_output_is_red(runner, shop):
    # Or the edits would stop the run.
    shop.edit(WORKFLOW, "gatewright compile --check", "gatewright validate")
    drop_outputs(shop, "jobs")
    runner.run(shop).expect(GREEN)
    drop_outputs(shop, "base")
    runner.run(shop).expect(RED)
    drop_outputs(shop, "any")
    runner.run(shop).expect({"plan": True, "verdict": False})


@pytest.mark.exhaustive
@pytest.mark.parametrize("key", [", api_key_env: MODEL_KEY", ""])
def test_a_fork_is_replayed_though_the_set_up_needs_a_secret(runner, shop, server, key):
    with_ci(shop, """setup: [{run: 'test "$LOGIN" = right', secrets: [LOGIN]}]""")
    model = f"model: {{name: m, base_url: '{server.url}'{key}}}"
    shop.edit("gatewright.yaml", "python\nentrypoint: agent:answer", f"provider\n{model}")
    shop.edit("gatewright.yaml", "input: refund", "input: 30 days")
    shop.edit("gatewright.yaml", "deterministic: true", "deterministic: true\nfallback: replay")
    shop("compile")
    shop("baseline", "update", env={"MODEL_KEY": "a-key-for-the-model"})
    to_main(shop)
    shop.commit()

    run = runner.run(shop, payload={"pull_request": FORK})
    assert run.code == 0 and "| replayed |" in run.summary("verdict"), run.log()
    if not key:
        return
    # The step's failure still counts where the secret should have been there, or was.
    stopped = {"choose": False, "plan": False, "verdict": False}
    runner.run(shop, payload={"pull_request": OWN_BRANCH}).expect(stopped)
    runner.run(shop, payload={"pull_request": FORK}, secrets={"LOGIN": "wrong"}).expect(stopped)


@pytest.mark.exhaustive
def test_a_run_that_waits_for_approval_starts_no_comment(runner, shop):
    with_ci(shop, "comment: true")
    shop("compile")
    sha = shop.commit()
    given = {"payload": finished_run(sha, "action_required"), "github": {"pulls": [pull(7, sha)]}}
    runner.run(shop, "workflow_run", workflow=COMMENT, **given).expect({})


@pytest.mark.exhaustive
def test_the_base_commit_is_read_from_a_submodule_and_from_lfs(runner, shop, tmp_path):
    data = Project(tmp_path / "data")
    data.git("init", "-qb", "main")
    data.write("cases.jsonl", '{"id": "window", "input": "refund", "expected": "30 days"}\n')
    data.commit()
    from_a_folder = "-c", "protocol.file.allow=always", "submodule", "-q"
    shop.git(*from_a_folder, "add", data.root.as_uri(), "data")
    shop.git("lfs", "install", "--local")
    # The files stay in this repository, whatever the runner's copies call their origin.
    shop.write(".lfsconfig", f"[lfs]\nurl = {(shop.root / '.git').as_uri()}\n")
    shop.write(".gitattributes", "baselines/*.json filter=lfs -text\n")
    manifest = shop.read("gatewright.yaml")
    inline = manifest[manifest.index("cases:") : manifest.index("---\nkind: Gate")]
    shop.edit("gatewright.yaml", inline, "cases: data/cases.jsonl\n")
    shop("compile")
    shop("baseline", "update")
    to_main(shop)

    data.write("cases.jsonl", data.read("cases.jsonl") + '{"input": "shipping", "expected": "3"}\n')
    data.commit()
    shop.git(*from_a_folder, "update", "--remote")
    shop("baseline", "update")
    shop.commit()
    run = runner.run(shop)
    run.expect(GREEN)
    assert "cannot fetch" not in run.log()

    regress(shop)
    shop("baseline", "update")
    shop.commit()
    run = runner.run(shop)
    run.expect(RED)
    assert "regressed window" in run.log("gate(refunds)")
