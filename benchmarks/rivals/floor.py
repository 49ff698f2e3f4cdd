"""The least that the work takes. Like each rival: CASES [URL], and prints the passes."""

import json
import sys

with open(sys.argv[1]) as file:
    CASES = [json.loads(line) for line in file]


async def ask_all(url: str) -> list[str]:
    import aiohttp

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=64)) as session:

        async def ask(text: str) -> str:
            body = {"model": "echo", "messages": [{"role": "user", "content": text}]}
            async with session.post(f"{url}/chat/completions", json=body) as reply:
                return (await reply.json())["choices"][0]["message"]["content"]

        return await asyncio.gather(*(ask(case["input"]) for case in CASES))


outputs = [case["input"] for case in CASES]
if sys.argv[2:]:
    import asyncio

    outputs = asyncio.run(ask_all(sys.argv[2]))
passes = 0
with open("floor.jsonl", "w") as file:
    for case, output in zip(CASES, outputs, strict=True):
        passes += (passed := case["expected"] in output)
        print(json.dumps({"id": case["id"], "output": output, "passed": passed}), file=file)
print(f"{passes} passed")
