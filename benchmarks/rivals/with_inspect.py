"""The work in Inspect, with its display and control socket off."""

import json
import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, solver

with open(sys.argv[1]) as file:
    rows = [json.loads(line) for line in file]
samples = [Sample(id=row["id"], input=row["input"], target=row["expected"]) for row in rows]


@solver
def echo():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("echo", state.input_text)
        return state

    return solve


model, how = None, echo()
if sys.argv[2:]:
    model, how = (
        get_model("openai-api/local/echo", base_url=sys.argv[2], api_key="none"),
        generate(),
    )
task = Task(dataset=samples, solver=how, scorer=includes())
(log,) = eval(task, model=model, max_connections=64, display="none", ctl_server=False)
print(round(log.results.scores[0].metrics["accuracy"].value * len(rows)), "passed")
