"""The kit reaches other providers than Google through LiteLLM, which runs a task of its own."""

import shop
from google.adk.agents import Agent
from google.adk.models.lite_llm import LiteLlm

agent = Agent(name="desk", model=LiteLlm("openai/gpt-4o-mini"), tools=[shop.lookup_order])
