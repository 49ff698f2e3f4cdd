"""How the metrics of a scorer file become one grade."""


def test_a_failed_metric_counts_though_others_have_the_same_key(project):
    # None of these names has a character that a key can hold, so all three give the same one.
    scorer = """
    from agentworkbench.scorers.utils import make_score

    def score_case(run, case):
        failed = make_score("安全", 0, reason="unsafe")
        return [make_score("品質", 1), failed, make_score("速度", 1)]
    """
    project.write("scorer.py", scorer)
    cases = [{"input": "x", "expected": "x"}]
    code = "def answer(text): return text"
    project.define(cases, code, eval={"workbench": {"scorer": "scorer.py"}})
    (trial,) = project.trials()
    assert trial["status"] == "failed"
    assert "安全: unsafe" in [score["reason"] for score in trial["scores"]]
