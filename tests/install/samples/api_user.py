"""An agent, a command and a scorer that use all of gatewright.api, and tell what they got."""

import dataclasses
import datetime
import decimal
import enum
import json
import os
import pathlib
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from gatewright import api


class Size(enum.Enum):
    BIG = "big"


@dataclasses.dataclass
class Order:
    size: Size
    on: datetime.datetime
    price: decimal.Decimal
    tags: tuple


NOON = datetime.datetime(2026, 3, 4, 12, tzinfo=datetime.timezone.utc)  # noqa: UP017
ORDER = Order(Size.BIG, NOON, decimal.Decimal("1.50"), ("b", "a"))
EXPECTED = {
    "size": {"$fuzzy": "bigg", "$threshold": 0.8},
    "on": "2026-03-04T12:00:00Z",
    "price": "1.50",
    "tags": {"$any_order": ["a", "b"]},
}
TOOK = api.Trajectory(
    steps=[
        api.Step("tool_call", tool_name="buy", tool_args=ORDER, tool_output=object()),
        api.Step("tool_call", tool_name="pay", tool_output="Désolé"),
    ],
    final_answer="<think>Hm.</think>Bought.",
)
TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


def error_of(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def failures_for(tool):
    return [str(failure) for failure in api.evaluate(TOOK, [tool], match="subset").failures]


def status_of_fork():
    child = os.fork()
    if not child:
        os._exit(len(failures_for("absent")) + 6)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def saved_dialogue():
    builder = api.BranchingConversationBuilder("talk")
    builder.add_conversation_path("direct", TURNS, "resolved", api.PathStrategy.DIRECT)
    with tempfile.TemporaryDirectory() as folder:
        file = builder.save(folder)
        text = file.read_text()
        file.write_text("mine")
        refusal = error_of(builder.save, pathlib.Path(folder))
    return [file.name, text, refusal.partition(":")[0]]


def observe():
    names = {}
    exec("from gatewright.api import *", names)
    report = api.evaluate(
        TOOK,
        expected_calls=iter([{"name": "buy", "arguments": EXPECTED}]),
        completion_keywords={"bought"},
        ignore_rejected=r"^D\p{L}+$",
    )
    failed = api.evaluate(api.from_openai_messages(TURNS), ["search"])
    fork = status_of_fork()
    with ThreadPoolExecutor(4) as threads:
        by_thread = list(threads.map(failures_for, [f"tool{number}" for number in range(20)]))
    return {
        "version": names["__version__"],
        "report": report.to_json(),
        "failed": [
            str(failed),
            repr(failed),
            failed.failures[0].type is api.FailureType.MISSING_TOOL,
        ],
        "fork": fork,
        "by_thread": by_thread,
        "errors": [
            error_of(api.evaluate, TOOK, match="any"),
            error_of(api.evaluate, TOOK, ignore_rejected="("),
            error_of(api.evaluate, TURNS),
            error_of(api.BranchingConversationBuilder("empty").build),
        ],
        "dialogue": saved_dialogue(),
    }


async def answer(text, context):
    completion = await context.model.acomplete(text)
    return json.dumps([observe(), completion.content])


def agrees(trial, case):
    return json.loads(trial.output)[0] == observe()


if __name__ == "__main__":
    print(json.dumps([observe(), sys.stdin.read().strip()]))
