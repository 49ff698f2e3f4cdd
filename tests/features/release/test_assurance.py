"""What `gatewright assurance check` accepts as evidence."""


def test_evidence_is_held_to_the_present_rules_of_every_gate(doubler):
    doubler("gate")
    check = "assurance", "check", "--fail-below", "needs_review"
    doubler("assurance", "check", code=3)
    policy = "kind: Project\nassurance: {require_redteam: false}\n---\n"
    doubler.write("gatewright.yaml", policy + doubler.read("gatewright.yaml"))
    doubler("assurance", "check")
    strict = "kind: Gate\nid: strict\ntarget: bot\neval: suite\ndeterministic: true\n"
    doubler.write("gatewright.yaml", f"{doubler.read('gatewright.yaml')}---\n{strict}")
    doubler.edit("cases.jsonl", '"8"', '"9"')
    doubler("baseline", "update", "--base", "HEAD", "--accept", "A harder case")
    doubler("gate", "check")
    doubler(*check)
    doubler.edit("gatewright.yaml", "id: strict", "id: strict\nmin_average_score: 0.99")
    assert "gate `strict` fails it" in doubler(*check, code=3).out
