"""The tools of a small kettle shop."""

POLICIES = {
    "refund": "You can return a kettle for a refund within 30 days.",
    "shipping": "Shipping takes 3 working days and costs 4.50 euros.",
    "warranty": "The warranty lasts 2 years and covers the element and the switch.",
}
ORDERS = {"K-101": "shipped", "K-102": "being packed"}


def policy_search(question: str) -> str | None:
    return next((text for topic, text in POLICIES.items() if topic in question.lower()), None)


def order_lookup(order: str) -> str:
    return ORDERS.get(order, "not in our records")
