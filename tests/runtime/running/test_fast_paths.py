"""Each quick way for an instant agent's trials must agree with the usual way, on random input."""

import asyncio
import random

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.runtime.contract.reading import read_reply
from gatewright.runtime.contract.reply import Reply
from gatewright.runtime.matching.phrases import is_plain, searchable
from gatewright.runtime.records.bare_trials import bare_trial, bare_trial_json, plain_passes_json
from gatewright.runtime.records.folding import fold_trials
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial import Answer, trial_json
from gatewright.runtime.scoring.plain_grading import grade_text, has_full_marks
from gatewright.runtime.scoring.score import score_trial
from gatewright.runtime.targets.bursts import _bare_text

ODD_PIECES = ["yes", "no", " ", '"', "\\", "\n", "\x00", "\x08", "\x7f", "\u2028", "é", "😀", "3"]
CHECKS = [
    {"expected": "yes"},
    {"expected": ["yes", "3"]},
    {"checks": {"equals": "yes"}},
    {"checks": {"equals": "3"}, "weights": {"equals": 0.7}},
    {"checks": {"number": 3}},
    {"checks": {"required_terms": ["yes"]}},
    {"checks": {"forbidden_terms": ["no"]}},
    {"checks": {"required_terms": ["yes", "no", "3"]}},
    {"expected": "yes", "checks": {"regex": "3"}, "weights": {"regex": 0.3}},
]


def random_texts(pieces, count):
    chance = random.Random(23)
    return ["".join(chance.choices(pieces, k=chance.randrange(5))) for _ in range(count)]


@pytest.fixture
def cases(project):
    rows = [{"id": f"é{n}", "input": n, **CHECKS[n % len(CHECKS)]} for n in range(300)]
    project.define(rows, "answer = str")
    return {case.id: case for case in load_plan(project.root).eval("suite").cases}


@pytest.fixture
def trials(cases):
    """Return scored trials: one for most cases, and several for some."""
    chance = random.Random(23)
    wanted = [(id, 0) for id in cases] + [(id, n) for n in (1, 2) for id in list(cases)[:50]]
    outputs = random_texts(["yes ", *ODD_PIECES], len(wanted))
    made = [
        bare_trial(id, number, chance.getrandbits(32), output, chance.choice([0, 2e-6, 0.00031]))
        for (id, number), output in zip(wanted, outputs, strict=True)
    ]

    async def score_all():
        for trial in made:
            await score_trial(trial, cases[trial.case], None)

    asyncio.run(score_all())
    assert {trial.status for trial in made} == {"passed", "failed"}
    return made


def test_a_bare_trial_is_written_as_any_trial_is(trials):
    assert [bare_trial_json(trial).encode() for trial in trials] == list(map(trial_json, trials))


def test_plain_passes_are_written_tallied_and_folded_as_their_trials_are(cases, trials):
    quick = Tally(cases)
    usual = Tally(cases)
    scorers = set()
    for trial in trials:
        usual.add(trial)
        case = cases[trial.case]
        output = trial.answer.output
        grade, version = grade_text(output, case)
        if not (grade and has_full_marks(grade)):
            quick.add(trial)
            continue
        plain = (case, trial.number, trial.seed, output, trial.latency, grade.reason, version)
        assert plain_passes_json([plain]) == trial_json(trial)
        quick.add_passes([plain])
        scorers.add(case.checks[0].scorer)
    assert scorers == {"contains", "equals", "number", "required_terms"}
    assert quick.behaviour() == usual.behaviour()
    results = quick.results()
    for id, case in cases.items():
        assert quick.trial_figures(id) == usual.trial_figures(id)
        assert quick.examples[id] == usual.examples[id]
        assert results[id] == fold_trials(case, usual.trial_figures(id), has_steps=False)


def test_a_bare_text_is_all_that_its_reply_holds():
    marks = ["<think>", "</think>", "[THINK]", "<|channel|>final<|message|>", "assistantfinal"]
    texts = random_texts([*marks, "analysis", "Thinking...\n", "\n...done thinking.\n", "a"], 1000)
    bare = [text for text in texts if _bare_text(text) is not None]
    assert 0 < len(bare) < len(texts)
    for text in bare:
        assert read_reply(text) == Reply(Answer(_bare_text(text)))


@pytest.mark.parametrize("is_literal", [False, True])
def test_a_plain_text_has_itself(is_literal):
    pieces = [*"aAIB15 \n\t.,-/:()\"'#%$+?!|>*", "the", "not ", "Sources:\n", "http://a.b"]
    for text in filter(str.strip, random_texts(pieces, 2000)):
        assert not is_plain(text) or searchable(text, is_literal).has_answer(text), text
