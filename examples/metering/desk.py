"""The agents that look things up. Like the rest of the workload, they do not know the meter."""

import re

ORDERS = {"A-17": "delivered 40 days ago", "B-204": "delivered 3 days ago"}


def orders(question, context):
    order = next(iter(re.findall(r"[A-Z]-\d+", question)), None)
    status = ORDERS.get(order, "not in our books")
    context.emit("tool", "order_lookup", arguments={"order": order}, result=status)
    return f"Your order is {status}."


def policies(question, context):
    policy = "Refunds are open for 30 days after delivery."
    context.emit("tool", "policy_search", arguments={"query": question}, result=policy)
    return policy
