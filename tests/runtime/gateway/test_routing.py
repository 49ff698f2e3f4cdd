"""An agent's prompts and keys go only where they would have gone."""

import json
import shutil
import sys
from importlib.metadata import version

import pytest

from .provider import SCRIPTED
from .replies import EXCHANGES, anthropic, chat

CASES = [{"id": "a", "input": "hi", "expected": "ok"}]
LOADS_DOTENV = """
    import os, dotenv
    dotenv.load_dotenv(override={override})
    from client import ask
    def answer(text):
        key = os.environ["OPENAI_API_KEY"]
        return f"{{len(key)}} " + ask(text, headers={{"authorization": f"Bearer {{key}}"}})
"""


def variables_seen(project, *arguments, env=None):
    (trial,) = project.trials(*arguments, env=env)
    return json.loads(trial["answer"]["output"])


@pytest.mark.parametrize("override", [False, True])
def test_the_agents_own_dotenv_names_the_endpoint(project, provider, other, override):
    project.write(
        "app/.env", f"OPENAI_BASE_URL={provider.url}/team/v1\nOPENAI_API_KEY=canary-123456"
    )
    project.write("app/main.py", LOADS_DOTENV.format(override=override))
    model = {"name": "m", "base_url": other.url}
    project.define(CASES, agent={"entrypoint": "app.main:answer", "model": model})
    provider.reply = lambda request: chat(f"ok {request.headers['authorization']}")

    (trial,) = project.trials("--record")
    (received,) = provider.received
    assert received.path == "/team/v1/chat/completions"
    assert received.headers["authorization"] == "Bearer canary-123456"
    assert trial["usage"]["tokens"] == 120

    (replayed,) = project.trials("--mode", "replay")
    assert replayed["source"] == "replayed"
    assert replayed["answer"]["output"].startswith(f"{len('none')} ")
    assert (len(provider.received), other.received) == (1, [])
    (project.root / "app/.env").unlink()
    assert b"canary" not in project.everything_stored()


@pytest.mark.parametrize(
    ("given", "counts"),
    [
        ({"OPENAI_BASE_URL": 0, "OPENAI_API_BASE": 1}, (1, 1)),
        ({"OPENAI_BASE_URL": 0}, (2, 0)),
        ({"OPENAI_API_BASE": 1}, (0, 2)),
    ],
)
def test_each_variable_leads_where_it_did(project, provider, other, given, counts):
    agent = "from client import ask\ndef answer(x): return ask(x) + ask(x, 'OPENAI_API_BASE')"
    project.define(CASES, agent)
    project.run(env={name: (provider, other)[which].url for name, which in given.items()})
    assert (len(provider.received), len(other.received)) == counts


@pytest.mark.parametrize(
    ("name", "preset", "base", "path", "arrives_at"),
    [
        ("anthropic-messages", "anthropic", "/v1", "/v1/messages", "/v1/messages"),
        ("anthropic-messages", None, "/proxy/v1", "/messages", "/proxy/v1/messages"),
        ("gemini", "google", "/v1beta/openai", *["/v1beta/models/m:generateContent"] * 2),
        ("openai-chat", "groq", "/openai/v1", "/chat/completions", "/openai/v1/chat/completions"),
    ],
)
def test_with_no_variable_a_call_goes_to_the_declared_model_with_its_key(
    project, provider, name, preset, base, path, arrives_at
):
    exchange = EXCHANGES[name]
    provider.reply = lambda request: exchange.answer
    call = [exchange.variable, path, exchange.first_request, {exchange.key_header: "own-key"}]
    model = {"name": "m", "base_url": provider.url + base, "api_key_env": "TEAM_KEY"}
    model |= {"provider": preset} if preset else {}
    project.define([{"input": [call], "expected": "Done."}], SCRIPTED, agent={"model": model})
    project.run(env={"TEAM_KEY": "team-key-123"})
    (received,) = provider.received
    assert received.path == arrives_at
    assert received.headers[exchange.key_header].removeprefix("Bearer ") == "team-key-123"
    assert "own-key" not in str(received.headers)


def test_a_second_provider_is_not_sent_to_the_declared_one(project, provider, other):
    """The provider's own host shows in the request that the agent's proxy gets, and refuses."""
    tunnels = []
    other.RequestHandlerClass = type(
        "Proxy",
        (other.RequestHandlerClass,),
        {"do_CONNECT": lambda self: tunnels.append(self.path) or self.send_error(403)},
    )
    provider.reply = lambda request: anthropic("ok")
    agent = """
        from client import ask
        def answer(text):
            ask(text, "ANTHROPIC_BASE_URL", "claude")
            return ask("Check it.", model="gpt")
    """
    model = {"name": "claude", "provider": "anthropic", "base_url": f"{provider.url}/v1"}
    project.define(CASES, agent, agent={"model": model})
    keys = {"ANTHROPIC_API_KEY": "first-key", "OPENAI_API_KEY": "second-key"}
    project.run(code=2, env=keys | {"https_proxy": other.url})
    assert [each.body["model"] for each in provider.received] == ["claude"]
    assert set(tunnels) == {"api.openai.com:443"}


@pytest.mark.parametrize(("preset", "is_sent"), [("openai", True), ("groq", False)])
def test_the_headers_of_an_openai_account_go_to_no_other_provider(
    project, provider, preset, is_sent
):
    agent = """
        import openai
        def answer(text, context):
            openai.OpenAI().chat.completions.create(model="m", messages=[])
            return context.model.complete(text).content
    """
    model = {"name": "m", "provider": preset, "base_url": provider.url, "api_key_env": "TEAM_KEY"}
    project.define(CASES, agent, agent={"model": model})
    account = {
        "OPENAI_ORG_ID": "org",
        "OPENAI_PROJECT_ID": "p",
        "OPENAI_CUSTOM_HEADERS": "X-Team: t",
    }
    project.run(env=account | {"TEAM_KEY": "team-key-123"})
    names = {"openai-organization", "openai-project", "x-team"}
    if version("openai").startswith("1."):
        # That SDK does not read OPENAI_CUSTOM_HEADERS.
        names.remove("x-team")
    expected = names if is_sent else set()
    assert [names & each.headers.keys() for each in provider.received] == [expected] * 2


@pytest.mark.parametrize(
    ("command", "left_out"),
    [
        ([sys.executable, "show.py"], {"OPENAI_API_BASE"}),
        (["sh", "show.sh"], {"OPENAI_API_BASE", "OPENAI_BASE_URL"}),
    ],
    ids=["Python", "another language"],
)
def test_an_agent_on_azure_gets_no_variable_that_breaks_its_client(project, command, left_out):
    project.write("show.py", "import json, os\nprint(json.dumps(dict(os.environ)))")
    project.write("show.sh", f"CLIENT=AzureOpenAI exec '{sys.executable}' show.py")
    project.define(CASES, agent={"adapter": "command", "command": command})
    always = {"OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"}
    assert "AZURE_OPENAI_ENDPOINT" not in variables_seen(project)
    seen = variables_seen(project, env={"AZURE_OPENAI_ENDPOINT": "https://team.invalid"})
    assert always - seen.keys() == left_out
    assert seen["AZURE_OPENAI_ENDPOINT"].startswith("http://127.0.0.1:")


@pytest.mark.parametrize("mode", ["replay", "stub"])
def test_no_model_key_reaches_an_agent_that_is_not_live(project, mode):
    of_models = {
        "GOOGLE_API_KEY": "google-key-123",
        "AZURE_OPENAI_API_KEY": "azure-key-123",
        "ANTHROPIC_AUTH_TOKEN": "anthropic-token-123",
        "MY_LLM_KEY": "llm-key-123",
        "OPENAI_API_KEY_2": "second-key-0123456789",
        "BACKUP": "sk-ant-api03-0123456789",
        "COPY": "azure-key-123",
        "JUDGES": "declared-key-123",
    }
    of_tools = {
        "STRIPE_KEY": "stripe-123",
        "GOOGLE_MAPS_API_KEY": "maps-123",
        "MODEL_TOKEN_LIMIT": "99",
    }
    agent = (
        "import os\ndef answer(x): return {'output': {k: len(v) for k, v in os.environ.items()}}"
    )
    project.define(CASES, agent, agent={"secrets": ["AZURE_OPENAI_API_KEY", "STRIPE_KEY"]})
    models = {"other": {"name": "m", "api_key_env": "JUDGES"}}
    settings = json.dumps({"kind": "Project", "models": models})
    project.write("gatewright.yaml", f"{settings}\n---\n{project.read('gatewright.yaml')}")
    project.write(".env", "MISTRAL_API_KEY=in-a-file-123")
    lengths = variables_seen(project, "--mode", mode, env=of_models | of_tools)
    assert {lengths[name] for name in [*of_models, "MISTRAL_API_KEY"]} == {len("none")}
    assert all(lengths[name] == len(value) for name, value in of_tools.items())
    live = variables_seen(project, env=of_models | of_tools)
    assert all(live[name] == len(value) for name, value in of_models.items())


@pytest.mark.parametrize(
    "settings",
    [
        "import dotenv\ndotenv.load_dotenv('config/team.env')",
        "import os\nos.environ.setdefault('OPENAI_BASE_URL', '{url}')",
        'import os\nURL = os.getenv("OPENAI_BASE_URL") or "{url}"',
    ],
    ids=["a file of another name", "a default", "a fallback"],
)
def test_an_endpoint_that_the_agents_code_falls_back_on_is_kept(project, provider, other, settings):
    project.write("config/team.env", f"OPENAI_BASE_URL={provider.url}")
    project.write("settings.py", settings.format(url=provider.url))
    project.define(CASES, "import settings\nfrom client import ask as answer")
    (trial,) = project.trials(env={"https_proxy": other.url})
    assert (trial["usage"]["tokens"], len(provider.received)) == (120, 1)


def test_another_providers_key_is_not_sent_to_the_one_that_was_assumed(project, other):
    agent = """
        import os
        from client import ask
        def answer(text):
            return ask(text, headers={"authorization": "Bearer " + os.environ["DEEPSEEK_API_KEY"]})
    """
    project.define(CASES, agent)
    result = project.run(code=2, env={"DEEPSEEK_API_KEY": "key-123456", "https_proxy": other.url})
    assert "a key for `deepseek` was not sent on to `openai`" in result.json["unknown"]


def test_a_replay_has_dummies_for_just_the_variables_of_its_recording(project, provider):
    """The agent chooses its provider by the variables that it finds."""
    agent = """
        import os
        from client import post
        def answer(text):
            found = [name for name in os.environ if name.endswith("_API_KEY")]
            path = "/openai/deployments/prod/chat/completions"
            return post("AZURE_OPENAI_ENDPOINT", path, {"messages": [{"content": str(found)}]})
    """
    project.define(CASES, agent)
    project.env = {name: value for name, value in project.env.items() if "API_KEY" not in name}
    azure = {"AZURE_OPENAI_ENDPOINT": provider.url, "AZURE_OPENAI_API_KEY": "key-123456"}
    project.run("--record", env=azure)
    assert project.trials("--mode", "replay")[0]["status"] == "passed"
    assert len(provider.received) == 1


@pytest.mark.parametrize("adapter", ["python", "command"])
@pytest.mark.parametrize(
    "settings",
    [
        "load_dotenv('.env.production' if os.getenv('STAGE') else 'config/.env')",
        "load_dotenv(os.path.join('config', '.' + 'env')); load_dotenv('.env.production')",
        "load_dotenv('.env.production'); load_dotenv('config/.env', override=True)",
    ],
    ids=["a choice", "the first of two", "an override"],
)
def test_the_file_that_the_agent_really_loads_decides(project, provider, other, adapter, settings):
    project.write("config/.env", f"OPENAI_BASE_URL={provider.url}/v1\nGROQ_API_KEY=canary-123")
    project.write(".env.production", f"OPENAI_BASE_URL={other.url}/v1")
    agent = f"""
        import os
        from dotenv import load_dotenv
        {settings}
        from client import ask
        def answer(text):
            replies = ask(text) + ask(text, "OPENAI_API_BASE")
            return f"{{len(os.environ['GROQ_API_KEY'])}} {{replies}}"
        if __name__ == "__main__":
            print(answer("hi"))
    """
    how = {"adapter": adapter} | (
        {"command": ["python", "agent.py"]} if adapter == "command" else {}
    )
    project.define(CASES, agent, agent=how)
    assert project.trials("--record")[0]["usage"]["tokens"] == 240
    (replayed,) = project.trials("--mode", "replay")
    assert replayed["answer"]["output"].startswith(f"{len('none')} ")
    assert [each.path for each in provider.received] == ["/v1/chat/completions"] * 2
    assert not other.received


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_node_is_followed_where_it_assigns_and_stopped_where_that_is_unclear(
    project, provider, other
):
    script = """
        // dotenv would choose between these.
        const files = [".env.production", ".env.test"], loader = "dotenv";
        if (process.env.URL) process.env.OPENAI_BASE_URL = process.env.URL;
        const request = { method: "POST", body: JSON.stringify({ messages: [] }) };
        const reply = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", request);
        console.log(await reply.text());
    """
    project.write("agent.mjs", script)
    project.write(".env.production", f"OPENAI_BASE_URL={other.url}")
    project.write(".env.test", f"OPENAI_BASE_URL={provider.url}")
    project.define(CASES, agent={"adapter": "command", "command": ["node", "agent.mjs"]})
    assert "give OPENAI_BASE_URL different URLs" in project.run(code=2).json["unknown"]
    assert project.trials(env={"URL": provider.url})[0]["usage"]["tokens"] == 120
    assert (len(provider.received), other.received) == (1, [])


def test_a_command_keeps_the_sitecustomize_of_its_own(project):
    project.write("site/sitecustomize.py", "import os\nos.environ['MARK'] = 'ok'")
    command = ["python", "-c", "import os; print(os.environ['MARK'])"]
    project.define(
        CASES, agent={"adapter": "command", "command": command, "env": {"PYTHONPATH": "site"}}
    )
    assert project.trials()[0]["status"] == "passed"


def test_an_endpoint_keeps_its_last_slash(project, provider):
    agent = """
        import os
        from client import ask
        def answer(text):
            return ask(text, os.environ["AZURE_OPENAI_ENDPOINT"] + "openai/deployments/prod")
    """
    project.define(CASES, agent)
    project.run(env={"AZURE_OPENAI_ENDPOINT": f"{provider.url}/"})
    assert provider.received[0].path == "/openai/deployments/prod/chat/completions"


def test_a_variable_for_another_client_does_not_outrank_the_model(project, provider, other):
    model = {"name": "m", "base_url": provider.url}
    project.define(CASES, "from client import ask as answer", agent={"model": model})
    project.run(env={"OPENAI_API_BASE": other.url})
    assert (len(provider.received), other.received) == (1, [])


def test_a_key_of_any_name_is_known_from_the_recording(served):
    agent = """
        import os
        from client import ask
        def answer(text):
            key = os.environ["SHOP_SECRET"]
            return f"{len(key)} " + ask(text, headers={"authorization": f"Bearer {key}"})
    """
    served.define(CASES, agent)
    served.env["SHOP_SECRET"] = "canary-123456"
    served.run("--record")
    assert served.trials("--mode", "replay")[0]["answer"]["output"].startswith(f"{len('none')} ")
