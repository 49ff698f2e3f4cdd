"""Learn of the model calls that go round the gateway in a run that may spend.

Such a call is neither changed nor stopped. The hooks in the agent's process only say that it was
made, so that no check or ceiling passes on a trial of which a part was not seen.
"""

import asyncio
from collections.abc import Mapping
from contextlib import closing, suppress

from gatewright.runtime.gateway.server.process_routes import ProcessRoutes
from gatewright.runtime.setup.environment import BASE_URL_VARIABLES

# A request to one of these paths is a model call. The last two are Vertex AI's and Bedrock's.
MODEL_PATH = (
    r"/chat/completions$|:(generateContent|streamGenerateContent)$|/openai/deployments/"
    r"|:(rawPredict|streamRawPredict)$"
    r"|/model/.+/(converse|converse-stream|invoke|invoke-with-response-stream)$"
)
# A tool may have one of these too, so the body must also name a model.
LIKELY_PATH = r"/(messages|responses|completions|embeddings|api/chat|api/generate|api/embed)$"
# These are the work of a tool such as a search, and take no steps of their own.
_IGNORED_PATH = r"embed|rerank|/audio/|/images/"
# What the body of a request may show.
_SIGNS = {
    "model": r'"model"\s*:',
    "prompt": r'"(messages|input|prompt)"\s*:',
    "tools": r'"(tools|functions|mcp_servers)"\s*:\s*\[\s*\{',
}


class DirectCalls:
    """The port to which the hooks of all a target's processes report."""

    def __init__(self, processes_by_token: Mapping[str, ProcessRoutes]) -> None:
        self._processes_by_token = processes_by_token
        self._listening: asyncio.Future[asyncio.Server] | None = None

    async def hook_settings(self, process: ProcessRoutes) -> dict[str, object]:
        """Return what the hooks of a process need in order to know such a call, and report it."""
        if self._listening is None:
            starting = asyncio.start_server(self._take_report, "127.0.0.1", backlog=1024)
            self._listening = asyncio.ensure_future(starting)
        listener = await self._listening
        port = listener.sockets[0].getsockname()[1]
        process.ports.append(port)
        return {
            "port": port,
            "token": process.token,
            "modelPath": MODEL_PATH,
            "likelyPath": LIKELY_PATH,
            "ignoredPath": _IGNORED_PATH,
            "signs": _SIGNS,
        }

    async def close(self) -> None:
        """Close the port."""
        if self._listening:
            listener = await self._listening
            listener.close()

    async def _take_report(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        with closing(writer), suppress(OSError, ValueError):
            line = await reader.readline()
            token, finding, host = line.decode().split()
            process = self._processes_by_token.get(token)
            if process and process.attempt:
                from gatewright.runtime.gateway.watching.traffic import UnreadCall

                reason = (
                    f"a model call to {host} went round the gateway; return `tool_calls` (`[]` if "
                    f"there were none), or have its client take its URL from {BASE_URL_VARIABLES}"
                )
                call = UnreadCall(process.attempt.node, reason, finding == "tools", host)
                process.attempt.open_seams()
                if process.attempt.gateway.watcher:
                    process.attempt.gateway.watcher.note_unread(call)
                progress = process.attempt.gateway.replay
                if progress:
                    progress.note_difference(f"a model call to {host} went round the gateway")
