"""Packs, installed apart from Gatewright."""

import re
import subprocess

import pytest

from install.packages import build_wheel
from support import CHECKOUT, SCRIPTS

MANIFEST = re.search(r"(?s)```yaml\n(.*?)```", (CHECKOUT / "docs/packs.md").read_text())[1]
GATE = "---\n{kind: Gate, id: faq, target: faq, eval: refunds, deterministic: true}\n"


@pytest.fixture
def packed(project, tmp_path):
    wheel, site = build_wheel(CHECKOUT / "examples/pack", tmp_path), tmp_path / "site"
    install = SCRIPTS / "uv", "pip", "install", "-q", "--offline", "--link-mode=copy"
    subprocess.run([*install, "--python", SCRIPTS / "python", "--target", site, wheel], check=True)
    project.env |= {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    project.write("gatewright.yaml", MANIFEST + GATE)
    return project


def test_the_example_pack_answers_scores_and_attaches(packed):
    (pack,) = packed("packs", "--json").json["packs"]
    assert (pack["api_level"], len(pack["parts"])) == (1, 3)
    packed("baseline", "update")
    assert packed("gate", "--json").gate["summary"]["metrics"] == {"brief": 1, "expected": 1}
    packed.edit("gatewright.yaml", "refund: 30 days", "refund: 30 days" + " more" * 11)
    assert "13 words" in packed("gate", code=3).text
    packed.edit("gatewright.yaml", "most: 10", "most: 1")
    assert "too many steps" in packed("run", "faq", "refunds", code=2).text


def test_an_upgraded_scorer_makes_the_baseline_stale(packed):
    packed("baseline", "update")
    packed.edit("../site/shop_pack-1.0.0.dist-info/METADATA", "Version: 1.0.0", "Version: 1.1.0")
    assert "scorer `brief` edited" in packed("gate", code=3).text


@pytest.mark.parametrize(
    ("declared", "told"),
    [
        ("@requires_api(2)", "upgrade Gatewright"),
        ("@requires_api(0)", "upgrade shop-pack"),
        ("import absent", "ModuleNotFoundError"),
    ],
)
def test_a_pack_is_refused_clearly_and_only_where_it_is_used(packed, declared, told):
    packed.edit("../site/shop_pack/__init__.py", "@requires_api(1)", declared)
    assert told in packed("run", "faq", "refunds", code=1).text
    assert told in packed("packs", code=1).text
    packed("validate")
    packed.define([{"input": "a", "expected": "a"}], "answer = lambda text: text")
    packed.run()


def test_a_pack_that_declares_no_level_loads_unchecked(packed):
    packed.edit("../site/shop_pack/__init__.py", "@requires_api(1)", "print('loading')")
    packed.edit("../site/shop_pack/__init__.py", '"shop_pack.parts:brief"', "lambda *a, **k: True")
    assert packed("run", "faq", "refunds", "--json").json["summary"]["passes"] == 1


def test_a_wrong_name_gets_the_right_one(packed):
    packed.edit("gatewright.yaml", "shop/faq", "shop/fak")
    assert "did you mean `shop/faq`?" in packed("run", "faq", "refunds", code=1).text
    packed.edit("gatewright.yaml", "shop/fak", "shopp/faq")
    assert "did you mean `shop`?" in packed("validate", code=1).text


def test_a_pack_makes_another_frameworks_object_an_entry_point(packed):
    documented = re.findall(r"(?s)```python\n(.*?)```", (CHECKOUT / "docs/packs.md").read_text())
    packed.write("../site/shop_pack/__init__.py", documented[1])
    crew = """
        from types import SimpleNamespace

        class Crew:
            def kickoff(self, text, history):
                return SimpleNamespace(text=f"{history[0]['content']} and {text}")
        """
    packed.write("../site/crew/core.py", crew)
    turns = [{"role": "user", "content": "tea"}]
    case = {"turns": turns, "input": "cake", "expected": "tea and cake"}
    packed.define([case], "from crew.core import Crew\nanswer = Crew()")
    assert packed.run().json["summary"]["passes"] == 1
    packed.write("agent.py", "answer = object()")
    assert "is not a function or a framework's agent" in packed.run(code=2).text
