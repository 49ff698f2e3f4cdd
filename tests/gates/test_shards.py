"""Shards run the trials that the unsharded check would."""

CASES = [{"id": f"c{number}", "input": "hi", "expected": "hi"} for number in range(2)]
AGENT = """
    import os

    def answer(text, context):
        with open(os.environ["LOG"], "a") as log:
            log.write(f"{context.seed}\\n")
        return text
"""


def test_a_shard_keeps_the_seeds_of_a_base_gate_that_is_deterministic(project, tmp_path):
    logs = {name: tmp_path / f"{name}.log" for name in ("baseline", "shard")}
    project.define(CASES, AGENT)
    project("baseline", "update", env={"LOG": str(logs["baseline"])})
    base = project.commit()

    project.define(CASES, gate={"deterministic": False})
    project("gate", "--base", base, "--shard", "1/1", env={"LOG": str(logs["shard"])})

    assert sorted(logs["shard"].read_text().split()) == sorted(logs["baseline"].read_text().split())
