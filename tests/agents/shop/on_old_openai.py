from functools import partial

import openai
from chat_loop import converse

client = openai.OpenAI()


def answer(question):
    return converse(partial(client.chat.completions.create, model="gpt-4o-mini"), question)
