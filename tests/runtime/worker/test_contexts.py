"""A framework's context goes on from turn to turn, also if it holds a connection."""

import pytest

LANGGRAPH_AGENT = """
    import sqlite3
    from dataclasses import dataclass, field
    from langgraph.graph import START, MessagesState, StateGraph

    @dataclass(frozen=True)
    class Shop:
        cart: list = field(default_factory=list)
        services: dict = field(default_factory=lambda: {"db": connect(), "turns": 0})

    def connect():
        return sqlite3.connect(":memory:", check_same_thread=False)

    def add(state, runtime):
        shop = runtime.context
        shop.cart.append(state["messages"][-1].content)
        shop.services["turns"] += shop.services["db"].execute("select 1").fetchone()[0]
        return {"messages": [("ai", f"{shop.services['turns']} in all: {' and '.join(shop.cart)}")]}

    builder = StateGraph(MessagesState, context_schema=Shop).add_node(add)
    answer = builder.add_edge(START, "add").compile()
"""


def test_a_context_with_a_connection_keeps_its_other_fields(project):
    pytest.importorskip("langgraph")
    turns = [
        {"role": "user", "content": "tea"},
        {"role": "assistant", "expected": "tea"},
        {"role": "user", "content": "milk"},
        {"role": "assistant", "expected": "tea and milk"},
    ]
    dialogue = {"goal": "milk", "paths": [{"path_id": "shop", "turns": turns}]}
    project.define([{"id": "cart", "dialogue": dialogue}], LANGGRAPH_AGENT)
    (trial,) = project.trials()
    assert (trial["status"], trial["answer"]["output"]) == ("passed", "2 in all: tea and milk")
