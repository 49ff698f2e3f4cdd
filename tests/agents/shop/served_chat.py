"""The shop's assistant, as the two services keep it: with a history for each session."""

import json

from openai import OpenAI
from shop import INSTRUCTIONS, TOOLS

client = OpenAI()
histories = {}
BY_NAME = {tool.__name__: tool for tool in TOOLS}
OFFERED = [{"type": "function", "function": {"name": name}} for name in BY_NAME]


def reply_to(session, text):
    history = histories.setdefault(session, [{"role": "system", "content": INSTRUCTIONS}])
    history.append({"role": "user", "content": text})
    while True:
        completion = client.chat.completions.create(model="m", messages=history, tools=OFFERED)
        message = completion.choices[0].message
        history.append(message.model_dump(exclude_none=True))
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            result = BY_NAME[call.function.name](**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})
