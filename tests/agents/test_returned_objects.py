"""A function may return what its SDK or its framework gave it."""

AGENT = """
    import agents
    import anthropic
    import openai
    from google import genai
    from langchain_openai import ChatOpenAI

    QUESTION = "Where is my order?"
    MESSAGES = [{"role": "user", "content": QUESTION}]
    gemini = genai.Client()
    CALLS = {
        "chat": lambda: openai.OpenAI().chat.completions.create(model="m", messages=MESSAGES),
        "responses": lambda: openai.OpenAI().responses.create(model="m", input=QUESTION),
        "anthropic": lambda: anthropic.Anthropic().messages.create(
            model="m", max_tokens=99, messages=MESSAGES
        ),
        "gemini": lambda: gemini.models.generate_content(model="m", contents=QUESTION),
        "langchain": lambda: ChatOpenAI(model="m").invoke(QUESTION),
        "agents": lambda: agents.Runner.run_sync(agents.Agent(name="Desk", model="m"), QUESTION),
    }

    def answer(text):
        name, place = text.split()
        value = CALLS[name]()
        return value if place == "whole" else {"output": value}
"""
NAMES = ["chat", "responses", "anthropic", "gemini", "langchain", "agents"]


def test_a_response_gives_its_text_as_the_whole_reply_or_as_its_output(shop):
    inputs = [f"{name} {place}" for name in NAMES for place in ("whole", "output")]
    cases = [{"id": text.replace(" ", "-"), "input": text, "expected": "order"} for text in inputs]
    shop.define(cases, AGENT, agent={"concurrency": 1})
    said = [trial.get("fault") or trial["answer"]["output"] for trial in shop.trials()]
    assert said == ["Which order?"] * len(inputs)
