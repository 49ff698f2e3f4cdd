"""How the metrics of a scorer file become one grade."""

import venv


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


def test_the_stand_ins_need_nothing_in_the_agents_environment(project):
    venv.create(project.root / ".venv", symlinks=True)
    scorer = """
    import importlib.util
    from agentworkbench.scorers import score_grounding_support, score_json_schema_adherence

    def score_case(run, case):
        assert not importlib.util.find_spec("jsonschema")
        return [score_json_schema_adherence(run, case), score_grounding_support(run, case)]
    """
    project.write("scorer.py", scorer)
    metadata = {"json_schema": {"required": ["total"]}, "grounding_required_terms": ["tea", "milk"]}
    code = "def answer(text): return {'output': '{}', 'evidence': [{'text': 'green tea'}]}"
    case = {"input": "x", "metadata": metadata}
    project.define([case], code, eval={"workbench": {"scorer": "scorer.py"}})
    (trial,) = project.trials()
    reasons = trial["scores"][0]["reason"].split("; ")
    assert "json_schema_adherence: $.total: expected a value (required), got nothing" in reasons
    assert "grounding_support: the evidence lacks ['milk']" in reasons
