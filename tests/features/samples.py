"""Sample agents and cases, and helpers that the tests of several features share."""

import json

BOT = '''
import json
from pathlib import Path

from helpdesk.tools import look_up

Path("imported").touch()


def answer(question):
    """Answers questions about the library."""
    facts = json.loads(Path("facts.json").read_text())
    return look_up(facts, question) or Path("prompts/fallback.md").read_text()
'''
TOOLS = '''
def look_up(facts, question):
    """Finds the fact that a question is about."""
    return next((fact for key, fact in facts.items() if key in question.lower()), None)
'''
FACTS = {"loan": "A loan lasts three weeks.", "fine": "The fine is 20 cents a day."}
BRIEF = (
    *("--goal", "Answer questions about the library"),
    *("--desired", "Is friendly", "--worse-signal", "Invents a rule"),
    *("--example", "How long is a loan? => three weeks"),
    *("--example", "What is the fine? => 20 cents"),
)


def use_writer(project, server, key="writer"):
    """Make the server the model that writes cases for the project."""
    model = json.dumps({"model": server.agent()["model"]})
    project.edit("gatewright.yaml", "kind: Project", f"kind: Project\n{key}: {model}")


def checkpoints(result):
    """Return the ids of the checkpoints in a command's JSON."""
    return [checkpoint["id"] for checkpoint in result.json["checkpoints"]]


# Right with the chance that its prompt gives, on the cases whose input is in its `weak` file.
NOISY = """
import random
from pathlib import Path

def answer(text, context):
    is_weak = text in Path("weak.txt").read_text().split()
    chance = float(context.prompts["skill"]) if is_weak else 0.95
    return "yes" if random.Random(context.seed).random() < chance else "no"
"""


DOUBLING = [{"id": f"c{n}", "input": f"double {n}", "expected": str(2 * n)} for n in range(1, 5)]
