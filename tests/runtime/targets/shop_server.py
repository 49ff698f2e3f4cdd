"""A real MCP server. With `http` or `old-http`, it serves that on a port which it prints.

Over HTTP it wants the token in the file `token`. Each line of the file `script` spoils one request.
"""

import base64
import json
import os
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from documents import pdf
from mcp import MCPError
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult
from starlette.responses import Response

server = MCPServer("shop", log_level="CRITICAL")


def embedded(uri, **contents):
    return {"type": "resource", "resource": {"uri": uri, **contents}}


def blob(uri, kind, content):
    return embedded(uri, mimeType=kind, blob=base64.b64encode(content).decode())


RESULTS = {
    "text": {"content": [embedded("file:///terms.md", text="30 days")]},
    "csv": {"content": [blob("file:///a.csv", "text/csv", "thé,7".encode())]},
    "pdf": {"content": [blob("file:///a.pdf", "application/pdf", pdf("Total: 42"))]},
    "zip": {"content": [blob("file:///a.zip", "application/zip", b"PK\3\4\0\xff")]},
    "link": {"content": [{"type": "resource_link", "uri": "shop://o/7", "name": "Order 7"}]},
    "structured": {"content": [], "structuredContent": {"städte": 0}},
    "both": {"content": [{"type": "text", "text": "Seven"}], "structuredContent": {"count": 7}},
    "complaint": {"content": [], "structuredContent": {"why": "late"}, "isError": True},
}


@server.tool(name="shop.fetch")
def fetch(kind: str) -> CallToolResult:
    if kind == "closed":
        raise MCPError(-32603, "the ticket is closed")
    if kind == "token":
        return CallToolResult(content=[{"type": "text", "text": Path("token").read_text()}])
    if kind == "die":
        print("Out of kettles", file=sys.stderr, flush=True)
        os._exit(7)
    return CallToolResult.model_validate(RESULTS[kind])


def scripted(method):
    """Take the first line of the script if it is for this method, and give its status."""
    script = Path("script")
    first, _, rest = (script.read_text() if script.exists() else "").partition("\n")
    if not first.startswith(f"{method} "):
        return None
    script.write_text(rest)
    return first.split()[1]


def guarded(app, is_old):
    async def serve(scope, receive, send):
        if scope["type"] != "http" or scope["method"] != "POST":
            return await app(scope, receive, send)
        events = [await receive()]
        while events[-1].get("more_body"):
            events.append(await receive())
        method = json.loads(b"".join(event["body"] for event in events)).get("method")
        with open("methods", "a") as log:
            print(method, file=log)
        token = Path("token").read_text()
        given = dict(scope["headers"]).get(b"authorization", scope["query_string"]).decode()
        status = scripted(method) if given in (f"Bearer {token}", f"key={token}") else 401
        if is_old and method == "server/discover":
            status = 500
        if status == "hang":
            await anyio.sleep(600)
        if status:
            return await Response(f"No, {given}", int(status))(scope, receive, send)

        async def again():
            return events.pop(0) if events else await receive()

        await app(scope, again, send)

    return serve


if sys.argv[1:]:
    listening = socket.create_server(("127.0.0.1", 0))
    print(listening.getsockname()[1], flush=True)
    app = guarded(server.streamable_http_app(), is_old=sys.argv[1] == "old-http")
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listening])
else:
    server.run()
