"""An agent that times its own client, through the gateway and straight to the provider by turns."""

import asyncio
import os
import statistics
import time
from collections.abc import Awaitable, Callable

import aiohttp
import openai

from gatewright.runtime.hooks import gatewright_direct_calls

CALLS = 2000
AT_ONCE = 64
STREAMS = 100
ROUNDS = 3
CHAT = {"model": "echo", "messages": [{"role": "user", "content": "Say hello."}]}

# A worker reports each call that goes round the gateway, which would slow the side to compare with.
gatewright_direct_calls._Watcher._report = lambda watcher, request: None


async def first_chunk(client: openai.AsyncOpenAI) -> float:
    """Return the seconds until the first chunk of a stream."""
    started = time.perf_counter()
    stream = await client.chat.completions.create(**CHAT, stream=True)
    arrivals = [time.perf_counter() async for _ in stream]
    return arrivals[0] - started


async def many_calls(call: Callable[[], Awaitable[object]]) -> float:
    """Return the seconds that all the calls take."""
    left = iter(range(CALLS))

    async def lane() -> None:
        for _ in left:
            await call()

    started = time.perf_counter()
    await asyncio.gather(*(lane() for _ in range(AT_ONCE)))
    return time.perf_counter() - started


async def answer(direct_url: str) -> dict[str, object]:
    urls = {"direct": direct_url, "gateway": os.environ["OPENAI_BASE_URL"]}
    clients = {way: openai.AsyncOpenAI(base_url=url, api_key="none") for way, url in urls.items()}
    times: dict[str, dict[str, list[float]]] = {
        work: {way: [] for way in urls} for work in ("stream", "sdk", "bare")
    }
    for _ in range(STREAMS):
        for way, client in clients.items():
            times["stream"][way].append(await first_chunk(client))

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def post(url: str) -> object:
            async with session.post(f"{url}/chat/completions", json=CHAT) as reply:
                return (await reply.json())["choices"]

        for _ in range(ROUNDS):
            for way, url in urls.items():
                create = clients[way].chat.completions.create
                times["sdk"][way].append(await many_calls(lambda c=create: c(**CHAT)))
                times["bare"][way].append(await many_calls(lambda u=url: post(u)))
    medians = {
        work: {way: statistics.median(found) for way, found in ways.items()}
        for work, ways in times.items()
    }
    return {"output": "timed", "structured_output": medians}
