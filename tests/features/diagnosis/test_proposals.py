"""`gatewright propose` and `patch-template`."""

import json

from support import completion


def test_a_writers_diff_is_confined_to_its_files_and_never_applied(shop, server):
    writer = f"kind: Project\nwriter: {{model: {{name: w, base_url: '{server.url}'}}}}"
    shop.edit("gatewright.yaml", "kind: Project", writer)
    shop.edit("shop.py", "within 30 days", "within 14 days")
    shop("gate", code=3)

    def proposed(file, old="14 days"):
        edits = {"edits": [{"file": file, "old": old, "new": "30 days"}]}
        server.reply = lambda body: completion(json.dumps(edits))
        return shop("propose", "--limit", 1, "--json").json["proposals"][0]

    assert "not one of its files" in proposed("cases.jsonl")["no_diff"]
    assert "not one of its files" in proposed("gatewright.yaml", "support")["no_diff"]
    assert "exactly once" in proposed("shop.py", "return")["no_diff"]
    proposal = proposed("shop.py")
    assert "14 days" in shop.read("shop.py") and "from the eval" in proposal["risks"][0]
    assert proposal["diff"] in shop("patch-template").out
    shop.git("apply", shop.write("../fix.diff", proposal["diff"].encode()))
    shop("gate")
