"""The work in pydantic-evals, which here stores nothing and prints no report."""

import json
import sys

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

with open(sys.argv[1]) as file:
    rows = [json.loads(line) for line in file]
cases = [Case(name=row["id"], inputs=row["input"], expected_output=row["expected"]) for row in rows]


async def echo(text: str) -> str:
    return text


async def ask(text: str) -> str:
    messages = [{"role": "user", "content": text}]
    reply = await client.chat.completions.create(model="echo", messages=messages)
    return reply.choices[0].message.content


if sys.argv[2:]:
    import openai

    client = openai.AsyncOpenAI(base_url=sys.argv[2], api_key="none")
dataset = Dataset(name="bench", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(ask if sys.argv[2:] else echo, max_concurrency=64, progress=False)
print(sum(each.value for case in report.cases for each in case.assertions.values()), "passed")
