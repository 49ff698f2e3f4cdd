"""Answers to checkpoints: what counts as a reason, and what applying them may meet."""

import pytest

CASES = [{"id": name, "input": name, "expected": name} for name in "ab"]
AGENT = "answer = lambda text: text"


@pytest.mark.parametrize("blank", ["", "  ", "\t\n"])
def test_blank_guidance_is_no_reason_to_overrule_a_judge(project, blank):
    project.define(CASES, AGENT)
    options = "--decision", "approve", "--guidance", blank

    refused = project("human-review", "answer", "eval/suite/answer/a", *options, code=1)

    assert "say why" in refused.err
    assert not (project.root / "reviews").exists()


@pytest.mark.parametrize(("typed", "recorded"), [(" ", None), (" Too\n vague ", "Too vague")])
def test_guidance_beside_a_decision_is_recorded_without_stray_spaces(project, typed, recorded):
    project.define(CASES, AGENT)
    options = "--decision", "reject", "--guidance", typed, "--json"

    review = project("human-review", "answer", "eval/suite/case/a", *options).json

    assert review["guidance"] == recorded


def test_a_review_that_comes_from_a_merge_key_is_not_changed(project):
    project.write(
        "gatewright.yaml",
        """
        kind: Eval
        id: suite
        cases: [{id: a, input: a, expected: a}, {id: b, input: b, expected: b}]
        <<: {reviews: [{checkpoint: eval/suite/case/a, decision: approve}]}
        """,
    )
    before = project.read("gatewright.yaml")
    project("human-review", "answer", "eval/suite/case/a", "--decision", "reject")

    refused = project("human-review", "apply", code=1)

    assert "cannot change `reviews` of this Eval" in refused.err
    assert "gatewright.yaml" in refused.err
    assert project.read("gatewright.yaml") == before


@pytest.fixture
def packed(project):
    """A project with the pack `shop` on its path, whose scorer only the case `b` uses."""
    metadata = "../site/shop_pack-1.0.0.dist-info"
    project.write(f"{metadata}/METADATA", "Name: shop-pack\nVersion: 1.0.0\n")
    project.write(f"{metadata}/entry_points.txt", "[gatewright.packs]\nshop = shop_pack:register\n")
    project.write("../site/shop_pack.py", "raise ImportError('no case needs this pack')")
    project.env["PYTHONPATH"] = str(project.root.parent / "site")
    project.define([CASES[0], CASES[1] | {"checks": {"pack": "shop/brief"}}], AGENT)
    return project


def test_rejecting_the_only_case_that_uses_a_packs_scorer_leaves_the_pack_out(packed):
    packed("human-review", "answer", "eval/suite/case/b", "--decision", "reject")
    packed("human-review", "apply")

    assert packed.run().json["summary"]["metrics"] == {"expected": 1}
