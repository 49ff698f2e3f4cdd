"""Whole journeys, each of which passes through many features."""

import subprocess

import pytest

from support import Project


def test_a_repository_with_no_evals_gets_a_gate_that_catches_a_regression(library):
    assert library("learn", "--json").json["agents"] == ["bot"]
    assert not (library.root / "imported").exists()
    drafted = library.read("agents/bot.yaml")
    assert all(name in drafted for name in ("bot:answer", "look_up", "fallback.md", "facts.json"))
    assert library("learn", "--json").json["agents"] == []

    library("brief", "draft", "bot")
    assert "briefs/bot.yaml:" in library("brief", "finalize", "bot", code=1).text
    library("evals", "generate", "bot", code=1)
    library.edit("briefs/bot.yaml", "[TODO: name a sign that it has got worse]", "Invents a rule")
    library.edit("briefs/bot.yaml", "[TODO: what a user asks]", "How long is a loan?")
    library.edit("briefs/bot.yaml", "[TODO: a phrase of the answer]", "three weeks")
    library.edit("briefs/bot.yaml", "status: draft", "status: draft # keep me")
    library("brief", "finalize", "bot")
    assert "status: final # keep me" in library.read("briefs/bot.yaml")
    assert "`helpdesk/bot.py`" in library("brief", "packet", "bot").out

    library("evals", "generate", "bot")
    assert library("evals", "review", "bot", "--json").json["state"] == "draft"
    assert "approve" in library("gate", code=3).out
    library("evals", "approve", "bot")
    library("baseline", "update")
    library("doctor", code=3)
    library("compile")
    library("doctor")
    library.commit()
    library.nox("-s", "gate(bot)")

    library.edit("facts.json", "three weeks", "two days")
    assert library("gate", "--json", code=3).gate["cases"][0]["change"] == "regressed"
    library.edit("evals/bot.yaml", "three weeks", "two days")
    assert "approve" in library("gate", code=3).out


def change_three_surfaces(shop):
    shop.edit("agent.py", "We will call you today.", "We will call you at once.")
    shop.edit("prompts/fallback.md", "a colleague", "my colleagues")
    shop.edit("shop.py", "within 30 days", "within 14 days")


@pytest.mark.usefixtures("real_executable")
def test_from_a_red_gate_to_a_verified_evidence_pack(shop):
    change_three_surfaces(shop)
    shop("gate", code=3)
    assert shop("status", "--json").gate["next_step"] == "gatewright diagnose support"
    text = shop("diagnose").out
    assert text.index("refund-window") < text.index("gift-cards") and "--blame" in text

    before = shop.git("status", "--porcelain"), shop.git("diff")
    blame = shop("diagnose", "--blame", "--json").json["blame"]
    assert blame["at_fault"] == ["code:shop.py"] and blame["trials"] == 4
    assert [each["state"] for each in blame["reversals"]] == ["cleared", "at fault", "cleared"]
    first, second = shop("propose", "--json").json["proposals"]
    assert (first["cases"], first["files"][0]["path"]) == (["refund-window"], "shop.py")
    assert second["cases"] == ["gift-cards"]
    assert "1. `shop.py`: reverting it mends" in shop("patch-template").out
    assert "regressed" in shop("promote", code=3).out
    assert shop("assurance", "check", "--json", code=3).json["readiness"] == "blocked"
    assert before == (shop.git("status", "--porcelain"), shop.git("diff"))

    shop.edit("shop.py", "within 14 days", "within 30 days")
    for command in first["validation"]:
        shop(*command.split()[1:])
    assert shop("status", "--json").gate["next_step"] == "gatewright promote support"
    shop("promote")
    promoted = shop.read("baselines/support.json")
    assert "unchanged" in shop("baseline", "update").out
    assert shop.read("baselines/support.json") == promoted
    assert shop("status", "--json").gate["next_step"] is None

    shop.commit()
    shop("gate")
    pack = shop(
        "assurance", "check", "-o", "../pack", "--fail-below", "needs_review", "--json"
    ).json
    assert [c["id"] for c in pack["controls"] if c["readiness"] != "ready"] == ["red-team"]
    assert "certifies nothing" in shop.read("../pack/assurance.md")
    shop("assurance", "check", code=3)
    elsewhere = Project(shop.root.parent / "pack")
    elsewhere("assurance", "verify", ".")
    subprocess.run(
        ["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=elsewhere.root, check=True
    )
    elsewhere.edit("assurance.json", "needs_review", "ready")
    assert "assurance.json has changed" in elsewhere("assurance", "verify", ".", code=3).out
