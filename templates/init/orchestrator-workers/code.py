"""A supervisor and three workers, on LangGraph, that turn a question into a short brief.

They know only a model client and an event hook, so no tool that wraps those can shape them.
"""

import re
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

WORKERS = ("researcher", "analyst", "writer")
INSTRUCTIONS = {
    "supervisor": "You lead a researcher, who finds facts, an analyst, who picks the key points, "
    "and a writer, who words them. Reply with the name of the one to work next.",
    "analyst": "Reduce the facts to at most four key points, each on a line that starts with `-`.",
    "writer": "Word the key points as findings, each on a line that starts with `-`.",
}
KNOWLEDGE = {
    "token": [
        "Providers bill by the token, and charge more for output than for input.",
        "An agent sends its whole history with each call, so long loops cost more with each step.",
        "A cap for each run stops a loop before anyone has to notice it.",
    ],
    "cach": [
        "A prompt cache matches on the prefix, so stable text belongs first.",
        "One changed character early in a prompt makes the rest miss the cache.",
    ],
    "replay": [
        "A recording lets a run be repeated with no key and no network.",
        "A replay shows what the code does, and not what today's model would say.",
    ],
}


class State(TypedDict):
    question: str
    done: list[str]
    facts: list[str]
    points: list[str]
    findings: list[str]


def search_knowledge(query):
    return [fact for topic, facts in KNOWLEDGE.items() if topic in query.lower() for fact in facts]


def as_bullets(items):
    return "\n".join(f"- {item}" for item in items)


def from_bullets(text):
    """A model may number its lines, or mark none of them."""
    marked = re.findall(r"(?m)^\s*(?:[-*•]|\d+[.)])\s+(.*\S)", text)
    return marked or [line.strip() for line in text.splitlines() if line.strip()]


def build(model, hook):
    def ask(node, text):
        system = {"role": "system", "content": INSTRUCTIONS[node]}
        return model.complete([system, {"role": "user", "content": text}]).content or ""

    def supervisor(state: State) -> Command:
        hook({"kind": "delegate", "name": "supervisor"})
        waiting = [name for name in WORKERS if name not in state["done"]]
        if not waiting:
            return Command(goto=END)
        said = ask("supervisor", f"{state['question']}\nYet to work: {', '.join(waiting)}.")
        worker = next((name for name in waiting if name in said.lower()), waiting[0])
        hook({"kind": "delegate", "name": worker})
        return Command(goto=worker, update={"done": [*state["done"], worker]})

    def researcher(state: State):
        arguments = {"query": state["question"]}
        facts = search_knowledge(**arguments)
        hook({"kind": "tool", "name": "search_knowledge", "arguments": arguments, "result": facts})
        return {"facts": facts}

    def analyst(state: State):
        if not state["facts"]:
            return {}
        return {"points": from_bullets(ask("analyst", f"Facts:\n{as_bullets(state['facts'])}"))}

    def writer(state: State):
        if not state["points"]:
            return {"findings": ["Nothing is known about this."]}
        text = f"Key points:\n{as_bullets(state['points'])}"
        return {"findings": from_bullets(ask("writer", text))}

    graph = StateGraph(State)
    graph.add_node(supervisor, destinations=(*WORKERS, END))
    graph.add_edge(START, "supervisor")
    for worker in (researcher, analyst, writer):
        graph.add_node(worker)
        graph.add_edge(worker.__name__, "supervisor")
    system = graph.compile()

    def answer(question):
        start = State(question=question, done=[], facts=[], points=[], findings=[])
        end = system.invoke(start, {"recursion_limit": 2 * len(WORKERS) + 2})
        return f"Brief: {question}\n\n{as_bullets(end['findings'])}"

    return answer
