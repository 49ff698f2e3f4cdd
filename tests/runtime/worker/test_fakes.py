"""`tool_replies` and `tool_faults` reach the tools of any Python agent, or stop the run."""

import asyncio
import inspect

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.runtime.worker.child.intercepting import intercepted

LEDGER = """
def note(line):
    with open("ledger.txt", "a") as ledger:
        print(line, file=ledger)
    return f"real {line}"
"""
HELD_IN_MANY_WAYS = """
import functools, inspect
from ledger import note

def logged(function):
    @functools.wraps(function)
    def wrapper(*given, **named):
        return function(*given, **named)
    return wrapper

def listed(order): return note(order)
@logged
def decorated(order): return note(order)
@logged
async def awaited(order): return note(order)
@functools.cache
def cached(order): return note(order)
def streamed(order): yield note(order)
def call_api(action, order): return note(order)

class Shop:
    def method(self, order): return note(order)

def make():
    prefix = ""
    def enclosed(order): return note(prefix + order)
    return enclosed

TABLE = {
    "renamed": lambda order: note(order),
    "fixed": functools.partial(call_api, "refund"),
    "other": functools.partial(call_api, "look"),
}
CAPTURED = [listed, decorated, awaited, cached, streamed, Shop().method, make()]

async def answer(input):
    tool = TABLE.get(input["tool"]) or next(t for t in CAPTURED if t.__name__ == input["tool"])
    result = tool(input["order"])
    if inspect.iscoroutine(result):
        result = await result
    return "".join(result)
"""
TOOLS = ["listed", "decorated", "awaited", "cached", "streamed", "method", "enclosed"]
TOOLS += ["renamed", "fixed"]
REFUNDING = """
from ledger import note

def refund(order):
    return note(order)

def answer(order):
    try:
        return refund(order)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
"""
FAKED = {"input": "A", "expected": "fake", "tool_replies": [{"tool": "refund", "reply": "fake"}]}


@pytest.fixture
def shop(project):
    project.write("ledger.py", LEDGER)
    return project


def outputs(project):
    return {trial["case"]: trial["answer"]["output"] for trial in project.trials()}


def test_a_function_is_faked_wherever_it_is_held_and_only_in_its_own_trial(shop):
    def case(id, tool, order, faked=None):
        replies = [{"tool": faked, "when": {"order": order}, "reply": "fake"}] if faked else []
        given = {"tool": tool, "order": order}
        return {"id": id, "input": given, "expected": "real", "tool_replies": replies}

    cases = [case("shared", "other", "shared", faked="fixed")]
    for tool in TOOLS:
        cases += [case(f"{tool}-faked", tool, tool, faked=tool), case(f"{tool}-real", tool, tool)]
    shop.define(cases, HELD_IN_MANY_WAYS, agent={"concurrency": 1})
    assert outputs(shop) == {
        "shared": "real shared",
        **{f"{tool}-faked": "fake" for tool in TOOLS},
        **{f"{tool}-real": f"real {tool}" for tool in TOOLS},
    }
    assert sorted(shop.lines("ledger.txt")) == sorted(["shared", *TOOLS])


def test_a_call_that_no_reply_fits_fails_and_faults_come_before_replies(shop):
    tool = {"tool": "refund"}
    reply = [tool | {"when": {"order": "a"}, "reply": "fake"}]
    fakes = {
        "A": {"tool_replies": reply},
        "B": {"tool_replies": reply},
        "C": {"tool_replies": [tool | {"error": "too late"}]},
        "D": {"tool_replies": reply, "tool_faults": [tool | {"error": "503"}]},
        "E": {"tool_replies": [tool | {"reply": "fake"}], "tool_faults": [tool | {"append": "!"}]},
    }
    shop.define(
        [{"id": k, "input": k, "expected": "fake", **v} for k, v in fakes.items()], REFUNDING
    )
    assert outputs(shop) == {
        "A": "fake",
        "B": "RuntimeError: nothing is known for these arguments",
        "C": "RuntimeError: too late",
        "D": "ConnectionError: 503",
        "E": "fake\n\n!",
    }
    assert shop.lines("ledger.txt") == []


@pytest.mark.parametrize(
    "later",
    [
        "threading.Thread(target=lambda: (go.wait(), refund(order))).start()",
        "tasks.append(asyncio.create_task(wait_and_refund(order)))",
    ],
)
def test_work_that_a_trial_leaves_behind_cannot_run_a_faked_tool_later(shop, later):
    code = f"""
        import asyncio, threading
        from ledger import note

        go, tasks = threading.Event(), []

        def refund(order):
            return note(order)

        async def wait_and_refund(order):
            while not go.is_set():
                await asyncio.sleep(0.001)
            refund(order)

        async def answer(order):
            if order == "A":
                {later}
                return "fake"
            go.set()
            await asyncio.sleep(0.2)
            return refund(order)
        """
    real = {"id": "b", "input": "B", "expected": "real"}
    shop.define([FAKED | {"id": "a"}, real], code, agent={"concurrency": 1})
    assert outputs(shop) == {"a": "fake", "b": "real B"}
    assert shop.lines("ledger.txt") == ["B"]


def test_a_tool_that_is_not_found_stops_the_run_until_the_manifest_names_it(shop):
    shop.write("tools.py", REFUNDING)
    lazy = "def answer(order):\n    from tools import refund\n    return refund(order)"
    shop.define([{"input": "first", "expected": "real"}, FAKED], lazy)
    for command in (["run", "bot", "suite"], ["baseline", "update"]):
        assert "`tool_replies` for `refund`" in shop(*command, code=1).text

    tools = [{"name": "refund", "entrypoint": "tools:refund"}]
    shop.define([FAKED], agent={"tools": tools})
    assert [*outputs(shop).values()] == ["fake"]
    assert shop.lines("ledger.txt") == []


def test_a_tool_that_a_factory_makes_again_is_faked_only_while_its_case_runs(shop):
    code = """
        import functools
        from ledger import note

        def make_tools(customer):
            def refund(order):
                "Pay it back."
                return note(f"{customer} {order}")
            return {"refund": refund, **{name: generic(name) for name in ("cancel", "look")}}

        def generic(name):
            return lambda order: note(f"{name} {order}")

        SCHEMAS = make_tools("nobody")
        kept = functools.cache(make_tools)

        def answer(order):
            fresh = make_tools("Ada")
            assert fresh["refund"].__doc__ == "Pay it back."
            # The last is made during the faked trial, and used again after it.
            tools = [*fresh.values(), kept("Bo")["refund"], kept(max(order, "B"))["refund"]]
            return ", ".join(tool(order) for tool in tools)
        """
    faked = {"tool_replies": [{"tool": tool, "reply": "fake"} for tool in ("refund", "cancel")]}
    cases = [
        {"id": "before", "input": "X", "expected": "real"},
        {"id": "faked", "input": "A", "expected": "fake", **faked},
        {"id": "later", "input": "B", "expected": "real"},
    ]
    shop.define(cases, code, agent={"concurrency": 1})
    assert outputs(shop) == {
        "before": "real Ada X, real cancel X, real look X, real Bo X, real X X",
        "faked": "fake, fake, real look A, fake, fake",
        "later": "real Ada B, real cancel B, real look B, real Bo B, real B B",
    }


@pytest.mark.parametrize("entry", ["pay_back", "{'call': pay_back, 'about': 'Refund.'}"])
def test_a_tool_in_an_objects_registry_is_found_beside_a_namesake(shop, entry):
    code = f"""
        from ledger import note

        def pay_back(order):
            return note(order)

        class Audit:
            def refund(self, order): ...

        class Registry:
            def __init__(self):
                self.tools = {{"refund": {entry}}}

        registry = Registry()

        def answer(order):
            tool = registry.tools["refund"]
            return (tool if callable(tool) else tool["call"])(order)
        """
    shop.define([FAKED], code)
    assert ([*outputs(shop).values()], shop.lines("ledger.txt")) == (["fake"], [])


def test_a_function_that_only_another_process_imports_cannot_be_faked(shop):
    shop.write("server.py", REFUNDING + "\nif __name__ == '__main__':\n    refund('A')")
    code = """
        import subprocess, sys

        def answer(order):
            subprocess.run([sys.executable, "-m", "server"])
            return "fake"
        """
    shop.define([FAKED], code, agent={"tools": [{"name": "refund", "entrypoint": "server:refund"}]})
    assert "that the agent itself imports" in shop("run", "bot", "suite", code=1).text
    assert shop.lines("ledger.txt") == []


@pytest.mark.parametrize(
    "ending",
    [
        "return {'output': 'fake', 'tool_calls': [{'name': 'refund', 'result': result}]}",
        "context.hook({'kind': 'tool', 'name': 'refund', 'result': result}); raise KeyError",
    ],
)
def test_a_result_that_did_not_come_from_the_fake_stops_the_run(shop, ending):
    code = f"""
        from ledger import note

        def refund(order): ...

        def answer(order, context):
            result = "Error: no such argument" if order == "bad" else note(order)
            {ending}
        """
    cases = [FAKED | {"id": order, "input": order} for order in ("bad", "first", "second")]
    shop.define(cases, code, agent={"concurrency": 1})
    assert "without reaching the fake" in " ".join(shop("run", "bot", "suite", code=2).text.split())
    assert shop.lines("ledger.txt") == ["first"]


@pytest.mark.parametrize("fakes", [FAKED, {"tool_faults": [{"error": "503"}]}])
def test_a_command_agent_is_refused_before_it_is_started(shop, fakes):
    command = ["python", "-c", "import ledger; ledger.note('ran')"]
    case = {"input": "A", "expected": "a", **fakes}
    shop.define([case], agent={"adapter": "command", "command": command})
    assert "is a `command` agent" in shop("run", "bot", "suite", code=1).text
    assert shop.lines("ledger.txt") == []


def test_in_a_workload_a_fake_may_be_any_members(shop):
    shop.define([FAKED], REFUNDING)
    shop.write("plain.py", "def answer(text):\n    return text")
    members = """
        ---
        {kind: Agent, id: plain, adapter: python, entrypoint: "plain:answer"}
        ---
        {kind: Workload, id: team, chain: [plain, bot]}
        """
    shop.write("gatewright.yaml", shop.read("gatewright.yaml") + inspect.cleandoc(members))
    assert shop("run", "team", "suite", "--json").json["summary"]["passes"] == 1
    shop.edit("gatewright.yaml", "[plain, bot]", "[plain, plain]")
    assert "no code for that was found" in shop("run", "team", "suite", code=1).text
    assert shop.lines("ledger.txt") == []


@st.composite
def signatures(draw):
    """The source of a parameter list, and arguments that fit it."""
    only, either, keyword = (draw(st.integers(0, 2)) for _ in range(3))
    has_args, has_kwargs = draw(st.booleans()), draw(st.booleans())
    parameters = [f"p{n}" for n in range(only)] + ["/"] * bool(only)
    parameters += [f"e{n}={n}" for n in range(either)]
    parameters += ["*rest"] if has_args else ["*"] * bool(keyword)
    parameters += [f"k{n}='default'" for n in range(keyword)] + ["**more"] * has_kwargs
    given = range(only + draw(st.integers(0, either + 2 * has_args)))
    names = [f"k{n}" for n in range(keyword)] + ["extra"] * has_kwargs
    return ", ".join(parameters), given, {name: name for name in names if draw(st.booleans())}


@settings(max_examples=100, derandomize=True, deadline=None)
@given(signatures(), st.sampled_from(["def", "async def"]), st.sampled_from(["0", "(z, a)"]))
def test_an_intercepted_function_keeps_its_signature_and_can_still_run(signature, keyword, free):
    parameters, given, named = signature
    space = {}
    inner = f"{keyword} tool({parameters}): return {free}, dict(locals())"
    exec(f"def make(z, a):\n    {inner}\n    return tool", space)
    tool = space["make"]("Z", "A")

    def call():
        result = tool(*given, **named)
        return asyncio.run(result) if inspect.iscoroutinefunction(tool) else result

    expected, signature_before, seen = call(), inspect.signature(tool), []
    with intercepted(tool, lambda invocation: seen.append(1) or invocation.proceed()):
        assert (call(), inspect.signature(tool)) == (expected, signature_before)
    assert (call(), seen) == (expected, [1])
