"""Scorers that read the agent's evidence: whether it supports the answer, and what was found."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.mismatches import (
    Mismatch,
    as_json,
)
from gatewright.runtime.matching.characters import fold_characters, is_only_foldable
from gatewright.runtime.matching.emphasis import DUNDER, has_emphasis
from gatewright.runtime.matching.evidence import EvidenceHit, evidence_hits
from gatewright.runtime.matching.phrases import ProseText, plain_text, readings
from gatewright.runtime.matching.words import content_words, fold, has_phrase
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.quoting import quote_all
from gatewright.runtime.scoring.scorers.base import Scorer, failed_grade
from gatewright.runtime.scoring.structured import structured_value
from gatewright.spec.diagnostics import counted
from gatewright.spec.trajectories import GroundingCheck, RetrievalCheck

# Marks between digits are no punctuation, so that 4.5 does not become 4 and 5.
_PUNCTUATION = re.compile(r"(?<!\d)[^\w\s]|[^\w\s](?!\d)|_")
_RETRIEVAL_WEIGHTS = {"recall": 7, "reciprocal_rank": 2, "precision": 1}


@dataclass(frozen=True)
class Grounding(Scorer):
    """Passes if the evidence has all the check's terms, or else enough of the answer's words."""

    config: dict[str, Any]
    is_literal: bool = False
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        check = GroundingCheck.model_validate(self.config)
        texts = _evidence_texts(answer.evidence, only_selected=check.selected)
        if not texts:
            kind = "selected evidence" if check.selected else "evidence"
            return Grade.of(False, f"the agent reported no {kind}")
        terms = self.config["terms"]
        if terms:
            return _grade_terms(terms, self._missing(terms, texts), texts)
        words = self._words_of(answer.output)
        return _grade_overlap(words, self._missing(words, texts), check.min_overlap)

    def _words_of(self, output: str) -> list[str]:
        if self.is_literal:
            return list(dict.fromkeys(output.split()))
        return content_words(plain_text(output))

    def _missing(self, terms: list[str], texts: list[str]) -> list[str]:
        """Return the terms that are in none of the texts."""
        if self.is_literal:
            return [term for term in terms if not any(term in text for text in texts)]
        # The bar keeps a phrase from being found across two hits.
        evidence = " | ".join(
            _without_punctuation(reading) for text in texts for reading in readings(text)
        )
        return [term for term in terms if not _is_in_evidence(term, evidence, texts)]


@dataclass(frozen=True)
class Retrieval(Scorer):
    """Passes if the ranked documents include enough of the relevant ones."""

    config: dict[str, Any]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        check = RetrievalCheck.model_validate(self.config)
        relevant = dict.fromkeys(self.config["relevant"])
        names = [_document_name(hit, relevant) for hit in evidence_hits(_retrieved(answer))]
        # A document that is listed again is found only once.
        ranked = list(dict.fromkeys(names[: check.k]))

        parts = _retrieval_parts(ranked, relevant, check.min_recall)
        points = sum(weight * parts[name].value for name, weight in _RETRIEVAL_WEIGHTS.items())
        value = points / sum(_RETRIEVAL_WEIGHTS.values())
        if parts["recall"].passed:
            return Grade(value, True, parts["recall"].reason, parts)
        found = ", ".join(map(as_json, ranked)) or "none"
        mismatch = Mismatch(parts["recall"].reason, actual=found)
        return failed_grade([mismatch], value)._replace(parts=parts)


def _evidence_texts(evidence: Any, only_selected: bool) -> list[str]:
    """Return the text of each hit that counts. One that is marked as not selected never does."""
    texts = []
    for hit in evidence_hits(evidence):
        counts = not only_selected if hit.selected is None else hit.selected
        if counts and hit.text.strip():
            texts.append(hit.text)
    return texts


def _grade_terms(terms: list[str], missing: list[str], texts: list[str]) -> Grade:
    if missing:
        share = 1 - len(missing) / len(terms)
        lack = f"the evidence lacks {quote_all(missing)}"
        return failed_grade([Mismatch(lack, actual=quote_all(texts))], share)
    return Grade.of(True, f"the evidence has {quote_all(terms)}")


def _grade_overlap(words: list[str], missing: list[str], min_overlap: float) -> Grade:
    if not words:
        return Grade.of(False, "the answer has no word to look for in the evidence")
    share = 1 - len(missing) / len(words)
    reason = f"{len(words) - len(missing)} of the answer's {len(words)} words are in the evidence"
    if share >= min_overlap:
        return Grade(share, True, reason)
    # The words are not named, since they may be the pieces of a secret.
    return failed_grade([Mismatch(reason, f"at least {min_overlap:.0%}", f"{share:.0%}")], share)


def _is_in_evidence(term: str, evidence: str, texts: list[str]) -> bool:
    """Look for the term without its punctuation, unless that is emphasis or an identifier's."""
    if has_emphasis(term) or DUNDER.search(term) or is_only_foldable(term):
        return any(ProseText(text).has(term) for text in texts)
    return has_phrase(evidence, _without_punctuation(fold_characters(term)))


def _without_punctuation(text: str) -> str:
    """Fold the text and drop its punctuation, unless that is all that it has."""
    return fold(_PUNCTUATION.sub(" ", text)) or fold(text)


def _retrieved(answer: Answer) -> Any:
    """Return the evidence, or else the answer as a JSON value, or else None."""
    if answer.evidence is not None:
        return answer.evidence
    try:
        return structured_value(answer)
    except ValueError:
        return None


def _document_name(hit: EvidenceHit, relevant: Collection[str]) -> str:
    """Return the name by which the check knows a hit, or else its first name, or its text."""
    for name in hit.names:
        if name in relevant:
            return name
    return hit.names[0] if hit.names else hit.text


def _retrieval_parts(
    ranked: list[str], relevant: Collection[str], min_recall: float
) -> dict[str, Grade]:
    ranks = [rank for rank, name in enumerate(ranked, start=1) if name in relevant]
    missed = [name for name in relevant if name not in ranked]

    recall = len(ranks) / len(relevant)
    recall_reason = f"found {len(ranks)} of {counted(len(relevant), 'document')}"
    if missed:
        recall_reason += f", and not {quote_all(missed)}"
    if ranks:
        reciprocal_rank = Grade(1 / ranks[0], True, f"the first is at rank {ranks[0]}")
    else:
        reciprocal_rank = Grade.of(False, recall_reason)
    precision = len(ranks) / max(len(ranked), 1)
    return {
        "recall": Grade(recall, recall >= min_recall, recall_reason),
        "reciprocal_rank": reciprocal_rank,
        "precision": Grade(precision, bool(ranks), f"{len(ranks)} of {len(ranked)} are relevant"),
    }
