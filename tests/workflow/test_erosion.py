"""Small drops, each merged with a refresh, do not get past the generated workflow for long."""

import json

import pytest

from workflow.shop import GREEN, RED, to_main

# It fails in so many of every 25 trials, evenly over the cases.
AGENT = """
FAILURES = 0

def answer(number, context):
    return "no" if (7 * number + context.trial) % 25 < FAILURES else "yes"
"""


@pytest.mark.exhaustive
def test_small_drops_with_refreshes_go_red_before_they_add_up(runner, shop):
    cases = [{"id": f"c{n}", "input": n, "expected": "yes"} for n in range(10)]
    before, _, _ = shop.read("gatewright.yaml").partition("cases:")
    gate = "kind: Gate\nid: refunds\ntarget: support\neval: refunds\ndrop_to_catch: 0.2\n"
    shop.write("gatewright.yaml", f"{before}cases: {json.dumps(cases)}\n---\n{gate}")
    shop.write("agent.py", AGENT.replace("FAILURES = 0", "FAILURES = 5"))
    shop("compile")
    shop("baseline", "update")
    to_main(shop)

    def drop_and_refresh(failures):
        shop.write("agent.py", AGENT.replace("FAILURES = 0", f"FAILURES = {failures}"))
        shop("baseline", "update")
        shop.commit()

    drop_and_refresh(6)
    runner.run(shop).expect(GREEN)
    for failures in range(7, 11):
        to_main(shop)
        drop_and_refresh(failures)
        if shop("gate", "--base", "main", code=None).code:
            break

    run = runner.run(shop)
    run.expect(RED)
    assert "earlier results than the latest set the bar (score 0.8" in run.summary("verdict")
    # Beside its own base commit the last drop is as small as the first, which passed.
    assert failures < 10
