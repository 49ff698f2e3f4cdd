"""What `learn` knows of agent frameworks, model clients and web frameworks.

A full name is a dotted one that starts with its package, such as `google.adk.agents.Agent`.
"""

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

# The keys are a package and a called name, since most can be imported along several paths.
_AGENT_FACTORIES = {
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
_BUILDER_FACTORIES = {
    ("langgraph", "StateGraph"),
    ("langgraph", "MessageGraph"),
    ("langgraph_supervisor", "create_supervisor"),
    ("langgraph_swarm", "create_swarm"),
}
_FRAMEWORK_PACKAGES = {package for package, _ in (*_AGENT_FACTORIES, *_BUILDER_FACTORIES)}
_MODEL_PACKAGES = {
    "agno",
    "anthropic",
    "autogen",
    "autogen_agentchat",
    "claude_agent_sdk",
    "cohere",
    "crewai",
    "dspy",
    "google.genai",
    "google.generativeai",
    "groq",
    "haystack",
    "instructor",
    "litellm",
    "llama_index",
    "mistralai",
    "ollama",
    "openai",
    "semantic_kernel",
    "smolagents",
    "strands",
    "together",
    "vertexai",
}
WEB_PACKAGES = {"fastapi", "flask", "starlette", "django", "aiohttp", "quart", "sanic", "litestar"}
_MODEL_URL = re.compile(r"/chat/completions|/v1/(messages|responses)|:generateContent|/api/chat\b")

_KEYS_BY_PROVIDER = {name: preset.api_key_env for name, preset in PRESETS.items()} | {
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


def package_of(full_name: str) -> str:
    """Return the library that a full name belongs to, such as `google.adk` or `openai`."""
    parts = full_name.split(".")
    return ".".join(parts[:2]) if parts[0] == "google" else parts[0]


def framework_of(full_name: str) -> KnownFramework | None:
    """Return the framework whose agent is made by calling this name."""
    return _AGENT_FACTORIES.get((package_of(full_name), _last_part(full_name)))


def makes_builder(full_name: str) -> bool:
    """Tell whether calling this name gives a graph that is still to be compiled."""
    return (package_of(full_name), _last_part(full_name)) in _BUILDER_FACTORIES


def makes_chat_model(full_name: str) -> bool:
    """Tell whether calling this name gives one of LangChain's chat models."""
    if not full_name.startswith("langchain"):
        return False
    name = _last_part(full_name)
    return name == "init_chat_model" or bool(_CHAT_MODEL.fullmatch(name))


def is_framework(package: str) -> bool:
    """Tell whether the package belongs to a framework whose agents can be entry points."""
    return package in _FRAMEWORK_PACKAGES or package.startswith("langchain_")


def calls_models(package: str) -> bool:
    """Tell whether the package is a model's client or a framework."""
    return package in _MODEL_PACKAGES or is_framework(package)


def has_model_url(text: str) -> bool:
    """Tell whether the text has the path of a model's HTTP endpoint in it."""
    return bool(_MODEL_URL.search(text))


def key_of_provider(provider: str) -> str | None:
    """Return the variable that usually holds the key of the provider with this name."""
    return _KEYS_BY_PROVIDER.get(provider.lower())


def key_of_client(full_name: str) -> str | None:
    """Return the variable that a model client of this name reads its key from."""
    package = package_of(full_name)
    name = _last_part(full_name)
    if (package, name) in (("google.genai", "Client"), ("google.adk", "Gemini")):
        return GOOGLE_KEY
    if not calls_models(package):
        return None
    return key_of_provider(_AROUND_PROVIDER.sub("", name))


def key_of_prefixed_model(text: str) -> str | None:
    """Return the key for a model that is named with its provider, as `anthropic:claude-x` is."""
    match = _PREFIXED_MODEL.fullmatch(text)
    return key_of_provider(match[1]) if match else None


def key_of_bare_model(text: str) -> str | None:
    """Return the key for a model that is named without its provider, as `gpt-4o` is."""
    for pattern, key in _BARE_MODELS.items():
        if pattern.fullmatch(text):
            return key
    return None


def _last_part(full_name: str) -> str:
    return full_name.rpartition(".")[2]
