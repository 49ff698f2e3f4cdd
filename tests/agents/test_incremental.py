"""Agents on the real libraries go live only where a change reaches one of their requests."""

import pytest

from .test_gating import CASES
from .test_services import FASTAPI

ON_PYTHON = [
    "on_agents_sdk:agent",
    "on_agents_sdk:streamed",
    "on_pydantic_ai:agent",
    "on_langchain:streaming",
    "on_adk:agent",
    "on_genai:answer",
]
NO_KEYS = {"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": "", "GOOGLE_API_KEY": ""}


def prepare(shop, model, agent):
    shop.define(CASES, agent=agent | {"concurrency": 1}, gate={"incremental": True})
    shop("baseline", "update")
    shop.commit()
    model.take_counts()


def check(shop, model, env=None):
    """Return the touched cases, and the results of tools in each request that reached the model."""
    gate = shop("gate", "--base", "HEAD", "--json", env=env).gate
    results = [asked.results[-2:] for asked in model.take_counts().asked]
    return list(gate["incremental"]["differences"]), results


@pytest.mark.parametrize(
    "agent",
    [
        pytest.param(FASTAPI, id="service"),
        *(
            pytest.param({"entrypoint": name}, id=name, marks=pytest.mark.exhaustive)
            for name in ON_PYTHON
        ),
    ],
)
def test_a_changed_result_goes_live_in_the_middle_of_its_case(shop, model, agent):
    # The result comes from a file that no manifest names, and is as long as a random id.
    shop.write("status.txt", "paymentSentToCustomer")
    shop.edit("shop.py", '"It is refunded."', '"It is refunded: " + open("status.txt").read()')
    prepare(shop, model, agent)

    shop.write("status.txt", "declinedByTheIssuer")
    live = [["It is shipped.", "It is refunded: declinedByTheIssuer"]]
    assert check(shop, model) == (["refund"], live)


@pytest.mark.exhaustive
def test_a_client_that_names_stored_replies_replays_or_starts_again(shop, model):
    prepare(shop, model, {"adapter": "command", "command": ["node", "on_vercel.mjs"]})
    assert check(shop, model, env=NO_KEYS) == ([], [])

    shop.edit("shop.mjs", "It is refunded.", "It is refunded now.")
    live = [[], ["It is shipped."], ["It is shipped.", "It is refunded now."]]
    assert check(shop, model) == (["refund"], live)
