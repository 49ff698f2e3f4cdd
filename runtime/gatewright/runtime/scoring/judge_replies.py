"""Read a judge's verdict from its reply. A reply that leaves any doubt has none."""

import re
from typing import NamedTuple

from gatewright.compiler.readers.json_reader import parse_json
from gatewright.runtime.matching.characters import strip_invisible
from gatewright.runtime.records.trial import Answer

# A `score` that a judge adds of its own accord means a pass above this, and a failure below it.
_NEUTRAL_SCORE = 0.5
# What models put around a reply that is JSON, from the outside in.
_WRAPPERS = (("<answer>", "</answer>"), ("```json", "```"), ("```JSON", "```"), ("```", "```"))
_VERDICT_KEY = re.compile(r"""(?i)\bpass\\*+["'`]?\s?[:=]""")
# A verdict in prose is no part of a sentence: one ends before it, and a new one starts after it.
_END_OF_A_SENTENCE = re.compile(r"(?:\A|[.:!\n])[ *]*+\Z")
_START_OF_A_SENTENCE = re.compile(r"\.? *+(?:\Z|\r?\n|[A-Z])")
_SECOND_THOUGHTS = re.compile(r"(?i)\b(?:actually|wait|on reflection|correction|example|instead)\b")
# The words that speak against each verdict.
_OBJECTIONS = {
    True: re.compile(
        r"(?i)\b(?:fail\w*|false|wrong|incorrect|unmet)\b"
        r"|(?:\bnot|n['’]t) (?:\w+ )?(?:pass|meet|met|satisf|correct)"
    ),
    False: re.compile(r"(?i)(?<!not )(?<!n't )\b(?:pass(?:es|ed)?|true)\b"),
}
_NOT_ONE_OBJECT = "its reply is not one JSON object"


class JudgeVerdict(NamedTuple):
    """Whether the judge finds a criterion true, and why."""

    holds: bool
    reason: str


def unwrap_reply(reply: str) -> str:
    """Return a model's reply without the code fence or the `<answer>` tags around it."""
    reply = strip_invisible(reply)
    for opening, closing in _WRAPPERS:
        if reply.startswith(opening) and reply.endswith(closing):
            reply = reply.removeprefix(opening).removesuffix(closing).strip()
    return reply


def read_verdict(reply: Answer, material: str) -> JudgeVerdict:
    """Read the judge's reply, or raise ValueError.

    Prose may stand around the JSON, unless the `material` has a verdict that it could be quoting.
    """
    if reply.finish_reason == "length":
        raise ValueError("its reply was truncated; raise its `max_tokens`")
    text = unwrap_reply(reply.output)
    start = text.find("{")
    end = text.rfind("}") + 1
    if not 0 <= start < end:
        raise ValueError(_NOT_ONE_OBJECT)
    verdict = _parse_verdict(text[start:end])
    before = text[:start]
    after = text[end:]
    if not (before or after):
        return verdict
    if _VERDICT_KEY.search(material) or not _stands_apart(before, after):
        raise ValueError(_NOT_ONE_OBJECT)
    if _casts_doubt(f"{before}\n{after}", verdict.holds):
        raise ValueError("the words around its verdict put that in doubt")
    return verdict


def _parse_verdict(text: str) -> JudgeVerdict:
    try:
        verdict = parse_json(text)
    except (ValueError, RecursionError):
        raise ValueError(_NOT_ONE_OBJECT) from None
    if not isinstance(verdict, dict) or not isinstance(verdict.get("pass"), bool):
        raise ValueError("its reply has no `pass` that is true or false")
    holds = bool(verdict["pass"])
    if _contradicts(verdict.get("score"), holds):
        raise ValueError("its `pass` and its `score` contradict each other")
    return JudgeVerdict(holds, str(verdict.get("reason") or "the judge gave no reason"))


def _contradicts(score: object, holds: bool) -> bool:
    """Return whether a score from 0 to 1 says the opposite of the verdict."""
    if not isinstance(score, int | float) or not 0 <= score <= 1:
        return False
    return score < _NEUTRAL_SCORE if holds else score > _NEUTRAL_SCORE


def _stands_apart(before: str, after: str) -> bool:
    return bool(_END_OF_A_SENTENCE.search(before) and _START_OF_A_SENTENCE.match(after))


def _casts_doubt(prose: str, holds: bool) -> bool:
    """Return whether the prose begins another verdict, takes this one back, or objects to it."""
    if "{" in prose or "}" in prose or _VERDICT_KEY.search(prose):
        return True
    return bool(_SECOND_THOUGHTS.search(prose) or _OBJECTIONS[holds].search(prose))
