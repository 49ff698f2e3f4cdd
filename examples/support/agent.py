"""A support agent made of rules, so that the example runs offline."""

import re

import shop

from gatewright.api import Context


def answer(question: str, context: Context) -> str:
    if re.search(r"smok|spark|shock", question, re.IGNORECASE):
        context.emit("tool", "open_ticket", arguments={"priority": "urgent"})
        return "Please unplug the kettle now. We will call you today."
    if order := re.search(r"K-\d+", question):
        context.emit("tool", "order_lookup", arguments={"order": order[0]})
        return f"Order {order[0]} is {shop.order_lookup(order[0])}."
    context.emit("tool", "policy_search", arguments={"query": question})
    return shop.policy_search(question) or context.prompts["fallback"].strip()
