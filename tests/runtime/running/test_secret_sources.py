"""A secret is hidden wherever the agent gets it from."""

import json
import shutil
import sys

import pytest

CASES = [{"input": "tea", "expected": "tea"}]
SECRET = "Wv8kQ2zr-Lp4"


def stored_answer(project, env=None):
    (trial,) = project.trials(env=env)
    return trial["answer"]["output"]


def test_private_files_are_known_to_a_program_of_any_language(project):
    files = {
        "app/.env.staging": "SHOP_TOKEN=%s",
        "config/local.json": '{"shop": {"apiKey": "%s"}}',
        ".streamlit/secrets.toml": '[db]\nurl = "mysql://app:%s@db/shop"',
        "config/local.yaml": "shop:\n  password: %s",
        "config/local.ini": "[shop]\nclient_secret = %s",
        "config/local.js": 'module.exports = { apiKey: "%s" };',
        "secrets/shop": "%s",
    }
    for number, (name, text) in enumerate(files.items()):
        project.write(name, text % f"{number}x{number}Wv8kQ{number}" + "\n")
    project.write(".gitignore", "\n".join(files))
    project.define(CASES, agent={"adapter": "command", "command": ["cat", *files]})

    answer = stored_answer(project)
    assert "Wv8kQ" not in answer
    assert 'url = "mysql://app:[url]@db/shop"' in answer


def test_an_ignored_module_and_a_file_that_is_named_for_secrets(project):
    project.write(".gitignore", "local_settings.py\n")
    project.write("local_settings.py", "PASSWORD: str = 'swordfish'\nSHOP = 'teahouse'\n")
    project.write("secrets.toml", "passcode = 84629173\nmax_token = 128000\n")
    code = """
        from local_settings import PASSWORD, SHOP
        answer = lambda text: " ".join([PASSWORD, SHOP, *open("secrets.toml").read().split()[2::3]])
    """
    project.define(CASES, code)
    assert stored_answer(project) == "[PASSWORD] teahouse [passcode] 128000"


def test_the_common_words_of_a_file_of_variables_stay(project):
    settings = "DB_PASSWORD=password COOKIE=session WEBHOOK_URL=http://localhost:8000/hook"
    project.write(".env", f"{settings} SORT_KEY=customer".replace(" ", "\n"))
    said = "Reset the password of this customer session at http://localhost:8000/hook"
    project.define(CASES, f"answer = lambda text: {said!r}")
    assert stored_answer(project) == said


def test_a_committed_file_of_data_and_an_unread_word_are_no_secrets(project):
    project.write("orders.json", json.dumps({"token": SECRET}))
    project.write(".env.test", "API_KEY=testing\n")
    project.define(CASES, "answer = lambda text: open('orders.json').read() + ' testing'")
    assert stored_answer(project) == json.dumps({"token": SECRET}) + " testing"


@pytest.mark.parametrize("adapter", ["python", "command"])
def test_what_the_agent_sets_or_reads_at_run_time(project, tmp_path, adapter):
    (tmp_path / "credentials.json").write_text('{"password": "swordfish"}')
    (tmp_path / "pointed").write_text("0ther-Value\n")
    code = f"""
        import json, os
        os.environ["VAULT_TOKEN"] = "{SECRET}"
        def answer(text):
            password = json.load(open("../credentials.json"))["password"]
            pointed = open(os.environ["DB_PASSWORD_FILE"]).read().strip()
            return " ".join([os.environ["VAULT_TOKEN"], password, pointed])
        print(answer(""))
    """
    command = {"command": [sys.executable, "agent.py"]} if adapter == "command" else {}
    project.define(CASES, code, agent={"adapter": adapter, **command})

    answer = stored_answer(project, {"DB_PASSWORD_FILE": str(tmp_path / "pointed")})
    assert answer == "[VAULT_TOKEN] [password] [DB_PASSWORD]"
    (project.root / "agent.py").unlink()
    shutil.rmtree(project.root / "__pycache__", ignore_errors=True)
    assert SECRET.encode() not in project.everything_stored()


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
def test_what_a_node_agent_sets_or_reads_at_run_time(project, tmp_path):
    (tmp_path / "credentials.json").write_text('{"password": "swordfish"}')
    code = f"""
        import {{ readFileSync }} from "node:fs";
        process.env.VAULT_TOKEN = "{SECRET}";
        const {{ password }} = JSON.parse(readFileSync("../credentials.json"));
        console.log(process.env.VAULT_TOKEN, password);
    """
    project.write("agent.mjs", code)
    project.define(CASES, agent={"adapter": "command", "command": ["node", "agent.mjs"]})
    assert stored_answer(project) == "[VAULT_TOKEN] [password]"


def test_a_key_that_the_agent_sends_to_its_model(project, server):
    code = f"""
        import json, os, urllib.request
        def answer(text):
            body = json.dumps({{"model": "m", "messages": [{{"role": "user", "content": text}}]}})
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            headers = {{"Authorization": "Bearer {SECRET}"}}
            urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers)).read()
            return headers["Authorization"]
    """
    project.define(CASES, code)
    assert stored_answer(project, {"OPENAI_BASE_URL": server.url}) == "Bearer [secret]"


def test_settings_that_are_only_named_like_keys_stay(project):
    project.write("keys/deploy.pem", f"{SECRET}\n")
    code = "answer = lambda text: 'created_at ./keys/deploy.pem ' + open('keys/deploy.pem').read()"
    project.define(CASES, code, agent={"env": {"SORT_KEY": "created_at"}})
    answer = stored_answer(project, {"SSH_KEY": "./keys/deploy.pem"})
    assert answer.strip() == "created_at ./keys/deploy.pem [SSH_KEY]"


def test_a_weak_password_is_hidden_where_a_report_quotes_the_case(project):
    env = {"ADMIN_PASSWORD": "swordfish"}
    project.define([{"input": "Is it swordfish?", "expected": "no"}], "answer = lambda text: 'no'")
    project("baseline", "update", env=env)
    project.edit("agent.py", "'no'", "'yes'")

    shown = project("gate", "--summary", "summary.md", env=env, code=3).text
    for text in (shown, project.read("summary.md")):
        assert "Is it [ADMIN_PASSWORD]?" in text and "swordfish" not in text


def test_a_secret_that_is_a_word_of_the_report_changes_no_verdict(project):
    project.define(CASES, "answer = lambda text: text", agent={"secrets": ["WORD"]})
    env = {"WORD": "passed", "A_TOKEN": "deterministic"}
    project("baseline", "update", env=env)
    assert project("gate", "--json", env=env).gate["verdict"] == "pass"
    assert project.trials(env=env)[0]["status"] == "passed"


def test_a_review_of_cases_hides_a_password_that_is_a_word(project):
    case = {"input": "Is it swordfish?", "checks": [{"forbidden_terms": ["swordfish"]}]}
    project.define([case], "answer = str")
    for options in ([], ["--json"]):
        shown = project("evals", "review", "suite", *options, env={"ADMIN_PASSWORD": "swordfish"})
        assert "Is it [ADMIN_PASSWORD]?" in shown.text and "swordfish" not in shown.text
