def answer(question, context):
    context.emit("tool", "policy", arguments={"topic": "refunds"}, result="found")
    text = f"You can return it within {context.prompts['days']} days."
    return {"output": text, "usage": {"input_tokens": 3, "output_tokens": 9}, "cost": 0.5}
