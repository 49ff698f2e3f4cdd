"""Scorers that read the agent's evidence: whether it supports the answer, and what was found."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from gatewright.runtime.matching.words import content_words, fold, has_phrase
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import Grade, quote
from gatewright.spec.diagnostics import counted
from gatewright.spec.trajectories import GroundingCheck, RetrievalCheck

_LISTS = ("hits", "items", "documents", "results")
_TEXTS = ("snippet", "text", "content", "page_content")
_NAMES = ("id", "path", "url", "source")


class _Hit(NamedTuple):
    text: str
    names: list[str]
    # None if the agent does not say.
    selected: object


def hits(evidence: Any) -> Iterator[_Hit]:
    if isinstance(evidence, list):
        yield from (hit for each in evidence for hit in hits(each))
    elif isinstance(evidence, dict) and (key := next((k for k in _LISTS if k in evidence), None)):
        yield from hits(evidence[key])
        if any(evidence.get(name) for name in _TEXTS):
            yield from hits({k: v for k, v in evidence.items() if k not in _LISTS})
    elif isinstance(evidence, dict):
        text = next((str(evidence[key]) for key in _TEXTS if evidence.get(key)), "")
        notes = (
            evidence["metadata"] | evidence
            if isinstance(evidence.get("metadata"), dict)
            else evidence
        )
        names = [str(notes[key]) for key in _NAMES if notes.get(key) is not None]
        yield _Hit(text, names, evidence.get("selected", evidence.get("used_in_output")))
    elif evidence is not None:
        yield _Hit(str(evidence), [str(evidence)], None)


def _unpunctuated(text: str) -> str:
    """Marks between digits stay, so that 4.5 is not 4 and 5."""
    return fold(re.sub(r"(?<!\d)[^\w\s]|[^\w\s](?!\d)|_", " ", text)) or fold(text)


@dataclass(frozen=True)
class Grounding:
    config: dict[str, Any]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        check = GroundingCheck.model_validate(self.config)
        chosen = [
            h
            for h in hits(answer.evidence)
            if h.selected or (h.selected is None and not check.selected)
        ]
        if not (texts := [_unpunctuated(hit.text) for hit in chosen if hit.text.strip()]):
            return Grade.of(False, f"the agent reported no {'selected ' * check.selected}evidence")
        terms, evidence = self.config["terms"] or content_words(answer.output), " | ".join(texts)
        if not terms:
            return Grade.of(False, "the answer has no word to look for in the evidence")
        lacking = [term for term in terms if not has_phrase(evidence, _unpunctuated(term))]
        share = 1 - len(lacking) / len(terms)
        if self.config["terms"]:
            told = (
                f"the evidence lacks {quote(lacking)}"
                if lacking
                else f"the evidence has {quote(terms)}"
            )
            return Grade(share, not lacking, told)
        told = f"{len(terms) - len(lacking)} of the answer's {len(terms)} words are in the evidence"
        return Grade(share, share >= check.min_overlap, told)


@dataclass(frozen=True)
class Retrieval:
    config: dict[str, Any]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        from gatewright.runtime.scoring.scorers.structure import structured

        check, listed = RetrievalCheck.model_validate(self.config), answer.evidence
        if listed is None:
            with suppress(ValueError):
                listed = structured(answer)
        relevant = dict.fromkeys(self.config["relevant"])
        # A document that is listed again is found only once.
        named = (
            next((n for n in h.names if n in relevant), (*h.names, h.text)[0]) for h in hits(listed)
        )
        ranked = [*dict.fromkeys([*named][: check.k])]
        ranks = [rank for rank, name in enumerate(ranked, 1) if name in relevant]
        recall, precision = len(ranks) / len(relevant), len(ranks) / max(len(ranked), 1)
        reciprocal = 1 / ranks[0] if ranks else 0.0

        missed = [name for name in relevant if name not in ranked]
        found = f"found {len(ranks)} of {counted(len(relevant), 'document')}"
        found += f", and not {quote(missed)}" if missed else ""
        parts = {
            "recall": Grade(recall, recall >= check.min_recall, found),
            "reciprocal_rank": Grade(
                reciprocal, bool(ranks), f"the first is at rank {ranks[0]}" if ranks else found
            ),
            "precision": Grade(
                precision, bool(ranks), f"{len(ranks)} of {len(ranked)} are relevant"
            ),
        }
        value = (7 * recall + 2 * reciprocal + precision) / 10
        return Grade(value, recall >= check.min_recall, found, parts)
