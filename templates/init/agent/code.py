"""A stand-in agent that works offline. Replace it with a call to yours."""

POLICIES = {
    "refund": "You can ask for a refund within 30 days of delivery.",
    "shipping": "Shipping takes 3 working days.",
}


def answer(question: str) -> str:
    for topic, policy in POLICIES.items():
        if topic in question.lower():
            return policy
    return "I don't know, so I will ask a colleague."
