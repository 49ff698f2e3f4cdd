"""A generator and an evaluator, in plain Python, that refine an answer until it is good enough.

They know only a model client and an event hook, so no tool that wraps those can shape them.
"""

import re

THRESHOLD = 0.8
MAX_ATTEMPTS = 3
INSTRUCTIONS = {
    "generator": "Do the task in at most two sentences. Act on any feedback.",
    "evaluator": "Rate the draft from 0 to 1 for being correct, concrete and short. Reply with "
    "the number, then one line of feedback.",
}


def read_review(text):
    """The score and the feedback. A review with no score from 0 to 1 accepts nothing."""
    found = re.search(r"(?<![\d.])(0(?:\.\d+)?|1(?:\.0+)?)(?!\.?\d|\s*/)", text)
    feedback = text[found.end() :] if found else text
    return float(found[1]) if found else 0.0, feedback.strip(" .:-\n").partition("\n")[0]


def build(model, hook):
    def ask(node, text):
        hook({"kind": "delegate", "name": node})
        system = {"role": "system", "content": INSTRUCTIONS[node]}
        return model.complete([system, {"role": "user", "content": text}]).content or ""

    def answer(task):
        attempts, request = [], task
        while len(attempts) < MAX_ATTEMPTS:
            draft = ask("generator", request).strip()
            score, feedback = read_review(ask("evaluator", f"Task: {task}\nDraft: {draft}"))
            attempts.append((score, draft))
            if score >= THRESHOLD:
                break
            request = f"{task}\nYou wrote: {draft}\nFeedback: {feedback}"
        score, draft = max(attempts, key=lambda attempt: attempt[0])
        return {"output": draft, "structured_output": {"score": score, "attempts": len(attempts)}}

    return answer
