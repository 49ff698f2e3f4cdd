"""The thoughts of a framework's model are stored, and are not its agent's answer."""

import pytest

from support import completion

AGENTS = {
    "agents_sdk": """
        from agents import Agent, OpenAIChatCompletionsModel
        from openai import AsyncOpenAI
        answer = Agent(name="Desk", model=OpenAIChatCompletionsModel("m", AsyncOpenAI()))
    """,
    "pydantic_ai": """
        from pydantic_ai import Agent
        answer = Agent("openai-chat:m")
    """,
    "langchain": """
        from langchain.agents import create_agent
        answer = create_agent("openai:m")
    """,
    "adk": """
        from google.adk.agents import Agent
        from google.adk.models.lite_llm import LiteLlm
        answer = Agent(name="desk", model=LiteLlm(model="openai/m"))
    """,
}


@pytest.mark.parametrize("framework", AGENTS)
def test_thoughts_are_not_the_answer(shop, server, framework):
    def reply(body):
        if "inline" in str(body["messages"]):
            said = completion("<think>Coffee?</think>\nTea")
        else:
            said = completion("Tea", reasoning_content="Coffee?")
        said["choices"][0]["index"] = 0
        said["usage"]["total_tokens"] = 20
        return said | {"id": "c", "object": "chat.completion", "created": 1}

    server.reply = reply
    # LangChain's client for OpenAI drops `reasoning_content`.
    inputs = ["inline"] if framework == "langchain" else ["inline", "beside"]
    cases = [{"input": text, "checks": [{"equals": "Tea"}]} for text in inputs]
    shop.define(cases, AGENTS[framework], agent={"concurrency": 1})
    trials = shop.trials(env={"OPENAI_BASE_URL": server.url})
    said = [(trial["status"], trial["answer"].get("reasoning")) for trial in trials]
    assert said == [("passed", "Coffee?")] * len(inputs)
