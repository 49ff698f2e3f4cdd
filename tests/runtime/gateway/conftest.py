import pytest

from .provider import CLIENT, Provider

_OF_PROVIDERS = ("ANTHROPIC_", "AZURE_", "GEMINI_", "GOOGLE_", "OPENAI_")


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


@pytest.fixture
def other():
    """A second server, for a second provider, a tool or a proxy."""
    with Provider() as running:
        yield running


@pytest.fixture
def project(project):
    """A project with a client for its agent, and none of the machine's keys, URLs or proxies."""
    project.write("client.py", CLIENT)
    for name in list(project.env):
        if name.startswith(_OF_PROVIDERS) or name.lower().endswith("_proxy"):
            del project.env[name]
    return project


@pytest.fixture
def served(project, provider):
    """The same project, with every base URL set to the provider."""
    project.env |= {
        "OPENAI_BASE_URL": f"{provider.url}/v1",
        "ANTHROPIC_BASE_URL": provider.url,
        "GOOGLE_GEMINI_BASE_URL": provider.url,
        "AZURE_OPENAI_ENDPOINT": f"{provider.url}/",
        "OPENAI_API_BASE": f"{provider.url}/v1",
    }
    return project
