"""What `learn` puts into a draft: tools, keys, settings and notes."""

import os

import pytest

from .agent_snippets import ADK, CLIENTS, GRAPH, SDK


def test_a_factory_passes_on_the_tools_and_agents_that_it_is_given(learn):
    code = """
        from agents import Agent, function_tool
        def refund(order): ...
        def track(order): ...
        def make(name, tools, handoffs=()):
            return Agent(name=name, tools=tools, handoffs=handoffs)
        billing = make("billing", [function_tool(refund)])
        front = make("front", [function_tool(track)], handoffs=[billing])
    """
    learnt = learn({"bot.py": code})
    assert (learnt.entrypoints, learnt.tools.keys()) == (["bot:front"], {"refund", "track"})


def test_langgraph_json_names_the_graphs_and_their_variables(learn):
    graphs = {
        "research": "./src/lab/graph.py:graph",
        "notes": {"path": "lab.notes:graph"},
        "gone": "./src/gone.py:graph",
    }
    learnt = learn(
        {
            "langgraph.json": {"graphs": graphs, "env": ".env"},
            "src/lab/__init__.py": "from lab.graph import graph",
            "src/lab/notes.py": "import elsewhere\ngraph = elsewhere.make()",
            "src/lab/tools.py": "def search(query): ...\ndef tidy(text): ...\nTOOLS = [search]",
            "src/lab/graph.py": """
                from langgraph.graph import StateGraph
                from langgraph.prebuilt import ToolNode
                from lab import notes
                from lab.tools import TOOLS
                def chat(messages, model="anthropic/claude-x"):
                    return load(model).invoke(messages)
                builder = StateGraph(State)
                builder.add_node(chat)
                builder.add_node("tools", ToolNode(TOOLS))
                builder.add_node("notes", notes.graph)
                graph = builder.compile()
            """,
        }
    )
    research, notes = learnt.manifests
    assert (research.id, research.entrypoint) == ("research", "lab.graph:graph")
    assert (notes.id, notes.entrypoint) == ("notes", "lab.notes:graph")
    assert [tool.name for tool in research.tools] == ["search"]
    assert research.secrets == ["ANTHROPIC_API_KEY"]
    assert [file.name for file in learnt.plan.env_files] == [".env"]
    assert "gone" in learnt.left_out


def test_adk_has_its_root_agent_drafted_with_the_env_file_beside_it(learn, project):
    learnt = learn(
        {
            "shop/__init__.py": "from . import agent",
            "shop/.env": "GEMINI_API_KEY=hunter2",
            "shop/agent.py": """
                from google.adk import Agent
                from google.adk.tools import AgentTool, FunctionTool
                def price(item): ...
                def stock(item): ...
                expert = Agent(name="plant_expert", tools=[FunctionTool(func=stock)])
                till = Agent(name="till", tools=[price])
                root_agent = Agent(name="shop", sub_agents=[till], tools=[AgentTool(agent=expert)])
            """,
        }
    )
    assert (learnt.only.id, learnt.only.entrypoint) == ("shop", "shop.agent:root_agent")
    assert learnt.tools.keys() == {"price", "stock", "plant_expert"}
    assert learnt.plan.env_files == (project.root / "shop/.env",)
    assert "hunter2" not in project.read("agents/shop.yaml")
    if "GOOGLE_API_KEY" not in os.environ:
        assert learnt.only.secrets == ["GEMINI_API_KEY"]


@pytest.mark.parametrize(
    ("code", "secrets"),
    [
        (SDK + "a = Agent()", ["OPENAI_API_KEY"]),
        (SDK + "a = Agent(model='litellm/anthropic/claude-x')", ["ANTHROPIC_API_KEY"]),
        ("from pydantic_ai import Agent\nM = 'groq:llama'\na = Agent(M)", ["GROQ_API_KEY"]),
        (CLIENTS + "a = create_agent('claude-x')", ["ANTHROPIC_API_KEY"]),
        (CLIENTS + "a = create_agent(AzureChatOpenAI(model='gpt-4o'))", ["AZURE_OPENAI_API_KEY"]),
        (
            CLIENTS + "a = create_agent(ChatOpenAI(model='xai/g', api_key=os.environ['MY_TOKEN']))",
            ["MY_TOKEN"],
        ),
        (CLIENTS + "a = create_agent(ChatOpenAI() if cheap else ChatAnthropic())", []),
        (CLIENTS + "a = create_agent(ChatOpenAI(api_key=s.openai_api_key))", ["OPENAI_API_KEY"]),
        (
            "import pydantic_ai as p\na = p.Agent(p.OpenAIChatModel('m', provider='deepseek'))",
            ["DEEPSEEK_API_KEY"],
        ),
        (ADK + "os.environ['GOOGLE_GENAI_USE_VERTEXAI'] = 'True'\na = Agent()", []),
        (SDK + "key = os.environ['GITHUB_APP_TOKEN']\na = Agent()", ["OPENAI_API_KEY"]),
    ],
)
def test_the_keys_that_a_model_needs_are_declared_and_no_others(learn, code, secrets):
    assert learn({"bot.py": code}).only.secrets == secrets


def test_tools_are_listed_under_the_names_that_the_model_sees(learn):
    code = '''
        from pydantic_ai import Agent, Tool
        def a(): ...
        def b(): ...
        def c(): ...
        SHARED = [a]
        SHARED.append(Tool(b))
        agent = Agent("test", deps_type=Shop, tools=[*SHARED, Tool(c, name="third")])
        @agent.tool(name="fourth")
        def d(context):
            """Takes the key sk-0123456789abcdefghijklmn."""
        @agent.instructions
        def e(context): ...
    '''
    learnt = learn({"bot.py": code})
    assert learnt.tools == {"a": "bot:a", "b": "bot:b", "third": None, "fourth": "bot:d"}
    assert "`Shop`" in learnt.choice.agents[0].notes[0]


def test_a_context_whose_fields_all_have_values_needs_no_note(learn):
    code = SDK + "@dataclass\nclass Shop:\n    name: str = 'a'\nagent = Agent[Shop]()"
    assert learn({"bot.py": code}).choice.agents[0].notes == []


@pytest.mark.parametrize(
    ("fields", "schemas", "keys", "note"),
    [
        ("user_query category final_answer", "State", ("user_query", "final_answer"), ""),
        ("ticket category draft_reply", "State", (None, "draft_reply"), "input_key"),
        ("user_input search_query answer", "State", ("user_input", None), ""),
        ("ticket category", "State", ("ticket", None), ""),
        ("topic category notes", "State", ("topic", None), "output_key"),
        ("question category answer", "State", (None, None), ""),
        ("messages category notes", "State", (None, None), ""),
        ("messages user_query", "State", (None, None), "`user_query`"),
        ("user_query category", "Derived", ("user_query", "final_report"), ""),
        ("a b c", "State, input_schema=One, output_schema=One", (None, None), ""),
        ("a b c", "elsewhere.State", (None, None), ""),
    ],
)
def test_the_keys_of_a_state_are_drafted_if_plain_and_else_noted(
    learn, fields, schemas, keys, note
):
    states = "class State(TypedDict):\n" + "".join(f"    {key}: str\n" for key in fields.split())
    states += "class Derived(State):\n    final_report: str\nclass One(TypedDict):\n    a: str"
    code = GRAPH + "from states import *\n"
    code += "def sort(state):\n    return {'category': 1, 'search_query': 2}\n"
    code += f"app = StateGraph({schemas}).add_node(sort).compile()"
    learnt = learn({"states.py": states, "bot.py": code})
    settings = learnt.only.framework
    assert ((settings.input_key, settings.output_key) if settings else (None, None)) == keys
    assert [note in each for each in learnt.choice.agents[0].notes] == ([True] if note else [])
