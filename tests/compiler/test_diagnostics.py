"""Diagnostics of a whole project: many problems at once, warnings, links and limits."""

import json
import os
import re

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.spec.diagnostics import Code
from manifests import (
    AGENT,
    EVAL,
    MANY,
    PROVIDER,
    RULES,
    case,
    diagnose,
)
from support import CHECKOUT


def test_one_pass_finds_every_problem_and_no_consequence_of_one(project):
    diagnostics = diagnose(project, MANY)
    assert [(diagnostic.location.line, diagnostic.code) for diagnostic in diagnostics] == [
        (4, "literal-secret"),
        (4, "unknown-key"),
        (5, "missing-file"),
        (5, "wrong-type"),
        (9, "syntax"),
        (14, "unknown-key"),
        (15, "no-check"),
        (15, "duplicate-id"),
        (17, "missing-key"),
        (19, "dangling-reference"),
    ]


def test_a_gate_is_not_blamed_for_naming_a_faulty_attachment(project):
    agent = AGENT + "attachments: [{name: meter, entrypoint: nonsense}]\n"
    (diagnostic,) = diagnose(project, RULES.replace(AGENT, agent) + "attachment: meter\n")
    assert "`entrypoint`" in diagnostic.message


@pytest.mark.parametrize(
    "manifest",
    [
        EVAL + "cases: link/cases.jsonl\n",
        AGENT + "prompts: {system: link/cases.jsonl}\n",
        AGENT + "files: ['link/*']\n",
        AGENT + "skills: [{name: s, path: link}]\n",
        AGENT.replace("agent:", "link.far:"),
        "kind: Project\ninclude: ['link/*.jsonl']\n",
    ],
)
def test_a_link_cannot_lead_out_of_the_repository(project, tmp_path, manifest):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "cases.jsonl").write_text('{"input": "a", "expected": "b"}')
    (tmp_path / "outside" / "far.py").write_text("def answer(x): pass")
    os.symlink(tmp_path / "outside", project.root / "link")
    diagnostics = diagnose(project, manifest)
    assert {diagnostic.code for diagnostic in diagnostics} == {"outside-repository"}
    assert "symbolic link" in diagnostics[0].message


def test_a_project_in_a_subfolder_may_use_the_rest_of_the_repository(project):
    project.write("data/cases.jsonl", json.dumps({"input": "a", "expected": "b"}))
    project.write("app/gatewright.yaml", EVAL + "cases: ../data/cases.jsonl\n")
    (project.root / "app" / "deep").mkdir()
    assert len(load_plan(project.root / "app" / "deep").evals["suite"].cases) == 1


@pytest.mark.parametrize(
    "manifest",
    [
        AGENT + "timeout_seconds: 1e2\nconcurrency: +2  # a note\n",
        AGENT + "env: {SORT_KEY: name, CACHE_KEY: refunds-v2, MAX_TOKENS: 1000}\n",
        PROVIDER + "model: {name: m, base_url: http://h:80/v1, parameters: {eos_token: <end>}}\n",
    ],
)
def test_what_only_looks_wrong_is_valid(project, manifest):
    assert diagnose(project, manifest) == ()


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (case("input: see issue #42\n    expected: x"), "comment"),
        (case("input: x\n    expected: #FF0000\n    checks: {regex: a}"), "comment"),
        (case("{q: x, expected: y, chekcs: {regex: a}}") + "fields: {input: q}", "`checks`?"),
    ],
)
def test_text_that_would_be_lost_gets_a_warning(project, manifest, words):
    (diagnostic,) = diagnose(project, manifest)
    assert diagnostic.severity == "warning" and words in diagnostic.message + diagnostic.hint


def test_a_secret_on_a_line_that_does_not_parse_is_masked(project):
    (diagnostic,) = diagnose(project, AGENT + "env: {DB_PASSWORD: hunter22, X: [}\n")
    assert "DB_PASSWORD: ********," in diagnostic.location.source_line


def test_what_is_not_graded_is_said(project):
    manifest = case("{input: a, expected: b, rubric: Kind, metadata: {require_grounding: true}}")
    (diagnostic,) = diagnose(project, manifest)
    assert (diagnostic.code, diagnostic.severity) == ("no-judge", "warning")
    assert "rubric" in diagnostic.message


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 100_000,
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100)),
    ],
    ids=["nesting", "aliases", "nesting by aliases"],
)
def test_limits(project, text):
    assert [diagnostic.code for diagnostic in diagnose(project, text)] == ["over-limit"]


def test_the_compiler_runs_none_of_the_users_code(project):
    project.write("pkg/__init__.py", "open('ran', 'w')\n")
    project.write("pkg/bot.py", "open('ran', 'w')\ndef answer(x): pass\n")
    project.define([{"input": "a", "expected": "b"}], agent={"entrypoint": "pkg.bot:answer"})
    project("compile")
    assert not (project.root / "ran").exists()


def test_every_code_is_documented():
    page = (CHECKOUT / "docs" / "diagnostics.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^\| `([a-z-]+)` \|", page, re.MULTILINE)) == sorted(Code)
