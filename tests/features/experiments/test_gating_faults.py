"""How `ablate` and `optimize` apply forbidden imports, variants' gates and `on_inconclusive`."""

import json

import pytest

CASES = [{"id": f"c{n}", "input": f"q{n}", "expected": "yes"} for n in range(8)]
# It is right only with the tool `search`, and spends more tokens without `cache`.
AGENT = """
def answer(text, context):
    tokens = 100 if "cache" in context.tools else 9000
    output = "yes" if "search" in context.tools else "no"
    return {"output": output, "usage": {"input_tokens": tokens, "output_tokens": 0}}
"""
PROMPTS = {
    "prompts": {"system": {"text": "Be thorough. " * 50}},
    "prompt_variants": {"terse": {"system": {"text": "Be brief."}}},
}
SEARCH_IS_OFF = {"tools": [{"name": "search", "enabled": False}, "cache"]}


def add_manifest(project, **manifest):
    manifests = project.read("gatewright.yaml")
    project.write("gatewright.yaml", f"{manifests}---\n{json.dumps(manifest)}\n")


def add_terse_gate(project, **rules):
    names = {"id": "terse", "target": "bot", "eval": "suite", "prompt_variant": "terse"}
    add_manifest(project, kind="Gate", deterministic=True, **names, **rules)


def ablate(project, *options):
    """Return the control, and the arms without `search` and without `cache`."""
    surfaces = "--surface", "tool:search,tool:cache"
    return project("ablate", "bot", "suite", *surfaces, "--json", *options).json["arms"]


def optimize(project, *factors):
    """Return the name of the recommended arm, and the note on the best finalist."""
    options = [f"--vary={factor}" for factor in factors]
    result = project("optimize", "bot", "suite", *options, "--budget", 80, "--json").json
    return result["recommended"], result["arms"][1]["note"]


def test_an_import_that_the_control_has_too_notices_no_loss(project):
    agent = {"tools": ["search", "cache"]}
    project.define(CASES, f"import csv\n{AGENT}", agent=agent, gate={"forbid_imports": ["csv"]})

    control, without_search, without_cache = ablate(project)

    assert "already breaks `forbid_imports`" in control["note"]
    assert (without_search["state"], without_cache["state"]) == ("noticed", "unnoticed")


@pytest.mark.parametrize(
    ("own_import", "other_import", "recommended", "note"),
    [
        ("csv", "json", "target=other", None),
        ("json", "csv", None, "gate `check` would fail it: other.py:1 imports `csv`"),
    ],
)
def test_optimize_reads_the_imports_of_the_arm_and_not_the_controls(
    project, own_import, other_import, recommended, note
):
    code = f"import {own_import}\nanswer = lambda text: 'no'"
    project.define(CASES, code, gate={"forbid_imports": ["csv"]})
    project.write("other.py", f"import {other_import}\nanswer = lambda text: 'yes'")
    add_manifest(project, kind="Agent", id="other", adapter="python", entrypoint="other:answer")

    assert optimize(project, "target=other") == (recommended, note)


def test_a_variants_gate_does_not_judge_an_ablation_beside_another_gate(project):
    project.define(CASES, AGENT, agent={"tools": ["search", "cache"], **PROMPTS})
    add_terse_gate(project, max_tokens_growth=0.2)

    assert [arm["state"] for arm in ablate(project)] == [None, "noticed", "unnoticed"]


def test_a_variants_gate_judges_an_ablation_where_there_is_no_other(project):
    gate = {"prompt_variant": "terse", "max_tokens_growth": 0.2}
    project.define(CASES, AGENT, agent={"tools": ["search", "cache"], **PROMPTS}, gate=gate)

    assert [arm["state"] for arm in ablate(project)] == [None, "noticed", "noticed"]


def test_a_variants_gate_does_not_refuse_an_arm_for_prompts_that_it_never_runs(project):
    project.define(CASES, AGENT, agent=SEARCH_IS_OFF | PROMPTS)
    add_terse_gate(project, max_prefix_tokens=20)

    assert optimize(project, "tool:search=on") == ("tool:search=on", None)

    project.edit("gatewright.yaml", '"enabled": false', '"enabled": true')
    project("baseline", "update")
    gates = project("gate", "--json").json["gates"]
    assert [gate["verdict"] for gate in gates] == ["pass", "pass"]


def test_a_variants_gate_refuses_an_arm_with_that_variant(project):
    project.define(CASES, AGENT, agent=SEARCH_IS_OFF | PROMPTS)
    add_terse_gate(project, max_average_tokens=50)

    recommended, note = optimize(project, "tool:search=on", "prompt_variant=terse")

    assert recommended is None
    assert note.startswith("gate `terse` would fail it: the mean of tokens")


@pytest.mark.parametrize("on_inconclusive", ["warn", "fail"])
def test_optimize_refuses_an_inconclusive_arm_only_if_the_gate_would(project, on_inconclusive):
    # With `search`, the tokens scatter around the gate's limit.
    code = """
        import itertools

        calls = itertools.count()

        def answer(text, context):
            if "search" not in context.tools:
                return {"output": "no", "usage": {"input_tokens": 100, "output_tokens": 0}}
            tokens = (20, 120, 220)[next(calls) % 3]
            return {"output": "yes", "usage": {"input_tokens": tokens, "output_tokens": 0}}
    """
    gate = {"deterministic": False, "max_tokens_growth": 0.2, "on_inconclusive": on_inconclusive}
    project.define(CASES, code, agent=SEARCH_IS_OFF | {"concurrency": 1}, gate=gate)

    recommended, note = optimize(project, "tool:search=on")

    if on_inconclusive == "warn":
        assert (recommended, note) == ("tool:search=on", None)
    else:
        assert recommended is None
        assert note.startswith("gate `check` would not pass it: the growth in tokens")


def test_a_gate_that_fails_for_want_of_trials_has_not_noticed_a_loss(project):
    gate = {"deterministic": False, "on_inconclusive": "fail"}
    project.define(CASES, AGENT, agent={"tools": ["search", "cache"]}, gate=gate)

    _, _, without_cache = ablate(project, "--trials", 1)

    assert without_cache["state"] == "unclear"


def test_an_eval_that_passes_nothing_does_not_notice_an_arm_that_breaks_down(project):
    code = """
        def answer(text, context):
            assert "search" in context.tools
            return "no"
    """
    project.define(CASES, code, agent={"tools": ["search", "cache"]})

    _, without_search, without_cache = ablate(project)

    assert (without_search["state"], without_cache["state"]) == ("unclear", "unclear")
