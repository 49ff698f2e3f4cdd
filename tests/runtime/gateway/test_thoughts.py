"""The thoughts that an agent's own client receives are stored, in every protocol."""

from support import completion

from .replies import anthropic, chat_delta, events, gemini, response

AGENT = """
    import json, os, urllib.request

    def answer(call):
        url = os.environ[call["variable"]] + call["path"]
        body = {"model": "m", "messages": [], "contents": [], "input": [], "n": call["n"]}
        headers = {"content-type": "application/json"}
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        urllib.request.urlopen(request).read()
        return "Tea"
"""
CHAT = {"variable": "OPENAI_BASE_URL", "path": "/chat/completions"}
RESPONSES = {"variable": "OPENAI_BASE_URL", "path": "/responses"}
MESSAGES = {"variable": "ANTHROPIC_BASE_URL", "path": "/v1/messages"}
GEMINI = {"variable": "GOOGLE_GEMINI_BASE_URL", "path": "/v1beta/models/m:streamGenerateContent"}
PIECES = ["Coffee for canary", "-123456?"]
THOUGHT = "".join(PIECES)
CHAT_STREAM = events(*(chat_delta(reasoning=piece) for piece in PIECES), chat_delta("stop"))
MESSAGES_STREAM = events(
    {"type": "message_start", "message": anthropic([])},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking"}},
    *({"type": "content_block_delta", "index": 0, "delta": {"thinking": each}} for each in PIECES),
    {"type": "message_stop"},
)
SUMMARY = {"type": "reasoning", "summary": [{"type": "summary_text", "text": THOUGHT}]}
EXCHANGES = [
    (CHAT, completion("Tea", reasoning_content=THOUGHT)),
    (CHAT, completion(f"<think>{THOUGHT}</think>Tea")),
    (CHAT, CHAT_STREAM),
    (RESPONSES, response(SUMMARY)),
    (MESSAGES, anthropic([{"type": "thinking", "thinking": THOUGHT, "signature": "s"}])),
    (MESSAGES, MESSAGES_STREAM),
    (GEMINI, events(*(gemini({"text": piece, "thought": True}) for piece in PIECES))),
]


def test_they_are_stored_without_secrets_and_are_not_the_answer(project, server):
    def reply(body):
        content = EXCHANGES[body["n"]][1]
        return "".join(content) if isinstance(content, list) else content

    server.reply = reply
    checks = [{"forbidden_terms": ["coffee"]}]
    cases = [{"input": call | {"n": n}, "checks": checks} for n, (call, _) in enumerate(EXCHANGES)]
    project.define(cases, AGENT)
    env = {call["variable"]: server.url for call, _ in EXCHANGES} | {"SHOP_KEY": "canary-123456"}
    stored = [(trial["status"], trial["answer"]["reasoning"]) for trial in project.trials(env=env)]
    assert stored == [("passed", "Coffee for [SHOP_KEY]?")] * len(EXCHANGES)
    assert b"canary" not in project.everything_stored()
