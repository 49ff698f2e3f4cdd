"""What `learn` knows of agent frameworks, model clients and web frameworks."""

import re
from typing import NamedTuple

from gatewright.spec.providers import PRESETS

OPENAI_KEY = "OPENAI_API_KEY"
GOOGLE_KEY = "GOOGLE_API_KEY"
GEMINI_KEY = "GEMINI_API_KEY"
AZURE_KEY = "AZURE_OPENAI_API_KEY"


class KnownFramework(NamedTuple):
    """A library whose agent objects are entry points."""

    title: str
    # The key that it reads when the code names no provider.
    default_key: str | None = None


AGENTS_SDK = KnownFramework("OpenAI Agents SDK", OPENAI_KEY)
PYDANTIC_AI = KnownFramework("pydantic-ai")
LANGCHAIN = KnownFramework("LangChain")
CHAIN = KnownFramework("LangChain's `prompt | model`")
LANGGRAPH = KnownFramework("LangGraph")
ADK = KnownFramework("Google ADK", GOOGLE_KEY)

# By the package and the name that is called, since most can be imported along several paths.
_MAKES_AGENT = {
    ("agents", "Agent"): AGENTS_SDK,
    ("pydantic_ai", "Agent"): PYDANTIC_AI,
    ("langchain", "create_agent"): LANGCHAIN,
    ("langchain", "AgentExecutor"): LANGCHAIN,
    ("langchain_classic", "AgentExecutor"): LANGCHAIN,
    ("langchain_core", "RunnableWithMessageHistory"): CHAIN,
    ("deepagents", "create_deep_agent"): LANGGRAPH,
    ("langgraph", "create_react_agent"): LANGGRAPH,
    ("google.adk", "Agent"): ADK,
    ("google.adk", "BaseAgent"): ADK,
    ("google.adk", "LlmAgent"): ADK,
    ("google.adk", "LoopAgent"): ADK,
    ("google.adk", "ParallelAgent"): ADK,
    ("google.adk", "SequentialAgent"): ADK,
    ("google.adk", "Workflow"): ADK,
}
# What these make becomes an agent through its `compile()`.
_MAKES_BUILDER = {
    ("langgraph", "StateGraph"),
    ("langgraph", "MessageGraph"),
    ("langgraph_supervisor", "create_supervisor"),
    ("langgraph_swarm", "create_swarm"),
}
_FRAMEWORK_PACKAGES = {package for package, _ in (*_MAKES_AGENT, *_MAKES_BUILDER)}
_MODEL_PACKAGES = {
    *("openai", "anthropic", "litellm", "google.genai", "google.generativeai", "vertexai"),
    *("groq", "mistralai", "cohere", "ollama", "together", "instructor", "dspy"),
    *("llama_index", "crewai", "autogen", "autogen_agentchat", "smolagents", "strands"),
    *("semantic_kernel", "haystack", "agno", "claude_agent_sdk"),
}
WEB_PACKAGES = {"fastapi", "flask", "starlette", "django", "aiohttp", "quart", "sanic", "litestar"}

_KEYS = {name: preset.api_key_env for name, preset in PRESETS.items()} | {
    "azure": AZURE_KEY,
    "azureopenai": AZURE_KEY,
    "azure_openai": AZURE_KEY,
    "gemini": GEMINI_KEY,
    "google": GOOGLE_KEY,
    "google-gla": GOOGLE_KEY,
    "google_genai": GOOGLE_KEY,
    "googlegenerativeai": GOOGLE_KEY,
    "mistralai": "MISTRAL_API_KEY",
    "openai-chat": OPENAI_KEY,
    "openai-responses": OPENAI_KEY,
}
# The words that the libraries put around a provider's name, as in `AsyncOpenAI` or `ChatGroq`.
_AROUND_PROVIDER = re.compile(r"^Async|Chat|Responses|(Embeddings|Model|Provider)$")
_CHAT_MODEL = re.compile(r"(Azure)?Chat(?!Prompt|Message|Generation|Result)\w+")
_PREFIXED_MODEL = re.compile(r"(?:litellm/)?([\w-]+)[:/](?!/)[\w.:/@-]+")
_BARE_MODELS = {
    re.compile(r"(gpt-|o[134](-|$))[\w.-]*"): OPENAI_KEY,
    re.compile(r"claude-[\w.-]+"): "ANTHROPIC_API_KEY",
    re.compile(r"gemini-[\w.-]+"): GOOGLE_KEY,
}


def package_of(dotted: str) -> str:
    """Return the library that a full name belongs to, such as `google.adk` or `openai`."""
    parts = dotted.split(".")
    return ".".join(parts[:2]) if parts[0] == "google" else parts[0]


def framework_of(dotted: str) -> KnownFramework | None:
    """Return the framework whose agent is made by calling this name."""
    return _MAKES_AGENT.get((package_of(dotted), dotted.rpartition(".")[2]))


def makes_builder(dotted: str) -> bool:
    return (package_of(dotted), dotted.rpartition(".")[2]) in _MAKES_BUILDER


def makes_chat_model(dotted: str) -> bool:
    """Tell whether calling this name gives one of LangChain's chat models."""
    name = dotted.rpartition(".")[2]
    is_model = name == "init_chat_model" or bool(_CHAT_MODEL.fullmatch(name))
    return is_model and dotted.startswith("langchain")


def is_framework(package: str) -> bool:
    return package in _FRAMEWORK_PACKAGES or package.startswith("langchain_")


def calls_models(package: str) -> bool:
    return package in _MODEL_PACKAGES or is_framework(package)


def key_of_provider(provider: str) -> str | None:
    return _KEYS.get(provider.lower())


def key_of_client(dotted: str) -> str | None:
    """Return the variable that a model client of this full name reads its key from."""
    package = package_of(dotted)
    name = dotted.rpartition(".")[2]
    if package == "google.genai" and name == "Client":
        return GOOGLE_KEY
    if not calls_models(package):
        return None
    if package == "google.adk" and name == "Gemini":
        return GOOGLE_KEY
    return key_of_provider(_AROUND_PROVIDER.sub("", name))


def key_of_prefixed_model(text: str) -> str | None:
    """Return the key for a model that is named with its provider, as `anthropic:claude-x` is."""
    match = _PREFIXED_MODEL.fullmatch(text)
    return key_of_provider(match[1]) if match else None


def key_of_bare_model(text: str) -> str | None:
    """Return the key for a model that is named without its provider, as `gpt-4o` is."""
    return next((key for pattern, key in _BARE_MODELS.items() if pattern.fullmatch(text)), None)
