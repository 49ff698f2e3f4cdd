"""An agent on the Agents SDK that changes a database passes every trial, live and replayed."""

AGENT = '''
import sqlite3
from pathlib import Path

from agents import Agent, function_tool

database = sqlite3.connect("shop.db", check_same_thread=False)

@function_tool
def issue_refund(order_id: str, amount: float) -> str:
    """Pay an amount back."""
    with database:
        database.execute("insert into refunds values (?, ?)", [order_id, amount])
    return "refunded"

instructions = Path("prompts/desk.md").read_text() + f" Your folder is {Path.cwd()}."
agent = Agent(name="Desk", model="gpt-4o-mini", instructions=instructions, tools=[issue_refund])
'''
CONNECT = "import sqlite3; database = sqlite3.connect('shop.db'); "
SEED = CONNECT + "database.execute('create table refunds (id text, amount real)')"
CHECK = CONNECT + "assert list(database.execute('select * from refunds')) == [('B-204', 19.9)]"
CASE = {
    "id": "refund",
    "input": "Please refund B-204.",
    "workspace": {"setup": [["python", "-c", SEED]]},
    "checks": [{"command": {"run": ["python", "-c", CHECK]}}],
}


def statuses(shop, *arguments):
    return [trial["status"] for trial in shop.trials("--concurrency", 4, *arguments)]


def test_each_of_four_trials_at_once_has_a_database_of_its_own(shop, model):
    shop.write("desk.py", AGENT)
    shop.write("prompts/desk.md", "You help customers.")
    shop.define([CASE], agent={"entrypoint": "desk:agent"})

    assert statuses(shop, "--trials", 4, "--record") == ["passed"] * 4
    assert model.take_counts().requests == 8
    assert statuses(shop, "--trials", 1, "--mode", "replay") == ["passed"]
    assert model.take_counts().requests == 0
    assert not (shop.root / "shop.db").exists()
