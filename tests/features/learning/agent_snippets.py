"""Lines that the sample repositories of these tests begin with."""

SDK = "from agents import Agent, Runner, function_tool, handoff, input_guardrail\n"
ADK = "from google.adk.agents import Agent, SequentialAgent\n"
GRAPH = "from langgraph.graph import StateGraph\n"
OPENAI = "from openai import OpenAI\nclient = OpenAI()\n"
NODE_AGENT = "import OpenAI from 'openai';\nexport const ask = (text) => new OpenAI().chat(text);\n"
NODE_CLI = "import { ask } from './agent.js';\nask(require('fs').readFileSync(0, 'utf8'));\n"
CLIENTS = """
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import AzureChatOpenAI, ChatOpenAI
"""
# The command that runs the TypeScript samples.
TSX = ["node", "--import", "tsx", "src/cli.ts"]
