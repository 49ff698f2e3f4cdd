"""An agent that returns its input, so that a case decides the reply, and inputs for it."""

ECHO = "def answer(input): return input"
CASES = [
    {"id": "a", "input": "Refund yes", "expected": "yes", "tags": ["money"]},
    {"id": "b", "input": "refund no", "expected": "yes", "tags": ["money", "slow"]},
    {"id": "c", "input": "ship yes", "expected": "yes", "tags": ["slow"]},
]
HITS = [
    {"path": "a.md", "snippet": "Frames: a six-year warranty.", "selected": True},
    {"path": "b.md", "snippet": "Returns take 4.5 days."},
    {"path": "c.md", "snippet": "Lifetime cover.", "selected": False},
]
REPLY = {
    "output": "The warranty on frames is six years.",
    "tool_calls": [{"name": "search", "arguments": {"q": n}} for n in (1, 2)] + ["reply"],
    "used": {"skills": ["cite"], "prompts": ["system"]},
    "evidence": [{"kind": "retrieval", "hits": HITS}],
    "structured_output": {"steps": [{"component": "load"}, "plot"], "attempts": 2},
}
