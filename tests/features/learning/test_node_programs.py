"""What `learn` drafts from JavaScript and TypeScript."""

import json
import shutil

import pytest

from .agent_snippets import NODE_AGENT, NODE_CLI, TSX


def test_a_node_client_of_azure_needs_no_key_of_openai(learn):
    code = "import { AzureOpenAI } from 'openai';\nnew AzureOpenAI().ask(process.stdin)"
    assert learn({"main.js": code}).only.secrets == ["AZURE_OPENAI_API_KEY"]


@pytest.mark.parametrize(
    ("package", "command"),
    [
        ({"scripts": {"start": "tsx src/cli.ts"}}, TSX),
        ({"scripts": {"dev": "A=1 npx tsx watch --env-file=.env ./src/cli.ts -q"}}, [*TSX, "-q"]),
        ({"scripts": {"start": "node --watch --import tsx src/cli.ts"}}, TSX),
        ({"scripts": {"start": "tsc && node dist/cli.js"}, "devDependencies": {"tsx": "4"}}, TSX),
        ({"bin": {"shop": "./dist/cli.js"}, "dependencies": {"tsx": "4"}}, TSX),
        ({"main": "src/cli.ts", "dependencies": {"tsx": "4"}}, TSX),
        ({"scripts": {"start": "bun run src/cli.ts"}}, ["bun", "src/cli.ts"]),
        ({"bin": "dist/cli.js", "scripts": {"start": "'", "x": 1}}, None),
    ],
)
def test_a_node_program_is_started_as_its_package_says(learn, package, command):
    learnt = learn({"package.json": package, "src/cli.ts": NODE_CLI, "src/agent.ts": NODE_AGENT})
    assert learnt.entrypoints == ([command] if command else [])
    if command:
        assert {file.name for file in learnt.plan.targets["cli"].files} >= {"agent.ts"}
        assert learnt.only.secrets == ["OPENAI_API_KEY"]
    else:
        assert "tsx" in learnt.left_out["cli"].advice


@pytest.mark.parametrize(
    "code", ["app.listen(80)", "export default 1", "rl.question(process.stdin)"]
)
def test_a_node_server_library_or_conversation_is_left_out(learn, code):
    learnt = learn({"package.json": {"main": "bot.js"}, "bot.js": NODE_AGENT + code})
    assert learnt.entrypoints == [] and "standard input" in learnt.left_out["bot"].advice


def test_node_tools_and_secrets_are_listed(learn):
    code = """
        import { anthropic } from "@ai-sdk/anthropic";
        const weather = tool({ description: "a" });
        const second = tool({ name: "get_time", description: "b" });
        // const old = tool({});
        const tools = { refund: tool({}), listed: [{ name: "track", input_schema: {} }] };
        const key = process.env.SHOP_TOKEN, spare = process.env.SPARE_TOKEN ?? "";
        process.stdin.on("data", run);
    """
    learnt = learn({"main.mjs": code})
    assert [*learnt.tools] == ["weather", "get_time", "refund", "track"]
    assert learnt.only.secrets == ["ANTHROPIC_API_KEY", "SHOP_TOKEN"]


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_a_node_program_that_takes_an_argument_is_given_the_input_as_one(project):
    project.write("package.json", '{"bin": "ask.js"}')
    project.write("ask.js", "const url = '/chat/completions';\nconsole.log(process.argv[2] + '!')")
    project("learn")
    case = json.dumps({"input": 'a "b" $HOME', "expected": 'a "b" $HOME!'})
    manifests = project.read("gatewright.yaml")
    project.write("gatewright.yaml", f"{manifests}---\nkind: Eval\nid: e\ncases: [{case}]\n")
    assert project("run", "ask", "e", "--json").json["summary"]["passes"] == 1


@pytest.mark.parametrize(
    ("code", "secrets"),
    [
        ("const { A_TOKEN, B_TOKEN = 'b', PORT } = process.env;", ["A_TOKEN"]),
        (
            "const {\n  A_TOKEN: a,\n  B_TOKEN: b = '',\n  C_TOKEN,\n} = process.env",
            ["A_TOKEN", "C_TOKEN"],
        ),
        ("const { A_TOKEN } = process.env.SETTINGS", []),
        ("send(`Bearer ${process.env.A_TOKEN}`)", ["A_TOKEN"]),
        ("const a = process.env['A_TOKEN'], b = process.env['B_TOKEN'] ?? ''", ["A_TOKEN"]),
    ],
)
def test_a_secret_is_found_however_it_is_read(learn, code, secrets):
    assert learn({"bot.js": code + "\nrun(process.stdin)"}).only.secrets == secrets
