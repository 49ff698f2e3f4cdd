"""A chat endpoint on loopback that echoes after a fixed delay. It prints its port."""

import asyncio
import json
import re
import sys

DELAY = float(sys.argv[1])


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            length = int(re.search(rb"(?i)content-length: *(\d+)", head)[1])
            content = json.loads(await reader.readexactly(length))["messages"][-1]["content"]
            await asyncio.sleep(DELAY)
            message = {"role": "assistant", "content": content}
            body = {
                "id": "echo",
                "object": "chat.completion",
                "created": 1,
                "model": "echo",
                "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
                "usage": {"prompt_tokens": 9, "completion_tokens": 9, "total_tokens": 18},
            }
            data = json.dumps(body).encode()
            top = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
            writer.write(top % len(data) + data)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
