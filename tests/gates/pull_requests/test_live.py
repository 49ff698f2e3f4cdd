"""Live gates: without their secrets, when the provider drifts, and behind aliases."""

import json

import pytest

from answering import judged
from support import completion

CASES = [{"id": id, "input": f"yes {id}", "expected": "yes"} for id in "abc"]
KEY = {"MY_KEY": "a-key-for-the-model"}


def test_only_a_gate_with_leave_falls_back_and_only_without_its_key(project, server):
    project.define(CASES, agent=server.agent(api_key_env="MY_KEY"))
    project("baseline", "update", "--record", env=KEY)
    project.commit()
    judged(project, 2, "--base", "main")
    project.define(CASES, agent=server.agent(api_key_env="MY_KEY"), gate={"fallback": "replay"})
    assert judged(project, 3, "--base", "main")["mode"] == "live"

    project.commit()
    asked = len(server.requests)
    found = judged(project, 0, "--base", "main")
    assert (found["source"], len(server.requests)) == ("replayed", asked)
    assert found["command"].endswith("--mode replay")
    assert project("gate", "--json", env=KEY).gate["source"] == "live"
    judged(project, 2, "--mode", "live")
    judged(project, 2, "check", "--trigger", "schedule")
    project("baseline", "update", code=2)
    project.edit("gatewright.yaml", '"id": "bot",', '"id": "bot", "secrets": ["NEVER_SET"],')
    assert project("gate", "--base", "main", "--json", env=KEY, code=2).gate["mode"] == "live"

    project.edit("recordings/bot/suite/a.0.json", '"model": "m",\n        "choices"', '"choices"')
    assert judged(project, 0, "--base", "main")["recordings"]["edited"] == ["a.0.json"]


ON_THE_SDK = """
import openai

def answer(text):
    messages = [{"role": "user", "content": text}]
    client = openai.OpenAI(api_key="from-a-file")
    reply = client.chat.completions.create(model="m", messages=messages)
    return reply.choices[0].message.content
"""


def test_a_fork_is_replayed_without_the_set_ups_secret_and_the_models_url(project, server):
    agent = {"required_env": ["OPENAI_BASE_URL"]}
    project.define(CASES, ON_THE_SDK, agent=agent, gate={"fallback": "replay"})
    setup = "kind: Project\nci: {setup: [{run: ./log-in, secrets: [ACCOUNT]}]}\n---\n"
    project.write("gatewright.yaml", setup + project.read("gatewright.yaml"))
    project("baseline", "update", env={"OPENAI_BASE_URL": server.url})
    project.commit()

    def gate(lacked, code):
        env = {"GATEWRIGHT_SETUP_LACKED": lacked}
        return project("gate", "--base", "main", env=env, code=code).out

    assert "`ACCOUNT` is not set, so the model's answers are replayed" in gate(" ACCOUNT", 0)
    assert "`OPENAI_BASE_URL` must be set" in gate(" ", 2)
    project.edit("gatewright.yaml", "[ACCOUNT]", "[ACCOUNT, NEVER_SET]")
    assert "replayed" not in gate("NEVER_SET", 2)
    # Any other variable may change what the agent does.
    project.edit("gatewright.yaml", '"OPENAI_BASE_URL"', '"REGION"')
    assert "a fork gets none, so use `env`" in gate("ACCOUNT", 2)


def test_a_stub_gate_may_become_a_live_one(project, server):
    agent = server.agent() | {"stub": [{"reply": "yes"}]}
    project.define(CASES, agent=agent, gate={"mode": "stub"})
    project("baseline", "update")
    project.commit()
    assert judged(project, 0)["source"] == "stub" and not server.requests
    project.define(CASES, agent=agent)
    project("baseline", "update")
    assert judged(project, 0, "--base", "main")["source"] == "live"


def test_the_control_says_what_is_at_fault(project, server):
    # The package is found as an editable install is, and the control must not be led to it.
    project.write("lib/shop/__init__.py", "BROKEN = []\n")
    project.env["PYTHONPATH"] = str(project.root / "lib")
    code = """
        from shop import BROKEN
        def answer(text, context):
            return "no" if text in BROKEN else context.model.complete(text).content
    """
    gate = {"control": True}
    project.define(CASES, code, agent={"model": server.agent()["model"]}, gate=gate)
    project("baseline", "update")
    project.commit()

    def fault(broken, drifted):
        project.write("lib/shop/__init__.py", f"BROKEN = {broken}\n")
        server.reply = lambda body: completion("no" if drifted in json.dumps(body) else "yes")
        found = judged(project, 3, "--base", "main")
        assert found["trials"] == found["summary"]["trials"] + found["control"]["trials"]
        return found["control"]["fault"]

    assert judged(project, 0, "--base", "main")["control"] is None
    assert fault(["yes a"], "nothing") == "change"
    assert fault([], "yes b") == "baseline"
    assert fault(["yes a"], "yes b") == "both"


LITELLM = """
    model_list:
      - model_name: fast
        litellm_params:
          model: openai/small
          api_base: URL
          api_key: os.environ/MY_KEY
          temperature: 0.5
          rpm: 6000
      - model_name: other
        litellm_params: {model: bedrock/large, aws_secret_access_key: hunter22}
    router_settings:
      model_group_alias: {quick: fast}
"""


@pytest.mark.parametrize("proxy", [True, False])
def test_aliases_are_read_from_litellm(project, server, proxy):
    project.write("litellm.yaml", LITELLM.replace("URL", server.url))
    project.define(
        CASES, agent={"adapter": "provider", "model": "quick"}, gate={"trigger": "manual"}
    )
    through = f", base_url: '{server.url}', api_key_env: MY_KEY" * proxy
    settings = f"kind: Project\nlitellm: {{config: litellm.yaml{through}}}\n---\n"
    project.write("gatewright.yaml", settings + project.read("gatewright.yaml"))
    project("baseline", "update", env=KEY)
    project.commit()
    sent = {key: value for key, value in server.requests[0].items() if key != "messages"}
    assert sent == ({"model": "quick"} if proxy else {"model": "small", "temperature": 0.5})
    assert server.headers[0]["authorization"] == f"Bearer {KEY['MY_KEY']}"

    def owed(old, new):
        project.edit("litellm.yaml", old, new)
        return project("plan", "--base", "main", "--json").json["gates"][0]["owed"]

    assert owed("rpm: 6000", "rpm: 5000") == owed("large", "larger") == []
    assert owed("small", "smaller") == ["model"]
    project.edit("gatewright.yaml", "quick", "other")
    assert ("litellm.base_url" in project("validate", code=int(not proxy)).err) != proxy


def test_an_agent_may_adjust_an_alias_but_not_take_its_key_elsewhere(project, server):
    alias = {"name": "small", "base_url": server.url, "api_key_env": "MY_KEY", "temperature": 1}
    for own, key in (({}, KEY["MY_KEY"]), ({"base_url": server.url}, None)):
        model = {"name": "fast", "temperature": 0, **own}
        project.define(CASES[:1], agent={"adapter": "provider", "model": model})
        settings = json.dumps({"kind": "Project", "models": {"fast": alias}})
        project.write("gatewright.yaml", f"{settings}\n---\n{project.read('gatewright.yaml')}")
        project.run(env=KEY)
        assert (server.requests[-1]["model"], server.requests[-1]["temperature"]) == ("small", 0)
        assert (KEY["MY_KEY"] in server.headers[-1].get("authorization", "")) == bool(key)
