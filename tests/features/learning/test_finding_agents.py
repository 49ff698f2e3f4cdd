"""Which Python objects, functions and scripts `learn` takes for agents."""

import pytest

from .agent_snippets import CLIENTS, GRAPH, OPENAI, SDK


@pytest.mark.parametrize(
    "code",
    [
        SDK + "shop = Agent(name='a')",
        SDK + "shop = Agent[dict](name='a')",
        SDK + "shop: Agent[dict] = Agent(name='a')",
        SDK + "other, shop = 1, Agent(name='a')",
        SDK + "Typed = Agent[dict]\nshop = Typed(name='a')",
        SDK + "def make():\n    made = Agent(name='a')\n    return made\nshop = make()",
        SDK + "class Maker:\n    def make(self): return Agent(name='a')\nshop = Maker().make()",
        SDK + "class Mine(Agent): ...\nshop = Mine(name='a')",
        SDK + "base = Agent(name='a')\nshop = base.clone(name='b')",
        SDK + "if DEBUG:\n    shop = Agent(name='a')\nelse:\n    shop = Agent(name='b')",
        "import agents as sdk\nshop = sdk.Agent(name='a')",
        "try:\n    from agents import Agent\nexcept ImportError:\n    Agent = None\nshop = Agent()",
        "from pydantic_ai import Agent as Bot\nshop = Bot[None, str]('test')",
        "import google.adk.agents\nshop = google.adk.agents.LlmAgent(name='a')",
        "from google import adk\nshop = adk.Agent(name='a')",
        "from langchain.agents import create_agent\nshop = create_agent(model).with_config(x=1)",
        "from langgraph.prebuilt import create_react_agent\nshop = create_react_agent(model, [])",
        "from langchain_openai import ChatOpenAI\nm = ChatOpenAI().bind()\nshop = ask | m | read",
        GRAPH + "builder = StateGraph(State)\nshop = builder.compile()",
        GRAPH + "shop = StateGraph(State)\nshop = shop.compile()",
        GRAPH + "shop = StateGraph(State).add_node(talk).add_edge('a', 'b').compile()",
        GRAPH + "def make():\n    g = StateGraph(State)\n    return g\nshop = make().compile()",
    ],
)
def test_an_agent_object_is_found_however_it_is_written(learn, code):
    assert learn({"src/store/bot.py": code}).entrypoints == ["store.bot:shop"]


@pytest.mark.parametrize(
    "files",
    [
        {"utils.py": "def get_text(msg):\n    return msg.content"},
        {"utils.py": OPENAI + "def ask(prompt):\n    return client.ask(prompt)"},
        {"search.py": OPENAI + "def embed(text):\n    return client.embed(text)"},
        {"bot.py": OPENAI + "def call_llm(prompt):\n    return client.ask(prompt)"},
        {"bot.py": "def ask_approval(question):\n    return input(question)"},
        {"bot.py": "def format_answer(text):\n    return text.strip()"},
        {"bot.py": "def create_agent(prompt):\n    return Thing(prompt)"},
        {"db.py": "def run_query(query):\n    return db.execute(query)"},
        {"app/routes.py": "async def favicon(request):\n    return 'icon'"},
        {"app.py": "@app.post('/')\ndef chat(message: str):\n    return message"},
        {"app.py": "def chat(message):\n    return message\napp.add_api_route('/', chat)"},
        {"views.py": "import django\ndef chat(request):\n    return 'hi'"},
        {"bot.py": "def chat(body: ChatRequest):\n    return body.message"},
        {"bot.py": "@click.command()\ndef ask(question):\n    return question"},
        {"tidy.py": "import sys\nprint(sys.stdin.read().strip())"},
        {"bot.py": OPENAI + "while True:\n    print(client.ask(input()))"},
        {"tidy.js": "process.stdin.pipe(process.stdout)"},
        {"bot.py": "from langchain_openai import ChatOpenAI\nmodel = ChatOpenAI()"},
        {"bot.py": "import re\nagent = re.compile('a')"},
        {"bot.py": "from spies import Agent\nagent = Agent()"},
        {"agents/__init__.py": "class Agent: ...", "bot.py": SDK + "agent = Agent()"},
        {"bot.py": "a = b()\nb = a()\nimport agents"},
        {"tests/test_bot.py": SDK + "agent = Agent()", "vendor/bot.py": SDK + "agent = Agent()"},
        {"env/pyvenv.cfg": "", "env/bin/bot.py": SDK + "agent = Agent()"},
    ],
)
def test_nothing_is_drafted_rather_than_a_helper_or_a_route(learn, files):
    assert learn(files).entrypoints == []


@pytest.mark.parametrize(
    ("name", "code", "advice"),
    [
        ("bot.py", SDK + "def make():\n    return Agent()", "add `agent = make(...)`"),
        ("bot.py", SDK + "if __name__ == '__main__':\n    agent = Agent()", "top level"),
        ("bot.py", GRAPH + "flow = StateGraph(State)", "add `graph = flow.compile()`"),
        ("bot.py", "from pydantic_ai import Agent\nagent = Agent()", "Agent(MODEL"),
        ("bot.py", SDK + "agent = Agent()\nwhile True:\n    run(agent, input('> '))", "__main__"),
        ("my-bot.py", SDK + "agent = Agent()", "letters, digits"),
    ],
)
def test_an_agent_that_would_not_run_is_left_out_with_advice(learn, name, code, advice):
    learnt = learn({name: code})
    (reason,) = learnt.left_out.values()
    assert learnt.entrypoints == [] and advice in reason.advice


def test_the_start_of_a_circle_of_handoffs_is_drafted_with_every_tool(learn):
    learnt = learn(
        {
            "desk/guards.py": SDK
            + "topic = Agent(name='t')\n"
            + "@input_guardrail\nasync def on_topic(context, agent, input):\n"
            + "    return await Runner.run(topic, input)",
            "desk/actions.py": SDK
            + "@function_tool(name_override='refund')\ndef pay_back(order): ...\n"
            + "@function_tool\ndef track(order): ...\n"
            + "@function_tool\ndef unused(order): ...",
            "desk/agents.py": SDK
            + "from . import actions\nfrom .guards import *\n"
            + "front = Agent(name='f', input_guardrails=[on_topic])\n"
            + "billing = Agent(name='b', tools=[actions.pay_back], handoffs=[front])\n"
            + "parcels = Agent(name='p', tools=[actions.track])\n"
            + "front.handoffs = [handoff(agent=billing), parcels]\n"
            + "parcels.handoffs.append(front)",
        }
    )
    assert learnt.entrypoints == ["desk.agents:front"]
    assert learnt.tools == {"refund": "desk.actions:pay_back", "track": "desk.actions:track"}
    assert learnt.left_out.keys() == {"billing", "parcels", "topic"}
    assert learn({}).entrypoints == []


def test_a_part_is_not_drafted_in_place_of_an_agent_that_cannot_be_imported(learn):
    code = SDK + "billing = Agent()\ndef main():\n    Runner.run(Agent(handoffs=[billing]), 'Hi')"
    learnt = learn({"bot.py": code})
    assert learnt.entrypoints == [] and [*learnt.left_out] == ["main", "billing"]


def test_a_judge_beside_the_agent_is_not_drafted(learn):
    learnt = learn({"bot.py": SDK + "writer = Agent()\njudge = Agent()"})
    assert learnt.entrypoints == ["bot:writer"]


@pytest.mark.parametrize(
    ("result", "entrypoint"), [("result.final_output", "bot:answer"), ("result", "bot:agent")]
)
def test_a_function_around_an_object_is_drafted_if_it_returns_text(learn, result, entrypoint):
    body = f"    result = Runner.run_sync(agent, question)\n    return {result}"
    code = f"{SDK}agent = Agent()\ndef answer(question):\n{body}"
    assert learn({"bot.py": code}).entrypoints == [entrypoint]


def test_the_function_around_a_chain_is_drafted(learn):
    code = CLIENTS + "chain = prompt | ChatOpenAI()\ndef ask(q):\n    return chain.invoke({'a': q})"
    assert learn({"bot.py": code}).entrypoints == ["bot:ask"]


@pytest.mark.parametrize(
    ("name", "code", "program"),
    [
        ("go.py", SDK + "agent = Agent()\nprint(run(agent, sys.stdin.read()))", "python"),
        ("go.py", OPENAI + "def main():\n    print(client.ask(input()))\nmain()", "python"),
        ("bot.sh", '#!/usr/bin/env bash\necho "$(cat)"', "bash"),
    ],
)
def test_a_script_that_reads_its_input_is_a_command(learn, name, code, program):
    assert learn({name: code}).entrypoints == [[program, name]]


COMPLETE = "client.chat.completions.create(messages=question)"


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (f"return {{'answer': {COMPLETE}.choices[0].message.content}}", "no `output`"),
        (f"reply = dict(answer={COMPLETE}); return reply", "no `output`"),
        ("return await client.responses.create(input=question, stream=True)", "in parts"),
        (f"print({COMPLETE}.choices[0].message.content)", "prints its answer"),
        (f"yield {COMPLETE}", "in parts"),
    ],
)
def test_a_function_whose_answer_cannot_be_read_is_left_out(learn, body, why):
    code = f"{OPENAI}async def ask(question):\n    {body}\n"
    learnt = learn({"bot.py": code})
    assert learnt.entrypoints == [] and why in learnt.left_out["ask"].reason
    mended = learn({"bot.py": code + "def answer(question):\n    return str(ask(question))"})
    assert mended.entrypoints == ["bot:answer"] and not mended.left_out


@pytest.mark.parametrize(
    ("body", "has_note"),
    [
        (f"return {{'output': {COMPLETE}}}", False),
        (f"reply = {COMPLETE}; return reply", False),
        (f"return {COMPLETE}.choices[0].message", False),
        (f"return {COMPLETE}.choices[0].message.content or ''", False),
        (f"reply = {{'id': 1}}; reply['output'] = {COMPLETE}; return reply", True),
        (f"return tidy({COMPLETE})", True),
    ],
)
def test_a_result_that_the_code_does_not_show_gets_a_note(learn, body, has_note):
    (agent,) = learn({"bot.py": f"{OPENAI}def ask(question):\n    {body}"}).choice.agents
    assert any("returns text" in note for note in agent.notes) == has_note


@pytest.mark.parametrize(
    ("inner", "entrypoints"), [("ask(question)", ["bot:ask"]), ("chat(messages)", [])]
)
def test_a_function_that_prints_gives_way_to_an_agent_but_not_a_helper(learn, inner, entrypoints):
    code = f"{OPENAI}def {inner}:\n    return client.ask().text\n"
    code += f"def run_agent(query):\n    print({inner})"
    assert learn({"bot.py": code}).entrypoints == entrypoints


def test_a_script_around_a_function_that_prints_is_still_a_command(learn):
    code = f"{OPENAI}def ask(question):\n    print({COMPLETE})\n"
    learnt = learn({"bot.py": code + "if __name__ == '__main__':\n    ask(sys.stdin.read())"})
    assert learnt.entrypoints == [["python", "bot.py"]] and not learnt.left_out


DESK = f"""{OPENAI}
class Desk:
    def ask(self, prompt):
        return client.ask(prompt).text
    def chat(self, message):
        self.history.append(message)
        return self.ask(message).strip()
"""


def test_the_method_of_an_object_is_drafted_with_a_note_on_what_it_keeps(learn):
    learnt = learn({"desk.py": DESK, "bot.py": "from desk import Desk\nagent = Desk()"})
    assert learnt.entrypoints == ["bot:agent.chat"]
    assert learnt.only.secrets == ["OPENAI_API_KEY"]
    assert "keeps `history`" in learnt.choice.agents[0].notes[0]
    assert learn({}).entrypoints == []


@pytest.mark.parametrize(
    "code",
    [
        DESK + "search = Desk()",
        DESK.replace("Desk", "ChatClient") + "chat = ChatClient()",
        DESK.replace("client.ask", "table.get") + "agent = Desk()",
    ],
)
def test_the_method_of_a_helper_is_not_drafted(learn, code):
    assert learn({"bot.py": code}).entrypoints == []


def test_the_advice_for_an_async_graph_factory_gives_a_graph(learn):
    code = CLIENTS + "import asyncio\nasync def make(config):\n    return create_agent('gpt-4o')\n"
    learnt = learn({"langgraph.json": {"graphs": {"shop": "./bot.py:make"}}, "bot.py": code})
    line = learnt.left_out["make"].advice.split("`")[1]
    assert line == 'agent = asyncio.run(make({"configurable": {}}))'
    mended = learn({"bot.py": code + line})
    assert mended.entrypoints == ["bot:agent"] and not mended.left_out


def test_a_graph_factory_that_cannot_be_followed_is_named(learn):
    code = "@asynccontextmanager\nasync def make(config):\n    yield elsewhere.make()"
    learnt = learn({"langgraph.json": {"graphs": {"shop": "./bot.py:make"}}, "bot.py": code})
    assert learnt.entrypoints == [] and "holds no graph" in learnt.left_out["make"].reason
