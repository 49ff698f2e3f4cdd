"""Both sides of a comparison are priced and counted alike."""

import json
import random
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from answering import judged, rules
from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.metering.prices import charge_for
from gatewright.runtime.interface.seams import Usage
from gatewright.spec.agent import AgentManifest

from ..priced import define, each_kind_of_gate, rewrite_baseline

BARE = Target.bare(AgentManifest(kind="Agent", id="a", adapter="python", entrypoint="a:b"))


def test_a_cost_is_that_of_genai_prices_at_the_dearest_hour():
    chance = random.Random(1)
    listed = [m.id for provider in get_snapshot().providers for m in provider.models]
    names = ["deepseek-chat", "claude-sonnet-4-5", "gemini-2.5-pro", *chance.sample(listed, 150)]
    hours = [datetime.now(UTC).replace(hour=hour, minute=45) for hour in (2, 8, 12, 20)]
    compared = 0
    for name in names:
        input = chance.choice([900, 200_000, 200_001, 600_000])
        cached, written, output = (chance.randrange(400) for _ in range(3))
        usage = Usage(input, output, cached_tokens=cached, cache_write_tokens=written)
        if charge := charge_for(usage, name, BARE):
            theirs = genai_prices.Usage(
                input_tokens=input,
                output_tokens=output,
                cache_read_tokens=cached,
                cache_write_tokens=written,
            )
            costs = [
                genai_prices.calc_price(theirs, name, genai_request_timestamp=h) for h in hours
            ]
            assert charge.cost == pytest.approx(float(max(c.total_price for c in costs))), name
            compared += 1
    assert compared > 30


@pytest.mark.exhaustive
@each_kind_of_gate
def test_another_price_list_neither_fails_an_agent_nor_hides_its_growth(project, server, kind):
    gate = {"max_cost_growth": 0, **kind}
    define(project, server, "gpt-4o claude-haiku-4-5", gate)
    project("baseline", "update")
    rewrite_baseline(project, 0.3)
    result = project("gate", "--json").gate
    assert rules(result) == rules(result, "unknown") == []
    assert result["baseline"]["usage"]["cost"] == result["summary"]["usage"]["cost"]
    differences = project("compare", "check", "latest", "--json").json["differences"]
    assert [each["change"] for each in differences if each["measure"] == "cost"] == [0]

    # The tokens are the same, and the model that is given up is no longer in the run.
    rewrite_baseline(project, 100)
    project.write("models.txt", "gpt-4o claude-sonnet-4-5")
    assert rules(judged(project, 3)) == ["max_cost_growth"]


def test_a_declared_price_holds_for_both_sides(project, server):
    gate = {"max_cost_growth": 0.1}
    define(project, server, "m", gate, price={"input": 1, "output": 2})
    project("baseline", "update")
    define(project, server, "m", gate, price={"input": 10, "output": 20})
    judged(project, 0)
    project("baseline", "update", "--add-trials", 1)
    cost = json.loads(project.read("baselines/check.json"))["cases"]["a"]["usage"]["cost"]
    assert cost == {"mean": pytest.approx((12 * 10 + 8 * 20) / 1e6), "sd": 0}
    define(project, server, "m m", gate, price={"input": 0.1, "output": 0.2})
    judged(project, 3)


@pytest.mark.parametrize("models", ["m unheard-of", "unheard-of"])
def test_a_model_without_a_price_makes_the_cost_unknown(project, server, models):
    define(project, server, "m", {"max_cost_growth": 0.1}, price={"input": 1, "output": 2})
    project("baseline", "update")
    project.write("models.txt", models)
    assert rules(judged(project, 2), "unknown") == ["max_cost_growth"]


def test_a_report_that_overlooks_a_metered_call_does_not_hide_it(project, server):
    define(project, server, "m m", {})
    project.edit("agent.py", "return x", "return {'output': x, 'usage': {'total_tokens': 20}}")
    assert [trial["usage"]["tokens"] for trial in project.trials()] == [40, 40]
