"""Azure OpenAI, which takes OpenAI's bodies and names a deployment in the URL."""

import re

from gatewright.runtime.gateway.protocols.base import Body
from gatewright.runtime.gateway.protocols.openai_chat import OpenAiChat
from gatewright.runtime.gateway.protocols.openai_responses import OpenAiResponses
from gatewright.runtime.gateway.protocols.openai_text import OpenAiEmbeddings

_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")


class AzureChat(OpenAiChat):
    """Chat Completions at Azure."""

    name = "azure-chat"
    path = re.compile(r"(/deployments/[^/]+|^/openai(/v1)?)/chat/completions$")

    def model(self, path: str, request: Body) -> str | None:
        return _deployment_in(path) or super().model(path, request)


class AzureResponses(OpenAiResponses):
    """The Responses API at Azure."""

    name = "azure-responses"
    path = re.compile(r"^/openai(/v1)?/responses$")


class AzureEmbeddings(OpenAiEmbeddings):
    """Embeddings at Azure."""

    name = "azure-embeddings"
    path = re.compile(r"(/deployments/[^/]+|^/openai(/v1)?)/embeddings$")

    def model(self, path: str, request: Body) -> str | None:
        return _deployment_in(path) or super().model(path, request)


def _deployment_in(path: str) -> str | None:
    """Return the deployment, which decides the model whatever the body says."""
    match = _DEPLOYMENT.search(path)
    return match[1] if match else None
